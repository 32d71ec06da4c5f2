package snapshot

import (
	"cmp"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/addonconfig"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
)

// A change is a configuration and some objects that a snapshot is about to be given.
type change struct {
	config  *addonconfig.Config
	objects []*Object
	// before and after are the policies of the two configurations.
	before, after policy.Set
}

func (c *change) replaces(o *Object) bool {
	return c != nil && slices.ContainsFunc(c.objects, func(changed *Object) bool { return changed.Key() == o.Key() })
}

// Expect has the snapshot read and keep all that is needed both before and after a change. Call it while the snapshot
// is empty, and Loaded once it is full. next has the new configuration, and no objects. unread are the objects that no audit looks at.
func (s *Snapshot) Expect(next *Snapshot, documents []*manifest.Document) (unread, problems []manifest.Problem) {
	objects, problems := s.decode(documents)
	s.change = &change{config: next.Config, objects: objects, before: s.Policies, after: next.Policies}
	s.Policies.Merge(next.Policies)
	for _, o := range objects {
		carrier := o.Kind == "Addon" || o.Kind == "ConfigMap" && o.Name == addonconfig.Name
		if kind := o.GroupVersionKind(); o.Typed == nil && !carrier && !slices.Contains(s.Policies.ParamKinds(), kind) && !s.Policies.Matches(kind, admissionv1.Create) {
			unread = append(unread, o.Problem("", "no rule reads this %s, so what it would do is unknown", o.Kind))
		}
	}
	return unread, problems
}

// Loaded puts the configuration from before the change in force.
func (s *Snapshot) Loaded() {
	s.Policies.Policies, s.Policies.Bindings = s.change.before.Policies, s.change.before.Bindings
}

// Changed returns the change's objects as kubectl apply would leave them.
func (s *Snapshot) Changed() (set manifest.Set) {
	for _, o := range s.change.objects {
		applied := *o.Document
		if stored := s.Stored(o); stored != nil {
			var err error
			if applied.JSON, err = apply(o, stored); err != nil {
				set.Problems = append(set.Problems, o.Problem("", "%v", err))
				continue
			}
		}
		set.Documents = append(set.Documents, &applied)
	}
	return set
}

// apply keeps what a manifest leaves out, unless it was in the one that was applied last.
func apply(o, stored *Object) ([]byte, error) {
	var last string
	if stored.Typed != nil {
		last = stored.Typed.Metadata().Annotations[corev1.LastAppliedConfigAnnotation]
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(cmp.Or(last, "{}")), o.JSON, stored.JSON)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(stored.JSON, patch)
}

// Apply makes the change.
func (s *Snapshot) Apply() {
	s.Config, s.Policies.Policies, s.Policies.Bindings = s.change.config, s.change.after.Policies, s.change.after.Bindings
	s.AddOld(s.Changed())
}
