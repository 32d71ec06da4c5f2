// Package engine gives the one verdict that the webhook, the CLI and the audit
// share. It applies modes and exceptions to the rules' findings, and holds
// against an update only what that update newly breaks or makes worse.
package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Request is a create, an update or a deletion.
type Request struct {
	kind         object.Kind
	operation    rules.Operation
	meta         *object.Meta
	subject, old rules.Subject
}

// NewRequest takes a nil old for a create, and for auditing what is stored.
// An object that no rule judges is allowed.
func NewRequest(obj, old object.Object) *Request {
	request := &Request{kind: obj.Kind(), operation: rules.Create, meta: obj.Metadata(), subject: rules.SubjectOf(obj), old: rules.SubjectOf(old)}
	if old != nil {
		request.operation = rules.Update
	}
	vm, _ := obj.(*object.VM)
	if before, _ := old.(*object.VM); vm != nil && before != nil && !vm.AsksToRun(before) {
		// KubeVirt's report that a VM runs starts nothing.
		request.old.Machine.Runs = request.old.Machine.Runs || request.subject.Machine.Runs
	}
	if obj.Kind() == object.KindVMI && request.old.Machine != nil {
		ignoreOperations(request.subject.Machine, request.old.Machine)
	}
	return request
}

// ignoreOperations hides the fields of a running instance through which it is stopped or moved: a force stop
// writes its grace period there, and a migration the node that it is to go to. KubeVirt lets no user edit them.
func ignoreOperations(vmi, old *object.Machine) {
	spec := *vmi.Spec
	spec.TerminationGracePeriodSeconds, spec.NodeSelector = old.Spec.TerminationGracePeriodSeconds, old.Spec.NodeSelector
	vmi.Spec = &spec
}

// NewDeletion is the request to delete a stored object.
func NewDeletion(stored object.Object) *Request {
	request := NewRequest(stored, nil)
	request.operation = rules.Delete
	return request
}

// Namespace is the one whose view and tenant the request is judged with. A Namespace belongs to its own tenant,
// and any other cluster-scoped object to none.
func (r *Request) Namespace() string {
	if r.kind == object.KindNamespace {
		return r.meta.Name
	}
	return r.meta.Namespace
}

// Machine returns nil unless the request is for a VM or a VMI.
func (r *Request) Machine() *object.Machine { return r.subject.Machine }

// exempt covers objects that are on their way out, and Harvester's own upgrade.
func (r *Request) exempt() bool { return r.meta.Terminating() || r.meta.PartOfUpgrade() }

// Profile returns the configuration in force for a view's namespace.
func Profile(cfg *config.Config, view *state.View, namespace string) *config.Profile {
	_, labels, _ := view.Namespace()
	return cfg.For(namespace, labels)
}

func (r *Request) profile(cfg *config.Config, view *state.View) *config.Profile {
	switch {
	case r.kind == object.KindNamespace:
		return cfg.For(r.meta.Name, r.meta.Labels)
	case r.meta.Namespace == "" && !rules.TypeOf(r.kind).Namespaced:
		return cfg.TopLevel()
	}
	return Profile(cfg, view, r.meta.Namespace)
}

// Judge runs every Go rule. The view must be of the request's namespace.
func Judge(cfg *config.Config, view *state.View, request *Request, now time.Time) Verdict {
	profile := request.profile(cfg, view)
	verdict := Verdict{Tenant: profile.Tenant}
	if request.exempt() {
		return verdict
	}
	stored := rules.Input{View: view, Tenant: profile.Tenant, Owner: profile}
	in := stored
	in.Previous, in.Deleting = request.old, request.operation == rules.Delete
	for _, rule := range profile.Rules {
		if rule.Mode == rules.Disabled || !rule.Applies(request.kind, request.operation) || rule.IsOwn() && request.mirrorsVM(view) {
			continue
		}
		findings := rule.Check(in, request.subject, rule.Settings)
		if len(findings) == 0 {
			continue
		}
		versions := []rules.Subject{request.old, forcedResize(view.Cluster(), request.old.Machine)}
		if rule.IsOwn() {
			versions = append(versions, request.operated(view.Cluster()))
		}
		var existing []rules.Finding
		for _, old := range versions {
			existing = append(existing, rule.Check(stored, old, rule.Settings)...)
		}
		lifts := profile.Excepting(rule.ID, request.Namespace(), cmp.Or(request.meta.Name, request.meta.GenerateName), now)
		for _, finding := range newOrWorse(findings, existing) {
			exception := lifts.For(finding.Value)
			if exception == nil && finding.OnBehalfOf != "" {
				exception = profile.Excepting(rule.ID, request.Namespace(), finding.OnBehalfOf, now).For(finding.Value)
			}
			verdict.add(Violation{Finding: finding, Rule: rule.ID, Mode: rule.Mode, Exception: exception})
		}
	}
	return verdict
}

// newOrWorse is why no workload is ever trapped. Both versions of the object are
// judged against the same state, so only the request's own doing can differ.
func newOrWorse(findings, existing []rules.Finding) []rules.Finding {
	worst := make(map[string]int64, len(existing))
	for _, old := range existing {
		if excess, seen := worst[old.Key]; old.Severity != rules.Unevaluated && (!seen || old.Excess > excess) {
			worst[old.Key] = old.Excess
		}
	}
	return slices.DeleteFunc(findings, func(finding rules.Finding) bool {
		excess, seen := worst[finding.Key]
		return seen && finding.Excess <= excess
	})
}
