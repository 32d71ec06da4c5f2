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
	roleClaim      = "claim"
)

const classInfix = ".storageclass.storage.k8s.io/"

// Charge is what one pod or one claim counts for in a quota.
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

func claimCharge(class string, size int64) Charge {
	return Charge{Role: roleClaim, Resources: map[string]int64{
		"requests.storage":                            size,
		"persistentvolumeclaims":                      1,
		class + classInfix + "requests.storage":       size,
		class + classInfix + "persistentvolumeclaims": 1,
	}}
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
			q.bounds = append(q.bounds, bound{written, resource, max(hard-lent[resource], 0), lent[resource]})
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

// add adds to totals, which has one element per bound, sign times what one
// workload or one claim is charged.
func (q *quota) add(totals []int64, sign int64, charges []Charge) {
	for _, role := range [...]string{roleLauncher, roleAttachment, roleClaim} {
		for i, bound := range q.bounds {
			var most int64
			for _, charge := range charges {
				if charge.Role == role && q.selects(charge) {
					most = max(most, charge.Resources[bound.resource])
				}
			}
			totals[i] += sign * most
		}
	}
}

func (q *quota) selects(charge Charge) bool {
	for _, requirement := range q.scopes {
		if charge.Role == roleClaim || !charge.Scope.satisfies(requirement) {
			return false
		}
	}
	return true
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
