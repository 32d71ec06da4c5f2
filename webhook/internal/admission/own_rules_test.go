package admission

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// cpuOf is steadier than the clock on a busy machine.
func cpuOf(b *testing.B, work func()) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		must.Succeed(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	work()
	return used() - before
}

// BenchmarkOwnRules is the handler's part of BenchmarkScale in tests/e2e/objects. It compares with no object at all.
func BenchmarkOwnRules(b *testing.B) {
	var objects []*config.Object
	add := func(kind, name, spec string, args ...any) {
		objects = append(objects, config.NewObject(kind, name, must.Value(config.ToJSON(fmt.Appendf(nil, spec, args...)))))
	}
	for i := range 50 {
		add(config.KindRule, fmt.Sprint("r-", i), `{subject: vm, when: "tenant == 't-%d'", require: %q, message: m}`, i/10, build.Requirements[i%10])
	}
	for i := range 1000 {
		add(config.KindTenant, fmt.Sprint("t-", i), "{namespaces: [%s], rules: {vm-grace-period: {maxSeconds: 600}}}", strings.Replace(fmt.Sprint("ns-", i), "ns-0", "demo", 1))
	}
	for i := range 5000 {
		add(config.KindException, fmt.Sprint("e-", i), "{rule: vm-network, tenant: t-%d, values: [other/vlan%d], reason: r}", i%1000, i)
	}
	plain, scaled, body := offlineServer(b, ""), offlineServer(b, ""), reviewOf(object.KindVM, exampleVM(b), "null")
	var cfg *config.Config
	rebuild := cpuOf(b, func() { cfg = plain.Config().With(objects...) })
	for _, result := range cfg.Objects() {
		must.Succeed(b, result.Err)
	}
	scaled.Config = func() *config.Config { return cfg }
	const batch = 1000
	var spent [2]time.Duration
	for b.Loop() {
		for i, server := range []*Server{plain, scaled} {
			handler := server.Handler()
			spent[i] += cpuOf(b, func() {
				for range batch {
					if answer := post(handler, "/validate/virtualmachines", body).Body.String(); !strings.Contains(answer, `{"allowed":true,"uid":"1"}`) {
						b.Fatal(answer)
					}
				}
			})
		}
	}
	each := func(total time.Duration) float64 { return float64(total.Microseconds()) / float64(b.N*batch) }
	for unit, value := range map[string]float64{
		"ns/op": 0, "ms/rebuild": float64(rebuild.Milliseconds()), "µs/verdict-none": each(spent[0]), "µs/verdict-ten": each(spent[1]), "ten/none": each(spent[1]) / each(spent[0]),
	} {
		b.ReportMetric(value, unit)
	}
}
