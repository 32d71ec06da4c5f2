package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const negative = "[vm-grace-period] spec.template.spec.terminationGracePeriodSeconds: -1 seconds is negative"

func withGrace(namespace, name string, seconds int64) client.Object {
	return build.VM(namespace, name).Grace(seconds).Obj()
}

func (e *env) testModes(t *testing.T) {
	e.namespace(t, "modes", nil)
	with := func(change func(*kubevirtv1.VirtualMachineInstanceSpec)) client.Object {
		return build.VM("modes", "vm").With(change).Obj()
	}
	faults := map[string]client.Object{
		"vm-grace-period": withGrace("modes", "vm", -1),
		"vm-migratable": with(func(spec *kubevirtv1.VirtualMachineInstanceSpec) {
			spec.NodeSelector = map[string]string{"kubernetes.io/hostname": "node-1"}
		}),
		"vm-network": with(func(spec *kubevirtv1.VirtualMachineInstanceSpec) {
			spec.Networks = []kubevirtv1.Network{{Name: "nic", NetworkSource: kubevirtv1.NetworkSource{Multus: &kubevirtv1.MultusNetwork{NetworkName: "other/vlan"}}}}
		}),
	}
	pids := e.pids()
	for _, c := range []struct{ rule, top, topRule, tenant, tenantRule, want string }{
		{"vm-grace-period", "", "", "", "", "denied"},
		{"vm-grace-period", "warn", "", "", "", "warned"},
		{"vm-grace-period", "audit", "", "", "", "admitted"},
		{"vm-grace-period", "disabled", "", "", "", "admitted"},
		{"vm-grace-period", "disabled", "deny", "", "", "denied"},
		{"vm-grace-period", "deny", "deny", "warn", "", "warned"},
		{"vm-grace-period", "audit", "warn", "deny", "", "denied"},
		{"vm-grace-period", "warn", "warn", "disabled", "deny", "denied"},
		{"vm-grace-period", "deny", "deny", "deny", "warn", "warned"},
		// Its default is audit, which a blanket mode does not raise.
		{"vm-migratable", "deny", "", "deny", "", "admitted"},
		{"vm-migratable", "", "deny", "", "", "denied"},
		{"vm-migratable", "", "deny", "warn", "", "warned"},
		// It is opt-in.
		{"vm-network", "deny", "", "deny", "", "admitted"},
		{"vm-network", "audit", "deny", "", "", "denied"},
		{"vm-network", "", "warn", "deny", "", "warned"},
		{"vm-network", "", "", "", "deny", "denied"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			e.configure(t, fmt.Sprintf(`
mode: %[2]s
rules: {%[1]s: {mode: "%[3]s"}}
tenants:
  - {name: t, namespaces: [modes], mode: "%[4]s", rules: {%[1]s: {mode: "%[5]s"}}}
`, c.rule, c.top, c.topRule, c.tenant, c.tenantRule))
			want := verdict{c.want, "[" + c.rule + "] "}
			if c.want == admitted.outcome {
				want = admitted
			}
			e.expect(t, faults[c.rule], want)
			e.expect(t, build.VM("modes", "vm").Obj(), admitted)
		})
	}
	if !slices.Equal(pids, e.pids()) {
		t.Error("a reload restarted a replica")
	}

	t.Run("audit records what disabled does not", func(t *testing.T) {
		for mode, want := range map[string]bool{"audit": true, "disabled": false} {
			e.configure(t, "mode: "+mode)
			must.Succeed(t, e.client.Create(t.Context(), withGrace("modes", "under-"+mode, -1)))
			recorded := slices.ContainsFunc(strings.Split(e.addon.Replicas[0].Log()+e.addon.Replicas[1].Log(), "\n"), func(line string) bool {
				return strings.Contains(line, "under-"+mode) && strings.Contains(line, negative)
			})
			if recorded != want {
				t.Errorf("%s: recorded = %t", mode, recorded)
			}
		}
	})
}

func (e *env) pids() []int { return []int{e.addon.Replicas[0].PID(), e.addon.Replicas[1].PID()} }

func (e *env) testTenants(t *testing.T) {
	trial := map[string]string{"tenant": "trial"}
	e.namespace(t, "named", trial)
	e.namespace(t, "named-too", nil)
	e.namespace(t, "selected", trial)
	e.configure(t, `
rules:
  vm-grace-period: {maxSeconds: 600}
tenants:
  - name: by-name
    namespaces: [named]
    rules:
      vm-grace-period: {minSeconds: 60}
  - name: by-selector
    namespaceSelector: {matchLabels: {tenant: trial}}
    mode: warn
`)
	const tooLong = "601 seconds is above the maximum of 600"
	e.expect(t, withGrace("named", "first-match-wins", 59), denied("59 seconds is below the minimum of 60"))
	e.expect(t, withGrace("named", "keeps-top-level-keys", 601), denied(tooLong))
	e.expect(t, withGrace("named", "in-range", 60), admitted)
	e.expect(t, withGrace("named-too", "names-are-exact", 59), admitted)
	e.expect(t, withGrace("selected", "vm", 601), warned(tooLong))
	e.expect(t, build.VM("named-too", "own-labels-do-not-count").Grace(601).Label("tenant", "trial").Obj(), denied(tooLong))

	must.Succeed(t, e.Apply(t.Context(), "apiVersion: v1\nkind: Namespace\nmetadata: {name: named-too, labels: {tenant: trial}}"))
	e.await(t, withGrace("named-too", "relabelled", 601), warned(tooLong))

	e.namespace(t, "brand-new", trial)
	e.expect(t, withGrace("brand-new", "vm", 601), warned(tooLong))
}

func (e *env) testExceptions(t *testing.T) {
	e.namespace(t, "db-east", nil)
	expires := time.Now().Add(2 * time.Second).Truncate(time.Second)
	e.configure(t, fmt.Sprintf(`
exceptions:
  - {rule: vm-grace-period, namespace: "db-*", name: "pg-*", reason: upgrade, expires: "2999-01-01T00:00:00Z"}
  - {rule: vm-grace-period, namespace: db-east, name: lapsed, reason: over, expires: "2020-01-01T00:00:00Z"}
  - {rule: vm-grace-period, namespace: db-east, name: lapsing, reason: nearly over, expires: %q}
`, expires.Format(time.RFC3339)))
	e.await(t, withGrace("db-east", "lapsing", -1), denied(negative))
	if time.Now().Before(expires) {
		t.Error("an exception ended early")
	}
	e.expect(t, withGrace("db-east", "pg-1", -1), admitted)
	e.expect(t, withGrace("db-east", "my-pg-1", -1), denied(negative))
	e.expect(t, withGrace("default", "pg-1", -1), denied(negative))
	e.expect(t, withGrace("db-east", "lapsed", -1), denied(negative))
	e.expect(t, build.VM("db-east", "pg-1").Disk("twice").Disk("twice").Obj(), denied("[pvc-single-writer]"))

	generated := withGrace("db-east", "", -1)
	generated.SetGenerateName("pg-")
	e.expect(t, generated, admitted)
}

func (e *env) testBadReload(t *testing.T) {
	const (
		good    = "rules: {vm-grace-period: {maxSeconds: 500}}"
		bad     = "rules: {vm-grace-period: {maxSecs: 900}}"
		tooLong = "600 seconds is above the maximum of 500"
	)
	vm := withGrace("default", "vm", 600)
	lastGood := ourConfigMap(sandbox.Name+"-last-good", "")
	e.configure(t, good)
	sandbox.Await(t, func(ctx context.Context) error {
		var saved corev1.ConfigMap
		err := e.Client.Get(ctx, client.ObjectKeyFromObject(lastGood), &saved)
		if err == nil && !strings.Contains(saved.Data["config.yaml"], good) {
			return fmt.Errorf("the last good copy is %q", saved.Data)
		}
		return err
	})

	e.storeAndAwait(t, bad, `rules.vm-grace-period: unknown key \"maxSecs\"; did you mean \"maxSeconds\"?`)
	e.expect(t, vm, denied(tooLong))

	t.Run("a replica that restarts agrees with the other", func(t *testing.T) {
		e.addon.Replicas[0].Kill()
		must.Succeed(t, e.addon.Replicas[0].Start(t.Context()))
		e.await(t, withGrace("default", "vm", -1), denied(negative))
		e.expect(t, vm, denied(tooLong))
	})
	t.Run("with no good one ever, the rules warn", func(t *testing.T) {
		must.Succeed(t, e.Client.Delete(t.Context(), lastGood))
		must.Succeed(t, e.addon.RollingRestart(t.Context()))
		must.Succeed(t, e.addon.AwaitEnforcing(t.Context()))
		e.expect(t, withGrace("default", "vm", -1), warned(negative))
		e.expect(t, vm, admitted)
	})
	t.Run("a corrected one takes effect", func(t *testing.T) {
		e.configure(t, good)
		e.expect(t, vm, denied(tooLong))
	})
}
