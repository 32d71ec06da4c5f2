package rules_test

import (
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const (
	takenMAC = "02:00:00:aa:00:01"
	freeMAC  = "02:00:00:aa:00:02"
)

// neighbours are the networks and the running VM of another tenant. Each case uses an address of its own there.
func neighbours() objects {
	return objects{
		bridged("stranger", "vlan10", "10"), bridged(object.PublicNamespace, "vlan10", "10"), bridged(object.PublicNamespace, "vlan20", "20"),
		build.VM("stranger", "secret-name").Running().Card("vlan10", "02:00:00:bb:00:01").Card("vlan10", "02:00:00:bb:00:02").Card("vlan10", "02:00:00:bb:00:03"),
	}
}

func bridged(namespace, name, vlan string) client.Object {
	return manifest(`{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {namespace: %s, name: %s},
  spec: {config: '{"cniVersion":"0.3.1","type":"bridge","bridge":"mgmt-br","vlan":%s}'}}`, namespace, name, vlan)
}

func (Cases) VMMACAddress() []Case {
	a := func() build.VMBuilder { return up(vm("a")).Card("lan", takenMAC) }
	b := func(address string) build.VMBuilder { return vm("b").Card("lan", address) }
	noted := func(vm build.VMBuilder, address string) build.VMBuilder {
		return vm.Annotate(object.AnnotationMACAddress, `{"nic-0":"`+address+`"}`)
	}
	reporting := func(vm build.VMBuilder, address string) client.Object {
		vmi := owned(vm.VMI(), vm)
		vmi.Status.Interfaces = []kubevirtv1.VirtualMachineInstanceNetworkInterface{{Name: "nic-0", MAC: address}}
		return vmi
	}
	finished := a().VMI()
	finished.Status.Phase = kubevirtv1.Succeeded
	manual := func() build.VMBuilder { return b(takenMAC).Strategy(kubevirtv1.RunStrategyManual) }
	onPodNetwork := func(name string) build.VMBuilder {
		return with(vm(name).Running(), "{networks: [{name: default, pod: {}}], domain: {devices: {interfaces: [{name: default, masquerade: {}, macAddress: '"+takenMAC+"'}]}}}")
	}
	unplugged := b(takenMAC).Running()
	unplugged.Instance().Domain.Devices.Interfaces[0].State = kubevirtv1.InterfaceStateAbsent
	holder, inUse := objects{a()}, deny(`is in use by VM "a"; stop that VM first, or use another address`)
	byAnnotation := deny("metadata.annotations[harvesterhci.io/mac-address]: MAC address " + takenMAC)
	foreign := deny("is in use by a VM in another namespace; use another address")
	return []Case{
		{Name: "a running VM's address", Given: holder, New: b(takenMAC).Running(),
			Want: deny("[vm-mac-address] spec.template.spec.domain.devices.interfaces[0].macAddress: MAC address " + takenMAC + ` on network "`)},
		{Name: "a warning by default", DefaultMode: true, Given: holder, New: b(takenMAC).Running(), Want: warn(inUse.Says...)},
		{Name: "another address", Given: holder, New: b(freeMAC).Running(), Want: allow},
		{Name: "another network", Given: holder, New: vm("b").Running().Card("dmz", takenMAC), Want: allow},
		{Name: "in upper case", Given: holder, New: b("02:00:00:AA:00:01").Running(), Want: inUse},
		{Name: "with hyphens", Given: holder, New: b("02-00-00-AA-00-01").Running(), Want: inUse},
		{Name: "with dots", Given: holder, New: b("0200.00aa.0001").Running(), Want: inUse},
		{Name: "the network with its namespace", Given: holder, New: vm("b").Running().Card(own+"/lan", takenMAC), Want: inUse},
		{Name: "the pod network", Given: objects{onPodNetwork("a")}, New: onPodNetwork("b"), Want: allow},
		{Name: "an unplugged card", Given: holder, New: unplugged, Want: allow},

		{Name: "a copied annotation", Given: holder, New: noted(b("").Running(), takenMAC), Want: deny("remove this annotation to get a new address")},
		{Name: "an annotation behind the spec", Given: holder, New: noted(b(freeMAC).Running(), takenMAC), Want: allow},
		{Name: "an annotation for another card", Given: holder, New: b("").Running().Annotate(object.AnnotationMACAddress, `{"gone":"`+takenMAC+`"}`), Want: allow},
		{Name: "a malformed annotation", Given: holder, New: b("").Running().Annotate(object.AnnotationMACAddress, takenMAC), Want: allow},
		{Name: "the holder has it by annotation", Given: objects{noted(up(vm("a")).Card("lan", ""), takenMAC)}, New: b(takenMAC).Running(), Want: inUse},
		{Name: "an annotation copied to a running VM", Given: objects{a(), reporting(b(""), freeMAC)}, Old: up(b("")), New: noted(up(b("")), takenMAC), Want: byAnnotation},
		{Name: "Harvester notes what the instance has", Given: objects{a(), reporting(b(""), takenMAC)}, User: Harvester,
			Old: up(b("")), New: noted(up(b("")), takenMAC), Want: allow},
		{Name: "Harvester copies the annotation to the spec", Given: holder, User: Harvester,
			Old: noted(up(b("")), takenMAC), New: noted(up(b(takenMAC)), takenMAC), Want: allow},

		{Name: "a stopped copy", Given: holder, New: b(takenMAC), Want: allow},
		{Name: "a stopped copy starts", Given: holder, Old: b(takenMAC), New: b(takenMAC).Running(), Want: inUse},
		{Name: "a start is queued", Given: holder, Old: manual(), New: manual().Request(kubevirtv1.StartRequest), Status: true, User: KubeVirtAPIServer, Want: inUse},
		{Name: "marked to start after maintenance", Given: holder, Old: b(takenMAC), Want: inUse,
			New: b(takenMAC).Label(object.LabelMaintenanceStrategy, "ShutdownAndRestartAfterEnable").Annotate(object.AnnotationMaintenanceNode, "node-1")},
		{Name: "the original is stopped", Given: objects{vm("a").Card("lan", takenMAC)}, Old: b(takenMAC), New: b(takenMAC).Running(), Want: allow},
		{Name: "the original is still shutting down", Given: objects{vm("a").Card("lan", takenMAC), owned(a().VMI(), a())}, New: b(takenMAC).Running(),
			Want: deny(`is in use by the running instance of VM "a"; wait until that instance has stopped`)},
		{Name: "a running VM takes it", Given: holder, Old: up(b(freeMAC)), New: up(b(takenMAC)), Want: inUse},
		{Name: "a card is plugged in", Given: holder, Old: up(b(freeMAC)), New: up(b(freeMAC)).Card("lan", takenMAC), Want: inUse},
		{Name: "its own instance", Given: objects{owned(b(takenMAC).VMI(), b(takenMAC))}, Old: b(takenMAC), New: b(takenMAC).Running(), Want: allow},

		{Name: "a bare VMI", Given: holder, New: b(takenMAC).VMI(), Want: inUse},
		{Name: "a bare VMI has it", Given: objects{a().VMI()}, New: b(takenMAC).Running(), Want: deny(`is in use by VM instance "a"; delete that instance first`)},
		{Name: "a finished VMI had it", Given: objects{finished}, New: b(takenMAC).Running(), Want: allow},
		{Name: "an instance got it by chance", Given: objects{up(vm("a")).Card("lan", ""), reporting(vm("a").Card("lan", ""), takenMAC)},
			New: b(takenMAC).Running(), Want: deny(`is in use by the running instance of VM "a"`)},

		{Name: "another tenant's VM", Value: "stranger/vlan10", New: vm("b").Running().Card("stranger/vlan10", "02:00:00:bb:00:01"), Want: foreign},
		{Name: "the same VLAN by another name", New: vm("b").Running().Card("harvester-public/vlan10", "02:00:00:bb:00:02"), Want: foreign},
		{Name: "another VLAN of the bridge", New: vm("b").Running().Card("harvester-public/vlan20", "02:00:00:bb:00:03"), Want: allow},
	}
}
