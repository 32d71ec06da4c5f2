// Package audit finds what breaks a rule among the objects that already exist. It sees each object once and keeps
// only findings, so its memory does not grow with the size of a compliant cluster.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Kinds lists what an Auditor has to be shown.
func Kinds() []object.Kind {
	kinds := []object.Kind{object.KindQuota, object.KindPod}
	for _, target := range rules.Targets() {
		if rules.Judged(target.Kind, rules.Create) && !slices.Contains(kinds, target.Kind) {
			kinds = append(kinds, target.Kind)
		}
	}
	return kinds
}

// A Lister calls visit with every object of a type. A type that the cluster does not serve has none.
type Lister func(ctx context.Context, t object.Type, visit func(object.Object)) error

// An Auditor collects one report. It is not safe for concurrent use, but its store may change meanwhile.
type Auditor struct {
	// MaxFindings, if positive, bounds Report.Findings and Upgrade.Blockers. The counts stay complete.
	MaxFindings int
	// Site sharpens the upgrade answer. Set it before the first object is added.
	Site Site

	config      *config.Config
	store       *state.Store
	report      Report
	counts      map[Count]int
	upcoming    map[Count]int
	unevaluated map[Unevaluated]int
	withQuota   map[string]bool
	// lacking names what the upgrade answer needed and did not have.
	lacking map[string]bool
	// singleReplica has the PVCs with one replica.
	singleReplica map[object.Ref]bool
}

// New starts an audit. The store must already hold the objects that will be shown to it.
func New(cfg *config.Config, store *state.Store, now time.Time) *Auditor {
	return &Auditor{
		config: cfg, store: store,
		report: Report{Time: now, Objects: map[object.Kind]int{}, Findings: []Finding{}, Upgrade: Upgrade{Blockers: []Blocker{}}},
		counts: map[Count]int{}, upcoming: map[Count]int{}, unevaluated: map[Unevaluated]int{}, withQuota: map[string]bool{},
		lacking: map[string]bool{}, singleReplica: map[object.Ref]bool{},
	}
}

// Run shows the Auditor everything that list has, and returns the report.
func (a *Auditor) Run(ctx context.Context, list Lister) (*Report, error) {
	for _, kind := range Kinds() {
		if err := list(ctx, rules.TypeOf(kind), a.Add); err != nil {
			return nil, fmt.Errorf("listing %s: %w", rules.TypeOf(kind).Resource.Resource, err)
		}
	}
	return a.Report(), nil
}

// Add audits one object, and does not keep it.
func (a *Auditor) Add(obj object.Object) {
	if slices.Contains(Kinds(), obj.Kind()) {
		a.report.Objects[obj.Kind()]++
	}
	request := engine.NewRequest(obj, nil)
	a.store.Read(request.Namespace(), func(view *state.View) {
		switch obj := obj.(type) {
		case *object.Quota:
			a.withQuota[obj.Namespace] = true
		case *object.Pod:
			a.addPod(view, obj)
		case *object.PVC:
			a.addPVC(view, obj)
		}
		if rules.Judged(obj.Kind(), rules.Create) {
			a.judge(view, obj, request)
		}
	})
}

func (a *Auditor) judge(view *state.View, obj object.Object, request *engine.Request) {
	if m := request.Machine(); m != nil {
		a.checkUpgrade(view, m)
		// A VM's instance would repeat the VM's findings.
		if m.Finished || m.Kind == object.KindVMI && has(view, object.KindVM, m.Meta) {
			return
		}
	}
	verdict := engine.Judge(a.config, view, request, a.report.Time)
	findings := FindingsOf(verdict.Violations)
	for i, v := range verdict.Violations {
		findings[i].AfterRollout = v.Severity == rules.Fault && v.Exception == nil &&
			engine.Profile(a.config, view, request.Namespace()).DeniesAfterRollout(v.Rule)
	}
	a.Record(SubjectOf(obj, verdict.Tenant), findings)
	reasons := map[string]bool{}
	for _, skipped := range verdict.Unevaluated {
		if !reasons[skipped.String()] {
			reasons[skipped.String()] = true
			a.Skip(skipped.Rule, skipped.Problem)
		}
	}
}

func has(view *state.View, kind object.Kind, meta *object.Meta) bool {
	_, _, found := view.Find(object.Ref{Kind: kind, Namespace: meta.Namespace, Name: meta.Name})
	return found
}

// SubjectOf names an object in a report.
func SubjectOf(obj object.Object, tenant string) Subject {
	meta := obj.Metadata()
	return Subject{
		Tenant: tenant, APIVersion: rules.TypeOf(obj.Kind()).Resource.GroupVersion().String(), Kind: string(obj.Kind()),
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID,
	}
}

// FindingsOf converts the engine's violations.
func FindingsOf(violations []engine.Violation) []Finding {
	findings := make([]Finding, len(violations))
	for i, v := range violations {
		findings[i] = Finding{Rule: v.Rule, Mode: v.Mode, Field: v.Field, Message: v.String(), Value: v.Value, Key: v.Key, Excess: v.Excess}
		if v.Exception != nil {
			findings[i].Excepted, findings[i].Reason = true, v.Exception.Reason
		}
	}
	return findings
}

// Record adds the findings of one object.
func (a *Auditor) Record(subject Subject, findings []Finding) {
	var counted, upcoming []Count
	for _, finding := range findings {
		key := Count{Tenant: subject.Tenant, Rule: finding.Rule, Mode: finding.Mode, Excepted: finding.Excepted}
		if !slices.Contains(counted, key) {
			counted = append(counted, key)
			a.counts[key]++
		}
		if finding.AfterRollout && !slices.Contains(upcoming, key) {
			upcoming = append(upcoming, key)
			a.upcoming[key]++
		}
		if a.full(len(a.report.Findings)) {
			a.report.Omitted++
			continue
		}
		finding.Subject = subject
		a.report.Findings = append(a.report.Findings, finding)
	}
}

// Skip notes that a rule could not be evaluated for one object.
func (a *Auditor) Skip(rule, reason string) { a.unevaluated[Unevaluated{Rule: rule, Reason: reason}]++ }

func (a *Auditor) full(length int) bool { return a.MaxFindings > 0 && length >= a.MaxFindings }

// Report returns what has been found, in a stable order.
func (a *Auditor) Report() *Report {
	report := a.report
	report.Counts, report.Unevaluated, report.Quotas = []Count{}, []Unevaluated{}, []QuotaUse{}
	for count, objects := range a.counts {
		count.Objects, count.AfterRollout = objects, a.upcoming[count]
		report.Counts = append(report.Counts, count)
	}
	slices.SortFunc(report.Counts, func(x, y Count) int {
		return cmp.Or(cmp.Compare(x.Tenant, y.Tenant), cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.rank(), y.rank()))
	})
	for skipped, objects := range a.unevaluated {
		skipped.Objects = objects
		report.Unevaluated = append(report.Unevaluated, skipped)
	}
	slices.SortFunc(report.Unevaluated, func(x, y Unevaluated) int {
		return cmp.Or(cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.Reason, y.Reason))
	})
	slices.SortStableFunc(report.Findings, func(x, y Finding) int {
		return cmp.Or(cmp.Compare(x.Tenant, y.Tenant), cmp.Compare(x.Rule, y.Rule), x.compare(y.Subject))
	})
	a.finishUpgrade(&report.Upgrade)
	for _, namespace := range slices.Sorted(maps.Keys(a.withQuota)) {
		a.store.Read(namespace, func(view *state.View) {
			tenant := engine.Profile(a.config, view, namespace).Tenant
			for _, line := range view.Usage() {
				report.Quotas = append(report.Quotas, QuotaUse{
					Tenant: tenant, Namespace: namespace, Quota: line.Quota, Resource: line.Resource,
					Used: line.Format(line.Used), Hard: line.Format(line.Hard), Percent: percent(line.Used, line.Hard),
					Exceeded: line.Used > line.Hard, Line: line,
				})
			}
		})
	}
	return &report
}

// percent rounds down, so that 100 means full. A limit of zero is always full.
func percent(used, hard int64) int {
	if hard == 0 {
		return 100
	}
	return int(min(float64(used)*100/float64(hard), 1e6))
}

func (c Count) rank() int {
	rank := -slices.Index(rules.Modes(), c.Mode)
	if c.Excepted {
		rank += len(rules.Modes())
	}
	return rank
}

func (s Subject) compare(other Subject) int {
	return cmp.Or(cmp.Compare(s.Tenant, other.Tenant), cmp.Compare(s.Namespace, other.Namespace),
		cmp.Compare(s.Name, other.Name), cmp.Compare(s.Kind, other.Kind))
}
