package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

// repoHolder has its body from the fourth line on.
func repoHolder(apiVersion, kind, body string) string {
	return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: h, namespace: shop}\n" + body + "\n"
}

func repoVMSpec(grace string) string {
	return "spec: {runStrategy: Always, template: {spec: " + repoInstance("root", grace) + "}}"
}

func repoInlineVM(grace string) string {
	return "{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: web}, " + repoVMSpec(grace) + "}"
}

func repoBundle(resources string) string {
	return repoHolder("fleet.cattle.io/v1alpha1", "Bundle", "spec: {resources: ["+resources+"]}")
}

func repoOpenShift(grace, parameter string) string {
	return repoHolder("template.openshift.io/v1", "Template", "objects: ["+repoInlineVM(grace)+"]\nparameters: ["+parameter+"]")
}

func TestHeldVMsAreJudged(t *testing.T) {
	const capi = "infrastructure.cluster.x-k8s.io/v1alpha1"
	cases := map[string]repoCase{}
	for name, holder := range map[string]func(grace string) string{
		"VirtualMachinePool": func(grace string) string {
			return repoHolder("pool.kubevirt.io/v1alpha1", "VirtualMachinePool", "spec: {virtualMachineTemplate: {"+repoVMSpec(grace)+"}}")
		},
		"VirtualMachineInstanceReplicaSet": func(grace string) string {
			return repoHolder("kubevirt.io/v1", "VirtualMachineInstanceReplicaSet", "spec: {template: {spec: "+repoInstance("root", grace)+"}}")
		},
		"VirtualMachineTemplateVersion": func(grace string) string {
			return repoHolder("harvesterhci.io/v1beta1", "VirtualMachineTemplateVersion", "spec: {vm: {"+repoVMSpec(grace)+"}}")
		},
		"KubevirtMachineTemplate": func(grace string) string {
			return repoHolder(capi, "KubevirtMachineTemplate", "spec: {template: {spec: {virtualMachineTemplate: {"+repoVMSpec(grace)+"}}}}")
		},
		"KubevirtMachine": func(grace string) string {
			return repoHolder(capi, "KubevirtMachine", "spec: {virtualMachineTemplate: {"+repoVMSpec(grace)+"}}")
		},
		"Template": func(grace string) string { return repoOpenShift(`"${{GRACE}}"`, `{name: GRACE, value: "`+grace+`"}`) },
		"HelmRelease": func(grace string) string {
			return repoHolder("helm.toolkit.fluxcd.io/v2", "HelmRelease", "spec: {values: {extraObjects: ["+repoInlineVM(grace)+"]}}")
		},
		"Bundle": func(grace string) string {
			return repoBundle("{name: vm.yaml, content: " + strconv.Quote(repoVM("web", "root", grace)) + "}")
		},
		"Bundle compressed": func(grace string) string {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			must.Value(w.Write([]byte(repoVM("web", "root", grace))))
			must.Succeed(t, w.Close())
			return repoBundle("{name: vm.yaml, encoding: base64+gz, content: " + base64.StdEncoding.EncodeToString(packed.Bytes()) + "}")
		},
	} {
		via := "(" + strings.Fields(name)[0] + " h): [vm-grace-period]"
		cases[name+" denied"] = repoCase{files: repoFiles{"h.yaml": holder("-1")}, code: 1, want: []string{"h.yaml:4: deny: ", via, "-1 seconds is negative"}}
		cases[name+" passes"] = repoCase{files: repoFiles{"h.yaml": holder("120")}, want: []string{repoOnePass}, not: []string{"no rule applies"}}
	}
	repoRun(t, cases)
}

func TestReplicasCountAgainstAQuota(t *testing.T) {
	diskless := edit(t, repoInstance("root", "120"), `persistentVolumeClaim: {claimName: "root"}`, "emptyDisk: {capacity: 1Gi}")
	pool := func(replicas, spec string) string {
		return repoHolder("pool.kubevirt.io/v1alpha1", "VirtualMachinePool", "spec: {replicas: "+replicas+", virtualMachineTemplate: {"+spec+"}}")
	}
	set := func(replicas string) string {
		return repoHolder("kubevirt.io/v1", "VirtualMachineInstanceReplicaSet", "spec: {replicas: "+replicas+", template: {spec: "+diskless+"}}")
	}
	roomForTwo := func(holder string) repoFiles {
		return repoFiles{"h.yaml": holder, "quota.yaml": quota(`limits.cpu: "5"`)}
	}
	spec := "spec: {runStrategy: Always, template: {spec: " + diskless + "}}"
	ownDisks := edit(t, repoVMSpec("120"), `persistentVolumeClaim: {claimName: "root"}`, "dataVolume: {name: root}",
		"runStrategy: Always", "runStrategy: Always, dataVolumeTemplates: [{metadata: {name: root}, spec: {source: {blank: {}}, storage: {resources: {requests: {storage: 1Gi}}}}}]")
	template := repoHolder("harvesterhci.io/v1beta1", "VirtualMachineTemplateVersion", "spec: {vm: {"+repoVMSpec("120")+"}}")
	fits, over := []string{"2 objects checked: 0 denied"}, []string{"shop/h-2 (", `exceeds limits.cpu of quota "budget"`, "3 objects checked: 1 denied"}
	repoRun(t, map[string]repoCase{
		"a pool of two":                   {files: roomForTwo(pool("2", spec)), want: fits},
		"a pool of three":                 {files: roomForTwo(pool("3", spec)), code: 1, want: over},
		"a set of two":                    {files: roomForTwo(set("2")), want: fits},
		"a set of three":                  {files: roomForTwo(set("3")), code: 1, want: over},
		"replicas get their own disks":    {files: roomForTwo(pool("2", ownDisks)), want: fits},
		"an empty pool is still judged":   {files: roomForTwo(pool("0", repoVMSpec("-1"))), code: 1, want: []string{repoNegative}},
		"a count that is a variable":      {files: roomForTwo(pool(`"${COUNT}"`, spec)), want: []string{`only one replica was judged, because their number is "${COUNT}"`}},
		"a huge count is cut short":       {files: repoFiles{"h.yaml": pool("2000000000", spec)}, want: []string{"only the first 1000 of 2000000000 replicas were judged"}},
		"a pool without a template":       {files: roomForTwo(pool("2", "")), code: 2, want: []string{"VirtualMachinePool h has no spec.virtualMachineTemplate.spec"}},
		"a template takes nothing as yet": {files: roomForTwo(repoJoin(template, repoVM("a", "root", "120"), repoGood("b"))), want: []string{"3 objects checked: 0 denied"}},
	})
}

func TestNodeDriverConfigurations(t *testing.T) {
	flags := func(indent, reserved, disks string) string {
		return fmt.Sprintf("%[1]svmNamespace: guests\n%[1]smemorySize: '8'\n%[1]sreservedMemorySize: '%[2]s'\n%[1]sdiskInfo: '%[3]s'\n"+
			`%[1]snetworkInfo: '{"interfaces":[{"networkName":"guests/vlan"}]}'`, indent, reserved, disks)
	}
	const disks = `{"disks":[{"imageName":"guests/leap","size":40,"bootOrder":1}]}`
	config := func(reserved, disks string) repoFiles {
		return repoFiles{"h.yaml": repoHolder("rke-machine-config.cattle.io/v1", "HarvesterConfig", flags("", reserved, disks))}
	}
	template := func(reserved string) repoFiles {
		return repoFiles{"h.yaml": repoHolder("management.cattle.io/v3", "NodeTemplate", "harvesterConfig:\n"+flags("  ", reserved, disks))}
	}
	repoRun(t, map[string]repoCase{
		"HarvesterConfig denied": {files: config("9000", disks), code: 1, want: []string{"h.yaml:6: deny: VirtualMachine guests/h-xxxxx (HarvesterConfig h): [vm-reserved-memory]"}},
		"HarvesterConfig passes": {files: config("512", disks), want: []string{repoOnePass}},
		"NodeTemplate denied":    {files: template("9000"), code: 1, want: []string{"h.yaml:7: deny: VirtualMachine guests/h-xxxxx (NodeTemplate h): [vm-reserved-memory]"}},
		"NodeTemplate passes":    {files: template("512"), want: []string{repoOnePass}},
		"a malformed list":       {files: config("512", "{disks"), code: 2, want: []string{"diskInfo is not the JSON that the node driver reads"}},
		"a list in a variable":   {files: config("512", "${DISKS}"), want: []string{"not-evaluated: HarvesterConfig h: it has a variable that is not substituted"}},
		"another driver":         {files: repoFiles{"h.yaml": repoHolder("management.cattle.io/v3", "NodeTemplate", "amazonec2Config: {zone: a}")}, want: []string{"no rule applies to 1"}},
	})
}

func TestHeldVMsThatCannotBeJudgedAreReported(t *testing.T) {
	cases, vm := map[string]repoCase{}, strconv.Quote(repoBad("web"))
	for why, holder := range map[string]string{
		"how it does that is not modelled":       repoHolder("infrastructure.cluster.x-k8s.io/v1alpha1", "HarvesterMachineTemplate", "spec: {template: {spec: {cpu: 2}}}"),
		"spec.values.vm is not a whole manifest": repoHolder("helm.toolkit.fluxcd.io/v2", "HelmRelease", "spec: {values: {vm: "+repoInstance("root", "-1")+"}}"),
		"holds a VM that Fleet renders first":    repoBundle("{name: Chart.yaml, content: 'name: c'}, {name: templates/vm.yaml, content: " + vm + "}"),
		"spec.resources[0] cannot be decoded":    repoBundle("{name: vm.yaml, encoding: base64, content: '!'}"),
		"it holds a VM at data.vm":               repoHolder("v1", "ConfigMap", "data: {vm: "+vm+"}"),
		"it holds a VM at spec.manifest":         repoHolder("example.com/v1", "Wrapper", "spec: {manifest: "+repoInlineVM("-1")+"}"),
		"not substituted: ${{GRACE}}":            repoOpenShift(`"${{GRACE}}"`, "{name: GRACE, required: true}"),
	} {
		cases[why] = repoCase{files: repoFiles{"h.yaml": holder}, args: "check . --complete --fail-on not-evaluated", code: 1,
			want: []string{": not-evaluated: ", why, "0 denied"}, not: []string{"no rule applies"}}
	}
	repoRun(t, cases)
}
