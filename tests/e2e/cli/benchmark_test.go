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
