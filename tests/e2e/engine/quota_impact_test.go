package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

func (e *env) testQuotaImpact(t *testing.T) {
	ctx := t.Context()
	// It must not refuse even when it is told to.
	e.configure(t, "rules: {quota-impact: {mode: deny}}")
	quotas := map[string]*corev1.ResourceQuota{}
	// One VM's pod takes about 4.5Gi at a ratio of 1.5, and 6.3Gi at 8.
	for namespace, hard := range map[string]string{"tight": "5Gi", "snug": "10Gi", "roomy": "16Gi"} {
		e.namespace(t, namespace, nil)
		quotas[namespace] = build.Quota(namespace, "q", "limits.memory", hard)
		must.Succeed(t, e.Client.Create(ctx, quotas[namespace]))
		must.Succeed(t, e.Client.Create(ctx, build.VM(namespace, "web").Running().Obj()))
	}
	decode := func(text string) client.Object { return must.Value(sandbox.Decode("---\n" + text))[0] }
	setting := decode("{apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: " + object.SettingOverheadRatio + "}}")
	kubevirt := decode("{apiVersion: kubevirt.io/v1, kind: KubeVirt, metadata: {namespace: harvester-system, name: kubevirt}}")
	const ofSetting, ofKubeVirt = `{"value":%q}`, `{"spec":{"configuration":{"additionalGuestMemoryOverheadRatio":%q}}}`
	warns := func(obj client.Object, change client.Patch, want ...string) {
		t.Helper()
		must.Succeed(t, e.addon.AwaitEach(ctx, func(ctx context.Context) error {
			e.warnings = nil
			err := e.client.Patch(ctx, obj, change, client.DryRunAll)
			if got := strings.Join(e.warnings, "\n"); err == nil && (len(e.warnings) != len(want) || !containsAll(got, want)) {
				return fmt.Errorf("want the warnings %q, got: %s", want, got)
			}
			return err
		}))
	}
	tight, snug := `namespace "tight" would use 6`, `where quota "q" allows 10Gi, so its largest VM would lack`
	warns(setting, mergePatch(ofSetting, "8"), "[quota-impact] value: "+tight, snug)
	warns(setting, mergePatch(ofSetting, "1.6"))
	warns(kubevirt, mergePatch(ofKubeVirt, "8"), "[quota-impact] spec.configuration.additionalGuestMemoryOverheadRatio: "+tight, snug)

	must.Succeed(t, e.Client.Patch(ctx, setting, mergePatch(ofSetting, "8")))
	sandbox.Await(t, func(ctx context.Context) error {
		var events corev1.EventList
		if err := e.Client.List(ctx, &events, client.MatchingFields{"involvedObject.name": object.SettingOverheadRatio}); err != nil || len(events.Items) > 0 {
			return err
		}
		return fmt.Errorf("%s has no Event", object.SettingOverheadRatio)
	})
	// Harvester then copies the Setting to KubeVirt, which is no news.
	warns(kubevirt, mergePatch(ofKubeVirt, "8"))
	warns(setting, mergePatch(ofSetting, ""))
	must.Succeed(t, e.Client.Patch(ctx, setting, mergePatch(ofSetting, "")))

	harvester := must.Value(sandbox.NewClient(e.As(sandbox.Harvester)))
	resize := func(as client.Client, hard string) int {
		return e.calls("/validate/resourcequotas", func() {
			must.Succeed(t, as.Patch(ctx, quotas["tight"], mergePatch(`{"spec":{"hard":{"limits.memory":%q}}}`, hard)))
		})
	}
	if lend, takeBack, raise, lower := resize(harvester, "10Gi"), resize(harvester, "5Gi"), resize(e.Client, "10Gi"), resize(e.Client, "1Gi"); lend+takeBack+raise != 0 || lower == 0 {
		t.Errorf("the server got %d calls for a loan, %d for its end, %d for a raise and %d for a cut; want only the last", lend, takeBack, raise, lower)
	}
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}
