package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// checkUpgrade ignores modes and exceptions, which do not help a VM off its node. Where there is an instance it goes
// by that, since an edit to the VM changes nothing until a restart.
func (a *Auditor) checkUpgrade(view *state.View, m *object.Machine) {
	if !m.Runs || m.Finished || m.Kind == object.KindVM && has(view, object.KindVMI, m.Meta) {
		return
	}
	upgrade := &a.report.Upgrade
	upgrade.Running++
	if a.singleNode() {
		return
	}
	reasons, unknown := a.obstacles(view, m)
	switch {
	case len(reasons) > 0:
		upgrade.Blocked++
		if !a.full(len(upgrade.Blockers)) {
			upgrade.Blockers = append(upgrade.Blockers, Blocker{Reasons: reasons, Subject: Subject{
				Tenant:     engine.Profile(a.config, view, m.Namespace).Tenant,
				APIVersion: m.Kind.Type().Resource.GroupVersion().String(), Kind: string(m.Kind),
				Namespace: m.Namespace, Name: m.Name, UID: m.UID,
			}})
		}
	case len(unknown) > 0:
		upgrade.Unknown++
		for _, what := range unknown {
			a.lacking[what] = true
		}
	}
}

// On one node Harvester checks neither VMs nor replicas, and stops every VM.
func (a *Auditor) singleNode() bool { return len(a.Site.workers) == 1 }

// obstacles adds the checks that Harvester makes before an upgrade to those of vm-migratable.
// unknown names the kinds of object that were needed to tell.
func (a *Auditor) obstacles(view *state.View, m *object.Machine) (reasons, unknown []string) {
	rule, pinned := rules.Find(rules.VMMigratableID), false
	for _, finding := range rule.Check(rules.Input{View: view}, rules.Subject{Machine: m}, rule.NewSettings()) {
		if finding.Severity != rules.Unevaluated {
			reasons, pinned = append(reasons, finding.Problem), pinned || finding.Key == "pinned"
		} else if finding.Key == "binding" {
			unknown = append(unknown, "KubeVirt's binding plugins")
		}
	}
	switch terms := m.Spec.Affinity.NodeAffinity.Required.Terms; {
	case pinned:
	case len(m.Spec.NodeSelector) > 0 && !view.Cluster().PlainKubeVirt:
		reasons = append(reasons, "it has a node selector, and Harvester takes any for a reason why a VM cannot migrate")
	case len(a.Site.workers) == 0 && len(terms)+len(m.Spec.NodeSelector) > 0:
		unknown = append(unknown, "the nodes")
	case len(a.Site.workers) > 0 && !a.Site.hasTarget(m.Live.Node, withSelector(terms, m.Spec.NodeSelector)):
		reasons = append(reasons, "no other schedulable node matches its node affinity")
	}
	for _, disk := range m.Disks {
		storage, described := view.Storage(m, disk.Claim)
		pvc := object.Ref{Kind: object.KindPVC, Namespace: m.Namespace, Name: disk.Claim}
		switch {
		case disk.Planned:
		case a.replicas(view, pvc, storage) == 1:
			reasons = append(reasons, fmt.Sprintf("PVC %q has one replica, which is lost to the VM while that node restarts", disk.Claim))
		case !described && !view.Knows(object.KindPVC):
			unknown = append(unknown, "the PVCs")
		case described && a.Site.replicas == nil && !view.Knows(object.KindStorageClass):
			unknown = append(unknown, "the storage classes")
		}
	}
	return reasons, unknown
}

// withSelector folds a node selector into each alternative of a node affinity.
func withSelector(terms []object.NodeTerm, selector map[string]string) []object.NodeTerm {
	if len(selector) == 0 {
		return terms
	}
	terms = slices.Clone(terms)
	if len(terms) == 0 {
		terms = make([]object.NodeTerm, 1)
	}
	for i := range terms {
		for key, value := range selector {
			terms[i].MatchExpressions = append(slices.Clip(terms[i].MatchExpressions), object.NodeRequirement{Key: key, Operator: "In", Values: []string{value}})
		}
	}
	return terms
}

// replicas prefers Longhorn's word to the storage class's, since the number can be changed later. It is 0 if neither says.
func (a *Auditor) replicas(view *state.View, pvc object.Ref, storage object.Storage) int {
	if count, known := a.Site.replicas[pvc]; known {
		return count
	}
	return cmp.Or(view.Cluster().Class(storage.Class), &state.Class{}).Replicas
}

// addPVC notes a volume with one replica, for which Harvester refuses an upgrade even if no VM uses it.
func (a *Auditor) addPVC(view *state.View, obj *object.PVC) {
	pvc := object.Ref{Kind: object.KindPVC, Namespace: obj.Namespace, Name: obj.Name}
	if storage, _ := view.Storage(&object.Machine{Meta: &obj.Meta}, obj.Name); a.replicas(view, pvc, storage) == 1 {
		a.singleReplica[pvc] = true
	}
}

// finishUpgrade completes the answer once every object has been seen.
func (a *Auditor) finishUpgrade(upgrade *Upgrade) {
	slices.SortFunc(upgrade.Blockers, func(x, y Blocker) int { return x.compare(y.Subject) })
	upgrade.Lacking, upgrade.SingleNode = slices.Sorted(maps.Keys(a.lacking)), a.singleNode()
	for pvc, count := range a.Site.replicas {
		a.singleReplica[pvc] = count == 1
	}
	for pvc, single := range a.singleReplica {
		if single && !a.singleNode() {
			upgrade.Volumes = append(upgrade.Volumes, pvc.Namespace+"/"+pvc.Name)
		}
	}
	slices.Sort(upgrade.Volumes)
	a.store.Read("", func(view *state.View) {
		upgrade.Stops = view.Cluster().UpgradeStopsVMs
		// This goes by the instances, since one can run without a VM.
		switch {
		case upgrade.Running > 0 || view.Knows(object.KindVMI):
		case view.Knows(object.KindVM):
			upgrade.CannotTell = "the instances are unknown"
		default:
			upgrade.CannotTell = "the VMs and instances are unknown"
		}
	})
}
