// Package harvester says what Harvester's own webhook, 1.5 to 1.9, demands of a new VM. The sandbox does not run
// that webhook, so without this a VM that we show or send could be refused before it reaches us.
package harvester

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Admit returns every reason for which some release would refuse a VM, given in YAML or JSON. It leaves out what
// depends on the cluster: networks, claims, MAC addresses and the quota.
func Admit(manifest []byte) error {
	var vm kubevirtv1.VirtualMachine
	if err := yaml.UnmarshalStrict(manifest, &vm); err != nil {
		return err
	}
	if vm.Spec.Template == nil {
		return errors.New("spec.template is missing")
	}
	spec := &vm.Spec.Template.Spec
	errs := []error{checkMemory(&vm), checkClaimTemplates(&vm), checkDisks(spec)}
	if grace := spec.TerminationGracePeriodSeconds; grace != nil && *grace < 0 {
		errs = append(errs, errors.New("the grace period is negative"))
	}
	strategies := []string{"Migrate", "Shutdown", "ShutdownAndRestartAfterEnable", "ShutdownAndRestartAfterDisable"}
	if strategy, set := vm.Labels[object.LabelMaintenanceStrategy]; set && !slices.Contains(strategies, strategy) {
		errs = append(errs, fmt.Errorf("the maintenance strategy %q is unknown", strategy))
	}
	return errors.Join(errs...)
}

func checkMemory(vm *kubevirtv1.VirtualMachine) error {
	domain := vm.Spec.Template.Spec.Domain
	limit := domain.Resources.Limits.Memory().Value()
	var guest int64
	if domain.Memory != nil && domain.Memory.Guest != nil {
		guest = domain.Memory.Guest.Value()
	}
	if limit == 0 {
		if guest == 0 {
			return errors.New("neither guest memory nor a memory limit is set")
		}
		return nil
	}

	var errs []error
	hotplug := strings.EqualFold(vm.Annotations[object.AnnotationHotplug], "true")
	// From 1.6.1 the mutator's patch sets a field of domain.cpu before anything has made it, and the request ends in a 500.
	if domain.CPU == nil && !hotplug {
		errs = append(errs, errors.New("there is a memory limit and no domain.cpu"))
	}
	// This much is reserved without the annotation, where the overhead ratio is off.
	reserved := resource.MustParse("100Mi")
	text := vm.Annotations[object.AnnotationReservedMemory]
	if text != "" {
		var err error
		if reserved, err = resource.ParseQuantity(text); err != nil || reserved.Sign() < 0 {
			return errors.Join(append(errs, fmt.Errorf("the reserved memory %q is no amount", text))...)
		}
	}
	size := limit
	if hotplug && guest > 0 {
		size = guest
		if text != "" && guest+reserved.Value() > limit {
			errs = append(errs, errors.New("guest and reserved memory exceed the limit"))
		}
	}
	if size-reserved.Value() < 10*object.Mi {
		errs = append(errs, errors.New("the reserved memory leaves the guest less than 10Mi"))
	}
	return errors.Join(errs...)
}

func checkClaimTemplates(vm *kubevirtv1.VirtualMachine) error {
	var claims []corev1.PersistentVolumeClaim
	if text := vm.Annotations[object.AnnotationClaimTemplates]; text != "" {
		if err := json.Unmarshal([]byte(text), &claims); err != nil {
			return fmt.Errorf("the claim templates do not parse: %w", err)
		}
	}
	if slices.ContainsFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == "" }) {
		return errors.New("a claim template has no name")
	}
	return nil
}

func checkDisks(spec *kubevirtv1.VirtualMachineInstanceSpec) error {
	var errs []error
	disks := spec.Domain.Devices.Disks
	ordered := slices.ContainsFunc(disks, func(disk kubevirtv1.Disk) bool { return disk.BootOrder != nil })
	for i, disk := range disks {
		var claim *kubevirtv1.PersistentVolumeClaimVolumeSource
		at := slices.IndexFunc(spec.Volumes, func(volume kubevirtv1.Volume) bool { return volume.Name == disk.Name })
		if at >= 0 {
			claim = spec.Volumes[at].PersistentVolumeClaim
		}
		boots := disk.BootOrder != nil && *disk.BootOrder == 1 || !ordered && i == 0
		cached := disk.Cache != "" && disk.Cache != kubevirtv1.CacheNone
		if disk.Shareable != nil && *disk.Shareable && (boots || cached || claim == nil) {
			errs = append(errs, fmt.Errorf("shareable disk %q boots, is cached or is no claim", disk.Name))
		}
		if disk.CDRom != nil && disk.CDRom.Bus != kubevirtv1.DiskBusSATA && (at < 0 || claim != nil && claim.Hotpluggable) {
			errs = append(errs, fmt.Errorf("CD-ROM %q is empty or ejectable, and not on the SATA bus", disk.Name))
		}
	}
	return errors.Join(errs...)
}
