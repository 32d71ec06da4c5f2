package snapshot

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Prepare turns a manifest into what validating admission would see. old is nil on a create.
func (s *Snapshot) Prepare(o *Object, old object.Object) {
	if o.Typed == nil {
		return
	}
	// The API server sets this, whatever a manifest says.
	o.Typed.Metadata().DeletionTimestamp = ""
	if old != nil {
		o.Typed.Metadata().DeletionTimestamp = old.Metadata().DeletionTimestamp
	}
	before, _ := old.(*object.VM)
	if vm, ok := o.Typed.(*object.VM); ok && (before == nil || !o.Has("status")) {
		vm.Status = cmp.Or(before, &object.VM{}).Status
	}
	s.applyDefaults(o, old)
}

func (s *Snapshot) applyDefaults(o *Object, old object.Object) {
	vm, _ := o.Typed.(*object.VM)
	before, _ := old.(*object.VM)
	if vm != nil && before != nil {
		keepRevision(vm.Spec.Instancetype, before.Spec.Instancetype)
		keepRevision(vm.Spec.Preference, before.Spec.Preference)
	}
	s.Store.Read(o.Namespace, func(view *state.View) {
		if !view.Cluster().PlainKubeVirt {
			keepDerived(domainOf(vm), domainOf(before))
		}
		engine.ApplyDefaults(s.Config.Config, view, o.Typed, old)
	})
}

// keepRevision keeps what KubeVirt before 1.5 wrote into the stored spec, as applying a manifest does.
func keepRevision(matcher, before *object.Matcher) {
	if matcher != nil && before != nil && matcher.Name == before.Name {
		matcher.RevisionName = cmp.Or(matcher.RevisionName, before.RevisionName)
	}
}

func domainOf(vm *object.VM) *object.Domain {
	if vm == nil || vm.Spec.Template == nil || vm.Spec.Template.Spec == nil {
		return nil
	}
	return &vm.Spec.Template.Spec.Domain
}

// keepDerived keeps what Harvester worked out from the limits when the VM was stored, as applying a manifest does.
// Without it, an unchanged manifest would seem to raise the VM's requests.
func keepDerived(domain, before *object.Domain) {
	if domain == nil || before == nil {
		return
	}
	for _, name := range []string{"cpu", "memory"} {
		request := before.Resources.Requests[name]
		if request != "" && domain.Resources.Limits[name] != "" && domain.Resources.Requests[name] == "" {
			if domain.Resources.Requests == nil {
				domain.Resources.Requests = map[string]object.Quantity{}
			}
			domain.Resources.Requests[name] = request
		}
	}
	if memory := domain.GuestMemory(); memory.Guest == "" && domain.Resources.Limits["memory"] != "" && before.Memory != nil {
		memory.Guest = before.Memory.Guest
		domain.Memory = &memory
	}
}

// writeDefaults copies to u the fields that defaulting may have set in obj.
func writeDefaults(u *unstructured.Unstructured, obj object.Object) {
	// Setting fails only below a parent that is null, and no default belongs there.
	set := func(value any, path ...string) { _ = unstructured.SetNestedField(u.Object, value, path...) }
	switch obj := obj.(type) {
	case *object.Image:
		set(obj.Backend(), "spec", "backend")
	case *object.VM:
		domain := domainOf(obj)
		if domain == nil {
			return
		}
		if seconds := obj.Spec.Template.Spec.TerminationGracePeriodSeconds; seconds != nil {
			set(*seconds, "spec", "template", "spec", "terminationGracePeriodSeconds")
		}
		if strategy := obj.Spec.RunStrategy; strategy != "" {
			set(strategy, "spec", "runStrategy")
		}
		for name, count := range map[string]int64{
			"cores": domain.CPU.Cores, "sockets": domain.CPU.Sockets, "threads": domain.CPU.Threads, "maxSockets": domain.CPU.MaxSockets,
		} {
			if count != 0 {
				set(count, "spec", "template", "spec", "domain", "cpu", name)
			}
		}
		setQuantity := func(value object.Quantity, path ...string) {
			path = append([]string{"spec", "template", "spec", "domain"}, path...)
			if written, _, _ := unstructured.NestedString(u.Object, path...); written == string(value) {
				return
			}
			if quantity, err := resource.ParseQuantity(string(value)); err == nil {
				if path[len(path)-1] != "cpu" {
					quantity = *resource.NewQuantity(quantity.Value(), resource.BinarySI)
				}
				set(quantity.String(), path...)
			}
		}
		setQuantity(domain.Resources.Limits["cpu"], "resources", "limits", "cpu")
		setQuantity(domain.Resources.Limits["memory"], "resources", "limits", "memory")
		setQuantity(domain.Resources.Requests["cpu"], "resources", "requests", "cpu")
		setQuantity(domain.Resources.Requests["memory"], "resources", "requests", "memory")
		setQuantity(domain.GuestMemory().Guest, "memory", "guest")
	}
}
