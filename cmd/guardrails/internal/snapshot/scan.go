package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Only leaves the objects of other namespaces out of an audit. They are still consulted.
func (s *Snapshot) Only(namespace string) error {
	exists := s.existing[Key{kind: schema.GroupKind{Kind: string(object.KindNamespace)}, name: namespace}] != nil
	if s.only(func(other string) bool { return other == namespace }); !exists && len(s.existing) == 0 {
		return fmt.Errorf("namespace %q was not found", namespace)
	}
	return nil
}

// OnlyTenant does the same for the namespaces of a tenant.
func (s *Snapshot) OnlyTenant(tenant string) error {
	if !slices.ContainsFunc(s.Config.Profiles(), func(p *config.Profile) bool { return p.Tenant == tenant }) {
		return fmt.Errorf("the configuration has no tenant %q", tenant)
	}
	s.only(func(namespace string) bool { return s.Tenant(namespace) == tenant })
	return nil
}

func (s *Snapshot) only(wanted func(namespace string) bool) {
	maps.DeleteFunc(s.existing, func(k Key, _ *Object) bool { return !wanted(k.namespace) })
	s.site.Only(wanted)
}

// Audit judges every existing object.
func (s *Snapshot) Audit(ctx context.Context, now time.Time) (*audit.Report, error) {
	auditor := audit.New(s.Config.Config, s.Store, now)
	if err := s.scan(ctx, auditor); err != nil {
		return nil, err
	}
	return auditor.Report(), nil
}

// scan shows an auditor every existing object, and adds what the policies would say if it were created now.
func (s *Snapshot) scan(ctx context.Context, auditor *audit.Auditor) error {
	evaluator, err := s.Evaluator()
	if err != nil {
		return err
	}
	auditor.Site = s.site
	for _, gap := range s.unread {
		auditor.Skip(gap.Rule, gap.Reason)
	}
	var matched []*Object
	for _, o := range s.existing {
		if o.Typed != nil {
			auditor.Add(o.Typed)
		}
		if o.Judged() {
			s.Store.Read(o.Namespace, func(view *state.View) {
				if why := s.TenantUnknown(view, o.Namespace); why != "" {
					auditor.Skip(TenantsRule, why)
				}
			})
		}
		if s.Policies.Matches(o.GroupVersionKind(), admissionv1.Create) {
			matched = append(matched, o)
		}
	}
	type outcome struct {
		findings []finding.Finding
		err      error
	}
	for i, evaluated := range parallel.Map(matched, func(o *Object) outcome {
		findings, err := Evaluate(ctx, evaluator, o, nil)
		return outcome{findings, err}
	}) {
		if evaluated.err != nil {
			s.Problems = append(s.Problems, matched[i].Problem("", "%v", evaluated.err))
		} else {
			s.record(auditor, matched[i], evaluated.findings)
		}
	}
	return ctx.Err()
}

func (s *Snapshot) record(auditor *audit.Auditor, o *Object, found []finding.Finding) {
	var stored object.Namespace // It has only metadata.
	if len(found) == 0 || object.Unmarshal(o.JSON, &stored) == nil && stored.Terminating() {
		return
	}
	var findings []audit.Finding
	owner, ownerAudited := s.owningWorkload(o.Namespace, &stored.Meta)
	skipped := map[string]bool{}
	for _, f := range found {
		switch shipped := rules.Find(f.Rule) != nil; {
		// A workload's fault is reported once, on the workload.
		case shipped && (ownerAudited || exempt(o.Kind, &stored.Meta)):
		case shipped && owner != "":
			if !skipped[f.Rule] {
				skipped[f.Rule] = true
				auditor.Skip(f.Rule, fmt.Sprintf("a %s is judged by the %s that owns it, which is unknown", o.Kind, owner))
			}
		case f.Level == finding.NotEvaluated:
			auditor.Skip(f.Rule, f.Why())
		default:
			findings = append(findings, audit.Finding{Rule: f.Rule, Mode: f.Level, Field: f.Field, Message: f.Text()})
		}
	}
	auditor.Record(audit.Subject{
		Tenant: s.Tenant(o.Namespace), APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.storedName(), UID: stored.UID,
	}, findings)
}

// exempt reports whether an object's owner marks it as made by an account that the shipped policies let through.
func exempt(kind string, meta *object.Meta) bool {
	return kind == "Pod" && audit.ServesVM(meta) ||
		slices.ContainsFunc(meta.OwnerReferences, func(owner object.Owner) bool { return owner.Kind == "VirtualMachineImageDownloader" })
}

// workloadGroups has the API group of each kind whose controller copies a pod template.
var workloadGroups = map[string]string{
	"ReplicaSet": "apps", "Deployment": "apps", "StatefulSet": "apps", "DaemonSet": "apps",
	"Job": "batch", "CronJob": "batch", "ReplicationController": "",
}

// owningWorkload returns the kind of the workload that owns an object, if one does, and whether it is being audited.
func (s *Snapshot) owningWorkload(namespace string, meta *object.Meta) (kind string, audited bool) {
	for _, owner := range meta.OwnerReferences {
		if group, ok := workloadGroups[owner.Kind]; ok {
			return owner.Kind, s.existing[Key{kind: schema.GroupKind{Group: group, Kind: owner.Kind}, namespace: namespace, name: owner.Name}] != nil
		}
	}
	return "", false
}
