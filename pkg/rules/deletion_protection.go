package rules

import (
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var removedPVCsField = object.AnnotationField(object.AnnotationRemovedPVCs)

// The policy in policies/deletion-protection refuses to delete a labelled object. This is the half that needs
// other objects: the requests that would take a protected object's data with them, or hang on it.
var deletionProtection = &Rule{
	ID:      "deletion-protection",
	Summary: "A VM, PVC or Namespace that is labelled as protected cannot be deleted, nor can its disks or its namespace.",
	Default: Deny,
	Judges: []Target{
		{object.KindVM.Type(), []Operation{Create, Update, Delete}},
		{object.KindPVC.Type(), []Operation{Delete}},
		{dataVolumes, []Operation{Delete}},
		{object.KindNamespace.Type(), []Operation{Delete}},
		{object.NewType[object.Restore]("harvesterhci.io", "v1beta1", "virtualmachinerestores", true), []Operation{Create}},
	},
	Reads: []string{removedPVCsField},
	checker: anyOf(
		onObjects(checkRemovedPVCs), onObjects(checkPVCDeletion), onObjects(checkDataVolumeDeletion), onObjects(checkNamespaceDeletion), onObjects(checkRestore),
	).besidePolicy(),
}

func checkPVCDeletion(in Input, pvc *object.PVC, _ *noSettings) []Finding {
	if pvc.Protected() {
		// The policy has said so already.
		return nil
	}
	return checkDiskDeletion(in, "PVC", &pvc.Meta)
}

// A DataVolume owns its PVC. Once it is gone, the garbage collector would take the PVC in the add-on's next outage.
func checkDataVolumeDeletion(in Input, volume *object.DataVolume, _ *noSettings) []Finding {
	return checkDiskDeletion(in, "DataVolume", &volume.Meta)
}

func checkDiskDeletion(in Input, noun string, disk *object.Meta) (findings []Finding) {
	if !in.Knows(object.KindVM) {
		return []Finding{unevaluated("the namespace's VMs are unknown")}
	}
	for _, vm := range in.Protectors(disk.Name) {
		finding := protectedBy(object.KindVM, disk.Namespace, vm, noun+" "+quote(disk.Name)+" is a disk of", "detach it, or ")
		finding.Field, finding.Value = "metadata.name", disk.Name
		findings = append(findings, finding)
	}
	return findings
}

func checkNamespaceDeletion(in Input, namespace *object.Namespace, _ *noSettings) (findings []Finding) {
	if namespace.Protected() {
		return nil
	}
	if !in.Knows(object.KindVM) || !in.Knows(object.KindPVC) {
		findings = append(findings, unevaluated("the namespace's VMs and PVCs are unknown"))
	}
	for _, ref := range in.Protected() {
		finding := protectedBy(ref.Kind, ref.Namespace, ref.Name, "namespace "+quote(namespace.Name)+" holds", "")
		finding.Field = "metadata.name"
		findings = append(findings, finding)
	}
	return findings
}

// checkRestore refuses at its start a restore that would fail at its last step, and leave the VM halted.
func checkRestore(in Input, restore *object.Restore, _ *noSettings) (findings []Finding) {
	if !restore.DeletesDisks() {
		return nil
	}
	if !in.Knows(object.KindVM) || !in.Knows(object.KindPVC) {
		return []Finding{unevaluated("it is unknown whether the disks that this restore deletes are protected")}
	}
	for _, claim := range in.ProtectedDisksOf(restore.Spec.Target.Name) {
		finding := protectedBy(object.KindPVC, restore.Namespace, claim, "this restore would delete", "keep the previous volumes, or ")
		finding.Field = "spec.deletionPolicy"
		findings = append(findings, finding)
	}
	return findings
}

// checkRemovedPVCs covers Harvester's way to delete a VM with its disks: it names them in an annotation, and then deletes
// the VM. If that is refused, the annotation stays and takes the disks later. If a disk's deletion is refused, the VM hangs.
func checkRemovedPVCs(in Input, vm *object.VM, _ *noSettings) (findings []Finding) {
	names := vm.RemovedPVCs()
	if len(names) == 0 || in.Deleting && vm.Protected() {
		return nil
	}
	var before []string
	if old := in.Previous.Machine; old != nil {
		before = old.RemovedPVCs()
	}
	const keep = "leave the disk out, or "
	for _, name := range names {
		// An annotation that is there already must not keep anyone from protecting the VM.
		if _, had := slices.BinarySearch(before, name); had {
			continue
		}
		lead := "PVC " + quote(name) + " would be deleted with"
		others := slices.DeleteFunc(in.Protectors(name), func(other string) bool { return other == vm.Name })
		var finding Finding
		switch {
		case vm.Protected():
			finding = protectedBy(object.KindVM, vm.Namespace, vm.Name, lead, "")
			finding.Basis = nil
		case in.PVCProtected(name):
			finding = protectedBy(object.KindPVC, vm.Namespace, name, "deleting this VM would delete", keep)
		case len(others) > 0:
			finding = protectedBy(object.KindVM, vm.Namespace, others[0], lead+" this VM, and is a disk of", keep)
		case !in.Knows(object.KindPVC) || !in.Knows(object.KindVM):
			return append(findings, unevaluated("it is unknown whether the PVCs that go with this VM are protected"))
		default:
			continue
		}
		finding.Field, finding.Key, finding.Value = removedPVCsField, name, name
		// A clone or a restore copies the annotation, and deletes nothing.
		if in.Previous.Object == nil && !in.Deleting {
			finding.Severity, finding.Remedy = Advice, "remove this annotation"
		}
		findings = append(findings, finding)
	}
	return findings
}

// protectedBy words a finding that ends in the name of a protected VM or PVC. The caller gives it a field.
func protectedBy(kind object.Kind, namespace, name, lead, alternative string) Finding {
	finding := Finding{Key: string(kind) + "/" + name, OnBehalfOf: name, Basis: []object.Ref{{Kind: kind, Namespace: namespace, Name: name}}}
	noun := "VM"
	if kind == object.KindPVC {
		noun, finding.Value = "PVC", name
	}
	finding.Problem = fmt.Sprintf("%s %s %s, which is protected from deletion", lead, noun, quote(name))
	finding.Remedy = fmt.Sprintf("%sremove the label %s from that %s first", alternative, object.LabelProtected, noun)
	return finding
}
