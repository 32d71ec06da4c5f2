package report

import (
	"cmp"
	"io"
	"maps"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
)

var levels = []string{"deny", "warn", "audit", "excepted"}

// A bar is one row of a chart: a label, and a segment for each level that occurs.
type bar struct {
	Label string
	// Anchor leads to the first findings that it counts.
	Anchor   string
	Total    int
	Segments []segment
}

type segment struct {
	Level   string
	Objects int
	// Width is a percentage of the longest bar.
	Width float64
}

// auditSection is all that a page says about one tenant.
type auditSection struct {
	Name     string
	Findings int
	Causes   []anchoredCause
	Blockers [][]audit.Blocker
	// Quotas are by namespace, the fullest first.
	Quotas [][]audit.QuotaUse
}

type anchoredCause struct {
	cause
	// Anchor is set on the first cause of each rule on the page.
	Anchor string
}

// AuditHTML writes one page that has no script and loads nothing.
func AuditHTML(w io.Writer, r *audit.Report) error {
	page := struct {
		*audit.Report
		Audited, UpgradeAnswer string
		Totals                 map[string]int
		AfterRollout           int
		ByRule, ByTenant       []bar
		Sections               []*auditSection
	}{
		Report: r, Audited: audited(r), UpgradeAnswer: upgradeAnswer(r.Upgrade, r.Incomplete), Totals: map[string]int{}, Sections: sectionsOf(r),
		ByRule:   chart(r.Counts, "rule", func(c audit.Count) string { return c.Rule }),
		ByTenant: chart(r.Counts, "tenant", func(c audit.Count) string { return tenantName(c.Tenant) }),
	}
	for _, f := range r.Findings {
		page.Totals[level(f.Mode, f.Excepted)]++
		if f.AfterRollout && f.Mode != "deny" {
			page.AfterRollout++
		}
	}
	return writePage(w, "audit.html", page)
}

func sectionsOf(r *audit.Report) []*auditSection {
	sections, anchored := map[string]*auditSection{}, map[string]bool{}
	of := func(tenant string) *auditSection {
		sections[tenant] = cmp.Or(sections[tenant], &auditSection{Name: tenantName(tenant)})
		return sections[tenant]
	}
	quotas := map[string][]audit.QuotaUse{}
	for _, lines := range groupBy(r.Quotas, func(q audit.QuotaUse) string { return q.Namespace }) {
		s := of(lines[0].Tenant)
		s.Quotas, quotas[lines[0].Tenant] = append(s.Quotas, lines), append(quotas[lines[0].Tenant], lines...)
	}
	for _, findings := range groupBy(r.Findings, func(f audit.Finding) string { return f.Tenant }) {
		s := of(findings[0].Tenant)
		s.Findings = len(findings)
		for _, c := range causesOf(findings, quotas[findings[0].Tenant]) {
			s.Causes = append(s.Causes, anchoredCause{cause: c})
			if !anchored[c.Rule] {
				anchored[c.Rule], s.Causes[len(s.Causes)-1].Anchor = true, anchor("rule", c.Rule)
			}
		}
	}
	for _, alike := range groupBy(r.Upgrade.Blockers, func(b audit.Blocker) [2]string { return [2]string{b.Tenant, reasons(b)} }) {
		s := of(alike[0].Tenant)
		s.Blockers = append(s.Blockers, alike)
	}
	fullest := func(lines []audit.QuotaUse) int {
		return slices.MaxFunc(lines, func(a, b audit.QuotaUse) int { return a.Percent - b.Percent }).Percent
	}
	var sorted []*auditSection
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		slices.SortStableFunc(sections[name].Quotas, func(a, b []audit.QuotaUse) int { return fullest(b) - fullest(a) })
		sorted = append(sorted, sections[name])
	}
	return sorted
}

func chart(counts []audit.Count, kind string, label func(audit.Count) string) []bar {
	objects, totals, longest := map[[2]string]int{}, map[string]int{}, 0
	for _, c := range counts {
		objects[[2]string{label(c), level(c.Mode, c.Excepted)}] += c.Objects
		totals[label(c)] += c.Objects
		longest = max(longest, totals[label(c)])
	}
	var bars []bar
	for _, name := range slices.SortedFunc(maps.Keys(totals), byCountThenText(totals)) {
		b := bar{Label: name, Anchor: anchor(kind, name), Total: totals[name]}
		for _, l := range levels {
			if n := objects[[2]string{name, l}]; n > 0 {
				b.Segments = append(b.Segments, segment{l, n, 100 * float64(n) / float64(longest)})
			}
		}
		bars = append(bars, b)
	}
	return bars
}
