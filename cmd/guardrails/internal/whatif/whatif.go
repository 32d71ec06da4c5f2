// Package whatif compares the audits from before and after a change.
package whatif

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/placement"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// A Report is the output of `guardrails what-if -o json`.
type Report struct {
	Time   time.Time    `json:"time"`
	Source audit.Source `json:"source"`
	// Change names the files.
	Change []string `json:"change"`
	// Breaks says that something would newly be denied, pass a quota, or lose the room to migrate.
	Breaks bool `json:"breaks"`
	// Admission has what the rules would say to the change itself.
	Admission []string `json:"admission"`
	// Tenants has those for which something differs.
	Tenants []*Tenant `json:"tenants"`
	// Upgrade has the audit's answer from before and after, if the two differ.
	Upgrade []audit.Upgrade `json:"upgrade,omitempty"`
	// Nodes show the room once every VM has restarted or migrated.
	Nodes       []placement.Room    `json:"nodes"`
	Unevaluated []audit.Unevaluated `json:"notEvaluated"`
	Incomplete  []string            `json:"incomplete,omitempty"`
}

// A Tenant is what differs for one tenant, as it is after the change.
type Tenant struct {
	Name string `json:"tenant"`
	// Before and After count all its findings.
	Before int `json:"findingsBefore"`
	After  int `json:"findingsAfter"`
	// Joined are the namespaces that had another tenant, or none.
	Joined  []string        `json:"joined"`
	Gained  []audit.Finding `json:"gained"`
	Lost    []audit.Finding `json:"lost"`
	Changed []Changed       `json:"changed"`
	Quotas  []Quota         `json:"quotas"`
}

// Changed is a finding that gets another mode, or gains or loses its exception.
type Changed struct {
	Before audit.Finding `json:"before"`
	After  audit.Finding `json:"after"`
}

// Quota is a bound whose limit or use differs. One side is nil if the bound comes or goes.
type Quota struct {
	Before *audit.QuotaUse `json:"before"`
	After  *audit.QuotaUse `json:"after"`
}

// Either returns a side that exists.
func (q Quota) Either() *audit.QuotaUse { return cmp.Or(q.After, q.Before) }

// Run takes a snapshot that has been told what to Expect, and nodes that have observed it.
func Run(ctx context.Context, s *snapshot.Snapshot, nodes *placement.Cluster, now time.Time) (*Report, error) {
	s.Loaded()
	before, err := s.Audit(ctx, now)
	if err != nil {
		return nil, err
	}
	r := &Report{Time: now, Admission: []string{}, Tenants: []*Tenant{}}
	r.judgeChange(s)
	nodes.Settle(s)
	growth, tenants := placement.Growth{}, map[string]string{}
	predict(s, nodes, growth, -1)
	for namespace := range s.Store.Namespaces() {
		tenants[namespace] = s.Tenant(namespace)
	}

	s.Apply()
	after, err := s.Audit(ctx, now)
	if err != nil {
		return nil, err
	}
	predict(s, nodes, growth, +1)
	r.Nodes, r.Unevaluated = nodes.Rooms(growth), after.Unevaluated
	if x, y := before.Upgrade, after.Upgrade; x.Blocked != y.Blocked || x.Stops != y.Stops || len(x.Volumes) != len(y.Volumes) {
		r.Upgrade = []audit.Upgrade{x, y}
	}
	c := comparison{Report: r, snapshot: s, tenants: map[string]*Tenant{}}
	for _, namespace := range slices.Sorted(maps.Keys(tenants)) {
		if tenants[namespace] != s.Tenant(namespace) {
			t := c.tenantOf(namespace)
			t.Joined = append(t.Joined, namespace)
		}
	}
	c.compareFindings(before.Findings, after.Findings)
	c.compareQuotas(before.Quotas, after.Quotas)
	for _, name := range slices.Sorted(maps.Keys(c.tenants)) {
		if t := c.tenants[name]; len(t.Joined)+len(t.Gained)+len(t.Lost)+len(t.Changed)+len(t.Quotas) > 0 {
			r.Tenants = append(r.Tenants, t)
		}
	}
	return r, nil
}

func predict(s *snapshot.Snapshot, nodes *placement.Cluster, growth placement.Growth, sign int64) {
	for _, vm := range nodes.VMs {
		s.Store.Read(vm.Namespace, func(view *state.View) { growth.Add(vm.Live.Node, placement.Predict(view, vm.Machine), sign) })
	}
}

// judgeChange asks the rules about each update, as admission would. Only that sees a VM lose the room to migrate.
func (r *Report) judgeChange(s *snapshot.Snapshot) {
	objects, _ := s.Decode(s.Changed()) // Applying the change reports the problems.
	for _, o := range objects {
		stored := s.Stored(o)
		// A new one is as good as a change from nothing.
		if meta := (object.Meta{Namespace: o.Namespace, Name: o.Name}); stored == nil && o.SetsOverheadRatio() {
			stored = &snapshot.Object{Typed: &object.Setting{Meta: meta}}
		} else if _, isQuota := o.Typed.(*object.Quota); stored == nil && isQuota {
			stored = &snapshot.Object{Typed: &object.Quota{Meta: meta}}
		}
		if o.Typed == nil || stored == nil || o.Judged() {
			continue
		}
		s.Store.Read(o.Namespace, func(view *state.View) {
			verdict := engine.Judge(s.Config.Config, view, engine.NewRequest(o.Typed, stored.Typed), r.Time)
			r.Admission = append(r.Admission, slices.Concat(verdict.Lines(rules.Deny), verdict.Lines(rules.Warn), verdict.Lines(rules.Audit))...)
		})
	}
	r.Breaks = len(r.Admission) > 0
}
