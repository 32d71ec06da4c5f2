package snapshot

import (
	"fmt"
	"maps"
	"strings"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// AssumeBuiltInClass gives each deployment the storage class that is in every Harvester cluster, and therefore in few
// repositories. It does nothing if the cluster's classes are known.
func (s *Snapshot) AssumeBuiltInClass() {
	s.hasBuiltInClass = !s.Knows(storagev1.SchemeGroupVersion.WithKind(string(object.KindStorageClass)).GroupKind())
}

// builtInClass is the default class, unless the manifests have another.
func (s *Snapshot) builtInClass(manifests []*Object) []*Object {
	const name, defaultKey = "harvester-longhorn", "storageclass.kubernetes.io/is-default-class"
	if !s.hasBuiltInClass {
		return nil
	}
	isDefault := true
	for _, o := range manifests {
		if class, ok := o.Typed.(*object.StorageClass); ok && class.Name == name {
			return nil
		} else if ok && class.Annotations[defaultKey] == "true" {
			isDefault = false
		}
	}
	set := manifest.Parse("<built in>", fmt.Appendf(nil, `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s, annotations: {%s: "%t"}},
provisioner: driver.longhorn.io, parameters: {migratable: "true", numberOfReplicas: "3"}}`, name, defaultKey, isDefault))
	objects, _ := s.decode(set.Documents) // The text above is valid.
	return objects
}

// doubtDefaultClass keeps one class among the manifests from settling the default of a cluster whose classes are unknown.
// It may well be meant for a guest cluster.
func (s *Snapshot) doubtDefaultClass(objects []*Object) {
	s.Store.Read("", func(view *state.View) {
		for _, o := range objects {
			if class, ok := o.Typed.(*object.StorageClass); ok && !view.Knows(object.KindStorageClass) {
				maps.DeleteFunc(class.Annotations, func(key, _ string) bool { return strings.Contains(key, "/is-default-") })
			}
		}
	})
}
