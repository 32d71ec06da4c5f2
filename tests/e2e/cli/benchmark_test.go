package cli

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

// BenchmarkCheck runs the binary on VMs of 3.3 KB that each have their own disks, in 50 namespaces with quotas.
func BenchmarkCheck(b *testing.B) {
	must.Value(binary())
	for _, form := range []string{"documents", "list"} {
		for _, vms := range []int{1000, 10000} {
			b.Run(fmt.Sprintf("%s/%d", form, vms), func(b *testing.B) {
				path := writeFleet(b, vms, form == "list")
				var cpu time.Duration
				var peak int64
				for b.Loop() {
					r := guardrails(b, "check", path, "--complete").expect(b, 0, fmt.Sprintf("%d objects checked: 0 denied, 0 warned", vms))
					cpu += r.state.UserTime() + r.state.SystemTime()
					peak = max(peak, r.state.SysUsage().(*syscall.Rusage).Maxrss)
				}
				if runtime.GOOS == "darwin" {
					peak >>= 10 // It counts bytes there, and KiB elsewhere.
				}
				b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
				b.ReportMetric(float64(peak)/1024, "peak-MiB")
			})
		}
	}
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
		write(edit(b, vm, "web", fmt.Sprint("web-", i), "namespace: shop", fmt.Sprint("namespace: shop-", i%namespaces)))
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
