package check

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// A World is the configuration, the policies and the objects that exist. It serves one Check or one Audit.
type World struct {
	config    *Config
	namespace string
	policies  policy.Set
	store     *state.Store
	site      audit.Site
	existing  map[key]*entry
	problems  []manifest.Problem
	unnamed   int
}

// NewWorld takes administrators' own policies with their bindings and parameters, and the namespace of objects that
// name none.
func NewWorld(cfg *Config, own []*manifest.Document, namespace string) (*World, error) {
	shipped, err := policy.Shipped(cfg.Values)
	if err != nil {
		return nil, err
	}
	w := &World{config: cfg, namespace: namespace, store: state.New(), existing: map[key]*entry{}}
	entries, problems := decode(own, namespace)
	if len(problems) > 0 {
		return nil, problems[0]
	}
	for _, e := range entries {
		if err := w.addToPolicies(e); err != nil {
			return nil, e.Problem("", "%v", err)
		}
	}
	// An administrator's policy or binding replaces an installed one of the same name, as applying it would.
	given := func(kind, name string) bool {
		return slices.ContainsFunc(entries, func(e *entry) bool { return e.Kind == kind && e.Name == name })
	}
	shipped.Policies = slices.DeleteFunc(shipped.Policies, func(p *admissionv1.ValidatingAdmissionPolicy) bool { return given(p.Kind, p.Name) })
	shipped.Bindings = slices.DeleteFunc(shipped.Bindings, func(b *admissionv1.ValidatingAdmissionPolicyBinding) bool { return given(b.Kind, b.Name) })
	w.policies.Merge(shipped)
	return w, nil
}

// AddState adds existing objects, and takes them to be all there are of their kinds.
func (w *World) AddState(set manifest.Set) {
	for _, e := range w.add(set) {
		if e.object != nil {
			w.store.Declare(e.object.Kind())
		}
	}
}

// AddOld adds existing objects, and assumes nothing about others.
func (w *World) AddOld(set manifest.Set) { w.add(set) }

// Complete says that nothing exists but what has been added.
func (w *World) Complete() {
	for _, t := range object.Types() {
		w.store.Declare(t.Kind)
	}
	w.policies.Complete = true
}

func (w *World) add(set manifest.Set) []*entry {
	entries, problems := w.entries(set)
	w.problems = slices.Concat(w.problems, set.Problems, problems)
	w.consult(entries)
	for _, e := range entries {
		w.existing[e.key()] = e
		if err := w.site.Add(e.key().kind, e.JSON); err != nil {
			w.problems = append(w.problems, e.Problem("", "%v", err))
		}
		if !e.judged() {
			continue
		}
		// A manifest that never went through a cluster lacks the defaults that its stored form has.
		if meta := e.object.Metadata(); meta.UID == "" && meta.ResourceVersion == "" && meta.CreationTimestamp == "" {
			w.applyDefaults(e, nil)
		}
		w.store.Put(state.Summarize(e.object))
	}
	return entries
}

// entries decodes a set, and numbers the objects that leave their name to the API server.
func (w *World) entries(set manifest.Set) ([]*entry, []manifest.Problem) {
	entries, problems := decode(set.Documents, w.namespace)
	for _, e := range entries {
		if e.Name != "" {
			continue
		}
		w.unnamed++
		e.serial = w.unnamed
		if e.object != nil {
			e.object.Metadata().Name = e.storedName()
		}
	}
	return entries, problems
}

// consult makes the objects that rules and policies read, as opposed to judge, known to them.
func (w *World) consult(entries []*entry) {
	var records []state.Record
	for _, e := range entries {
		if e.object != nil && !e.judged() {
			records = append(records, state.Summarize(e.object))
		}
		if e.Kind == string(object.KindNamespace) && e.object != nil || slices.Contains(w.paramKinds(), e.GroupVersionKind()) {
			if err := w.addToPolicies(e); err != nil {
				w.problems = append(w.problems, e.Problem("", "%v", err))
			}
		}
	}
	w.store.Put(records...)
}
