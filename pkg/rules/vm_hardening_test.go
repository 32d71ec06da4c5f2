package rules_test

import (
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

func (Cases) VMHardening() []Case {
	const secure, unshared = "requireSecureBoot: true", "forbidSharedDisks: true"
	onError := func(policy kubevirtv1.DiskErrorPolicy) build.DiskOption {
		return func(disk *kubevirtv1.Disk, _ *kubevirtv1.Volume) { disk.ErrorPolicy = &policy }
	}
	lun := func(reservation bool) build.DiskOption {
		return func(disk *kubevirtv1.Disk, _ *kubevirtv1.Volume) {
			disk.DiskDevice = kubevirtv1.DiskDevice{LUN: &kubevirtv1.LunTarget{Bus: "scsi", Reservation: reservation}}
		}
	}
	ignore := onError(kubevirtv1.DiskErrorPolicyIgnore)
	risky := func() build.VMBuilder {
		return with(vm("b").Disk("d", ignore).Disk("e", lun(true)), "domain: {resources: {overcommitGuestOverhead: true}, devices: {downwardMetrics: {}}}")
	}
	booting := func(bootloader string) build.VMBuilder {
		return with(vm("b"), "domain: {firmware: {bootloader: {"+bootloader+"}}}")
	}
	preferring := func(b build.VMBuilder) build.VMBuilder {
		b.Spec.Preference = &kubevirtv1.PreferenceMatcher{Kind: string(object.KindPreference), Name: "boot"}
		return b
	}
	preference := func(firmware string) []client.Object {
		return objects{manifest("{apiVersion: instancetype.kubevirt.io/v1beta1, kind: VirtualMachinePreference, metadata: {namespace: %s, name: boot}, spec: {firmware: {%s}}}", own, firmware)}
	}
	hides, insecure := deny(`disk "d" hides I/O errors from the guest`), deny("the guest would boot without Secure Boot")
	return []Case{
		{Name: "errors are ignored", Value: "d", New: vm("b").Disk("d", ignore), Want: deny("[vm-hardening] spec.template.spec.domain.devices.disks[0].errorPolicy: " + hides.Says[0])},
		{Name: "off by default", DefaultMode: true, New: risky(), Want: allow},
		{Name: "errors are reported", New: vm("b").Disk("d", onError(kubevirtv1.DiskErrorPolicyReport)).Disk("e", lun(false)), Want: allow},
		{Name: "every fault", New: risky(), Want: deny("overcommitGuestOverhead: the hypervisor's memory", "devices.downwardMetrics: ", hides.Says[0], `lun.reservation: disk "e" lets the guest take a SCSI reservation`)},
		{Name: "one check is left", Settings: "allow: [overcommitGuestOverhead, downwardMetrics, scsiReservation]", New: risky(), Want: hides},
		{Name: "no check is left", Settings: "allow: [errorPolicy, overcommitGuestOverhead, downwardMetrics, scsiReservation]", New: risky(), Want: allow},
		{Name: "downward metrics on a disk", New: with(vm("b"), "volumes: [{name: m, downwardMetrics: {}}]"), Want: deny("volumes[0].downwardMetrics: ")},
		{Name: "a bare VMI", New: vm("b").Disk("d", ignore).VMI(), Want: hides},
		{Name: "a second such disk", Old: vm("b").Disk("e", ignore), New: vm("b").Disk("d", ignore).Disk("e", ignore), Want: hides},
		{Name: "a hotplug", Old: up(vm("b")), New: up(vm("b")).RequestHotplug("d", ignore), Status: true, User: KubeVirtAPIServer,
			Want: deny("status.volumeRequests[0].addVolumeOptions.disk.errorPolicy: " + hides.Says[0])},
		{Name: "a queued hotplug is carried out", User: KubeVirtController, Want: allow,
			Old: up(vm("b")).RequestHotplug("d", ignore), New: up(vm("b")).RequestHotplug("d", ignore).Disk("d", build.Hotplug, ignore)},

		{Name: "a shareable disk", New: vm("b").Disk("d", build.Shareable), Want: allow},
		{Name: "a shareable disk where that is forbidden", Settings: unshared, New: vm("b").Disk("d", build.Shareable), Want: deny(`disk "d" is shareable`)},
		{Name: "a disk of its own there", Settings: unshared, New: vm("b").Disk("d"), Want: allow},

		{Name: "no firmware is named", Settings: secure, New: vm("b"), Want: insecure},
		{Name: "EFI, which brings Secure Boot", Settings: secure, New: booting("efi: {}"), Want: allow},
		{Name: "Secure Boot is switched off", Settings: secure, Old: booting("efi: {secureBoot: true}"), New: booting("efi: {secureBoot: false}"), Want: insecure},
		{Name: "a preference for EFI", Settings: secure, Given: preference("preferredEfi: {}"), New: preferring(vm("b")), Want: allow},
		{Name: "BIOS against that preference", Settings: secure, Given: preference("preferredEfi: {}"), New: preferring(booting("bios: {}")), Want: insecure},
		{Name: "a preference for EFI without it", Settings: secure, Given: preference("preferredEfi: {secureBoot: false}"), New: preferring(vm("b")), Want: insecure},
		{Name: "an older preference for EFI", Settings: secure, Given: preference("preferredUseEfi: true"), New: preferring(vm("b")), Want: allow},
		{Name: "an older preference switches it off", Settings: secure, Given: preference("preferredUseSecureBoot: false"), New: preferring(booting("efi: {}")), Want: insecure},
		{Name: "a missing preference", Settings: secure, New: preferring(booting("efi: {}")), Want: deny(`Secure Boot is left to preference "boot", which does not exist`)},
		{Name: "a missing preference that has no say", Settings: secure, New: preferring(booting("efi: {secureBoot: true}")), Want: allow},
	}
}
