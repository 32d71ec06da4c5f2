package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/explain"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// ExplainText leaves out the settings that nobody set, and those of a rule that is disabled.
func ExplainText(w io.Writer, e *explain.Explanation) error {
	out := bufio.NewWriter(w)
	if e.Tenant == "" {
		fmt.Fprintf(out, "Namespace %s belongs to no tenant.\n", Plain(e.Namespace))
	} else {
		fmt.Fprintf(out, "Namespace %s belongs to tenant %s (%s).\n", Plain(e.Namespace), Plain(e.Tenant), Plain(e.TenantSource))
	}
	if e.CPURequestOverride != "" {
		fmt.Fprintf(out, "The CPU requests of new pods are lowered to %s.\n", Plain(string(e.CPURequestOverride)))
	}
	fmt.Fprintln(out)
	var modes, own [][]string
	for _, rule := range e.Rules {
		modes = append(modes, []string{rule.ID, string(rule.Mode), rule.ModeSource})
		for _, s := range rule.Settings {
			if rule.Mode != rules.Disabled && (s.Source != "default" || !slices.Contains([]string{"", "0", "false"}, string(s.Value))) {
				modes = append(modes, []string{"  " + s.Key, cmp.Or(string(s.Value), "unset"), s.Source})
			}
		}
		if d := rule.Definition; d != nil {
			own = append(own, []string{rule.ID, oneLine(cmp.Or(d.When, "always")), oneLine(cmp.Or(d.Require, "(names another tenant)"))})
		}
	}
	cells := func(row []string) []string { return row }
	Table(out, []string{"RULE", "IN FORCE", "SET BY"}, modes, cells)
	Table(out, []string{"OWN RULE", "WHEN", "REQUIRES"}, own, cells)
	Table(out, []string{"EXCEPTION FROM", "OBJECTS", "VALUES", "EXPIRES", "REASON", "SET BY"}, e.Exceptions, func(x config.EffectiveException) []string {
		expires := "never"
		if !x.Expires.IsZero() {
			expires = x.Expires.Format(time.RFC3339)
		}
		return []string{x.Rule, cmp.Or(x.Name, "*"), cmp.Or(strings.Join(x.Values, ","), "*"), expires, x.Reason, x.Source}
	})
	Table(out, []string{"QUOTA", "RESOURCE", "USED", "LIMIT", "FREE"}, e.Quotas, func(q explain.Headroom) []string {
		return []string{q.Quota, q.Resource, q.Used, q.Hard, q.Free}
	})
	if e.Fit != nil {
		writeFit(out, e.Fit)
	}
	for _, why := range e.NotEvaluated {
		fmt.Fprintf(out, "note: not evaluated: %s\n", Plain(why))
	}
	return out.Flush()
}

func oneLine(expression string) string { return strings.Join(strings.Fields(expression), " ") }

func writeFit(w io.Writer, fit *explain.Fit) {
	size := fmt.Sprintf("of %s and %s", Count(int(fit.CPUs), "CPU"), Plain(string(fit.Memory)))
	if fit.Count == nil {
		fmt.Fprintf(w, "No known quota bounds the number of VMs %s.\n", size)
	} else {
		fmt.Fprintf(w, "There is room for %s %s; %s of quota %s runs out first.\n", Count(int(*fit.Count), "more VM"), size, Plain(fit.Resource), Plain(fit.Quota))
	}
	for _, denial := range fit.Denials {
		fmt.Fprintf(w, "One with nothing but that size would be denied: %s\n", Plain(denial))
	}
}
