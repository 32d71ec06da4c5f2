package state

import (
	"cmp"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Charges of one role stand in for each other, as a prediction and the pod it
// predicts do, or the two pods of a migration. Those of different roles add up.
const (
	roleLauncher   = "launcher"
	roleAttachment = "attachment"
	// roleReplacement is a second attachment pod. KubeVirt deletes the first only once the second runs.
	roleReplacement = "replacement"
	// roleTarget is the second launcher of a migration. It counts under count/pods alone, for which Harvester lends nothing.
	roleTarget = "target"
	// roleState is the claim that KubeVirt will make for TPM and EFI state.
	roleState = "state"
)

var roles = [...]string{roleLauncher, roleAttachment, roleReplacement, roleTarget, roleState}

// stateSize is what KubeVirt requests for TPM and EFI state.
const stateSize = 10 * object.Mi

// Charge is what one pod, or the claim for a machine's TPM and EFI state, counts for in a quota.
type Charge struct {
	Role  string `json:"role"`
	Scope Scope  `json:"scope,omitzero"`
	// Replaces says that the finished pod of an earlier instance, which count/pods still counts, goes before this one comes.
	Replaces bool `json:"replaces,omitzero"`
	// Class is the storage class of a claim.
	Class string `json:"class,omitempty"`
	// Resources has millicores, bytes and counts, under the names that quotas use.
	Resources map[string]int64 `json:"resources"`
}

// podCharges are those of one workload.
type podCharges []Charge

func (charges podCharges) under(q *quota, b *bound) int64 {
	var byRole [len(roles)]int64
	for _, charge := range charges {
		amount := charge.Resources[b.resource]
		if objects := b.written == "count/pods"; objects && charge.Replaces || !objects && charge.Role == roleTarget {
			continue
		}
		if amount > 0 && (charge.Role == roleState && q.selectsClaim(b, charge.Class) || charge.Role != roleState && q.selects(charge.Scope)) {
			role := max(slices.Index(roles[:], charge.Role), 0)
			byRole[role] = max(byRole[role], amount)
		}
	}
	return object.Sum(byRole[:]...)
}

// workloadCharges keeps a VM's prediction beside its pod, because an edit can
// have made it larger and a restart is never refused.
func (ns *namespace) workloadCharges(name string) podCharges {
	var charges podCharges
	if vm := lookup[machine](ns, object.KindVM, name); vm != nil {
		charges = ns.predict(object.KindVM, name, vm.running)
	}
	for i, launcher := range ns.launchers[name] {
		charges = append(charges, launcher.charge(roleLauncher))
		if i > 0 {
			charges = append(charges, launcher.charge(roleTarget))
		}
		role := roleAttachment
		for _, attachment := range ns.attachments[launcher.serves.launcher] {
			charges, role = append(charges, attachment.charge(role)), roleReplacement
		}
	}
	switch vmi := lookup[machine](ns, object.KindVMI, name); {
	case vmi == nil:
	case len(ns.launchers[name]) == 0:
		charges = append(charges, ns.predict(object.KindVMI, name, vmi.running)...)
	default:
		charges = append(charges, ns.predictAttachments(name, vmi.running)...)
	}
	return charges
}

// workloadOf returns "" unless there is a launcher pod of this name that has not finished.
func (ns *namespace) workloadOf(launcher string) string {
	if p := lookup[pod](ns, object.KindPod, launcher); p != nil && p.serves != nil {
		return p.serves.workload
	}
	return ""
}

func (ns *namespace) predict(kind object.Kind, name string, r *running) podCharges {
	if r == nil {
		return nil
	}
	shape, scope := ns.resolve(r.shape, r.sizing), ns.scopeOf(r.scope)
	vmi := lookup[machine](ns, object.KindVMI, name)
	var charges podCharges
	for _, pod := range ns.launcherPods(kind, name, shape) {
		charges = append(charges, Charge{Role: roleLauncher, Scope: scope, Replaces: vmi != nil && vmi.finished, Resources: pod.Charge()})
	}
	if shape.KeepsState() && len(ns.stateClaims[name]) == 0 {
		charges = append(charges, Charge{
			Role: roleState, Class: ns.cluster.stateClass,
			Resources: map[string]int64{"persistentvolumeclaims": 1, "requests.storage": stateSize},
		})
	}
	return append(charges, ns.predictAttachments(name, r)...)
}

// launcherPods returns the pod that a machine starts in and, if a hotplug makes its instance outgrow that, the pod
// that the instance migrates to.
func (ns *namespace) launcherPods(kind object.Kind, name string, shape launcher.Shape) []launcher.Pod {
	kubevirt := ns.cluster.launcher
	pods := []launcher.Pod{kubevirt.Launcher(shape, &ns.launcher)}
	if vmi := lookup[machine](ns, object.KindVMI, name); kind == object.KindVM && vmi != nil && vmi.running != nil {
		if grown, larger := kubevirt.Hotplugged(vmi.running.shape, vmi.running.room, shape); larger {
			pods = append(pods, kubevirt.Launcher(grown, &ns.launcher))
		}
	}
	return pods
}

func (ns *namespace) predictAttachments(name string, r *running) podCharges {
	if r == nil || len(r.plugged) == 0 {
		return nil
	}
	pod := ns.cluster.launcher.Attachment(&ns.launcher)
	charges := podCharges{{Role: roleAttachment, Scope: ns.scopeOf(Scope{}), Resources: pod.Charge()}}
	var outdated bool
	for _, launcher := range ns.launchers[name] {
		for _, attachment := range ns.attachments[launcher.serves.launcher] {
			outdated = outdated || attachment.serves.lacksAny(r.plugged)
		}
	}
	if outdated {
		charges = append(charges, charges[0])
		charges[1].Role = roleReplacement
	}
	return charges
}

// scopeOf fills in the priority class that Kubernetes will.
func (ns *namespace) scopeOf(scope Scope) Scope {
	scope.PriorityClass = cmp.Or(scope.PriorityClass, ns.cluster.defaultPriority)
	return scope
}

// claimCharges are the forms that one claim has or may take.
type claimCharges []claimCharge

type claimCharge struct {
	class string
	size  int64
}

func (charges claimCharges) under(q *quota, b *bound) (most int64) {
	for _, charge := range charges {
		switch {
		case !q.selectsClaim(b, charge.class):
		case b.resource == "requests.storage":
			most = max(most, charge.size)
		case b.resource == "persistentvolumeclaims":
			most = 1
		}
	}
	return most
}

func (q *quota) selectsClaim(b *bound, class string) bool {
	return len(q.scopes) == 0 && (b.class == "" || b.class == class)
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
	if pvc := lookup[pvc](ns, object.KindPVC, claim); pvc != nil {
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
