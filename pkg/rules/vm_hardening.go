package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var vmHardening = &Rule{
	ID:      "vm-hardening",
	Summary: "A VM uses no option that hides disk errors, takes memory that it did not ask for, or reaches past its own guest.",
	Default: Disabled,
	Judges:  machines,
	Reads:   []string{"spec", "status.volumeRequests"},
	checker: onMachines(counted(checkHardening)),
}

// The checks that are made unless the setting allow names them.
const (
	checkErrorPolicy     = "errorPolicy"
	checkGuestOverhead   = "overcommitGuestOverhead"
	checkDownwardMetrics = "downwardMetrics"
	checkSCSIReservation = "scsiReservation"
)

var hardeningChecks = []string{checkErrorPolicy, checkGuestOverhead, checkDownwardMetrics, checkSCSIReservation}

type hardeningSettings struct {
	Allow             []string `json:"allow" doc:"Checks to leave out: errorPolicy, overcommitGuestOverhead, downwardMetrics, scsiReservation."`
	RequireSecureBoot bool     `json:"requireSecureBoot" doc:"Refuse a VM that does not boot with EFI and Secure Boot."`
	ForbidSharedDisks bool     `json:"forbidSharedDisks" doc:"Refuse a disk that is marked shareable."`
}

func (s *hardeningSettings) Validate() error {
	for i, name := range s.Allow {
		if !slices.Contains(hardeningChecks, name) {
			return fmt.Errorf("allow[%d]: unknown check %s; use one of %s", i, quote(name), strings.Join(hardeningChecks, ", "))
		}
	}
	return nil
}

func checkHardening(in Input, m *object.Machine, s *hardeningSettings) (findings []Finding) {
	report := func(check, field, value, problem, remedy string) {
		if !slices.Contains(s.Allow, check) {
			findings = append(findings, Finding{Field: field, Key: check, Value: cmp.Or(value, check), Problem: problem, Remedy: remedy})
		}
	}
	domain, field := &m.Spec.Domain, m.SpecField+".domain."
	if domain.Resources.OvercommitGuestOverhead {
		report(checkGuestOverhead, field+"resources.overcommitGuestOverhead", "",
			"the hypervisor's memory is not requested, so the node can run out of it", "remove this field")
	}
	const metrics = "downward metrics show the node's name and load to the guest"
	if domain.Devices.DownwardMetrics != nil {
		report(checkDownwardMetrics, field+"devices.downwardMetrics", "", metrics, "remove this device")
	}
	for i := range m.Spec.Volumes {
		if m.Spec.Volumes[i].DownwardMetrics != nil {
			report(checkDownwardMetrics, object.Indexed(m.SpecField+".volumes", i)+".downwardMetrics", "", metrics, "remove this volume and its disk")
		}
	}

	devices := make([]object.Device, len(domain.Devices.Disks))
	for i, disk := range domain.Devices.Disks {
		devices[i] = object.Device{DiskDevice: disk, Field: object.Indexed(field+"devices.disks", i)}
	}
	claims := m.ClaimsByVolume()
	for _, device := range append(devices, m.Queued...) {
		disk, claim := "disk "+quote(device.Name), claims[device.Name]
		if device.ErrorPolicy == "ignore" {
			report(checkErrorPolicy, device.Field+".errorPolicy", claim,
				disk+" hides I/O errors from the guest, which corrupts data unnoticed", `use "stop" or "report"`)
		}
		if device.ReservesLUN() {
			report(checkSCSIReservation, device.Field+".lun.reservation", claim,
				disk+" lets the guest take a SCSI reservation, which can lock others out of the LUN", "remove this field")
		}
		if device.Shareable && s.ForbidSharedDisks {
			report("shareable", device.Field+".shareable", claim, disk+" is shareable, which is not allowed in this namespace", "give each VM a disk of its own")
		}
	}
	if s.RequireSecureBoot {
		findings = append(findings, checkSecureBoot(in, m)...)
	}
	return findings
}

func checkSecureBoot(in Input, m *object.Machine) []Finding {
	own, preference := m.Spec.Domain.Firmware.Bootloader, in.PreferenceOf(m)
	finding := Finding{
		Field: m.SpecField + ".domain.firmware.bootloader", Key: "secureBoot",
		Problem: "the guest would boot without Secure Boot", Remedy: "set efi.secureBoot to true, and enable features.smm",
	}
	if leftOpen := own.BIOS == nil && (own.EFI == nil || own.EFI.SecureBoot == nil); leftOpen && m.Preference.Name != "" {
		finding.Basis = []object.Ref{m.Preference}
		if preference == nil && !in.Knows(m.Preference.Kind) {
			return []Finding{unevaluated(fmt.Sprintf("preference %s is unknown", quote(m.Preference.Name)))}
		} else if preference == nil {
			finding.Problem = fmt.Sprintf("Secure Boot is left to preference %s, which does not exist", quote(m.Preference.Name))
			return []Finding{finding}
		}
	}
	if m.SecureBoot(preference) {
		return nil
	}
	return []Finding{finding}
}
