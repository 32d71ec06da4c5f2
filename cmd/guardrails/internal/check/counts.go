package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// counts follows the quotas on the number of VMs, instances and images. On a cluster Kubernetes itself enforces those,
// whatever mode vm-quota has.
type counts struct {
	// quotas are by namespace and name, and have only those that count such objects.
	quotas map[string]map[string]*object.Quota
	names  map[counted]map[string]bool
}

type counted struct {
	namespace string
	kind      object.Kind
}

var countedKinds = []object.Kind{object.KindVM, object.KindVMI, object.KindImage}

func countKey(kind object.Kind) string {
	return "count/" + kind.Type().Resource.GroupResource().String()
}

func newCounts(s *snapshot.Snapshot, manifests []*snapshot.Object) *counts {
	c := &counts{quotas: map[string]map[string]*object.Quota{}, names: map[counted]map[string]bool{}}
	quotas := s.Existing(object.KindQuota)
	for _, o := range manifests {
		quotas = append(quotas, o.Typed)
	}
	for _, obj := range quotas {
		q, ok := obj.(*object.Quota)
		if !ok {
			continue
		}
		delete(c.quotas[q.Namespace], q.Name)
		if slices.ContainsFunc(countedKinds, func(kind object.Kind) bool { return q.Spec.Hard[countKey(kind)] != "" }) {
			if c.quotas[q.Namespace] == nil {
				c.quotas[q.Namespace] = map[string]*object.Quota{}
			}
			c.quotas[q.Namespace][q.Name] = q
		}
	}
	if len(c.quotas) > 0 {
		for _, obj := range s.Existing(countedKinds...) {
			c.add(obj)
		}
	}
	return c
}

// kindsOf includes the instance that a running VM will have.
func kindsOf(obj object.Object) []object.Kind {
	if obj.Kind() == object.KindVM && object.NewMachine(obj).Runs {
		return []object.Kind{object.KindVM, object.KindVMI}
	} else if slices.Contains(countedKinds, obj.Kind()) {
		return []object.Kind{obj.Kind()}
	}
	return nil
}

func (c *counts) add(obj object.Object) {
	meta := obj.Metadata()
	if len(c.quotas[meta.Namespace]) == 0 {
		return
	}
	for _, kind := range kindsOf(obj) {
		key := counted{meta.Namespace, kind}
		if c.names[key] == nil {
			c.names[key] = map[string]bool{}
		}
		c.names[key][meta.Name] = true
	}
}

func (c *counts) check(view *state.View, r request) (findings []finding.Finding) {
	quotas := c.quotas[r.Namespace]
	for _, name := range slices.Sorted(maps.Keys(quotas)) {
		for _, kind := range kindsOf(r.Typed) {
			used, written := c.names[counted{r.Namespace, kind}], quotas[name].Spec.Hard[countKey(kind)]
			limit, err := written.Value()
			switch {
			case written == "" || err != nil || used[r.Typed.Metadata().Name]:
			case int64(len(used)) >= limit:
				f := finding.Finding{Rule: quotaRule, Level: rules.Deny, Field: "metadata.name"}
				remedy := "delete another, or ask for a larger quota"
				if kind != r.Typed.Kind() {
					// Kubernetes stores the VM, and refuses its instance.
					f.Level, remedy = rules.Warn, "the VM will not start until another stops"
				}
				f.Message = fmt.Sprintf("[%s] %s: exceeds %s of quota %q: requested 1, used %d, limit %d; %s", quotaRule, f.Field, countKey(kind), name, len(used), limit, remedy)
				findings = append(findings, f)
			case !view.Knows(kind):
				findings = finding.Add(findings, finding.Skipped(quotaRule, "the namespace's other objects are unknown, so only those given were counted"))
			}
		}
	}
	return findings
}
