package report

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"maps"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/internal/version"
)

//go:embed audit.html
var auditPage string

var levels = []string{"deny", "warn", "audit", "excepted"}

// A bar is one row of a chart: a label, and a segment for each level that occurs.
type bar struct {
	Label    string
	Total    int
	Segments []segment
}

type segment struct {
	Level   string
	Objects int
	// Width is a percentage of the longest bar.
	Width float64
}

type namespaceQuotas struct {
	Namespace, Tenant string
	Lines             []audit.QuotaUse
	fullest           int
}

type page struct {
	*audit.Report
	Version, Audited, UpgradeAnswer string
	Totals                          map[string]int
	ByRule, ByTenant                []bar
	Namespaces                      []namespaceQuotas
	Groups                          []findingGroup
}

// AuditHTML writes one page that has no script and loads nothing.
func AuditHTML(w io.Writer, r *audit.Report) error {
	layout, err := template.New("audit").Funcs(template.FuncMap{
		"tenant": tenantName, "level": level, "detail": detail, "use": quotaUse, "count": Count,
		"capped": func(percent int) int { return min(percent, 100) },
	}).Parse(auditPage)
	if err != nil {
		return err
	}
	p := page{
		Report: r, Version: version.Version, Audited: audited(r), UpgradeAnswer: upgradeAnswer(r),
		Totals:     map[string]int{},
		ByRule:     chart(r.Counts, func(c audit.Count) string { return c.Rule }),
		ByTenant:   chart(r.Counts, func(c audit.Count) string { return tenantName(c.Tenant) }),
		Namespaces: fullestFirst(r.Quotas), Groups: groupFindings(r.Findings),
	}
	for _, c := range r.Counts {
		p.Totals[level(c.Mode, c.Excepted)] += c.Objects
	}
	return layout.Execute(w, p)
}

func chart(counts []audit.Count, label func(audit.Count) string) []bar {
	objects, totals, longest := map[[2]string]int{}, map[string]int{}, 0
	for _, c := range counts {
		objects[[2]string{label(c), level(c.Mode, c.Excepted)}] += c.Objects
		totals[label(c)] += c.Objects
		longest = max(longest, totals[label(c)])
	}
	var bars []bar
	for _, name := range slices.SortedFunc(maps.Keys(totals), byCountThenText(totals)) {
		b := bar{Label: name, Total: totals[name]}
		for _, l := range levels {
			if n := objects[[2]string{name, l}]; n > 0 {
				b.Segments = append(b.Segments, segment{l, n, 100 * float64(n) / float64(longest)})
			}
		}
		bars = append(bars, b)
	}
	return bars
}

func fullestFirst(sorted []audit.QuotaUse) []namespaceQuotas {
	var all []namespaceQuotas
	for _, q := range sorted {
		if len(all) == 0 || all[len(all)-1].Namespace != q.Namespace {
			all = append(all, namespaceQuotas{Namespace: q.Namespace, Tenant: q.Tenant})
		}
		last := &all[len(all)-1]
		last.Lines, last.fullest = append(last.Lines, q), max(last.fullest, q.Percent)
	}
	slices.SortStableFunc(all, func(a, b namespaceQuotas) int { return cmp.Compare(b.fullest, a.fullest) })
	return all
}
