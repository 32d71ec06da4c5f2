package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// namespace holds one namespace's records, and the indexes and totals derived from them.
type namespace struct {
	name    string
	records map[object.Kind]map[string]*Record
	// launchers are indexed by workload: a VM, its VMI and their pods share a name and count once.
	launchers map[string][]*pod
	// attachments are indexed by the name of their launcher.
	attachments map[string][]*pod
	// users and readers are the machines that name a claim. Thousands may read one, and they cannot conflict.
	users, readers map[string][]*machine
	// stateClaims are the PVCs with a machine's TPM and EFI state.
	stateClaims map[string][]*pvc
	// released lists, by claim, the VMs that lately let go of it or weakened their hold.
	released map[string][]release

	// The rest is rebuilt by recount.
	cluster     *Cluster
	launcher    launcher.Namespace
	accounts    []account
	claimRanges []ClaimRange
}

type namespaceInfo struct {
	uid    string
	labels map[string]string
	// ceilings are the CPU and memory limits that Rancher gives its quota, without any loan.
	ceilings map[string]int64
}

type release struct {
	vm string
	at time.Time
}

// account is a quota with its running totals, one per bound.
type account struct {
	*quota
	used []total
}

func (ns *namespace) swap(key object.Ref, record *Record) (old *Record) {
	old = ns.records[key.Kind][key.Name]
	// The totals are taken out under the old record and put back under the new.
	affected := ns.affected(old.valueOrNil(), record.valueOrNil())
	ns.tally(-1, affected)
	ns.tallyPod(-1, old)
	if record == nil {
		delete(ns.records[key.Kind], key.Name)
		if len(ns.records[key.Kind]) == 0 {
			delete(ns.records, key.Kind)
		}
	} else {
		if ns.records[key.Kind] == nil {
			put(&ns.records, key.Kind, map[string]*Record{})
		}
		ns.records[key.Kind][key.Name] = record
	}
	ns.reindex(old.valueOrNil(), record.valueOrNil())
	ns.tally(+1, affected)
	ns.tallyPod(+1, record)
	return old
}

// payers names things that are charged for as one.
type payers struct {
	workloads, claims []string
	// launchers stand for their attachment pods, which count alone while the launcher is missing.
	launchers []string
}

func (p *payers) compact() {
	for _, names := range [...]*[]string{&p.workloads, &p.claims, &p.launchers} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
}

// affected names those whose charge can differ between two versions of an object.
func (ns *namespace) affected(versions ...summary) (p payers) {
	if len(ns.accounts) == 0 {
		return p
	}
	for _, version := range versions {
		switch version := version.(type) {
		case *machine:
			p.workloads, p.claims = append(p.workloads, version.name), append(p.claims, version.claimNames()...)
		case *pod:
			if serves := version.serves; serves != nil {
				p.launchers = append(p.launchers, serves.launcher)
				p.workloads = append(p.workloads, cmp.Or(serves.workload, ns.workloadOf(serves.launcher)))
			}
		case *pvc:
			p.workloads, p.claims = append(p.workloads, version.stateOf), append(p.claims, version.Claim)
		}
	}
	p.compact()
	return p
}

func (ns *namespace) reindex(before, after summary) {
	if old, ok := before.(*pod); ok && old.serves != nil {
		index, key := ns.podIndex(old.serves)
		unlink(*index, key, old)
	}
	if added, ok := after.(*pod); ok && added.serves != nil {
		index, key := ns.podIndex(added.serves)
		link(index, key, added)
	}
	if old, ok := before.(*pvc); ok && old.stateOf != "" {
		unlink(ns.stateClaims, old.stateOf, old)
	}
	if added, ok := after.(*pvc); ok && added.stateOf != "" {
		link(&ns.stateClaims, added.stateOf, added)
	}
	old, _ := before.(*machine)
	added, _ := after.(*machine)
	for _, claim := range old.claimNames() {
		unlink(*ns.claimIndex(old, claim), claim, old)
		if old.kind == object.KindVM && old.holdsMoreOf(claim, added) {
			link(&ns.released, claim, release{old.name, time.Now()})
		}
	}
	for _, claim := range added.claimNames() {
		link(ns.claimIndex(added, claim), claim, added)
	}
}

func (ns *namespace) podIndex(serves *service) (index *map[string][]*pod, key string) {
	if serves.workload != "" {
		return &ns.launchers, serves.workload
	}
	return &ns.attachments, serves.launcher
}

func (ns *namespace) claimIndex(m *machine, claim string) *map[string][]*machine {
	if m.onlyReads(claim) {
		return &ns.readers
	}
	return &ns.users
}

func (ns *namespace) forgetReleases(before time.Time) {
	for claim, releases := range ns.released {
		ns.released[claim] = slices.DeleteFunc(releases, func(r release) bool { return r.at.Before(before) })
		if len(ns.released[claim]) == 0 {
			delete(ns.released, claim)
		}
	}
}

func (ns *namespace) recount(cluster *Cluster) {
	ns.cluster, ns.launcher, ns.accounts, ns.claimRanges = cluster, launcher.Namespace{}, nil, nil
	if info := lookup[namespaceInfo](ns, object.KindNamespace, ns.name); info != nil {
		ns.launcher.Labels = info.labels
	}
	for _, name := range slices.Sorted(maps.Keys(ns.records[object.KindLimitRange])) {
		ranges := lookup[limitRange](ns, object.KindLimitRange, name)
		ns.launcher.Ranges, ns.claimRanges = append(ns.launcher.Ranges, ranges.pods...), append(ns.claimRanges, ranges.claims...)
	}
	for _, name := range slices.Sorted(maps.Keys(ns.records[object.KindQuota])) {
		q := lookup[quota](ns, object.KindQuota, name)
		ns.launcher.LimitsCPU = ns.launcher.LimitsCPU || slices.Contains(q.demands, "limits.cpu")
		ns.launcher.LimitsMemory = ns.launcher.LimitsMemory || slices.Contains(q.demands, "limits.memory")
		if len(q.bounds)+len(q.demands) > 0 {
			ns.accounts = append(ns.accounts, account{q, make([]total, len(q.bounds))})
		}
	}
	if len(ns.accounts) == 0 {
		return
	}
	all := payers{
		workloads: slices.AppendSeq(slices.Collect(maps.Keys(ns.launchers)), maps.Keys(ns.records[object.KindVM])),
		claims:    slices.AppendSeq(slices.Collect(maps.Keys(ns.users)), maps.Keys(ns.records[object.KindPVC])),
		launchers: slices.Collect(maps.Keys(ns.attachments)),
	}
	all.workloads = slices.AppendSeq(all.workloads, maps.Keys(ns.records[object.KindVMI]))
	all.compact()
	ns.tally(+1, all)
	for _, record := range ns.records[object.KindPod] {
		ns.tallyPod(+1, record)
	}
}

func (ns *namespace) tally(sign int64, p payers) {
	for _, name := range p.workloads {
		ns.charge(sign, ns.workloadCharges(name).under)
	}
	for _, name := range p.claims {
		ns.charge(sign, ns.claimCharges(name, ns.templates(name, "")).under)
	}
	for _, name := range p.launchers {
		if ns.workloadOf(name) == "" {
			for _, orphan := range ns.attachments[name] {
				ns.charge(sign, orphan.under)
			}
		}
	}
}

// tallyPod charges a record if it is of a pod that serves no machine.
func (ns *namespace) tallyPod(sign int64, record *Record) {
	if p, ok := record.valueOrNil().(*pod); ok && p.serves == nil {
		ns.charge(sign, p.under)
	}
}

func (ns *namespace) charge(sign int64, c cost) {
	for _, account := range ns.accounts {
		account.add(account.used, sign, c)
	}
}

// put makes the map on first use: most namespaces never need most of them.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func link[K comparable, T any](index *map[K][]T, key K, value T) {
	put(index, key, append((*index)[key], value))
}

func unlink[K, T comparable](index map[K][]T, key K, value T) {
	if rest := slices.DeleteFunc(index[key], func(other T) bool { return other == value }); len(rest) > 0 {
		index[key] = rest
	} else {
		delete(index, key)
	}
}
