package object_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

func machine(t *testing.T, kind object.Kind, text string) *object.Machine {
	t.Helper()
	decoded, err := kind.Type().Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return object.NewMachine(decoded)
}

func TestDecodeNamesTheFieldOfAWrongType(t *testing.T) {
	for text, want := range map[string]string{
		`{"spec":{"running":"yes"}}`:                                                    "spec.running: must be true or false",
		`{"spec":{"template":{"spec":{"volumes":[{},{"name":1}]}}}}`:                    "spec.template.spec.volumes[1].name: must be a string (quote it)",
		`{"spec":{"template":{"spec":{"domain":{"resources":{"limits":{"cpu":[]}}}}}}}`: "spec.template.spec.domain.resources.limits.cpu: must be a quantity such as 2 or 4Gi",
	} {
		if _, err := object.KindVM.Type().Decode([]byte(text)); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if m := machine(t, object.KindVM, `{"spec":{"Template":{"spec":{}},"unknown":[1]}}`); !m.SpecMissing {
		t.Error("a key in the wrong case was read")
	}
}

func TestTypeForGoesByGroup(t *testing.T) {
	for apiVersion, want := range map[string]bool{"v1": true, "harvesterhci.io/v1beta1": false, "a/b/c": false} {
		if _, got := object.TypeFor(apiVersion, "ResourceQuota"); got != want {
			t.Errorf("%s: %t", apiVersion, got)
		}
	}
}

func TestWhichVMsCountAsRunning(t *testing.T) {
	for text, want := range map[string]bool{
		`{}`:                                false,
		`{"spec":{"running":true}}`:         true,
		`{"spec":{"running":false}}`:        false,
		`{"spec":{"runStrategy":"Manual"}}`: false,
		`{"spec":{"runStrategy":"Once"},"status":{"runStrategy":"Once","printableStatus":"Stopped"}}`: true,
		`{"spec":{"runStrategy":"Once"}}`:    true,
		`{"spec":{"runStrategy":"Unheard"}}`: true,
		`{"spec":{"runStrategy":"Halted"},"status":{"stateChangeRequests":[{"action":"Start"}]}}`:                         true,
		`{"spec":{"runStrategy":"Manual"},"status":{"created":true,"printableStatus":"Running"}}`:                         true,
		`{"spec":{"runStrategy":"Always"},"status":{"printableStatus":"Stopped","runStrategy":"Always"}}`:                 true,
		`{"spec":{"runStrategy":"RerunOnFailure"},"status":{"printableStatus":"Stopped","runStrategy":"Halted"}}`:         true,
		`{"spec":{"runStrategy":"RerunOnFailure"},"status":{"printableStatus":"Stopped","runStrategy":"RerunOnFailure"}}`: false,
		`{"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"},"spec":{"running":true}}`:                               false,
	} {
		if got := machine(t, object.KindVM, text).Runs; got != want {
			t.Errorf("%s: %t", text, got)
		}
	}
}

func TestHowAVMHoldsItsClaims(t *testing.T) {
	const migration = `[{"metadata":{"name":"source"},"targetVolume":"target"}]`
	vm := func() build.VMBuilder { return build.VM("a", "vm") }
	cdrom := func(disk *kubevirtv1.Disk, _ *kubevirtv1.Volume) {
		disk.DiskDevice = kubevirtv1.DiskDevice{CDRom: &kubevirtv1.CDRomTarget{}}
	}
	unplugging := vm().Disk("d", build.Hotplug)
	unplugging.Status.VolumeRequests = []kubevirtv1.VirtualMachineVolumeRequest{{RemoveVolumeOptions: &kubevirtv1.RemoveVolumeOptions{Name: "d"}}}
	dumping := vm()
	dumping.Status.MemoryDumpRequest = &kubevirtv1.VirtualMachineMemoryDumpRequest{ClaimName: "d"}
	for name, c := range map[string]struct {
		vm   build.VMBuilder
		want []object.Use
	}{
		"disk":                     {vm().Disk("d").Templates(build.PVC("a", "d", "", "1Gi")), []object.Use{{Claim: "d", Write: true}}},
		"read-only":                {vm().Disk("d", build.ReadOnly).Disk("iso", cdrom), []object.Use{{Claim: "d"}, {Claim: "iso"}}},
		"virtiofs":                 {vm().Virtiofs("d"), []object.Use{{Claim: "d", Write: true, Virtiofs: true}}},
		"template alone":           {vm().Templates(build.PVC("a", "d", "", "1Gi")), []object.Use{{Claim: "d", Planned: true}}},
		"queued hotplug":           {vm().RequestHotplug("d"), []object.Use{{Claim: "d", Write: true, Hotplug: true}}},
		"queued and carried out":   {vm().RequestHotplug("d").Disk("d", build.Hotplug), []object.Use{{Claim: "d", Write: true, Hotplug: true}}},
		"queued hot-unplug":        {unplugging, []object.Use{{Claim: "d", Write: true, Hotplug: true, Leaving: true}}},
		"queued memory dump":       {dumping, []object.Use{{Claim: "d", Write: true, Hotplug: true}}},
		"migration, asked for":     {vm().Disk("source", build.ReadOnly).Annotate(object.AnnotationClaimTemplates, migration), []object.Use{{Claim: "source"}, {Claim: "target"}}},
		"migration, claim swapped": {vm().Disk("target").Annotate(object.AnnotationClaimTemplates, migration), []object.Use{{Claim: "target", Write: true}, {Claim: "source", Write: true}}},
		"migration, disk detached": {vm().Annotate(object.AnnotationClaimTemplates, migration), []object.Use{{Claim: "source", Planned: true}}},
	} {
		var got []object.Use
		for _, disk := range object.NewMachine(build.Slim(c.vm.Obj())).Disks {
			got = append(got, disk.Use)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAnInstanceKeepsWhatItsStatusShows(t *testing.T) {
	got := machine(t, object.KindVMI, `{"spec":{"volumes":[{"persistentVolumeClaim":{"claimName":"root"}}]},"status":{
"migratedVolumes":[{"sourcePVCInfo":{"claimName":"source"}}],
"volumeStatus":[{"persistentVolumeClaimInfo":{"claimName":"root"}},{"persistentVolumeClaimInfo":{"claimName":"plugged"},"hotplugVolume":{}},{}]}}`).Lingering
	if diff := cmp.Diff([]object.Use{{Claim: "source", Write: true}, {Claim: "plugged", Write: true, Leaving: true}}, got); diff != "" {
		t.Error(diff)
	}
}
