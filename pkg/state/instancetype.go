package state

import (
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// instancetype has its shape worked out once, however many VMs use it.
type instancetype struct {
	spec  object.InstancetypeSpec
	shape launcher.Shape
}

func summarizeInstancetype(spec object.InstancetypeSpec) *instancetype {
	return &instancetype{spec, launcher.ShapeOfInstancetype(&spec)}
}

func (ns *namespace) instancetype(cluster *Cluster, ref object.Ref) *instancetype {
	if ref.Kind == object.KindClusterInstancetype {
		ns = cluster.objects
	}
	return lookup[instancetype](ns, ref.Kind, ref.Name)
}

func (i *instancetype) applyTo(shape launcher.Shape) launcher.Shape {
	if i == nil {
		return shape
	}
	return shape.With(i.shape)
}

// Instancetype returns nil if there is no such instancetype.
func (v *View) Instancetype(ref object.Ref) *object.InstancetypeSpec {
	if found := v.ns.instancetype(v.Cluster(), ref); found != nil {
		return &found.spec
	}
	return nil
}
