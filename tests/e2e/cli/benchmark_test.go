package cli

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

// BenchmarkCheck runs the binary on VMs of 3.3 KB that each have their own disks, in 50 namespaces with quotas.
func BenchmarkCheck(b *testing.B) {
	must.Value(binary())
	for _, form := range []string{"documents", "list"} {
		for _, vms := range []int{1000, 10000} {
			b.Run(fmt.Sprintf("%s/%d", form, vms), func(b *testing.B) {
				path := writeFleet(b, vms, form == "list")
				measure(b, func() result {
					return guardrails(b, "check", path, "--complete").expect(b, 0, fmt.Sprintf("%d objects checked: 0 denied, 0 warned", vms))
				})
			})
		}
	}
}

func measure(b *testing.B, run func() result) {
	var cpu time.Duration
	var peak int64
	for b.Loop() {
		r := run()
		cpu += r.state.UserTime() + r.state.SystemTime()
		peak = max(peak, r.state.SysUsage().(*syscall.Rusage).Maxrss)
	}
	if runtime.GOOS == "darwin" {
		peak >>= 10 // It counts bytes there, and KiB elsewhere.
	}
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(peak)/1024, "peak-MiB")
}

// writeFleet keeps little in memory, because a child's peak starts at that of its parent.
func writeFleet(b *testing.B, vms int, asList bool) string {
	const namespaces = 50
	path, vm := file(b, ""), read(b, web)
	out := must.Value(os.Create(path))
	write := func(document string) {
		if asList {
			document = "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
		} else {
			document = "---\n" + document
		}
		must.Value(out.WriteString(document))
	}
	if asList {
		must.Value(out.WriteString("apiVersion: v1\nkind: List\nitems:\n"))
	}
	for n := range namespaces {
		write(edit(b, quota("limits.cpu: 1000, limits.memory: 4Ti, requests.storage: 100Ti"), "shop", fmt.Sprint("shop-", n)))
	}
	for i := range vms {
		mac := fmt.Sprintf("52:54:00:12:%02x:%02x", i>>8, i&0xff)
		write(edit(b, vm, "52:54:00:12:34:56", mac, "web", fmt.Sprint("web-", i), "namespace: shop", fmt.Sprint("namespace: shop-", i%namespaces)))
	}
	must.Succeed(b, out.Close())
	return path
}

// BenchmarkAudit compares 4,000 VMs that each read an ISO of their own with as many that read the same one.
func BenchmarkAudit(b *testing.B) {
	const (
		vms = 4000
		vm  = `{"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "metadata": {"namespace": "shop", "name": "vm-%d"}, "spec": {"runStrategy": "Halted",
"template": {"spec": {"domain": {"memory": {"guest": "1Gi"}, "devices": {"disks": [{"name": "iso", "disk": {"readonly": true}}]}},
"networks": [{"name": "lan", "multus": {"networkName": "lan"}}], "volumes": [{"name": "iso", "persistentVolumeClaim": {"claimName": "iso-%d"}}]}}}}`
		pvc = `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"namespace": "shop", "name": "iso-%d"},
"spec": {"accessModes": ["ReadWriteMany"], "volumeMode": "Block", "resources": {"requests": {"storage": "1Gi"}}}}`
	)
	must.Value(binary())
	for _, isos := range []int{vms, 1} {
		b.Run(fmt.Sprint("isos=", isos), func(b *testing.B) {
			var items []string
			for i := range vms {
				items = append(items, fmt.Sprintf(vm, i, i%isos), fmt.Sprintf(pvc, i))
			}
			path := file(b, `{"apiVersion": "v1", "kind": "List", "items": [`+strings.Join(items, ",\n")+"]}")
			for b.Loop() {
				guardrails(b, "audit", path, "--complete").expect(b, 0, "4000 VMs")
			}
		})
	}
}

// BenchmarkOperatorCommands runs each on a dump of 10,000 running VMs with their instances, pods and PVCs, on 100 nodes.
func BenchmarkOperatorCommands(b *testing.B) {
	must.Value(binary())
	dump, change := writeSite(b), file(b, overheadRatio("2"))
	for _, c := range []struct {
		name string
		args []string
		want string
	}{
		{"adopt", []string{"adopt"}, "name: p-49"},
		{"preflight", []string{"preflight"}, "10000"},
		{"preflight-node", []string{"preflight", "--node", "node-7"}, "node-7"},
		{"what-if", []string{"what-if", "-f", change}, "limits.memory"},
		{"audit", []string{"audit"}, "10000 VMs"},
	} {
		b.Run(c.name, func(b *testing.B) {
			measure(b, func() result {
				return guardrails(b, append(c.args, dump, "--complete")...).expect(b, 0, c.want, "reading objects: ")
			})
		})
	}
}

func writeSite(b *testing.B) string {
	const nodes, namespaces, vms = 100, 200, 10000
	path := file(b, "")
	out := must.Value(os.Create(path))
	must.Value(out.WriteString(`{"apiVersion": "v1", "kind": "List", "items": [` + kubeVirtConfig))
	write := func(item []byte) { must.Value(fmt.Fprintf(out, ",\n%s", item)) }
	write([]byte(`{"apiVersion": "harvesterhci.io/v1beta1", "kind": "Setting", "metadata": {"name": "server-version"}, "value": "v1.8.2"}`))
	for n := range nodes {
		write([]byte(readyNode(fmt.Sprint("node-", n))))
	}
	for n := range namespaces {
		write(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ns-%d", "labels": {"field.cattle.io/projectId": "p-%d"}}}`, n, n/4))
		write(build.JSON(build.Quota(fmt.Sprint("ns-", n), "q", "limits.cpu", "1000", "limits.memory", "4Ti", "requests.storage", "100Ti")))
	}
	for i := range vms {
		namespace, name, node := fmt.Sprint("ns-", i%namespaces), fmt.Sprint("vm-", i), fmt.Sprint("node-", i%nodes)
		claim := build.PVC(namespace, name, "shared", "40Gi")
		vm := build.VM(namespace, name).Size(2, "4Gi").Running().Templates(claim).Disk(name).Card("default/lan", "").With(func(spec *kubevirtv1.VirtualMachineInstanceSpec) {
			spec.EvictionStrategy = new(kubevirtv1.EvictionStrategyLiveMigrateIfPossible)
			spec.Domain.Resources.Requests = build.Resources("cpu", "125m", "memory", "2730Mi")
		})
		vmi := vm.OwnedVMI()
		vmi.Status = kubevirtv1.VirtualMachineInstanceStatus{
			Phase: kubevirtv1.Running, NodeName: node,
			Conditions: []kubevirtv1.VirtualMachineInstanceCondition{{Type: kubevirtv1.VirtualMachineInstanceIsMigratable, Status: corev1.ConditionTrue}},
		}
		pod := build.Pod(namespace, "virt-launcher-"+name)
		pod.Labels, pod.Status.Phase, pod.Spec.NodeName = map[string]string{"kubevirt.io": "virt-launcher"}, corev1.PodRunning, node
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(vmi, kubevirtv1.VirtualMachineInstanceGroupVersionKind)}
		pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{
			Requests: build.Resources("cpu", "125m", "memory", "3100Mi"), Limits: build.Resources("cpu", "2", "memory", "4500Mi"),
		}
		for _, item := range [][]byte{build.JSON(vm.Obj()), build.JSON(vmi), build.JSON(claim), build.JSON(pod)} {
			write(item)
		}
	}
	must.Value(out.WriteString("]}"))
	must.Succeed(b, out.Close())
	return path
}
