package rules_test

import (
	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// The cases of the rule's other half are in policies/deletion-protection.
func (Cases) DeletionProtection() []Case {
	data := func() *corev1.PersistentVolumeClaim { return pvc("data", longhorn) }
	plain := func() build.VMBuilder { return vm("db").Disk("data") }
	protect := func(b build.VMBuilder) build.VMBuilder { return b.Label(object.LabelProtected, "true") }
	db := func() build.VMBuilder { return protect(plain()) }
	kept := set(data(), "true", "metadata", "labels", object.LabelProtected)
	marked := func(b build.VMBuilder, names string) build.VMBuilder {
		return b.Annotate(object.AnnotationRemovedPVCs, names)
	}
	reader := func(name string) build.VMBuilder { return vm(name).Disk("data", build.ReadOnly) }
	state := func(suffix string) client.Object {
		return set(pvc("persistent-state-for-db-"+suffix, longhorn), "db", "metadata", "labels", "persistent-state-for")
	}
	restoring, unplugging := db(), protect(up(vm("db")).Disk("data", build.Hotplug))
	restoring.Status.RestoreInProgress = new("back")
	unplugging.Status.VolumeRequests = []kubevirtv1.VirtualMachineVolumeRequest{{RemoveVolumeOptions: &kubevirtv1.RemoveVolumeOptions{Name: "data"}}}
	restore := func(fields string) client.Object {
		return manifest("{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineRestore, metadata: {namespace: %s, name: back}, spec: {target: {kind: VirtualMachine, name: db}, %s}}", own, fields)
	}
	volume := manifest("{apiVersion: cdi.kubevirt.io/v1beta1, kind: DataVolume, metadata: {namespace: %s, name: data}, spec: {storage: {}, source: {blank: {}}}}", own)
	isDisk := deny(`is a disk of VM "db", which is protected from deletion`)
	takesPVC := deny(`deleting this VM would delete PVC "data", which is protected from deletion; leave the disk out`)
	return []Case{
		{Name: "a protected VM's disk", Value: "data", Given: objects{db()}, Old: data(),
			Want: deny(`[deletion-protection] metadata.name: PVC "data" ` + isDisk.Says[0] + "; detach it, or remove the label")},
		{Name: "another VM's disk", Given: objects{plain()}, Old: data(), Want: allow},
		{Name: "a label that is not true", Given: objects{plain().Label(object.LabelProtected, "false")}, Old: data(), Want: allow},
		{Name: "a DataVolume's disk", Given: objects{protect(dataVolume(vm("db"), data()))}, Old: data(), Want: isDisk},
		{Name: "the DataVolume itself", Given: objects{protect(dataVolume(vm("db"), data()))}, Old: volume, User: Administrator, Want: deny(`DataVolume "data" ` + isDisk.Says[0])},
		{Name: "another VM's DataVolume", Given: objects{dataVolume(vm("db"), data())}, Old: volume, User: Administrator, Want: allow},
		{Name: "a disk that it only reads", Given: objects{protect(reader("db"))}, Old: data(), Want: isDisk},
		{Name: "a detached disk whose template remains", Given: objects{protect(vm("db").Templates(data()))}, Old: data(), Want: allow},
		{Name: "a disk that is being unplugged", Given: objects{unplugging}, Old: data(), Want: allow},
		{Name: "an ejected disk that the instance still has", Given: objects{protect(up(vm("db"))), owned(plain().VMI(), db())}, Old: data(), Want: allow},
		{Name: "KubeVirt restores it in place", Given: objects{restoring}, Old: data(), User: KubeVirtController, Want: allow},
		{Name: "its TPM state", Given: objects{db()}, Old: state("a"), Want: isDisk},
		{Name: "its TPM state after a migration", Given: objects{db(), state("b")}, Old: state("a"), User: KubeVirtController, Want: allow},

		{Name: "a protected VM's namespace", Given: objects{db()}, Old: namespace(own), User: Administrator, Want: deny(`holds VM "db", which is protected from deletion`)},
		{Name: "a protected PVC's namespace", Given: objects{db(), kept}, Old: namespace(own), User: Administrator, Want: deny(`holds VM "db"`, `holds PVC "data"`)},
		{Name: "the namespace of an excepted VM", ExceptedName: "db", Given: objects{db()}, Old: namespace(own), User: Administrator, Want: allow},
		{Name: "an exception for another VM", ExceptedName: "web", Given: objects{db()}, Old: namespace(own), User: Administrator, Want: deny(`holds VM "db"`)},
		{Name: "another namespace", Given: objects{plain(), data()}, Old: namespace(own), User: Administrator, Want: allow},

		{Name: "the UI marks a protected VM's disk", Value: "data", Old: db(), New: marked(db(), "data"), User: Harvester,
			Want: deny(`metadata.annotations[harvesterhci.io/removedPersistentVolumeClaims]: PVC "data" would be deleted with VM "db", which is protected`)},
		{Name: "the UI marks no disk", Old: db(), New: marked(db(), ""), User: Harvester, Want: allow},
		{Name: "the UI marks another VM's disk", Given: objects{data()}, Old: plain(), New: marked(plain(), "data"), User: Harvester, Want: allow},
		{Name: "the UI marks a protected PVC", Given: objects{kept}, Old: plain(), New: marked(plain(), "other, data"), User: Harvester, Want: takesPVC},
		{Name: "the UI marks a disk that a protected VM shares", Given: objects{protect(reader("db"))}, Old: reader("web"), New: marked(reader("web"), "data"), User: Harvester, Want: isDisk},
		{Name: "a marked VM is protected", Old: marked(plain(), "data"), New: marked(db(), "data").Grace(60), Want: allow},
		{Name: "the mark is removed", Old: marked(db(), "data"), New: db(), Want: allow},
		{Name: "a copy brings the mark along", New: marked(db(), "data"), Want: warn("which is protected from deletion; remove this annotation")},
		{Name: "a VM that would hang on its protected PVC", Given: objects{kept}, Old: marked(plain(), "data"), Want: takesPVC},
		{Name: "a VM that leaves its protected PVC", Given: objects{kept}, Old: plain(), Want: allow},

		{Name: "a restore that deletes a protected PVC", Given: objects{db(), kept}, New: restore("deletionPolicy: delete"), User: Administrator,
			Want: deny(`spec.deletionPolicy: this restore would delete PVC "data", which is protected from deletion; keep the previous volumes`)},
		{Name: "a restore that does so by default", Given: objects{plain(), kept}, New: restore(""), User: Administrator, Want: deny("this restore would delete")},
		{Name: "a restore that keeps it", Given: objects{db(), kept}, New: restore("deletionPolicy: retain"), User: Administrator, Want: allow},
		{Name: "a restore of a protected VM", Given: objects{db(), data()}, New: restore("deletionPolicy: delete"), User: Administrator, Want: allow},
	}
}
