package whatif

import (
	"cmp"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

type comparison struct {
	*Report
	snapshot *snapshot.Snapshot
	tenants  map[string]*Tenant
}

// tenantOf files everything under the tenant after the change, so that a namespace that moves keeps its findings together.
func (c comparison) tenantOf(namespace string) *Tenant {
	name := c.snapshot.Tenant(namespace)
	if c.tenants[name] == nil {
		c.tenants[name] = &Tenant{Name: name, Joined: []string{}, Gained: []audit.Finding{}, Lost: []audit.Finding{}, Changed: []Changed{}, Quotas: []Quota{}}
	}
	return c.tenants[name]
}

// fault is the same for a finding before and after, although its numbers may differ.
type fault struct{ kind, namespace, name, rule, field, key string }

func faultOf(f audit.Finding) fault {
	return fault{f.Kind, f.Namespace, f.Name, f.Rule, f.Field, cmp.Or(f.Key, f.Message)}
}

func denies(f audit.Finding) bool { return f.Mode == rules.Deny && !f.Excepted }

func (c comparison) compareFindings(before, after []audit.Finding) {
	unmatched, matched := map[fault][]int{}, make([]bool, len(before))
	for i, f := range before {
		unmatched[faultOf(f)] = append(unmatched[faultOf(f)], i)
	}
	for _, f := range after {
		t := c.tenantOf(f.Namespace)
		t.After++
		earlier := unmatched[faultOf(f)]
		if len(earlier) == 0 {
			t.Gained, c.Breaks = append(t.Gained, f), c.Breaks || denies(f)
			continue
		}
		was := before[earlier[0]]
		matched[earlier[0]], unmatched[faultOf(f)] = true, earlier[1:]
		if was.Mode != f.Mode || was.Excepted != f.Excepted {
			t.Changed, c.Breaks = append(t.Changed, Changed{was, f}), c.Breaks || denies(f)
		}
	}
	for i, f := range before {
		t := c.tenantOf(f.Namespace)
		if t.Before++; !matched[i] {
			t.Lost = append(t.Lost, f)
		}
	}
}

func (c comparison) compareQuotas(before, after []audit.QuotaUse) {
	type bound struct{ namespace, quota, resource string }
	pairs, order := map[bound]*Quota{}, []*Quota{}
	pairOf := func(q audit.QuotaUse) *Quota {
		key := bound{q.Namespace, q.Quota, q.Resource}
		if pairs[key] == nil {
			pairs[key] = &Quota{}
			order = append(order, pairs[key])
		}
		return pairs[key]
	}
	for i, q := range after {
		pairOf(q).After = &after[i]
	}
	for i, q := range before {
		pairOf(q).Before = &before[i]
	}
	for _, q := range order {
		if q.Before != nil && q.After != nil && q.Before.Line == q.After.Line {
			continue
		}
		t := c.tenantOf(q.Either().Namespace)
		t.Quotas = append(t.Quotas, *q)
		c.Breaks = c.Breaks || q.After != nil && q.After.Exceeded && (q.Before == nil || !q.Before.Exceeded)
	}
}
