package rules

import (
	"fmt"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

var vmDiskTakeover = &Rule{
	ID:      "vm-disk-takeover",
	Summary: "A VM's templates for new disks name no disk that exists already.",
	Default: Warn,
	Judges:  writes(object.KindVM.Type()),
	Reads:   []string{"spec.dataVolumeTemplates", claimTemplatesField},
	checker: onMachines(checkDiskTakeover),
}

// templateID tells a claim's two kinds of template apart, since only a DataVolume makes the VM its owner.
type templateID struct {
	claim      string
	dataVolume bool
}

func idOf(template object.ClaimTemplate) templateID {
	return templateID{template.Claim, template.DataVolume != nil}
}

func checkDiskTakeover(in Input, m *object.Machine, _ *noSettings) (findings []Finding) {
	// A pool gives a replica the disks that it kept for it.
	if len(m.Templates) == 0 || m.OwnerOfKind("VirtualMachinePool") != "" {
		return nil
	}
	old := in.Previous.Machine
	uid, _, named := in.Find(object.Ref{Kind: object.KindVM, Namespace: m.Namespace, Name: m.Name})
	// An import makes its disks first. A create whose name is taken is refused by the API server, with a better reason.
	if old == nil && (m.BroughtIn() || named && uid != m.UID) {
		return nil
	}
	// An audit sees a VM after its templates have made their disks. Only a disk that is older cannot be one of those.
	stored := old == nil && (named || m.ResourceVersion != "")
	restoring := m.LastRestore() != "" && (old == nil || old.LastRestore() != m.LastRestore())
	seen, attached := map[templateID]bool{}, map[string]bool{}
	if old != nil {
		for _, template := range old.Templates {
			seen[idOf(template)] = true
		}
		for _, disk := range old.Disks {
			attached[disk.Claim] = true
		}
	}
	for _, claim := range m.Plugged {
		attached[claim] = true
	}
	unknown, moved := false, migratedClaims(m, old)
	for _, template := range m.Templates {
		if seen[idOf(template)] || moved[template.Claim] {
			continue
		}
		seen[idOf(template)] = true
		origin, exists := in.Origin(template.Claim)
		switch {
		case !exists:
			unknown = unknown || !in.Knows(object.KindPVC)
		case origin.Owner == m.Name && m.Name != "", restoring && origin.Restored, stored && !origin.Predates(m.Meta):
		case template.DataVolume != nil:
			if template.DataVolume.Annotations[object.AnnotationClaimAdoption] != "true" {
				findings = append(findings, takeover(m, template, "yet would be deleted with it"))
			}
		case !describesPVC(in.View, m, template) || !attached[template.Claim] && !m.SavedInUI():
			findings = append(findings, takeover(m, template, "yet would take the place of a new disk and could be deleted with it"))
		}
	}
	if unknown {
		findings = append(findings, unevaluated("the namespace's PVCs are unknown"))
	}
	return findings
}

// migratedClaims are those that KubeVirt is asked to move a disk to, or back to. They have to exist first.
func migratedClaims(m, old *object.Machine) map[string]bool {
	if old == nil || !old.Runs || !m.MigratesVolumes {
		return nil
	}
	moved, before := map[string]bool{}, old.ClaimsByVolume()
	for volume, claim := range m.ClaimsByVolume() {
		if before[volume] != "" && before[volume] != claim {
			moved[claim] = true
		}
	}
	return moved
}

// describesPVC reports whether a template says of a PVC only what is so. Harvester writes such a template when it
// attaches an existing volume, by hotplug or in its form, and at the end of a storage migration.
func describesPVC(view *state.View, m *object.Machine, template object.ClaimTemplate) bool {
	pvc, _ := view.Storage(m, template.Claim)
	return (template.DefaultClass || template.Class == pvc.Class) && (template.Image == "" || template.Image == pvc.Image)
}

func takeover(m *object.Machine, template object.ClaimTemplate, consequence string) Finding {
	return Finding{
		Field: template.Field, Key: fmt.Sprint(idOf(template)), Value: template.Claim, Basis: []object.Ref{claimRef(m, template.Claim)},
		Problem: fmt.Sprintf("PVC %s exists already and is not this VM's own, %s", quote(template.Claim), consequence),
		Remedy:  "give the new disk another name, or attach the existing one without a template",
	}
}
