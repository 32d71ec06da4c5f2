package rules_test

import (
	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// noTakeover is for the cases of other rules in which a template names an existing PVC.
const noTakeover = "vm-disk-takeover: {mode: disabled}"

func (Cases) VMDiskTakeover() []Case {
	data := func() *corev1.PersistentVolumeClaim { return pvc("data", longhorn) }
	fromImage := data()
	fromImage.Annotations = map[string]string{object.AnnotationImageID: own + "/leap"}
	restored, byKubeVirt := pvc("restore-nightly-5f1a-root", longhorn), data()
	byKubeVirt.Annotations = map[string]string{"restore.kubevirt.io/name": "back"}
	adopting := dataVolume(vm("b"), data())
	adopting.Spec.DataVolumeTemplates[0].Annotations = map[string]string{object.AnnotationClaimAdoption: "true"}
	inUI := func() build.VMBuilder { return vm("b").Label("harvesterhci.io/creator", "harvester") }
	afterRestore := func(id string) build.VMBuilder {
		return vm("b").Annotate("restore.harvesterhci.io/last-restore-uid", id)
	}
	onClaim := func(claim string, strategy kubevirtv1.UpdateVolumesStrategy) build.VMBuilder {
		b := dataVolume(up(vm("b")), pvc(claim, longhorn))
		b.Spec.UpdateVolumesStrategy, b.Instance().Volumes[0].Name, b.Instance().Domain.Devices.Disks[0].Name = &strategy, "root", "root"
		return b
	}
	const migrate, replace = kubevirtv1.UpdateVolumesStrategyMigration, kubevirtv1.UpdateVolumesStrategyReplacement
	exists := objects{data()}
	adopted := deny(`PVC "data" exists already and is not this VM's own, yet would be deleted with it`)
	reused := deny(`metadata.annotations[harvesterhci.io/volumeClaimTemplates][0]: PVC "data" exists already and is not this VM's own, yet would take the place of a new disk`)
	return []Case{
		{Name: "a DataVolume template", Value: "data", Given: exists, New: dataVolume(vm("b"), data()), Want: deny("[vm-disk-takeover] spec.dataVolumeTemplates[0]: " + adopted.Says[0])},
		{Name: "a warning by default", DefaultMode: true, Given: exists, New: dataVolume(vm("b"), data()), Want: warn(adopted.Says...)},
		{Name: "a DataVolume template with a new name", Given: exists, New: dataVolume(vm("b"), pvc("other", longhorn)), Want: allow},
		{Name: "attached without a template", Given: exists, New: vm("b").Disk("data", asDataVolume), Want: allow},
		{Name: "a DataVolume template for an attached disk", Given: exists, Old: vm("b").Disk("data", asDataVolume), New: dataVolume(vm("b"), data()), Want: adopted},
		{Name: "a claim template becomes a DataVolume template", Given: exists, Old: fresh(vm("b"), data()), New: dataVolume(vm("b"), data()), Want: adopted},
		{Name: "adoption is asked for", Given: exists, New: adopting, Want: allow},
		{Name: "the PVC is the VM's own", Given: objects{owned(data(), vm("b"))}, Old: vm("b"), New: dataVolume(vm("b"), data()), Want: allow},
		{Name: "the disk that its template made", Given: exists, Old: dataVolume(vm("b"), data()), New: dataVolume(dataVolume(vm("b"), data()), pvc("other", longhorn)), Want: allow},

		{Name: "a claim template", Given: exists, New: fresh(vm("b"), data()), Want: reused},
		{Name: "a claim template with a new name", Given: exists, New: fresh(vm("b"), pvc("other", longhorn)), Want: allow},
		{Name: "a claim template is added", Given: exists, Old: vm("b"), New: fresh(vm("b"), data()), Want: reused},
		{Name: "a claim template without its disk", Given: exists, Old: vm("b"), New: vm("b").Templates(data()), Want: reused},
		{Name: "an existing volume in the UI's form", Given: exists, New: fresh(inUI(), data()), Want: allow},
		{Name: "the form's template names an image", Given: exists, New: fresh(inUI(), fromImage), Want: reused},
		{Name: "the form's template names another class", Given: exists, New: fresh(inUI(), pvc("data", static)), Want: reused},
		{Name: "Harvester plugs in an existing volume", Given: exists, User: Harvester, Old: up(vm("b")), New: up(vm("b")).Disk("data", build.Hotplug).Templates(data()), Want: allow},
		{Name: "a template for a disk that it has", Given: exists, Old: vm("b").Disk("data"), New: fresh(vm("b"), data()), Want: allow},

		{Name: "Harvester restores a new VM", Given: objects{restored}, New: fresh(afterRestore("1"), restored), Want: allow},
		{Name: "Harvester restores in place", Given: objects{restored}, Old: afterRestore("1"), New: fresh(afterRestore("2"), restored), Want: allow},
		{Name: "long after a restore", Given: objects{restored}, Old: afterRestore("1"), New: fresh(afterRestore("1"), restored), Want: deny("exists already")},
		{Name: "a restored VM names another disk", Given: exists, New: fresh(afterRestore("1"), data()), Want: reused},
		{Name: "KubeVirt restores", Given: objects{byKubeVirt}, New: dataVolume(vm("b"), data()).Annotate("restore.kubevirt.io/lastRestoreUID", "back-1"), Want: allow},
		{Name: "a disk of an earlier restore", Given: objects{byKubeVirt}, New: dataVolume(vm("b"), data()), Want: adopted},
		{Name: "KubeVirt's storage migration", Given: exists, Old: onClaim("old", replace), New: onClaim("data", migrate), Want: allow},
		{Name: "the same swap without a migration", Given: exists, Old: onClaim("old", replace), New: onClaim("data", replace), Want: adopted},
		{Name: "vm-import", Given: exists, New: fresh(vm("b"), data()).Label(object.LabelImported, "true"), Want: allow},
		{Name: "Forklift", Given: exists, New: dataVolume(vm("b"), data()).Label("migration", "1").Label("plan", "2").Label("vmID", "3"), Want: allow},
		{Name: "Velero", Given: exists, New: dataVolume(vm("b"), data()).Label("velero.io/restore-name", "back"), Want: allow},
		{Name: "long after an import", Given: exists, Old: vm("b").Label(object.LabelImported, "true"), New: fresh(vm("b"), data()).Label(object.LabelImported, "true"), Want: reused},
		{Name: "a start", Given: exists, Old: dataVolume(vm("b"), data()), New: dataVolume(vm("b"), data()).Strategy(kubevirtv1.RunStrategyAlways), Want: allow},
	}
}
