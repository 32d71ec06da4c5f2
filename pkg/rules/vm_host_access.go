package rules

import (
	"fmt"
	"path"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/wildcard"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var vmHostAccess = &Rule{
	ID:      "vm-host-access",
	Summary: "A VM uses a node's files and devices, or hook sidecars, only where that is granted.",
	Default: Disabled,
	Judges:  machines,
	Reads:   []string{"spec", podAnnotation(object.AnnotationHookSidecars)},
	checker: onMachines(counted(checkHostAccess)),
}

type hostAccessSettings struct {
	HostDiskPaths []string `json:"hostDiskPaths" doc:"Paths that hostDisk volumes may use; * matches any text."`
	Devices       []string `json:"devices" doc:"Resource names of the GPUs and host devices that may be used; * matches any text."`
	HookSidecars  bool     `json:"hookSidecars" doc:"Allow hook sidecars, which can rewrite a guest's whole definition."`
}

func (s *hostAccessSettings) Validate() error {
	for i, pattern := range s.HostDiskPaths {
		if pattern != "*" && !path.IsAbs(pattern) {
			return fmt.Errorf("hostDiskPaths[%d]: %s is not an absolute path", i, quote(pattern))
		}
	}
	return nil
}

func checkHostAccess(in Input, m *object.Machine, s *hostAccessSettings) []Finding {
	var findings []Finding
	refuse := func(field, what, value string) {
		findings = append(findings, Finding{
			Field: field, Key: what, Value: value, Problem: what + " is not granted to this namespace",
			Remedy: "remove it, or ask an administrator to grant it",
		})
	}
	checkDevices := func(field func(int) string, kind string, devices []object.HostDevice) {
		for i, device := range devices {
			if !wildcard.MatchAny(s.Devices, device.DeviceName) {
				refuse(field(i), kind+" "+quote(device.DeviceName), device.DeviceName)
			}
		}
	}
	checkHooks := func(field string, annotations map[string]string) {
		if hooks := strings.TrimSpace(annotations[object.AnnotationHookSidecars]); hooks != "" && hooks != "[]" && !s.HookSidecars {
			refuse(field, "a hook sidecar", "")
			// Another hook is other code on the node, so a change counts as new.
			findings[len(findings)-1].Key = hooks
		}
	}
	for i := range m.Spec.Volumes {
		if disk := m.Spec.Volumes[i].HostDisk; disk != nil && !wildcard.MatchAny(s.HostDiskPaths, path.Clean(disk.Path)) {
			refuse(object.Indexed(m.SpecField+".volumes", i)+".hostDisk", "the node's file "+quote(disk.Path), path.Clean(disk.Path))
		}
	}
	inList := func(list string) func(int) string {
		return func(i int) string { return object.Indexed(m.SpecField+".domain.devices."+list, i) }
	}
	checkDevices(inList("gpus"), "GPU", m.Spec.Domain.Devices.GPUs)
	checkDevices(inList("hostDevices"), "host device", m.Spec.Domain.Devices.HostDevices)
	checkHooks(m.PodAnnotationField(object.AnnotationHookSidecars), m.PodAnnotations)

	// Tenants can write instancetypes of their own.
	if instancetype := in.InstancetypeOf(m); instancetype != nil {
		field := func(int) string { return "spec.instancetype" }
		checkDevices(field, "GPU", instancetype.GPUs)
		checkDevices(field, "host device", instancetype.HostDevices)
		checkHooks("spec.instancetype", instancetype.Annotations)
	} else if m.Instancetype.Name != "" {
		findings = append(findings, uncheckableInstancetype(in, m.Instancetype, "devices"))
	}
	if preference := in.PreferenceOf(m); preference != nil {
		checkHooks("spec.preference", preference.Annotations)
	}
	return findings
}

func uncheckableInstancetype(in Input, ref object.Ref, part string) Finding {
	if !in.Knows(ref.Kind) {
		return unevaluated(fmt.Sprintf("instancetype %s is unknown", quote(ref.Name)))
	}
	return Finding{
		Field: "spec.instancetype.name", Key: "instancetype " + ref.Name, Basis: []object.Ref{ref},
		Problem: fmt.Sprintf("instancetype %s does not exist, so its %s cannot be checked", quote(ref.Name), part),
		Remedy:  "create it first, or choose another",
	}
}
