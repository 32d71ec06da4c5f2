package monitoring_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

// The operator would give every target of the ServiceMonitor the label namespace, as here.
const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 2s}
rule_files: [alerts.json]
scrape_configs:
  - job_name: harvester-guardrails
    honor_labels: %t
    static_configs: [{targets: [%q, %q], labels: {namespace: harvester-guardrails}}]
  - job_name: apiserver
    scrape_interval: 4s
    scheme: https
    bearer_token: %q
    tls_config: {ca_file: ca.crt}
    static_configs: [{targets: [%q]}]
    metric_relabel_configs: [{source_labels: [__name__], regex: "apiserver_.*admission_.*|process_.*", action: keep}]
`

type prometheus struct{ promv1.API }

// installedSpec reads one of the chart's objects for the Prometheus operator.
func installedSpec[T any](t *testing.T, c *sandbox.Cluster, resource string) T {
	objects := c.Dynamic.Resource(schema.GroupVersionResource{Group: "monitoring.coreos.com", Version: "v1", Resource: resource})
	var object struct{ Spec T }
	stored := must.Value(objects.Namespace(sandbox.Namespace).Get(t.Context(), sandbox.Name, metav1.GetOptions{}))
	must.Succeed(t, yaml.Unmarshal(must.Value(stored.MarshalJSON()), &object))
	return object.Spec
}

func startPrometheus(t *testing.T, c *sandbox.Cluster, addon *sandbox.Addon) prometheus {
	monitor := installedSpec[struct {
		Selector  metav1.LabelSelector
		Endpoints []struct {
			Port        string
			HonorLabels bool
		}
	}](t, c, "servicemonitors")
	services := must.Value(c.Clientset.CoreV1().Services(sandbox.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&monitor.Selector)}))
	if len(services.Items) != 1 || !slices.ContainsFunc(services.Items[0].Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == monitor.Endpoints[0].Port }) {
		t.Fatalf("the ServiceMonitor %+v selects no port of %+v", monitor, services.Items)
	}

	dir, address := t.TempDir(), must.Value(c.FreeAddress())
	for name, content := range map[string][]byte{
		"ca.crt":      c.Config.CAData,
		"alerts.json": installedSpec[json.RawMessage](t, c, "prometheusrules"),
		"config.yaml": fmt.Appendf(nil, prometheusConfig, monitor.Endpoints[0].HonorLabels,
			addon.Replicas[0].MetricsAddress, addon.Replicas[1].MetricsAddress, c.Config.BearerToken, must.Value(url.Parse(c.Config.Host)).Host),
	} {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	process := must.Value(sandbox.StartProcess(filepath.Join(dir, "log"), must.Value(tools.Prometheus.Path(t.Context(), "prometheus")),
		"--config.file="+filepath.Join(dir, "config.yaml"), "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address))
	t.Cleanup(process.Kill)
	p := prometheus{promv1.NewAPI(must.Value(api.NewClient(api.Config{Address: "http://" + address})))}
	must.Succeed(t, process.Await(t.Context(), func(ctx context.Context) error { return p.compare(ctx, "sum(up)", values{"": 3}) }))
	return p
}

// values has a query's results by their labels, written as a=b,c=d.
type values map[string]float64

// grafanaVariables are as for the last hour, in all namespaces.
var grafanaVariables = strings.NewReplacer("$__range", "1h", "$__rate_interval", "10m", "$namespace", ".*")

func (p prometheus) query(ctx context.Context, expr string) (values, error) {
	result, _, err := p.Query(ctx, grafanaVariables.Replace(expr), time.Time{})
	if err != nil {
		return nil, err
	}
	found := values{}
	for _, sample := range result.(model.Vector) {
		if !math.IsNaN(float64(sample.Value)) {
			found[strings.NewReplacer("{", "", "}", "", `"`, "", ", ", ",").Replace(sample.Metric.String())] = float64(sample.Value)
		}
	}
	return found, nil
}

func (p prometheus) compare(ctx context.Context, expr string, want values) error {
	got, err := p.query(ctx, expr)
	if err == nil && !maps.Equal(got, want) {
		return fmt.Errorf("%s\n got %v\nwant %v", expr, got, want)
	}
	return err
}

func (p prometheus) await(t *testing.T, expr string, want values) {
	t.Helper()
	sandbox.Await(t, func(ctx context.Context) error { return p.compare(ctx, expr, want) })
}
