package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/internal/kubejson"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Charges of one role stand in for each other, as a prediction and the pod it
// predicts do, or the two pods of a migration. Those of different roles add up.
const (
	roleLauncher   = "launcher"
	roleAttachment = "attachment"
)

const classInfix = ".storageclass.storage.k8s.io/"

// Charge is what one pod counts for in a quota.
type Charge struct {
	Role  string `json:"role"`
	Scope Scope  `json:"scope,omitzero"`
	// Resources has millicores, bytes and counts, under the names that quotas use.
	Resources map[string]int64 `json:"resources"`
}

// Scope is what quota scopes select pods by.
type Scope struct {
	PriorityClass          string `json:"priorityClass,omitempty"`
	CrossNamespaceAffinity bool   `json:"crossNamespaceAffinity,omitzero"`
	Terminating            bool   `json:"terminating,omitzero"`
	BestEffort             bool   `json:"bestEffort,omitzero"`
}

func scopeOf(scheduling *object.Scheduling) Scope {
	return Scope{PriorityClass: scheduling.PriorityClassName, CrossNamespaceAffinity: scheduling.CrossNamespaceAffinity()}
}

type quota struct {
	name   string
	bounds []bound
	scopes []object.ScopeRequirement
}

type bound struct {
	// written is the quota's own spelling of resource.
	written, resource string
	hard, lent        int64
	// class, if set, is the one storage class that the bound applies to.
	class string
}

func summarizeQuota(obj *object.Quota) *quota {
	q := &quota{name: obj.Name, scopes: slices.Clone(obj.Spec.ScopeSelector.MatchExpressions)}
	for _, scope := range obj.Spec.Scopes {
		q.scopes = append(q.scopes, object.ScopeRequirement{ScopeName: scope, Operator: "Exists"})
	}
	lent := lentToMigrations(obj.Annotations)
	for _, written := range slices.Sorted(maps.Keys(obj.Spec.Hard)) {
		resource, modelled := canonicalResource(written)
		_, malformed := obj.Spec.Hard[written].Value()
		if hard := valueOf(resource, obj.Spec.Hard[written]); modelled && malformed == nil && hard < object.MaxAmount {
			b := bound{written: written, resource: resource, hard: max(hard-lent[resource], 0), lent: lent[resource]}
			if class, rest, perClass := strings.Cut(resource, classInfix); perClass {
				b.class, b.resource = class, rest
			}
			q.bounds = append(q.bounds, b)
		}
	}
	return q
}

func canonicalResource(name string) (resource string, modelled bool) {
	switch {
	case name == "cpu", name == "memory", name == "ephemeral-storage", strings.HasPrefix(name, "hugepages-"):
		return "requests." + name, true
	case name == "pods", name == "count/pods", name == "persistentvolumeclaims", name == "count/persistentvolumeclaims":
		return strings.TrimPrefix(name, "count/"), true
	}
	return name, strings.HasPrefix(name, "requests.") || strings.HasPrefix(name, "limits.") || strings.Contains(name, classInfix)
}

// lentToMigrations sums the room that Harvester has added to spec.hard and will take back.
func lentToMigrations(annotations map[string]string) map[string]int64 {
	lent := map[string]int64{}
	for key, value := range annotations {
		var raised map[string]object.Quantity
		if strings.HasPrefix(key, object.AnnotationMigratingPrefix) && kubejson.Unmarshal([]byte(value), &raised) == nil {
			for resource, quantity := range raised {
				lent[resource] += valueOf(resource, quantity)
			}
		}
	}
	return lent
}

func isCPU(resource string) bool {
	return resource == "cpu" || resource == "requests.cpu" || resource == "limits.cpu"
}

func valueOf(resource string, quantity object.Quantity) int64 {
	if isCPU(resource) {
		return quantity.MilliOrZero()
	}
	return quantity.OrZero()
}

// A cost is what one workload or one claim counts for under a bound.
type cost func(*quota, *bound) int64

// add adds sign times a cost to totals, which has one element per bound.
func (q *quota) add(totals []int64, sign int64, c cost) {
	for i := range q.bounds {
		totals[i] += sign * c(q, &q.bounds[i])
	}
}

// podCharges are those of one workload.
type podCharges []Charge

func (charges podCharges) under(q *quota, b *bound) int64 {
	var launcher, attachment int64
	for _, charge := range charges {
		switch amount := charge.Resources[b.resource]; {
		case amount == 0 || !q.selects(charge.Scope):
		case charge.Role == roleAttachment:
			attachment = max(attachment, amount)
		default:
			launcher = max(launcher, amount)
		}
	}
	return launcher + attachment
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
		case len(q.scopes) > 0 || b.class != "" && b.class != charge.class:
		case b.resource == "requests.storage":
			most = max(most, charge.size)
		case b.resource == "persistentvolumeclaims":
			most = 1
		}
	}
	return most
}

func (q *quota) selects(scope Scope) bool {
	return !slices.ContainsFunc(q.scopes, func(r object.ScopeRequirement) bool { return !scope.satisfies(r) })
}

func (s Scope) satisfies(r object.ScopeRequirement) bool {
	switch r.ScopeName {
	case "Terminating":
		return s.Terminating
	case "NotTerminating":
		return !s.Terminating
	case "BestEffort":
		return s.BestEffort
	case "NotBestEffort":
		return !s.BestEffort
	case "CrossNamespacePodAffinity":
		return s.CrossNamespaceAffinity
	case "PriorityClass":
		switch r.Operator {
		case "In":
			return slices.Contains(r.Values, s.PriorityClass)
		case "NotIn":
			return !slices.Contains(r.Values, s.PriorityClass)
		case "DoesNotExist":
			return s.PriorityClass == ""
		}
		return s.PriorityClass != ""
	}
	return false
}
