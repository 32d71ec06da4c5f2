package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/internal/kubejson"
	"github.com/harvester-guardrails/harvester-guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/parallel"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Audit judges what exists as if it were created now, by the Go rules and by the policies.
func (w *World) Audit(ctx context.Context, now time.Time) (*audit.Report, []manifest.Problem, error) {
	evaluator, err := w.evaluator()
	if err != nil {
		return nil, nil, err
	}
	auditor := audit.New(w.config.Config, w.store, now)
	auditor.Site = w.site
	var policed []*entry
	for _, e := range w.existing {
		if e.object != nil {
			auditor.Add(e.object)
		}
		if e.judged() {
			w.store.Read(e.Namespace, func(view *state.View) {
				if why := w.tenantUnknown(view, e.Namespace); why != "" {
					auditor.Skip(tenantsRule, why)
				}
			})
		}
		if w.policed(e.GroupVersionKind(), admissionv1.Create) {
			policed = append(policed, e)
		}
	}
	for _, write := range parallel.Map(policed, func(e *entry) write {
		findings, err := evaluate(ctx, evaluator, e, nil)
		return write{entry: e, findings: findings, err: err}
	}) {
		if write.err != nil {
			w.problems = append(w.problems, write.Problem("", "%v", write.err))
		} else {
			w.record(auditor, write)
		}
	}
	return auditor.Report(), w.problems, ctx.Err()
}

func (w *World) record(auditor *audit.Auditor, write write) {
	var stored struct {
		Meta object.Meta `json:"metadata"`
	}
	if len(write.findings) == 0 || kubejson.Unmarshal(write.JSON, &stored) == nil && stored.Meta.Terminating() {
		return
	}
	var findings []audit.Finding
	owner, ownerAudited := w.owningWorkload(write.Namespace, &stored.Meta)
	skipped := map[string]bool{}
	for _, f := range write.findings {
		switch shipped := rules.Find(f.Rule) != nil; {
		// A workload's fault is reported once, on the workload.
		case shipped && (ownerAudited || exempt(write.Kind, &stored.Meta)):
		case shipped && owner != "":
			if !skipped[f.Rule] {
				skipped[f.Rule] = true
				auditor.Skip(f.Rule, fmt.Sprintf("a %s is judged by the %s that owns it, which is unknown", write.Kind, owner))
			}
		case f.Level == NotEvaluated:
			auditor.Skip(f.Rule, strings.TrimPrefix(f.Message, notEvaluated(f.Rule, "")))
		default:
			findings = append(findings, audit.Finding{Rule: f.Rule, Mode: rules.Mode(f.Level), Field: f.Field, Message: f.Text()})
		}
	}
	subject := audit.Subject{APIVersion: write.APIVersion, Kind: write.Kind, Namespace: write.Namespace, Name: write.storedName(), UID: stored.Meta.UID}
	w.store.Read(write.Namespace, func(view *state.View) { subject.Tenant = engine.Profile(w.config.Config, view, write.Namespace).Tenant })
	auditor.Record(subject, findings)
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
func (w *World) owningWorkload(namespace string, meta *object.Meta) (kind string, audited bool) {
	for _, owner := range meta.OwnerReferences {
		if group, ok := workloadGroups[owner.Kind]; ok {
			return owner.Kind, w.existing[key{kind: schema.GroupKind{Group: group, Kind: owner.Kind}, namespace: namespace, name: owner.Name}] != nil
		}
	}
	return "", false
}
