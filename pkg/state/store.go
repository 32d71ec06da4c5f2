// Package state keeps what the rules need to know about a cluster: a compact
// summary of each object, indexes by claim and by workload, and running quota
// totals. It does not care whether the objects come from a watch or from files.
package state

import (
	"reflect"
	"sync"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Store is safe for concurrent use.
type Store struct {
	mu sync.RWMutex
	// namespaces[""] holds the cluster-wide objects.
	namespaces map[string]*namespace
	// versions has a key for each kind that is known in full.
	versions map[object.Kind]uint64
	// deleted remembers machines' UIDs for a while, so that "came and went" can be told from "not yet here".
	deleted map[string]time.Time

	cluster      *Cluster
	clusterStale bool
	stale        map[*namespace]bool
	images       map[string][]*image
	exclusive    map[object.Exclusive][]*Record
}

// New returns a store that knows nothing: rules that need state report that they were not evaluated.
func New() *Store {
	s := &Store{
		namespaces:   map[string]*namespace{"": {}},
		versions:     map[object.Kind]uint64{},
		deleted:      map[string]time.Time{},
		stale:        map[*namespace]bool{},
		images:       map[string][]*image{},
		clusterStale: true,
	}
	s.settle()
	return s
}

// Declare says that every existing object of these kinds is, or will be, put in the store.
func (s *Store) Declare(kinds ...object.Kind) {
	s.write(func() {
		for _, kind := range kinds {
			s.know(kind, s.versions[kind])
		}
	})
}

// Put adds or replaces objects.
func (s *Store) Put(records ...Record) {
	s.write(func() {
		for _, record := range records {
			s.set(record.key, &record)
			s.advance(record.key.Kind, record.version)
		}
	})
}

// Delete removes an object. The record's version is that of the deletion.
func (s *Store) Delete(record Record) {
	s.write(func() {
		s.set(record.key, nil)
		s.advance(record.key.Kind, record.version)
	})
}

// Replace makes the records all that exists of a kind, as of a resourceVersion.
func (s *Store) Replace(kind object.Kind, records []Record, version uint64) {
	listed := make(map[object.Ref]bool, len(records))
	for _, record := range records {
		listed[record.key] = true
	}
	s.write(func() {
		for _, ns := range s.namespaces {
			for _, record := range ns.records[kind] {
				if !listed[record.key] {
					s.set(record.key, nil)
				}
			}
		}
		for _, record := range records {
			s.set(record.key, &record)
		}
		s.know(kind, version)
	})
}

// Reuse returns the stored record in place of one that equals it. Listing a kind again then needs no second copy of it.
// It compares content, because after an etcd restore one resourceVersion can name two writes.
func (s *Store) Reuse(record Record) Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if ns := s.namespaces[record.key.Namespace]; ns != nil {
		if stored := ns.records[record.key.Kind][record.key.Name]; stored != nil && reflect.DeepEqual(*stored, record) {
			return *stored
		}
	}
	return record
}

// Advance says that nothing of a kind has changed up to a resourceVersion.
func (s *Store) Advance(kind object.Kind, version uint64) {
	s.write(func() { s.advance(kind, version) })
}

// Expire forgets what lapses with time: deletions and released claims older than
// memory, and pods past their grace period, which Kubernetes stops charging.
func (s *Store) Expire(now time.Time, memory time.Duration) {
	s.write(func() {
		for uid, at := range s.deleted {
			if now.Sub(at) > memory {
				delete(s.deleted, uid)
			}
		}
		for name, ns := range s.namespaces {
			ns.forgetReleases(now.Add(-memory))
			for _, record := range ns.records[object.KindPod] {
				if pod := record.value.(*pod); pod.overdue(now) {
					s.set(record.key, &Record{key: record.key, version: record.version, value: pod.ended()})
				}
			}
			if name != "" && len(ns.records) == 0 && len(ns.released) == 0 {
				delete(s.namespaces, name)
			}
		}
	})
}

// Read shows one namespace, unchanging, to read. The view is valid only during
// the call, which must not block or write to the store.
func (s *Store) Read(name string, read func(*View)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	ns := s.namespaces[name]
	if ns == nil {
		ns = &namespace{name: name, cluster: s.cluster}
	}
	read(&View{store: s, ns: ns})
}

// Namespaces returns the labels of every Namespace, by name. Do not modify them.
func (s *Store) Namespaces() map[string]map[string]string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	labels := make(map[string]map[string]string, len(s.namespaces))
	for name, ns := range s.namespaces {
		if info := lookup[namespaceInfo](ns, object.KindNamespace, name); info != nil {
			labels[name] = info.labels
		}
	}
	return labels
}

// Fork returns a store with a copy of one namespace and of the cluster-wide
// objects, Namespaces included, for overlaying fresher lists on.
func (s *Store) Fork(namespace string) *Store {
	fork := New()
	s.mu.RLock()
	defer s.mu.RUnlock()
	for name, ns := range s.namespaces {
		for kind, records := range ns.records {
			if name == "" || name == namespace || kind == object.KindImage || kind == object.KindNamespace {
				for _, record := range records {
					fork.set(record.key, record)
				}
			}
		}
	}
	for key, records := range s.exclusive {
		for _, record := range records {
			if record.key.Namespace != namespace {
				link(&fork.exclusive, key, record)
			}
		}
	}
	for kind, version := range s.versions {
		fork.know(kind, version)
	}
	fork.settle()
	return fork
}

func (s *Store) write(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.settle()
}

func (s *Store) know(kind object.Kind, version uint64) {
	// Knowing that there are no Settings tells plain KubeVirt from Harvester.
	if _, known := s.versions[kind]; !known && kind == object.KindSetting {
		s.clusterStale = true
	}
	s.versions[kind] = version
}

func (s *Store) advance(kind object.Kind, version uint64) {
	if current, known := s.versions[kind]; known {
		s.versions[kind] = max(current, version)
	}
}

// set stores a record under a key, or removes the key if there is nothing to keep.
func (s *Store) set(key object.Ref, record *Record) {
	if record != nil && record.value == nil {
		record = nil
	}
	ns := s.namespaces[key.Namespace]
	if ns == nil {
		ns = &namespace{name: key.Namespace, cluster: s.cluster}
		s.namespaces[key.Namespace] = ns
	}
	old := ns.swap(key, record)
	if old != nil && old.uid != "" && (record == nil || record.uid != old.uid) {
		s.deleted[old.uid] = time.Now()
	}
	before, after := old.valueOrNil(), record.valueOrNil()
	switch key.Kind {
	case object.KindVM, object.KindVMI:
		s.reindexKeys(old, record)
	case object.KindPod, object.KindPVC:
		// swap has adjusted the totals.
	case object.KindImage:
		s.reindexImage(before, after)
	default:
		// The rest change what every machine is charged.
		if !reflect.DeepEqual(before, after) {
			s.stale[ns] = true
			s.clusterStale = s.clusterStale || key.Namespace == ""
		}
	}
}

// settle recomputes, once per write, the totals that could not be adjusted in place.
func (s *Store) settle() {
	if s.clusterStale {
		_, settingsKnown := s.versions[object.KindSetting]
		s.cluster, s.clusterStale = newCluster(s.namespaces[""], settingsKnown), false
		for _, ns := range s.namespaces {
			s.stale[ns] = true
		}
	}
	for ns := range s.stale {
		ns.recount(s.cluster)
	}
	clear(s.stale)
}
