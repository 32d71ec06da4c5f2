package state

import (
	"maps"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Shortfall is a quota's bound that leaves a namespace's running VMs too little room to restart or to migrate.
type Shortfall struct {
	Line
	Namespace string
	// Migration is the room that the second pod of the largest VM that can migrate needs. It is 0 where Harvester lends that room.
	Migration int64
}

// Shortfalls lists what would fall short if an object took the place of its stored self. For a quota that is among its
// own bounds, and for a cluster-wide object such as a Setting in every namespace. It counts those namespaces anew.
func (v *View) Shortfalls(obj object.Object) []Shortfall {
	record := Summarize(obj)
	if record.key.Namespace != "" {
		changed := v.ns.with(&record)
		return slices.DeleteFunc(v.shortfalls(*changed, v.Cluster()), func(s Shortfall) bool { return s.Quota != record.key.Name })
	}
	cluster := newCluster(v.store.namespaces[""].with(&record), v.Knows(object.KindSetting))
	var found []Shortfall
	for _, name := range slices.Sorted(maps.Keys(v.store.namespaces)) {
		found = append(found, v.shortfalls(*v.store.namespaces[name], cluster)...)
	}
	return found
}

// with returns a copy that has one more record, of a kind that is not indexed.
func (ns *namespace) with(record *Record) *namespace {
	changed, ofKind := *ns, maps.Clone(ns.records[record.key.Kind])
	changed.records = maps.Clone(ns.records)
	put(&ofKind, record.key.Name, record)
	put(&changed.records, record.key.Kind, ofKind)
	return &changed
}

// shortfalls takes a copy of the namespace, because recount replaces the totals.
func (v *View) shortfalls(ns namespace, cluster *Cluster) (found []Shortfall) {
	if ns.recount(cluster); len(ns.accounts) == 0 {
		return nil
	}
	changed := &View{store: v.store, ns: &ns}
	running := map[string]podCharges{}
	for _, kind := range []object.Kind{object.KindVM, object.KindVMI} {
		for name, record := range ns.records[kind] {
			if record.value.(*machine).running != nil && running[name] == nil {
				running[name] = ns.workloadCharges(name)
			}
		}
	}
	// Usage has one line for each bound, in this order.
	lines := changed.Usage()
	for _, account := range ns.accounts {
		for _, b := range account.bounds {
			s := Shortfall{Line: lines[0], Namespace: ns.name}
			lines = lines[1:]
			lends := account.lends(&b, cluster)
			var charged bool
			for name, charges := range running {
				amount := charges.under(account.quota, &b)
				if charged = charged || amount > 0; !lends && changed.Immobile(name) == nil {
					s.Migration = max(s.Migration, amount)
				}
			}
			if charged && !s.IsStorage() && s.Used+s.Migration > s.Hard+s.Unlent {
				found = append(found, s)
			}
		}
	}
	return found
}
