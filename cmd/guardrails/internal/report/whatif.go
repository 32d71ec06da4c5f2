package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/placement"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/whatif"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
)

// WhatIfText writes what differs by tenant, and then the summaries.
func WhatIfText(w io.Writer, r *whatif.Report) error {
	out := bufio.NewWriter(w)
	line := func(what string, f audit.Finding) {
		fmt.Fprintf(out, "  %s: %s: %s\n", what, Name(f.Kind, f.Namespace, f.Name), Plain(f.Message))
	}
	var quotas []whatif.Quota
	for _, t := range r.Tenants {
		if quotas = append(quotas, t.Quotas...); len(t.Joined)+len(t.Gained)+len(t.Changed)+len(t.Lost) == 0 {
			continue
		}
		fmt.Fprintf(out, "%s:\n", Plain(tenantName(t.Name)))
		if len(t.Joined) > 0 {
			fmt.Fprintf(out, "  takes in: %s\n", Plain(strings.Join(t.Joined, ", ")))
		}
		for _, f := range t.Gained {
			line("gained, "+level(f.Mode, f.Excepted), f)
		}
		for _, c := range t.Changed {
			line(transition(c), c.After)
		}
		for _, f := range t.Lost {
			line("lost, "+level(f.Mode, f.Excepted), f)
		}
		fmt.Fprintln(out)
	}
	Table(out, []string{"TENANT", "FINDINGS BEFORE", "AFTER", "GAINED", "LOST", "OTHER MODE"}, r.Tenants, func(t *whatif.Tenant) []string {
		return []string{tenantName(t.Name), fmt.Sprint(t.Before), fmt.Sprint(t.After), fmt.Sprint(len(t.Gained)), fmt.Sprint(len(t.Lost)), fmt.Sprint(len(t.Changed))}
	})
	Table(out, []string{"TENANT", "NAMESPACE", "QUOTA", "RESOURCE", "BEFORE", "AFTER"}, quotas, func(q whatif.Quota) []string {
		either := q.Either()
		return []string{tenantName(either.Tenant), either.Namespace, either.Quota, either.Resource, fullUse(q.Before), fullUse(q.After)}
	})
	if slices.ContainsFunc(r.Nodes, func(n placement.Room) bool { return n.CPU.Before != n.CPU.After || n.Memory.Before != n.Memory.After }) {
		roomTable(out, r.Nodes)
	}
	for _, warning := range r.Admission {
		fmt.Fprintf(out, "on applying it: %s\n", Plain(warning))
	}
	for _, line := range upgradeChange(r) {
		fmt.Fprintln(out, line)
	}
	writeUnevaluated(out, r.Unevaluated)
	fmt.Fprintln(out, whatIfAnswer(r))
	return out.Flush()
}

func upgradeChange(r *whatif.Report) (lines []string) {
	for i, upgrade := range r.Upgrade {
		lines = append(lines, "Upgrade "+[]string{"before", "after"}[i]+": "+upgradeAnswer(upgrade, r.Incomplete))
	}
	return lines
}

func transition(c whatif.Changed) string {
	return level(c.Before.Mode, c.Before.Excepted) + " to " + level(c.After.Mode, c.After.Excepted)
}

func fullUse(q *audit.QuotaUse) string {
	if q == nil {
		return "no limit"
	}
	return amounts(*q) + " (" + quotaUse(*q) + ")"
}

func whatIfAnswer(r *whatif.Report) string {
	var gained, lost, changed, quotas int
	for _, t := range r.Tenants {
		gained, lost, changed, quotas = gained+len(t.Gained), lost+len(t.Lost), changed+len(t.Changed), quotas+len(t.Quotas)
	}
	answer := "Nothing that was evaluated would newly break"
	if r.Breaks {
		answer = "Something would newly break"
	} else if len(r.Incomplete) > 0 {
		answer = "Cannot tell, because not everything could be read"
	}
	if len(r.Admission) > 0 {
		answer += ", by " + Count(len(r.Admission), "warning") + " on applying it"
	}
	return fmt.Sprintf("%s: %s gained, %d lost, %d in another mode; use or limit differs for %s.", answer, Count(gained, "finding"), lost, changed, Count(quotas, "quota resource"))
}

// WhatIfHTML writes one page that has no script and loads nothing.
func WhatIfHTML(w io.Writer, r *whatif.Report) error {
	type tenant struct {
		*whatif.Tenant
		Causes []cause
	}
	page := struct {
		*whatif.Report
		Answer        string
		UpgradeChange []string
		Sections      []tenant
	}{Report: r, Answer: whatIfAnswer(r), UpgradeChange: upgradeChange(r)}
	for _, t := range r.Tenants {
		var before, after []audit.QuotaUse
		for _, q := range t.Quotas {
			if q.Before != nil {
				before = append(before, *q.Before)
			}
			if q.After != nil {
				after = append(after, *q.After)
			}
		}
		section := tenant{t, labelled("gained", causesOf(t.Gained, after))}
		for _, alike := range groupBy(t.Changed, transition) {
			var findings []audit.Finding
			for _, c := range alike {
				findings = append(findings, c.After)
			}
			section.Causes = append(section.Causes, labelled("was "+level(alike[0].Before.Mode, alike[0].Before.Excepted), causesOf(findings, after))...)
		}
		section.Causes = append(section.Causes, labelled("lost", causesOf(t.Lost, before))...)
		page.Sections = append(page.Sections, section)
	}
	return writePage(w, "whatif.html", page)
}

func labelled(label string, causes []cause) []cause {
	for i := range causes {
		causes[i].Label = label
	}
	return causes
}
