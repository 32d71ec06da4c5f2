package rules

import (
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var removedPVCsField = object.AnnotationField(object.AnnotationRemovedPVCs)

// The policy in policies/deletion-protection refuses to delete a labelled object. This is the half that needs
// other objects: the deletions that would take a protected object's data with them.
var deletionProtection = &Rule{
	ID:      "deletion-protection",
	Summary: "A VM, PVC or Namespace that is labelled as protected cannot be deleted, nor can its disks or its namespace.",
	Default: Deny,
	Judges: []Target{
		{object.KindVM.Type(), []Operation{Create, Update, Delete}},
		{object.KindPVC.Type(), []Operation{Delete}},
		{object.KindNamespace.Type(), []Operation{Delete}},
	},
	Reads:   []string{removedPVCsField},
	checker: onObjects(checkDeletionProtection).besidePolicy(),
}

func checkDeletionProtection(in Input, obj object.Object, _ *noSettings) (findings []Finding) {
	meta := obj.Metadata()
	switch {
	case in.Deleting && meta.Protected():
		// The policy has said so already.
	case obj.Kind() == object.KindVM:
		return checkRemovedPVCs(in, meta)
	case !in.Knows(object.KindVM):
		return []Finding{unevaluated("the namespace's VMs are unknown")}
	case obj.Kind() == object.KindPVC:
		for _, vm := range in.Protectors(meta.Name) {
			findings = append(findings, protectedBy(object.Ref{Kind: object.KindVM, Namespace: meta.Namespace, Name: vm},
				"metadata.name", "PVC "+quote(meta.Name)+" is a disk of", "detach it, or "))
		}
	default:
		for _, ref := range in.Protected() {
			findings = append(findings, protectedBy(ref, "metadata.name", "namespace "+quote(meta.Name)+" holds", ""))
		}
	}
	return findings
}

// checkRemovedPVCs covers Harvester's way to delete a VM with its disks: it names them in an annotation, and then deletes
// the VM. If that is refused, the annotation stays and takes the disks later. If a disk's deletion is refused, the VM hangs.
func checkRemovedPVCs(in Input, vm *object.Meta) (findings []Finding) {
	var before []string
	if old := in.Previous.Machine; old != nil {
		before = old.RemovedPVCs()
	}
	for _, name := range vm.RemovedPVCs() {
		// An annotation that is there already must not keep anyone from protecting the VM.
		if _, had := slices.BinarySearch(before, name); had {
			continue
		}
		lead, keep := "PVC "+quote(name)+" would be deleted with", "leave the disk out, or "
		others := slices.DeleteFunc(in.Protectors(name), func(other string) bool { return other == vm.Name })
		var finding Finding
		switch {
		case vm.Protected():
			finding = protectedBy(object.Ref{Kind: object.KindVM, Name: vm.Name}, removedPVCsField, lead, "")
			finding.Basis = nil
		case in.PVCProtected(name):
			finding = protectedBy(object.Ref{Kind: object.KindPVC, Namespace: vm.Namespace, Name: name}, removedPVCsField, "deleting this VM would delete", keep)
		case len(others) > 0:
			finding = protectedBy(object.Ref{Kind: object.KindVM, Namespace: vm.Namespace, Name: others[0]}, removedPVCsField, lead+" this VM, and is a disk of", keep)
		case !in.Knows(object.KindPVC) || !in.Knows(object.KindVM):
			return append(findings, unevaluated("it is unknown whether the PVCs that go with this VM are protected"))
		default:
			continue
		}
		// A clone or a restore copies the annotation, and deletes nothing.
		if finding.Key = name; in.Previous.Object == nil && !in.Deleting {
			finding.Severity, finding.Remedy = Advice, "remove this annotation"
		}
		findings = append(findings, finding)
	}
	return findings
}

func protectedBy(ref object.Ref, field, lead, alternative string) Finding {
	kind := "VM"
	if ref.Kind == object.KindPVC {
		kind = "PVC"
	}
	return Finding{
		Field: field, Value: ref.Name, Key: kind + "/" + ref.Name, Basis: []object.Ref{ref},
		Problem: fmt.Sprintf("%s %s %s, which is protected from deletion", lead, kind, quote(ref.Name)),
		Remedy:  fmt.Sprintf("%sremove the label %s from that %s first", alternative, object.LabelProtected, kind),
	}
}
