package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

type forecast struct {
	Tenants []struct {
		Gained, Lost []audit.Finding
		Changed      []struct{ Before, After audit.Finding }
		Quotas       []struct{ Before, After *audit.QuotaUse }
	}
}

// The message is left out, because a finding that stays may get other numbers.
func findingLine(f audit.Finding) string {
	return fmt.Sprint(f.Namespace, " ", f.Kind, " ", f.Name, " ", f.Rule, " ", f.Field, " ", f.Mode, " excepted=", f.Excepted)
}

func quotaLine(q audit.QuotaUse) string {
	return fmt.Sprint(q.Namespace, " ", q.Quota, " ", q.Resource, " ", q.Used, " of ", q.Hard)
}

func auditLines(r audit.Report) (lines []string) {
	for _, f := range r.Findings {
		lines = append(lines, findingLine(f))
	}
	for _, q := range r.Quotas {
		lines = append(lines, quotaLine(q))
	}
	return lines
}

// agree asserts that a forecast leads from one audit to the other, in the namespaces that have a prefix.
func agree(t *testing.T, prefix string, before, predicted, after result) {
	t.Helper()
	lines := auditLines(decoded[audit.Report](t, before))
	remove := func(line string) {
		if i := slices.Index(lines, line); i >= 0 {
			lines = slices.Delete(lines, i, i+1)
		} else if strings.HasPrefix(line, prefix) {
			t.Errorf("the first audit lacks %s", line)
		}
	}
	for _, tenant := range decoded[forecast](t, predicted).Tenants {
		for _, changed := range tenant.Changed {
			tenant.Lost, tenant.Gained = append(tenant.Lost, changed.Before), append(tenant.Gained, changed.After)
		}
		for _, f := range tenant.Lost {
			remove(findingLine(f))
		}
		lines = append(lines, auditLines(audit.Report{Findings: tenant.Gained})...)
		for _, q := range tenant.Quotas {
			if q.Before != nil {
				remove(quotaLine(*q.Before))
			}
			if q.After != nil {
				lines = append(lines, quotaLine(*q.After))
			}
		}
	}
	ours := func(lines []string) []string {
		return slices.Sorted(slices.Values(slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, prefix) })))
	}
	want := ours(auditLines(decoded[audit.Report](t, after)))
	if diff := cmp.Diff(want, ours(lines)); diff != "" {
		t.Error(diff)
	}
	if slices.Equal(want, ours(auditLines(decoded[audit.Report](t, before)))) {
		t.Error("the change changed nothing")
	}
}

func overheadRatio(value string) string {
	return "{apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: additional-guest-memory-overhead-ratio}, default: '1.5', value: '" + value + "'}"
}

func TestWhatIfAgreesWithAnAuditAfterTheChange(t *testing.T) {
	s := sharedSite(t)
	must.Value(s.Tenant(t.Context(), "change", nil))
	for _, name := range []string{"a", "b"} {
		s.applyForTest(t, string(build.JSON(build.VM("change", name).Size(2, "4Gi").Grace(60).Running().Obj())))
	}
	t.Cleanup(func() { must.Succeed(t, s.Apply(context.WithoutCancel(t.Context()), overheadRatio(""))) })
	limit := func(memory string) string {
		return "{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: change, name: q}, spec: {hard: {limits.memory: " + memory + "}}}"
	}
	before := s.run(t, "audit", "-n", "change", "-o", "json")
	for _, step := range []struct {
		change string
		code   int
		want   string
	}{
		{limit("20Gi"), 0, `"hard": "20Gi"`},
		{limit("8Gi"), 1, `"exceeded": true`},
		{limit("9Gi"), 0, `"admission": []`},
		{overheadRatio("4"), 1, "[vm-quota]"},
		{guardrail("Tenant", "changed", "{namespaces: [change], rules: {vm-grace-period: {minSeconds: 90}}}"), 1, "60 seconds is below the minimum of 90"},
		{guardrail("Exception", "changed", "{rule: vm-grace-period, namespace: change, name: a, reason: it stops at once}"), 0, "it stops at once"},
	} {
		predicted := s.run(t, "what-if", "-f", file(t, step.change), "-o", "json").expect(t, step.code, step.want)
		if strings.Contains(step.change, "kind: Setting") {
			must.Succeed(t, s.Apply(t.Context(), step.change))
		} else {
			s.applyForTest(t, step.change)
		}
		after := s.run(t, "audit", "-n", "change", "-o", "json")
		agree(t, "change ", before, predicted, after)
		before = after
	}
	s.run(t, "what-if", "-f", file(t, limit("1Gi")), "--config", stricter, "--as", "nobody").expect(t, 2, `cannot list resource "virtualmachines"`)
}

func TestWhatIfAgreesWithAnAuditOfTheChangedEstate(t *testing.T) {
	t.Parallel()
	before := guardrails(t, "audit", estate, "-o", "json")
	values := file(t, "config: {rules: {vm-grace-period: {minSeconds: 300}, vm-quota: {mode: warn}, vm-migratable: {mode: disabled}}}")
	agree(t, "", before, guardrails(t, "what-if", estate, "-f", values, "-o", "json").expect(t, 1), guardrails(t, "audit", estate, "--config", values, "-o", "json"))

	changed := file(t, edit(t, read(t, estate), `default: "1.5"`, `default: "1.5"`+"\n  value: '3'", `OverheadRatio: "1.5"`, `OverheadRatio: "3"`))
	agree(t, "", before, guardrails(t, "what-if", estate, "-f", file(t, overheadRatio("3")), "-o", "json").expect(t, 1), guardrails(t, "audit", changed, "-o", "json"))

	if same := decoded[forecast](t, guardrails(t, "what-if", estate, "-f", file(t, overheadRatio("1.5")), "-o", "json").expect(t, 0)); len(same.Tenants) > 0 {
		t.Errorf("no change gave %+v", same)
	}
	guardrails(t, "what-if", estate).expect(t, 2, "name the change with -f")
}
