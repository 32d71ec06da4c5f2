package state

import (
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
	// pods are indexed by workload: a VM, its VMI and their pods share a name and count once.
	pods map[string][]*pod
	// users are the machines that name a claim.
	users map[string][]*machine
	// released lists, by claim, the VMs that lately let go of it or weakened their hold.
	released map[string][]release

	// The rest is rebuilt by recount.
	cluster  *Cluster
	launcher launcher.Namespace
	accounts []account
}

type namespaceInfo struct {
	uid    string
	labels map[string]string
}

type release struct {
	vm string
	at time.Time
}

// account is a quota with its running totals, one per bound.
type account struct {
	*quota
	used []int64
}

func (ns *namespace) swap(key object.Ref, record *Record) (old *Record) {
	old = ns.records[key.Kind][key.Name]
	// The totals are taken out under the old record and put back under the new.
	workloads, claims := affected(old.valueOrNil(), record.valueOrNil())
	ns.tally(-1, workloads, claims)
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
	ns.tally(+1, workloads, claims)
	return old
}

// affected names the workloads and claims whose charge can differ between two versions of an object.
func affected(versions ...summary) (workloads, claims []string) {
	for _, version := range versions {
		switch version := version.(type) {
		case *machine:
			workloads, claims = append(workloads, version.name), append(claims, version.claimNames()...)
		case *pod:
			workloads = append(workloads, version.workload)
		case *object.Storage:
			claims = append(claims, version.Claim)
		}
	}
	slices.Sort(claims)
	return slices.Compact(workloads), slices.Compact(claims)
}

func (ns *namespace) reindex(before, after summary) {
	if old, ok := before.(*pod); ok {
		unlink(ns.pods, old.workload, old)
	}
	if added, ok := after.(*pod); ok {
		put(&ns.pods, added.workload, append(ns.pods[added.workload], added))
	}
	old, _ := before.(*machine)
	added, _ := after.(*machine)
	for _, claim := range old.claimNames() {
		unlink(ns.users, claim, old)
		if old.kind == object.KindVM && old.holdsMoreOf(claim, added) {
			put(&ns.released, claim, append(ns.released[claim], release{old.name, time.Now()}))
		}
	}
	for _, claim := range added.claimNames() {
		put(&ns.users, claim, append(ns.users[claim], added))
	}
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
	ns.cluster, ns.launcher, ns.accounts = cluster, launcher.Namespace{}, nil
	if info := lookup[namespaceInfo](ns, object.KindNamespace, ns.name); info != nil {
		ns.launcher.Labels = info.labels
	}
	for _, name := range slices.Sorted(maps.Keys(ns.records[object.KindQuota])) {
		q := lookup[quota](ns, object.KindQuota, name)
		for _, bound := range q.bounds {
			ns.launcher.LimitsCPU = ns.launcher.LimitsCPU || bound.resource == "limits.cpu"
			ns.launcher.LimitsMemory = ns.launcher.LimitsMemory || bound.resource == "limits.memory"
		}
		if len(q.bounds) > 0 {
			ns.accounts = append(ns.accounts, account{q, make([]int64, len(q.bounds))})
		}
	}
	if len(ns.accounts) == 0 {
		return
	}
	workloads := slices.Collect(maps.Keys(ns.pods))
	workloads = slices.AppendSeq(workloads, maps.Keys(ns.records[object.KindVM]))
	workloads = slices.AppendSeq(workloads, maps.Keys(ns.records[object.KindVMI]))
	claims := slices.AppendSeq(slices.Collect(maps.Keys(ns.users)), maps.Keys(ns.records[object.KindPVC]))
	slices.Sort(workloads)
	slices.Sort(claims)
	ns.tally(+1, slices.Compact(workloads), slices.Compact(claims))
}

func (ns *namespace) tally(sign int64, workloads, claims []string) {
	if len(ns.accounts) == 0 {
		return
	}
	add := func(c cost) {
		for _, account := range ns.accounts {
			account.add(account.used, sign, c)
		}
	}
	for _, name := range workloads {
		add(ns.workloadCharges(name).under)
	}
	for _, name := range claims {
		add(ns.claimCharges(name, ns.templates(name, "")).under)
	}
}

// workloadCharges keeps a VM's prediction beside its pod, because an edit can
// have made it larger and a restart is never refused.
func (ns *namespace) workloadCharges(name string) podCharges {
	var charges podCharges
	if vm := lookup[machine](ns, object.KindVM, name); vm != nil {
		charges = ns.predict(vm.running)
	}
	for _, pod := range ns.pods[name] {
		charges = append(charges, pod.charge())
	}
	if vmi := lookup[machine](ns, object.KindVMI, name); vmi != nil && len(ns.pods[name]) == 0 {
		charges = append(charges, ns.predict(vmi.running)...)
	}
	return charges
}

func (ns *namespace) predict(r *running) podCharges {
	if r == nil {
		return nil
	}
	pods := ns.cluster.launcher.Pods(ns.instancetype(ns.cluster, r.instancetype).applyTo(r.shape), ns.launcher)
	charges := []Charge{{Role: roleLauncher, Scope: r.scope, Resources: pods.Launcher}}
	if pods.Attachment != nil {
		charges = append(charges, Charge{Role: roleAttachment, Resources: pods.Attachment})
	}
	return charges
}

// templates returns the templates for a claim, leaving out one machine's.
func (ns *namespace) templates(claim, except string) []object.Storage {
	var found []object.Storage
	for _, user := range ns.users[claim] {
		if user.name != except {
			found = append(found, templatesFor(user.templates, claim)...)
		}
	}
	return found
}

// claimCharges takes the class of a claim that exists from the claim itself.
func (ns *namespace) claimCharges(claim string, templates []object.Storage) claimCharges {
	var charges claimCharges
	if pvc := lookup[object.Storage](ns, object.KindPVC, claim); pvc != nil {
		size := pvc.Size
		for _, template := range templates {
			size = max(size, template.Size)
		}
		return append(charges, claimCharge{pvc.Class, size})
	}
	for _, template := range templates {
		charges = append(charges, claimCharge{ns.cluster.resolve(template).Class, template.Size})
	}
	return charges
}

// put makes the map on first use: most namespaces never need most of them.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func unlink[T comparable](index map[string][]T, key string, value T) {
	if rest := slices.DeleteFunc(index[key], func(other T) bool { return other == value }); len(rest) > 0 {
		index[key] = rest
	} else {
		delete(index, key)
	}
}
