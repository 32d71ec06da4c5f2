package state

import (
	"time"
	"unique"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Record is what the store keeps of an object. It is immutable.
type Record struct {
	key     object.Ref
	uid     string
	version uint64
	// value is nil for an object that no rule cares about, such as a finished pod.
	value summary
}

// summary is the part of an object that is kept. Its type follows from the kind.
type summary any

// Summarize reduces an object to a Record.
func Summarize(obj object.Object) Record {
	meta := obj.Metadata()
	record := Record{key: keyOf(object.Ref{Kind: obj.Kind(), Namespace: shared(meta.Namespace), Name: meta.Name}), version: meta.Version()}
	switch obj := obj.(type) {
	case *object.VM, *object.VMI:
		record.uid, record.value = meta.UID, summarizeMachine(object.NewMachine(obj))
	case *object.Pod:
		if pod := summarizePod(obj); !obj.Finished() && !pod.overdue(time.Now()) {
			record.value = pod
		}
	case *object.PVC:
		record.value = new(compact(obj.Storage()))
	case *object.Quota:
		record.value = summarizeQuota(obj)
	case *object.Namespace:
		record.value = &namespaceInfo{uid: meta.UID, labels: meta.Labels}
	case *object.Image:
		record.value = summarizeImage(obj)
	case *object.Instancetype:
		record.value = summarizeInstancetype(obj.Spec)
	case *object.ClusterInstancetype:
		record.value = summarizeInstancetype(obj.Spec)
	default:
		record.value = summarizeClusterObject(obj)
	}
	return record
}

// shared returns the copy of text that every object summarized since the last collection has.
// For a list of thousands, that saves memory and the collector's time.
func shared(text string) string { return unique.Make(text).Value() }

func compact(storage object.Storage) object.Storage {
	storage.Class, storage.Provisioner, storage.Image = shared(storage.Class), shared(storage.Provisioner), shared(storage.Image)
	return storage
}

// keyOf files a Namespace with its contents, and KubeVirt's configuration with the cluster.
func keyOf(ref object.Ref) object.Ref {
	switch {
	case ref.Kind == object.KindNamespace:
		ref.Namespace = ref.Name
	case ref.Kind == object.KindKubeVirt:
		ref.Namespace, ref.Name = "", ref.Namespace+"/"+ref.Name
	case !ref.Kind.Type().Namespaced:
		ref.Namespace = ""
	}
	return ref
}

func (r *Record) valueOrNil() summary {
	if r == nil {
		return nil
	}
	return r.value
}

// lookup returns nil if the namespace has no such object.
func lookup[T any](ns *namespace, kind object.Kind, name string) *T {
	value, _ := ns.records[kind][name].valueOrNil().(*T)
	return value
}
