// Package snapshot holds what the CLI knows of a cluster: its configuration, its policies and the objects that exist,
// whether they were read from files or from its API.
package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/addonconfig"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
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
	// Observe, if set, is shown each existing object while that still has its JSON.
	Observe func(*Object) error

	namespace string
	site      audit.Site
	existing  map[Key]*Object
	unnamed   int
	// listed has the kinds of which every object is known, and complete says that of all kinds.
	listed   map[schema.GroupKind]bool
	complete bool
	// hasBuiltInClass says that Harvester's own storage class exists, though no file has it.
	hasBuiltInClass bool
	// change is what a what-if is about to apply.
	change *change
	trial  *trial
	// mappings has what a cluster's discovery says of the kinds that rules do not know.
	mappings map[schema.GroupVersionKind]*meta.RESTMapping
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
	s := &Snapshot{Config: cfg, namespace: namespace, Store: state.New(), existing: map[Key]*Object{}, listed: map[schema.GroupKind]bool{}}
	objects, problems := s.decode(own)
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
func (s *Snapshot) AddState(set manifest.Set) { s.declare(s.add(set)) }

// AddDump is AddState for an audit, which needs little of the objects' text again. It works in batches to let go of that early.
func (s *Snapshot) AddDump(set manifest.Set, progress func(done int)) {
	const batch = 10000
	s.Problems = append(s.Problems, set.Problems...)
	// A VM's defaults depend on the other kinds.
	isVM := func(d *manifest.Document) bool { return d.Kind == string(object.KindVM) }
	ordered := slices.Concat(slices.DeleteFunc(slices.Clone(set.Documents), isVM), slices.DeleteFunc(set.Documents, func(d *manifest.Document) bool { return !isVM(d) }))
	done := 0
	for documents := range slices.Chunk(ordered, batch) {
		objects := s.add(manifest.Set{Documents: documents})
		s.declare(objects)
		s.release(objects, admissionv1.Create)
		done += len(documents)
		progress(done)
	}
}

func (s *Snapshot) declare(objects []*Object) {
	for _, o := range objects {
		if kind := o.Key().kind; !s.listed[kind] && o.Typed != nil {
			s.Store.Declare(o.Typed.Kind())
		}
		s.listed[o.Key().kind] = true
	}
}

// release frees the text of the objects that nothing will read again. That is most of a large cluster's.
func (s *Snapshot) release(objects []*Object, operation admissionv1.OperationType) {
	// An own rule can read the whole manifest.
	ownRules := s.Config.HasOwnRules() || s.change != nil && s.change.config.HasOwnRules()
	for _, o := range objects {
		if !s.Policies.Matches(o.GroupVersionKind(), operation) && (!o.Judged() || !ownRules) && !s.change.replaces(o) {
			o.Release()
		}
	}
}

// Knows reports whether every object of a kind is known. The store answers that for the kinds that rules consult.
func (s *Snapshot) Knows(kind schema.GroupKind) bool { return s.complete || s.listed[kind] }

// Existing returns the objects of some kinds that the Go rules know, by namespace and name.
func (s *Snapshot) Existing(kinds ...object.Kind) (objects []object.Object) {
	for _, o := range s.existing {
		if o.Typed != nil && slices.Contains(kinds, o.Typed.Kind()) {
			objects = append(objects, o.Typed)
		}
	}
	slices.SortFunc(objects, func(a, b object.Object) int {
		x, y := a.Metadata(), b.Metadata()
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name), cmp.Compare(a.Kind(), b.Kind()))
	})
	return objects
}

// DefaultNamespace is that of the objects that name none.
func (s *Snapshot) DefaultNamespace() string { return s.namespace }

// Tenant returns that of a namespace, or "".
func (s *Snapshot) Tenant(namespace string) (tenant string) {
	if namespace != "" {
		s.Store.Read(namespace, func(view *state.View) { tenant = engine.Profile(s.Config.Config, view, namespace).Tenant })
	}
	return tenant
}

// AddOld adds existing objects, and assumes nothing about others.
func (s *Snapshot) AddOld(set manifest.Set) {
	objects, problems := s.Decode(set)
	s.Problems = slices.Concat(s.Problems, set.Problems, problems)
	s.doubtDefaultClass(objects)
	s.addDecoded(objects)
}

// Complete says that nothing exists but what has been added.
func (s *Snapshot) Complete() {
	for _, t := range object.Types() {
		s.Store.Declare(t.Kind)
	}
	s.Policies.Complete, s.complete = true, true
}

func (s *Snapshot) add(set manifest.Set) []*Object {
	objects, problems := s.Decode(set)
	s.Problems = slices.Concat(s.Problems, set.Problems, problems)
	s.addDecoded(objects)
	return objects
}

func (s *Snapshot) addDecoded(objects []*Object) {
	s.consult(objects)
	for _, o := range objects {
		s.existing[o.Key()] = o
		err := s.site.Add(o.Key().kind, o.JSON)
		if err == nil && s.Observe != nil {
			err = s.Observe(o)
		}
		if err != nil {
			s.Problems = append(s.Problems, o.Problem("", "%v", err))
		}
		if !o.Judged() {
			continue
		}
		// A manifest that never went through a cluster lacks the defaults that its stored form has.
		if m := o.Typed.Metadata(); m.UID == "" && m.ResourceVersion == "" && m.CreationTimestamp == "" {
			s.applyDefaults(o, nil)
		}
		s.Admit(o)
	}
}

// Decode returns the usable objects of a set, and problems for the rest. It numbers those that have only
// a generateName.
func (s *Snapshot) Decode(set manifest.Set) ([]*Object, []manifest.Problem) {
	objects, problems := s.decode(set.Documents)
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

// consult adds the objects that rules and policies only read, such as quotas and parameters. It skips VMs and images.
func (s *Snapshot) consult(objects []*Object) {
	var records []state.Record
	for _, o := range objects {
		if o.Typed != nil && !o.Judged() {
			records = append(records, state.Summarize(o.Typed))
			s.trial.touch(o)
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
func (s *Snapshot) Stored(o *Object) *Object {
	if o.Origin.Template {
		return nil
	}
	return s.existing[o.Key()]
}

// TenantsRule stands for every rule in a finding that says that a namespace's tenant is unknown.
const TenantsRule = "tenants"

// TenantUnknown says why a namespace's tenant cannot be told, or returns "" if it can.
func (s *Snapshot) TenantUnknown(view *state.View, namespace string) (why string) {
	if _, _, found := view.Namespace(); found || !s.Config.SelectsByLabel() || view.Knows(object.KindNamespace) {
		return ""
	}
	return fmt.Sprintf("Namespace %q is unknown, so it was taken to have no labels", namespace)
}
