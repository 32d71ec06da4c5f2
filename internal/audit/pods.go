package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// addPod looks for a second writer that admission cannot stop, since it never intercepts pods.
func (a *Auditor) addPod(view *state.View, pod *object.Pod) {
	const id = rules.PVCSingleWriterID
	profile := engine.Profile(a.config, view, pod.Namespace)
	if pod.Finished() || ServesVM(&pod.Meta) || profile.Rule(id).Mode == rules.Disabled {
		return
	}
	var violations []engine.Violation
	for i, volume := range pod.Spec.Volumes {
		source := volume.PersistentVolumeClaim
		if source == nil {
			continue
		}
		holders := view.Holders(source.ClaimName)
		// A virtiofs share is a filesystem that is meant to have several users.
		rival := slices.IndexFunc(holders, func(h state.Holder) bool { return !h.Planned && !h.Virtiofs && (h.Write || !source.ReadOnly) })
		if rival < 0 {
			continue
		}
		violations = append(violations, engine.Violation{
			Rule: id, Mode: rules.Audit, Exception: profile.Excepting(id, pod.Namespace, pod.Name, a.report.Time).For(source.ClaimName),
			Finding: rules.Finding{
				Field:   object.Indexed("spec.volumes", i),
				Problem: fmt.Sprintf("the pod mounts PVC %q, which is a disk of VM %q", source.ClaimName, holders[rival].Name),
				Remedy:  "delete the pod, or give it a clone of the disk",
			},
		})
	}
	a.Record(SubjectOf(pod, profile.Tenant), FindingsOf(violations))
}

// ServesVM reports whether a pod's owner marks it as one that KubeVirt or CDI runs for a VM or its disk.
func ServesVM(pod *object.Meta) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(owner object.Owner) bool {
		switch owner.Kind {
		case "VirtualMachineInstance", "VirtualMachineExport", "DataVolume", "PersistentVolumeClaim":
			return true
		}
		return owner.Kind == "Pod" && strings.HasPrefix(owner.Name, "virt-launcher-")
	})
}
