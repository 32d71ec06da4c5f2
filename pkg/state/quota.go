package state

import (
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/kubejson"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const classInfix = ".storageclass.storage.k8s.io/"

// Scope is what quota scopes select pods by.
type Scope struct {
	PriorityClass          string `json:"priorityClass,omitempty"`
	CrossNamespaceAffinity bool   `json:"crossNamespaceAffinity,omitzero"`
	Terminating            bool   `json:"terminating,omitzero"`
	BestEffort             bool   `json:"bestEffort,omitzero"`
}

func scopeOf(scheduling *object.Scheduling) Scope {
	return Scope{PriorityClass: shared(scheduling.PriorityClassName), CrossNamespaceAffinity: scheduling.CrossNamespaceAffinity()}
}

type quota struct {
	name   string
	bounds []bound
	scopes []object.ScopeRequirement
	// demands are the resources that every container of a selected pod must state.
	demands []string
	// ranchers marks the quota that Rancher derives from the namespace's annotation.
	ranchers bool
	// noLoans says that Harvester is told not to raise it for migrations.
	noLoans bool
}

type bound struct {
	// written is the quota's own spelling of resource.
	written, resource string
	// hard includes what is lent to migrations, once that has been added.
	hard, lent int64
	// class, if set, is the one storage class that the bound applies to.
	class string
}

func summarizeQuota(obj *object.Quota) *quota {
	q := &quota{name: obj.Name, scopes: slices.Clone(obj.Spec.ScopeSelector.MatchExpressions)}
	q.ranchers = obj.Labels["resourcequota.management.cattle.io/default-resource-quota"] == "true"
	q.noLoans = obj.Annotations["harvesterhci.io/skipResourceQuotaAutoScaling"] == "true"
	for _, scope := range obj.Spec.Scopes {
		q.scopes = append(q.scopes, object.ScopeRequirement{ScopeName: scope, Operator: "Exists"})
	}
	lent := lentToMigrations(obj.Annotations)
	for _, written := range slices.Sorted(maps.Keys(obj.Spec.Hard)) {
		resource, modelled := canonicalResource(written)
		if slices.Contains([]string{"requests.cpu", "requests.memory", "limits.cpu", "limits.memory"}, resource) {
			q.demands = append(q.demands, resource)
		}
		_, malformed := obj.Spec.Hard[written].Value()
		if hard := valueOf(resource, obj.Spec.Hard[written]); modelled && malformed == nil && hard < object.MaxAmount {
			b := bound{written: written, resource: resource, hard: hard, lent: lent[resource]}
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
				lent[resource] = object.Sum(lent[resource], valueOf(resource, quantity))
			}
		}
	}
	return lent
}

// rancherCeilings reads the limits of a namespace that Harvester's loans are added to.
func rancherCeilings(annotations map[string]string) map[string]int64 {
	var quota struct {
		Limit struct {
			CPU    object.Quantity `json:"limitsCpu"`
			Memory object.Quantity `json:"limitsMemory"`
		} `json:"limit"`
	}
	if text := annotations["field.cattle.io/resourceQuota"]; text == "" || kubejson.Unmarshal([]byte(text), &quota) != nil {
		return nil
	}
	return map[string]int64{"limits.cpu": quota.Limit.CPU.MilliOrZero(), "limits.memory": quota.Limit.Memory.OrZero()}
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
func (q *quota) add(totals []total, sign int64, c cost) {
	for i := range q.bounds {
		totals[i].add(sign * c(q, &q.bounds[i]))
	}
}

// total is a sum in 128 bits. One that saturated could not have its terms taken out again.
type total struct {
	high int64
	low  uint64
}

func (t *total) add(amount int64) {
	var carry uint64
	t.low, carry = bits.Add64(t.low, uint64(amount), 0)
	t.high += amount>>63 + int64(carry)
}

// value saturates low enough for a line's amounts to be added up.
func (t total) value() int64 {
	const most = 1 << 61
	if t.high != 0 {
		return min(max(t.high, 0), 1) * most
	}
	return int64(min(t.low, most))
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
