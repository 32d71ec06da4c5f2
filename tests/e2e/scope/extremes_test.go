package scope_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// extremes are objects that the schemas allow, and on which a careless condition would err or cost too much.
func extremes() (string, []row) {
	text := func(value string) build.VMBuilder { return vm().Annotate(object.AnnotationClaimTemplates, value) }
	tiny := func(count int) build.VMBuilder { return text("[" + strings.Repeat(`{"metadata":1},`, count) + "{}]") }
	digits := func(digit string) json.RawMessage {
		return patch(vm(), inDomain("resources: {limits: {memory: '"+strings.Repeat(digit, 1<<20)+"'}}"))
	}
	stops := func(count int) build.VMBuilder {
		return vm().Request(slices.Repeat([]kubevirtv1.StateChangeRequestAction{stop}, count)...)
	}
	hotplugs := func(count int) build.VMBuilder {
		b := vm()
		for i := range count {
			b.RequestHotplug(fmt.Sprint("claim-", i))
		}
		return b
	}
	mounts := func(count int) build.VMBuilder {
		b := vm()
		for i := range count {
			b.Virtiofs(fmt.Sprint("claim-", i))
		}
		return b.With(func(spec *kubevirtv1.VirtualMachineInstanceSpec) { spec.Volumes = nil })
	}
	rows := []row{
		{"every list full, one item dropped from each", update(crowded(256), crowded(255)), "vm-edits"},
		{"the same on a VMI", update(crowded(256).VMI(), crowded(255).VMI()), "vmi-edits"},
		{"1100 filesystems, one dropped", update(mounts(1100), mounts(1099)), "vms"},
		{"1100 filesystems, untouched", update(mounts(1100), mounts(1100).Size(1, "1Gi")), "vm-edits"},
		{"many tiny claim templates", update(tiny(8000), tiny(7999)), "vms"},
		{"the longest annotation", update(tiny(17000), tiny(16999)), "vms"},
		{"a million digits", update(digits("2"), digits("1")), "vms"},
		{"256 hotplugs, one done", update(hotplugs(256), hotplugs(255)).ofStatus(), nobody},
		{"1100 hotplugs, one done", update(hotplugs(1100), hotplugs(1099)).ofStatus(), "vm-status"},
		{"a long queue of stops", update(stops(17), stops(18)).ofStatus(), "vm-start-requests"},
		{"a start behind a long queue", update(stops(17), vm().Request(start)).ofStatus(), "vm-start-requests"},
	}

	const skeleton = `{"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "metadata": {"namespace": "default"}, "spec": {"template": %s}}`
	bare := func(template string) json.RawMessage { return json.RawMessage(fmt.Sprintf(skeleton, template)) }
	for template, want := range map[string]string{
		`{"spec": {"domain": {"devices": {}}}}`: "vm-edits",
		`{"metadata": null}`:                    "vm-edits",
		`{"metadata": {"annotations": null}}`:   "vm-edits",
		`{"metadata": {"annotations": 1}}`:      "vm-edits",
		`{"metadata": {"annotations": "a"}}`:    "vm-edits",
		`{"metadata": {"annotations": ["a"]}}`:  "vms",
	} {
		rows = append(rows, row{"to " + template, update(bare("{}"), bare(template)), want}, row{"from " + template, update(bare(template), bare("{}")), want})
	}
	dataVolumes := func(list string) json.RawMessage {
		return bare(`{}, "dataVolumeTemplates": [` + list + "]")
	}
	return "extremes", append(rows,
		row{"a data volume without metadata", update(dataVolumes(`{"spec": {}, "metadata": null}, {"spec": {}}`), dataVolumes(`{"spec": {}}`)), "vm-edits"},
		row{"20,000 data volumes, one dropped", update(
			dataVolumes(strings.Repeat(`{"spec": {}},`, 20000)+`{"spec": {}}`), dataVolumes(strings.Repeat(`{"spec": {}},`, 19999)+`{"spec": {}}`)), "vms"},
		row{"empty template filled", update(bare("{}"), vm()), "vms"},
		row{"template emptied", update(vm(), bare("{}")), "grace-period vms"},
	)
}

// crowded has count items in each list that the conditions compare, and claim templates just short of their limit.
func crowded(count int) build.VMBuilder {
	b := vm()
	var claims []*corev1.PersistentVolumeClaim
	for i := range count {
		name := fmt.Sprint("item-", i)
		spec := b.Disk(name).Instance()
		spec.Networks = append(spec.Networks, kubevirtv1.Network{Name: name})
		spec.Domain.Devices.GPUs = append(spec.Domain.Devices.GPUs, kubevirtv1.GPU{Name: name, DeviceName: name})
		template := kubevirtv1.DataVolumeTemplateSpec{}
		template.Name = name
		b.Spec.DataVolumeTemplates = append(b.Spec.DataVolumeTemplates, template)
		claims = append(claims, claim(name+strings.Repeat("x", 300)))
	}
	return b.Templates(claims...)
}
