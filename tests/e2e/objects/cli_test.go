package objects_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

func (s *site) testTenantsCLI(t *testing.T) {
	tenant := s.AsUser("tenant-shop-web")
	must.Succeed(t, s.Client.Create(t.Context(), build.Quota("shop-web", "project", "limits.cpu", "34")))
	s.save(t, config.KindRule, "hostname", `{subject: vm, when: "tenant in ['shop', 'rival']", require: "!has(object.spec.template.spec.hostname)", message: no hostname}`)
	s.awaitCLI(t, tenant, []string{"explain", "-n", "shop-web", "--fit", "4/16Gi"}, "belongs to tenant shop (GuardrailTenant shop: projects)",
		"GuardrailTenant shop: rules", "GuardrailException ops-1412", "!has(object.spec.template.spec.hostname)", "There is room for 3 more VMs of 4 CPUs and 16Gi", "exit 0")
	sandbox.Await(t, func(context.Context) error {
		var explained [2]map[string]json.RawMessage
		for i, user := range []*rest.Config{s.Config, tenant} {
			output := s.run(t, user, nil, "explain", "-n", "shop-web", "--fit", "4/16Gi", "-o", "json")
			must.Succeed(t, json.Unmarshal([]byte(strings.TrimSuffix(output, "exit 0")), &explained[i]))
			if delete(explained[i], "notEvaluated"); strings.Contains(output, "rival") {
				t.Fatalf("another tenant is named: %s", output)
			}
		}
		return holds("no difference"+cmp.Diff(explained[0], explained[1])+".", "no difference.")
	})

	faulty := build.Edit(onNetworks("shop-web", "rival-ns/lan", "shop-db/lan", "default/vlan20")).Size(17, "4Gi")
	faulty.Instance().Hostname = "h"
	unlabelled := build.Pod("listed", "p")
	for _, c := range []struct {
		obj    client.Object
		faults int
	}{{faulty.Obj(), 3}, {onNetworks("shop-web", "shop-db/lan", "default/vlan20"), 0}, {unlabelled, 1}} {
		lines := regexp.MustCompile(`\[[a-z0-9-]+\] [^|]+[^| ]`).FindAllString(s.verdictOn(t.Context(), c.obj), -1)
		if len(lines) != c.faults {
			t.Fatalf("the server says %q, want %d faults", lines, c.faults)
		}
		for _, user := range []*rest.Config{s.Config, s.AsUser("tenant-" + c.obj.GetNamespace())} {
			output := s.run(t, user, build.JSON(c.obj), "check", "-", "--cluster")
			if err := holds(output, lines...); err != nil || strings.Count(output, ": deny: ") != c.faults {
				t.Errorf("as %q: %v\n%s", user.Impersonate.UserName, err, output)
			}
		}
	}
	s.remove(t, config.KindRule, "hostname")

	must.Succeed(t, holds(s.run(t, tenant, build.JSON(onNetworks("rival-ns")), "check", "-", "--cluster"), "[configuration] not evaluated", "1 not fully evaluated", "exit 2"))
	for _, command := range []string{"explain", "audit"} {
		must.Succeed(t, holds(s.run(t, tenant, nil, command, "-n", "rival-ns"), `namespace "rival-ns" is not evaluated`, "exit 2"))
	}
}

func (s *site) testAuditAndMetrics(t *testing.T) {
	s.awaitCLI(t, s.Config, []string{"audit"}, "shop, at-most-16-cpus:\n  deny: VirtualMachine shop-web/old: ", "exit 1")
	draft := filepath.Join(t.TempDir(), "draft.yaml")
	must.Succeed(t, os.WriteFile(draft, []byte("---\n"+manifest(config.KindRule, "draft", "{subject: vm, require: object.spec.runStrategy == 'Halted', message: m}")), 0o600))
	must.Succeed(t, holds(s.run(t, s.Config, nil, "audit", "--config", draft), "shop, at-most-16-cpus:", "shop, draft:\n  deny: VirtualMachine shop-web/old: spec: m;"))

	must.Succeed(t, s.Apply(t.Context(), string(must.Value(os.ReadFile(draft)))))
	defer s.remove(t, config.KindRule, "draft")
	s.awaitMetrics(t,
		`guardrails_violations_total{mode="deny",namespace="shop-web",rule="at-most-16-cpus",tenant="shop"} 1`,
		`guardrails_audit_violating_objects{mode="deny",rule="at-most-16-cpus",tenant="shop"} 1`,
		`guardrails_audit_violating_objects{mode="deny",rule="draft",tenant="shop"} 1`,
		`guardrails_exception_expiry_timestamp_seconds{name="*",namespace="tenant:shop",rule="vm-network"}`,
		`guardrails_policy_objects{kind="GuardrailTenant",state="active"} 2`)
}

func (s *site) awaitMetrics(t *testing.T, lines ...string) {
	t.Helper()
	sandbox.Await(t, func(context.Context) error {
		var pages string
		for _, r := range s.addon.Replicas {
			pages += must.Value(r.Metrics(t.Context()))
		}
		return holds(pages, lines...)
	})
}
