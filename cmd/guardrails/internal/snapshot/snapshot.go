// Package snapshot holds what the CLI knows of a cluster: its configuration, its policies and the objects that exist,
// whether they were read from files or from its API.
package snapshot

import (
	"fmt"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/addonconfig"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// A Snapshot serves one check or one audit.
type Snapshot struct {
	Config   *addonconfig.Config
	Store    *state.Store
	Policies policy.Set
	// Problems are the existing objects that could not be read.
	Problems []manifest.Problem

	namespace string
	site      audit.Site
	existing  map[Key]*Object
	unnamed   int
	// unread has the rules that lack something which the caller may not read.
	unread []audit.Unevaluated
}

// New returns an empty snapshot. own has administrators' policies with their bindings and parameters, and namespace
// is that of objects that name none.
func New(cfg *addonconfig.Config, own []*manifest.Document, namespace string) (*Snapshot, error) {
	shipped, err := policy.Shipped(cfg.Values)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Config: cfg, namespace: namespace, Store: state.New(), existing: map[Key]*Object{}}
	objects, problems := decode(own, namespace)
	if len(problems) > 0 {
		return nil, problems[0]
	}
	for _, o := range objects {
		if err := s.addToPolicies(o); err != nil {
			return nil, o.Problem("", "%v", err)
		}
	}
	// An administrator's policy or binding replaces an installed one of the same name, as applying it would.
	given := func(kind, name string) bool {
		return slices.ContainsFunc(objects, func(o *Object) bool { return o.Kind == kind && o.Name == name })
	}
	shipped.Policies = slices.DeleteFunc(shipped.Policies, func(p *admissionv1.ValidatingAdmissionPolicy) bool { return given(p.Kind, p.Name) })
	shipped.Bindings = slices.DeleteFunc(shipped.Bindings, func(b *admissionv1.ValidatingAdmissionPolicyBinding) bool { return given(b.Kind, b.Name) })
	s.Policies.Merge(shipped)
	return s, nil
}

// AddState adds existing objects, and takes them to be all there are of their kinds.
func (s *Snapshot) AddState(set manifest.Set) {
	for _, o := range s.add(set) {
		if o.Typed != nil {
			s.Store.Declare(o.Typed.Kind())
		}
	}
}

// AddOld adds existing objects, and assumes nothing about others.
func (s *Snapshot) AddOld(set manifest.Set) { s.add(set) }

// Complete says that nothing exists but what has been added.
func (s *Snapshot) Complete() {
	for _, t := range object.Types() {
		s.Store.Declare(t.Kind)
	}
	s.Policies.Complete = true
}

func (s *Snapshot) add(set manifest.Set) []*Object {
	objects, problems := s.Decode(set)
	s.Problems = slices.Concat(s.Problems, set.Problems, problems)
	s.Consult(objects)
	for _, o := range objects {
		s.existing[o.Key()] = o
		if err := s.site.Add(o.Key().kind, o.JSON); err != nil {
			s.Problems = append(s.Problems, o.Problem("", "%v", err))
		}
		if !o.Judged() {
			continue
		}
		// A manifest that never went through a cluster lacks the defaults that its stored form has.
		if meta := o.Typed.Metadata(); meta.UID == "" && meta.ResourceVersion == "" && meta.CreationTimestamp == "" {
			s.applyDefaults(o, nil)
		}
		s.Store.Put(state.Summarize(o.Typed))
	}
	return objects
}

// Decode returns the usable objects of a set, and problems for the rest. It numbers those that have only
// a generateName.
func (s *Snapshot) Decode(set manifest.Set) ([]*Object, []manifest.Problem) {
	objects, problems := decode(set.Documents, s.namespace)
	for _, o := range objects {
		if o.Judged() {
			o.Typed.Metadata().RawSpec = sync.OnceValues(o.rawSpec)
		}
		if o.Name != "" {
			continue
		}
		s.unnamed++
		o.serial = s.unnamed
		if o.Typed != nil {
			o.Typed.Metadata().Name = o.storedName()
		}
	}
	return objects, problems
}

// Consult adds the objects that rules and policies only read, such as quotas and parameters. It skips VMs and images.
func (s *Snapshot) Consult(objects []*Object) {
	var records []state.Record
	for _, o := range objects {
		if o.Typed != nil && !o.Judged() {
			records = append(records, state.Summarize(o.Typed))
		}
		if o.Kind == string(object.KindNamespace) && o.Typed != nil || slices.Contains(s.Policies.ParamKinds(), o.GroupVersionKind()) {
			if err := s.addToPolicies(o); err != nil {
				s.Problems = append(s.Problems, o.Problem("", "%v", err))
			}
		}
	}
	s.Store.Put(records...)
}

// Stored returns the existing version of an object, or nil.
func (s *Snapshot) Stored(o *Object) *Object { return s.existing[o.Key()] }

// TenantsRule stands for every rule in a finding that says that a namespace's tenant is unknown.
const TenantsRule = "tenants"

// TenantUnknown says why a namespace's tenant cannot be told, or returns "" if it can.
func (s *Snapshot) TenantUnknown(view *state.View, namespace string) (why string) {
	if _, _, found := view.Namespace(); found || !s.Config.SelectsByLabel() || view.Knows(object.KindNamespace) {
		return ""
	}
	return fmt.Sprintf("Namespace %q is unknown, so it was taken to have no labels", namespace)
}
