package rules

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Operation is a kind of write, spelled as in an AdmissionReview.
type Operation string

// The operations.
const (
	Create Operation = "CREATE"
	Update Operation = "UPDATE"
	Delete Operation = "DELETE"
)

// Target is one kind of object that a rule judges, and the operations on it.
type Target struct {
	object.Type
	Operations []Operation
}

// writes targets the creates and updates of each type.
func writes(types ...object.Type) (targets []Target) {
	for _, t := range types {
		targets = append(targets, Target{t, []Operation{Create, Update}})
	}
	return targets
}

// machines are VMs, and the VMIs that run without one.
var machines = writes(object.KindVM.Type(), object.KindVMI.Type())

var dataVolumes = object.NewType[object.DataVolume]("cdi.kubevirt.io", "v1beta1", "datavolumes", true)

var claimTemplatesField = object.AnnotationField(object.AnnotationClaimTemplates)

// podAnnotation is the path of an annotation that a VM passes on to its VMI and its pod.
func podAnnotation(name string) string { return "spec.template." + object.AnnotationField(name) }

// Applies reports whether the rule judges an operation on a kind.
func (r *Rule) Applies(kind object.Kind, operation Operation) bool {
	return slices.ContainsFunc(r.Judges, func(t Target) bool { return t.Kind == kind && slices.Contains(t.Operations, operation) })
}

// Targets lists each kind that some rule judges, once, with all the operations that are judged. Do not modify it.
func Targets() []Target { return targets() }

var targets = sync.OnceValue(func() (merged []Target) {
	for _, rule := range all {
		for _, target := range rule.Judges {
			i := slices.IndexFunc(merged, func(t Target) bool { return t.Kind == target.Kind })
			if i < 0 {
				i, merged = len(merged), append(merged, Target{Type: target.Type})
			}
			operations := slices.Concat(merged[i].Operations, target.Operations)
			slices.Sort(operations)
			merged[i].Operations = slices.Compact(operations)
		}
	}
	return merged
})

// Judged reports whether some rule judges an operation on a kind.
func Judged(kind object.Kind, operation Operation) bool {
	return slices.ContainsFunc(all, func(r *Rule) bool { return r.Applies(kind, operation) })
}

// Deniable reports whether some rule could ever refuse a request for a kind.
func Deniable(kind object.Kind) bool {
	return slices.ContainsFunc(all, func(r *Rule) bool {
		return Deny.AtMost(r.Strictest) == Deny && slices.ContainsFunc(r.Judges, func(t Target) bool { return t.Kind == kind })
	})
}

// TypeOf is Kind.Type, and also knows the kinds that rules bring with them.
func TypeOf(kind object.Kind) object.Type {
	for _, target := range Targets() {
		if target.Kind == kind {
			return target.Type
		}
	}
	return kind.Type()
}

// TypeFor is object.TypeFor, and also knows the kinds that rules bring with them.
func TypeFor(apiVersion, kind string) (object.Type, bool) {
	version, err := schema.ParseGroupVersion(apiVersion)
	t := TypeOf(object.Kind(kind))
	return t, err == nil && t.New != nil && t.Resource.Group == version.Group
}
