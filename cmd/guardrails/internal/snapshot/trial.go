package snapshot

import (
	"maps"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// A trial has the objects that one deployment has put in the store.
type trial struct{ touched []*Object }

func (t *trial) touch(o *Object) {
	if t != nil {
		t.touched = append(t.touched, o)
	}
}

// Try runs a check, and then takes back all that it added. Deployments that exclude each other thus share one snapshot.
func (s *Snapshot) Try(check func() error) error {
	existing, policies := s.existing, s.Policies
	s.existing, s.Policies.Params, s.trial = maps.Clone(existing), slices.Clone(policies.Params), &trial{}
	err := check()
	for _, o := range s.trial.touched {
		if stored := existing[o.Key()]; stored != nil {
			s.Store.Put(state.Summarize(stored.Typed))
		} else {
			s.Store.Delete(state.Summarize(o.Typed))
		}
	}
	s.existing, s.Policies, s.trial = existing, policies, nil
	return err
}

// Consult adds the manifests that rules and policies only read, such as quotas and parameters.
func (s *Snapshot) Consult(manifests []*Object) {
	s.doubtDefaultClass(manifests)
	s.consult(slices.Concat(s.builtInClass(manifests), manifests))
}

// Admit makes a VM or an image count against those that are judged after it.
func (s *Snapshot) Admit(o *Object) {
	s.Store.Put(state.Summarize(o.Typed))
	s.trial.touch(o)
}

// Remove takes existing objects away, and with a VM its instance.
func (s *Snapshot) Remove(documents []*manifest.Document) {
	for _, d := range documents {
		key := (&Object{Document: d}).Key()
		keys := []Key{key}
		if key.kind.Kind == string(object.KindVM) {
			key.kind.Kind = string(object.KindVMI)
			keys = append(keys, key)
		}
		for _, key := range keys {
			if stored := s.existing[key]; stored != nil && stored.Typed != nil {
				s.Store.Delete(state.Summarize(stored.Typed))
				s.trial.touch(stored)
				delete(s.existing, key)
			}
		}
	}
}
