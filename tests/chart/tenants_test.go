package chart_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const projectLabel = "field.cattle.io/projectId"

// manyTenants gives each tenant a Rancher project, ceilings of its own, an exception and a CPU request override.
// The tenants take turns at the modes deny, warn and audit, so that every rule has three policies.
func manyTenants(count int) string {
	var tenants, exceptions strings.Builder
	for i := range count {
		fmt.Fprintf(&tenants, `
    - name: t%d
      namespaceSelector: {matchLabels: {%s: p-%05[1]d}}
      mode: %[3]s
      cpuRequestOverride: 10m
      rules: {workload-limits: {maxCPU: %[4]d, maxMemory: %[4]dGi}}`, i, projectLabel, []string{"deny", "warn", "audit"}[i%3], i+1)
		fmt.Fprintf(&exceptions, "\n    - {rule: workload-limits, namespace: t%d, name: legacy-*, reason: old}", i)
	}
	return fmt.Sprintf("config:\n  rules: {workload-limits: {mode: deny}}\n  tenants:%s\n  exceptions:%s", &tenants, &exceptions)
}

func TestManyTenantsRenderSmall(t *testing.T) {
	objects := render(t, manyTenants(500))
	policies := 0
	for name, object := range objects {
		if object.GetKind() != "ValidatingAdmissionPolicy" {
			continue
		}
		policies++
		var policy admissionv1.ValidatingAdmissionPolicy
		must.Succeed(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &policy))
		for _, variable := range policy.Spec.Variables {
			if length := len(variable.Expression); length > 20000 {
				t.Errorf("%s: %s has %d characters", name, variable.Name, length)
			}
		}
	}
	if policies < 9 {
		t.Errorf("%d policies, want three for each of three rules at least", policies)
	}

	var mutating admissionv1.MutatingWebhookConfiguration
	must.Succeed(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects["MutatingWebhookConfiguration/zz-"+sandbox.Name].Object, &mutating))
	equal(t, "mutating webhooks, with the one for objects", len(mutating.Webhooks), 3)
	equal(t, "projects that share one", len(mutating.Webhooks[1].NamespaceSelector.MatchExpressions[0].Values), 500)
}

func TestSelectorsThatCannotBeMergedShareOneWebhookPastEight(t *testing.T) {
	for count, want := range map[int]int{8: 8, 9: 1} {
		values := "config:\n  tenants:\n"
		for i := range count {
			values += fmt.Sprintf("  - {name: t%d, cpuRequestOverride: 10m, namespaceSelector: {matchLabels: {tier: trial, team: t%[1]d}}}\n", i)
		}
		equal(t, "webhooks, with the one for objects", strings.Count(must.Value(sandbox.Release{Values: values}.Render(t.Context())), "/mutate/cpu-request"), want+1)
	}
}

func TestTooManyTenantsAreRefusedBriefly(t *testing.T) {
	_, err := sandbox.Release{Values: manyTenants(1001)}.Render(t.Context())
	if err == nil || !strings.Contains(err.Error(), "config.tenants: 1001 tenants are above the limit of 1000") || len(err.Error()) > 500 {
		t.Errorf("error = %.1000v", err)
	}
}

// BenchmarkManyTenants measures what tenants cost Helm and the API server. No replica runs.
func BenchmarkManyTenants(b *testing.B) {
	for _, count := range []int{1, 500, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			cluster, ctx := sandbox.New(b, sandbox.Options{DefaultGC: true}), b.Context()
			release := sandbox.Release{Values: strings.ReplaceAll(manyTenants(count), "      cpuRequestOverride: 10m\n", "")}
			last := (count - 1) / 3 * 3 // in deny mode
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{projectLabel: fmt.Sprintf("p-%05d", last)}}}
			must.Succeed(b, cluster.Client.Create(ctx, namespace))
			samples := map[string][]time.Duration{}
			timed := func(name string, action func()) {
				start := time.Now()
				action()
				samples[name] = append(samples[name], time.Since(start))
			}
			createPod := func(cpu int) error {
				pod := must.Value(sandbox.Decode(fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: p}, spec: {containers: [{name: a, image: a, resources: {limits: {cpu: %d, memory: 1Gi}}}]}}`, cpu)))[0]
				return cluster.Client.Create(ctx, pod, client.DryRunAll)
			}
			for b.Loop() {
				timed("render", func() { must.Value(release.Render(ctx)) })
				timed("install", func() { must.Succeed(b, cluster.HelmInstall(ctx, release)) })
				must.Succeed(b, cluster.RestartAPIServer(ctx))
				timed("first-write", func() { sandbox.Await(b, func(context.Context) error { return createPod(last + 1) }) })
				for range 100 {
					timed("pod", func() { must.Succeed(b, createPod(last+1)) })
				}
				if err := createPod(last + 2); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("lower it to at most %d", last+1)) {
					b.Fatalf("the tenant's ceiling is not in force: %v", err)
				}
				must.Succeed(b, cluster.HelmUninstall(ctx, release))
			}
			for name, durations := range samples {
				slices.Sort(durations)
				b.ReportMetric(durations[len(durations)/2].Seconds()*1000, name+"-ms")
			}
		})
	}
}
