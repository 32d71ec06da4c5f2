// Package monitoring_test checks what the add-on tells operators, with a real Prometheus.
package monitoring_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const chartValues = `
auditIntervalSeconds: 2
config:
  rules:
    vm-grace-period: {maxSeconds: 600}
    vm-migratable: {mode: disabled}
  tenants:
    - {name: trial, namespaces: [warned], mode: warn}
    - {name: quiet, namespaces: [audited], mode: audit}
  exceptions:
    - {rule: vm-grace-period, namespace: strict, name: "legacy-*", reason: old, expires: "2099-01-01T00:00:00Z"}
`

type site struct {
	*sandbox.Cluster
	addon *sandbox.Addon
	prometheus
	// panels has the installed dashboards' queries by panel title.
	panels map[string][]string
}

// The steps share one cluster, and each builds on those before it.
func TestMonitoring(t *testing.T) {
	auditLog, auditArgs := keepAuditLog(t)
	c := sandbox.New(t, sandbox.Options{APIServerArgs: auditArgs})
	must.Succeed(t, c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "older"}}))
	must.Succeed(t, c.Client.Create(t.Context(), tooSlow("older", "stored")))
	addon := sandbox.NewAddon(t, c, sandbox.AddonOptions{Release: sandbox.Release{Values: chartValues}, Faults: true})
	s := &site{Cluster: c, addon: addon, prometheus: startPrometheus(t, c, addon), panels: installedPanels(t, c)}

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"series of later namespaces start at zero", s.testZeros},
		{"totals equal what was sent", s.testTotals},
		{"findings become Events", s.testEvents},
		{"denials become Events that name the user", s.testDenialEvents},
		{"findings reach the API server's audit log", func(t *testing.T) { testAuditLog(t, auditLog) }},
		{"the audit counts stored objects", s.testAuditGauges},
		{"every panel has data", s.testPanels},
		{"every metric is documented", s.testDocumented},
		{"reports follow the findings", s.testReports},
		{"objects and own rules reach the panels", s.testObjects},
		{"a rejected configuration raises its alert", s.testRejectedConfiguration},
		{"a replica that loses the lease goes on serving", s.testLostLease},
		{"switching enforcement off raises its alert", s.testEnforcementOff},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func installedPanels(t *testing.T, c *sandbox.Cluster) map[string][]string {
	configMaps := must.Value(c.Clientset.CoreV1().ConfigMaps("cattle-dashboards").List(t.Context(), metav1.ListOptions{LabelSelector: "grafana_dashboard=1"}))
	if len(configMaps.Items) != 1 || len(configMaps.Items[0].Data) != 2 {
		t.Fatalf("%d ConfigMaps for Grafana, want one with two dashboards", len(configMaps.Items))
	}
	panels := map[string][]string{}
	for _, text := range configMaps.Items[0].Data {
		var dashboard struct {
			Panels []struct {
				Title   string
				Targets []struct{ Expr string }
			}
		}
		must.Succeed(t, json.Unmarshal([]byte(text), &dashboard))
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				panels[panel.Title] = append(panels[panel.Title], target.Expr)
			}
		}
	}
	return panels
}

func tooSlow(namespace, name string) client.Object { return build.VM(namespace, name).Grace(601).Obj() }

func expectDenied(t *testing.T, err error, message string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), message) {
		t.Fatalf("error = %v, want %q", err, message)
	}
}

const slowMessage = "[vm-grace-period] spec.template.spec.terminationGracePeriodSeconds: 601 seconds is above the maximum of 600"

func (s *site) testZeros(t *testing.T) {
	for _, name := range []string{"strict", "warned", "audited"} {
		must.Succeed(t, s.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	s.await(t, `count by (namespace, mode) (guardrails_violations_total{rule="vm-grace-period", namespace=~"strict|warned|audited"} == 0)`,
		values{"mode=deny,namespace=strict": 2, "mode=warn,namespace=warned": 2, "mode=audit,namespace=audited": 2})
}

func (s *site) testTotals(t *testing.T) {
	ctx := t.Context()
	create := func(obj client.Object, options ...client.CreateOption) error {
		return s.Client.Create(ctx, obj, options...)
	}
	must.Succeed(t, create(tooSlow("warned", "dry"), client.DryRunAll))
	expectDenied(t, create(tooSlow("strict", "dry"), client.DryRunAll), slowMessage)
	for i := range 3 {
		must.Succeed(t, create(tooSlow("warned", fmt.Sprint("vm-", i))))
	}
	for i := range 2 {
		must.Succeed(t, create(tooSlow("audited", fmt.Sprint("vm-", i))))
	}
	must.Succeed(t, create(tooSlow("strict", "legacy-1")))
	must.Succeed(t, create(build.VM("strict", "advised").Grace(0).Obj()))
	must.Succeed(t, create(build.VM("strict", "holder").Disk("data").Obj()))
	expectDenied(t, create(build.VM("strict", "rival").Disk("data").Obj()), "[pvc-single-writer]")

	// One replica must see all of a controller's attempts for their count to be exact.
	s.addon.Balancer.Pin(s.addon.Replicas[0])
	controller := must.Value(sandbox.NewClient(s.As(sandbox.KubeVirtController)))
	for range 5 {
		expectDenied(t, controller.Create(ctx, tooSlow("strict", "stuck")), slowMessage)
	}
	s.addon.Balancer.Pin(nil)

	// As in a GitOps apply, no scrape need come between a namespace and its first violation.
	must.Succeed(t, create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "sudden"}}))
	expectDenied(t, create(tooSlow("sudden", "vm")), slowMessage)

	protected := build.PVC("strict", "protected", "", "1Gi")
	protected.Labels = map[string]string{"guardrails.harvesterhci.io/protected": "true"}
	must.Succeed(t, create(protected))
	// The API server's series start at their first failure, so a rate needs a scrape between two.
	for sent := range 2 {
		expectDenied(t, s.Client.Delete(ctx, protected), "[deletion-protection]")
		s.await(t, s.panels["CEL failures"][0], values{"enforcement_action=deny,policy=harvester-guardrails-deletion-protection": float64(sent + 1)})
	}

	for title, want := range map[string]values{
		"Violations": {"": 12}, "Denied": {"": 7}, "Warned": {"": 3}, "Audited": {"": 2},
		"By rule":         {"rule=vm-grace-period": 11, "rule=pvc-single-writer": 1},
		"By tenant":       {"tenant=(no tenant)": 7, "tenant=trial": 3, "tenant=quiet": 2},
		"By namespace":    {"namespace=strict": 6, "namespace=sudden": 1, "namespace=warned": 3, "namespace=audited": 2},
		"Would be denied": {"mode=warn,namespace=warned,rule=vm-grace-period": 3, "mode=audit,namespace=audited,rule=vm-grace-period": 2},
		"Who is refused by what": {
			"namespace=strict,rule=vm-grace-period,user=" + sandbox.KubeVirtController.Username(): 5,
			"namespace=strict,rule=pvc-single-writer,user=admin":                                  1, "namespace=sudden,rule=vm-grace-period,user=admin": 1,
		},
		"Exceptions used": {"rule=vm-grace-period": 1},
		"Advice":          {"rule=vm-grace-period": 1},
		"Ready replicas":  {"": 2},
	} {
		s.await(t, s.panels[title][0], want)
	}
	s.await(t, `sum(guardrails_dry_run_violations_total{mode="warn"})`, values{"": 1})
	s.await(t, `sum by (account) (guardrails_repeated_platform_denials_total) > 0`, values{"account=kubevirt-controller": 3})
	s.await(t, `sum(guardrails_ledger_events_total{event="committed"}) > bool 0`, values{"": 1})
}

func (s *site) testEvents(t *testing.T) {
	want := []string{
		"audited/vm-0 Normal GuardrailAudit", "audited/vm-1 Normal GuardrailAudit", "strict/advised Warning GuardrailWarning",
		"warned/vm-0 Warning GuardrailWarning", "warned/vm-1 Warning GuardrailWarning", "warned/vm-2 Warning GuardrailWarning",
	}
	sandbox.Await(t, func(ctx context.Context) error {
		var got []string
		for _, event := range must.Value(s.Clientset.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "reason!=GuardrailDenied,source=" + sandbox.Name})).Items {
			ref := event.InvolvedObject
			vm := build.VM("", "").Obj()
			if err := s.Client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, vm); err != nil {
				return err
			}
			if ref.UID != vm.UID || !strings.HasPrefix(event.Message, "[vm-grace-period] ") {
				return fmt.Errorf("an Event for %+v says %q, and the VM's UID is %s", ref, event.Message, vm.UID)
			}
			got = append(got, fmt.Sprintf("%s/%s %s %s", ref.Namespace, ref.Name, event.Type, event.Reason))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("got Events %q, want %q", got, want)
		}
		return nil
	})
}

func (s *site) testDenialEvents(t *testing.T) {
	want := []string{
		`strict/rival 1 CREATE by "admin" was denied: [pvc-single-writer] `,
		fmt.Sprintf("strict/stuck 5 CREATE by %q was denied: %s", sandbox.KubeVirtController.Username(), slowMessage),
		`sudden/vm 1 CREATE by "admin" was denied: ` + slowMessage,
	}
	sandbox.Await(t, func(ctx context.Context) error {
		var got []string
		for _, event := range must.Value(s.Clientset.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "reason=GuardrailDenied"})).Items {
			got = append(got, fmt.Sprintf("%s/%s %d %s", event.Namespace, event.InvolvedObject.Name, event.Count, event.Message))
		}
		if slices.Sort(got); !slices.EqualFunc(got, want, strings.HasPrefix) {
			return fmt.Errorf("got Events %q, want %q", got, want)
		}
		return nil
	})
}

func (s *site) testEnforcementOff(t *testing.T) {
	s.await(t, s.panels["Enforcement is off"][0], values{"": 0})
	must.Succeed(t, s.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(t.Context(), sandbox.Name, metav1.DeleteOptions{}))
	s.await(t, `count by (namespace) (ALERTS{alertname="GuardrailsEnforcementOff"})`, values{"namespace=" + sandbox.Namespace: 1})
}

func (s *site) testPanels(t *testing.T) {
	sandbox.Await(t, func(ctx context.Context) error {
		for title, queries := range s.panels {
			for _, expr := range queries {
				if found, err := s.query(ctx, expr); err != nil || len(found) == 0 {
					return errors.Join(fmt.Errorf("panel %q has no data for %s", title, expr), err)
				}
			}
		}
		return nil
	})
}

// testDocumented also shows that the alerts, whose own tests make their series up, use names that exist.
func (s *site) testDocumented(t *testing.T) {
	names := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	exported := names(`# TYPE (guardrails_\w+)`, must.Value(s.addon.Replicas[0].Metrics(t.Context()))+must.Value(s.addon.Replicas[1].Metrics(t.Context())))
	if documented := names("\n\\| `(guardrails_\\w+)`", string(must.Value(os.ReadFile("../../../docs/monitoring.md")))); !slices.Equal(exported, documented) {
		t.Errorf("exported %q\ndocumented %q", exported, documented)
	}
	for _, name := range names(`(guardrails_\w+|apiserver_\w+rejection_count)`, string(installedSpec[json.RawMessage](t, s.Cluster, "prometheusrules"))) {
		s.await(t, "count("+name+") > bool 0", values{"": 1})
	}
}

func (s *site) testObjects(t *testing.T) {
	must.Succeed(t, s.Apply(t.Context(), `---
{apiVersion: guardrails.harvesterhci.io/v1beta1, kind: GuardrailTenant, metadata: {name: saved}, spec: {namespaces: [default]}}
---
{apiVersion: guardrails.harvesterhci.io/v1beta1, kind: GuardrailRule, metadata: {name: mine}, spec: {subject: vm, require: vm.name != 'bad', message: m}}`))
	bad := build.VM("default", "bad").Obj()
	must.Succeed(t, s.addon.AwaitEach(t.Context(), func(ctx context.Context) error {
		if s.Client.Create(ctx, bad.DeepCopy(), client.DryRunAll) == nil {
			return errors.New("the own rule is not in force")
		}
		return nil
	}))
	expectDenied(t, s.Client.Create(t.Context(), bad), "[mine] metadata.name: m")
	s.await(t, "("+s.panels["Objects by state"][0]+") > 0", values{"kind=GuardrailRule,state=active": 1, "kind=GuardrailTenant,state=active": 1})
	for title, label := range map[string]string{"By rule": `rule="mine"`, "By tenant": `tenant="saved"`} {
		key, _, _ := strings.Cut(label, "=")
		s.await(t, fmt.Sprintf("(%s) and on (%s) guardrails_violations_total{%s}", s.panels[title][0], key, label), values{strings.ReplaceAll(label, `"`, ""): 1})
	}
}

func (s *site) testRejectedConfiguration(t *testing.T) {
	// Helm would refuse it.
	must.Succeed(t, s.Client.Patch(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: sandbox.Name}},
		client.RawPatch(client.Merge.Type(), []byte(`{"data": {"config.yaml": "mode: wran"}}`))))
	s.await(t, `count(ALERTS{alertname="GuardrailsConfigurationRejected"})`, values{"": 1})
}
