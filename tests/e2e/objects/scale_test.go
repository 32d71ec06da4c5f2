package objects_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

const tenants, exceptions, ownRules = 1000, 5000, 50

// BenchmarkScale runs once, whatever b.N is. docs/performance.md has its results.
func BenchmarkScale(b *testing.B) {
	s := &site{Cluster: sandbox.New(b, sandbox.Options{DefaultGC: true})}
	s.addon = sandbox.NewAddon(b, s.Cluster, sandbox.AddonOptions{Replicas: 1, Routing: sandbox.Direct, Release: sandbox.Release{Values: "auditIntervalSeconds: 0"}})
	s.fill(b)
	must.Succeed(b, s.addon.AwaitEnforcing(b.Context()))

	var slowest time.Duration
	for round := range 5 {
		vm := build.VM("ns-500", fmt.Sprint("vm-", round)).Grace(int64(100 + round)).Obj()
		for _, change := range []struct{ kind, name, spec, want string }{
			{config.KindTenant, "t-500", fmt.Sprintf("{projects: [p-500], rules: {vm-grace-period: {minSeconds: %d}}}", 101+round), "[vm-grace-period]"},
			{config.KindException, "week", fmt.Sprintf("{rule: vm-grace-period, tenant: t-500, name: %s, reason: r}", vm.Name), "admitted"},
			{config.KindRule, "r-49", fmt.Sprintf(`{subject: vm, when: "tenant == 't-500'", require: "vm.name != '%s'", message: m}`, vm.Name), "[r-49]"},
		} {
			started := time.Now()
			must.Succeed(b, s.Apply(b.Context(), "---\n"+manifest(change.kind, change.name, change.spec)))
			sandbox.Await(b, func(ctx context.Context) error { return holds(s.verdictOn(ctx, vm), change.want) })
			slowest = max(slowest, time.Since(started))
		}
	}
	time.Sleep(5 * time.Second)

	// Ten rules apply to the first tenant, and none to the last. Taking turns evens out the machine's noise.
	var ratios, none, ten []float64
	for i := range 9 {
		none, ten = append(none, s.cpuPerVerdict(b, "ns-999")), append(ten, s.cpuPerVerdict(b, "ns-0"))
		ratios = append(ratios, ten[i]/none[i])
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	size := strippedSize(b)
	for unit, value := range map[string]float64{
		"ns/op": 0, "s/slowest-change": slowest.Seconds(), "µs/verdict-none": median(none), "µs/verdict-ten": median(ten), "ten/none": median(ratios),
		"MB-binary": size, "MiB-resident": s.metric(b, "process_resident_memory_bytes") / (1 << 20),
	} {
		b.ReportMetric(value, unit)
	}
	if slowest > 2*time.Second || median(ratios) > 1.5 || size > 50 {
		b.Errorf("a target is missed: a change took %s of 2 s, ten rules cost %.2f of 1.5 times, the server has %.0f of 50 MB", slowest, median(ratios), size)
	}
}

func (s *site) fill(b *testing.B) {
	create := func(count int, object func(i int) client.Object) {
		var writes errgroup.Group
		writes.SetLimit(8)
		for i := range count {
			writes.Go(func() error { return s.Client.Create(b.Context(), object(i)) })
		}
		must.Succeed(b, writes.Wait())
	}
	decode := func(kind, name, spec string) client.Object {
		return must.Value(sandbox.Decode("---\n" + manifest(kind, name, spec)))[0]
	}
	create(tenants, func(i int) client.Object {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("ns-", i), Labels: map[string]string{config.ProjectLabel: fmt.Sprint("p-", i)}}}
	})
	create(ownRules, func(i int) client.Object {
		return decode(config.KindRule, fmt.Sprint("r-", i), fmt.Sprintf(`{subject: vm, when: "tenant == 't-%d'", require: %q, message: m}`, i/10, build.Requirements[i%10]))
	})
	create(tenants, func(i int) client.Object {
		return decode(config.KindTenant, fmt.Sprint("t-", i), fmt.Sprintf("{projects: [p-%d], rules: {vm-network: {mode: deny, sameTenant: true, networks: ['demo/*', 'default/*']}}}", i))
	})
	create(exceptions, func(i int) client.Object {
		return decode(config.KindException, fmt.Sprint("e-", i), fmt.Sprintf("{rule: vm-network, tenant: t-%d, values: [other/vlan%d], reason: r}", i%tenants, i))
	})
	// Statuses are written by name, and this one comes last. Thousands can take longer than sandbox.Await waits.
	must.Succeed(b, wait.PollUntilContextTimeout(b.Context(), time.Second, 15*time.Minute, true, func(ctx context.Context) (bool, error) {
		last, err := s.Dynamic.Resource(api.Resource(config.KindException)).Get(ctx, "e-999", metav1.GetOptions{})
		return err == nil && last.Object["status"] != nil, err
	}))
}

func (s *site) metric(b *testing.B, name string) float64 {
	page := must.Value(s.addon.Replicas[0].Metrics(b.Context()))
	return must.Value(strconv.ParseFloat(regexp.MustCompile("(?m)^" + name + " (.+)$").FindStringSubmatch(page)[1], 64))
}

// cpuPerVerdict sends reviews straight to the replica, and returns its CPU time for each in microseconds.
func (s *site) cpuPerVerdict(b *testing.B, namespace string) float64 {
	const clients, each = 4, 2000
	vm := bytes.ReplaceAll(must.Value(yaml.YAMLToJSON([]byte(read(b, "examples/vm.yaml")))), []byte(`"namespace":"demo"`), fmt.Appendf(nil, `"namespace":%q`, namespace))
	review := fmt.Appendf(nil, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "kind": {"kind": "VirtualMachine"},
"namespace": %q, "operation": "CREATE", "dryRun": true, "object": %s}}`, namespace, vm)
	hooks := must.Value(s.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(b.Context(), sandbox.Name, metav1.GetOptions{}))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(hooks.Webhooks[0].ClientConfig.CABundle)
	https := &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: clients, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: sandbox.Name + "." + sandbox.Namespace + ".svc"},
	}}
	defer https.CloseIdleConnections()
	send := func() error {
		response, err := https.Post("https://"+s.addon.Replicas[0].Address+"/validate/virtualmachines", "application/json", bytes.NewReader(review))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return holds(string(must.Value(io.ReadAll(response.Body))), `{"allowed":true,"uid":"1"}`)
	}
	before := s.metric(b, "process_cpu_seconds_total")
	var senders errgroup.Group
	for range clients {
		senders.Go(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = send()
			}
			return err
		})
	}
	must.Succeed(b, senders.Wait())
	return (s.metric(b, "process_cpu_seconds_total") - before) * 1e6 / (clients * each)
}

func strippedSize(b *testing.B) (megabytes float64) {
	path := filepath.Join(b.TempDir(), "server")
	cmd := exec.CommandContext(b.Context(), "go", "build", "-ldflags=-s -w", "-o", path, "./cmd/guardrails-webhook")
	cmd.Dir = must.Value(sandbox.RepositoryRoot())
	must.Succeed(b, cmd.Run())
	return float64(must.Value(os.Stat(path)).Size()) / 1e6
}
