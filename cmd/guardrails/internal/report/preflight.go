package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/preflight"
)

var effects = map[preflight.Effect]string{preflight.Refuse: "Harvester refuses", preflight.Wait: "the drain waits", preflight.PowerOff: "it is powered off"}

// PreflightText writes the blockers by tenant, and the answer last, which is what stays on the screen.
func PreflightText(w io.Writer, r *preflight.Report) error {
	out := bufio.NewWriter(w)
	for _, t := range obstaclesByTenant(r.Blockers) {
		fmt.Fprintf(out, "%s:\n", Plain(tenantName(t.Name)))
		for _, c := range t.Causes {
			fmt.Fprintf(out, "  %s: %s\n    why: %s\n    remedy: %s\n", effects[c.Effect], strings.Join(c.Objects, ", "), Plain(c.Reason), Plain(c.Remedy))
		}
		fmt.Fprintln(out)
	}
	if r.Node != "" {
		Table(out, []string{"TENANT", "VM", "FITS ON"}, r.Moves, func(m preflight.Move) []string {
			return []string{tenantName(m.Tenant), m.Namespace + "/" + m.Name, m.To}
		})
		roomTable(out, r.Nodes)
	}
	for _, remark := range r.Notes {
		fmt.Fprintf(out, "note: %s\n", Plain(remark))
	}
	for _, gap := range r.NotChecked {
		fmt.Fprintf(out, "not checked: %s: %s\n", Plain(gap.What), Plain(gap.Why))
	}
	fmt.Fprintf(out, "%s: %s\n", Plain(question(r)), preflightAnswer(r))
	return out.Flush()
}

// An obstacle is the blockers that have one cause.
type obstacle struct {
	preflight.Blocker
	Objects []string
}

type tenantObstacles struct {
	Name     string
	Blockers int
	Causes   []obstacle
}

func obstaclesByTenant(all []preflight.Blocker) (tenants []tenantObstacles) {
	for _, blockers := range groupBy(all, func(b preflight.Blocker) string { return b.Tenant }) {
		t := tenantObstacles{Name: blockers[0].Tenant, Blockers: len(blockers)}
		for _, alike := range groupBy(blockers, func(b preflight.Blocker) [3]string { return [3]string{b.Reason, string(b.Effect), b.Remedy} }) {
			c := obstacle{Blocker: alike[0]}
			for _, b := range alike {
				c.Objects = append(c.Objects, shortName(b.Kind, b.Namespace, b.Name))
			}
			t.Causes = append(t.Causes, c)
		}
		tenants = append(tenants, t)
	}
	return tenants
}

func question(r *preflight.Report) string {
	if r.Node == "" {
		return "Upgrade"
	}
	return "Drain of " + r.Node
}

func preflightAnswer(r *preflight.Report) string {
	unchecked := Count(len(r.NotChecked), "thing") + " could not be checked."
	switch r.Verdict {
	case preflight.Blocked:
		return fmt.Sprintf("%s in the way, with %s to move; %s", Count(len(r.Blockers), "blocker"), Count(r.Running, "running VM"), unchecked)
	case preflight.Unknown:
		return "cannot tell. No blocker was found, but too little is known; " + unchecked
	}
	return fmt.Sprintf("nothing that was checked is in the way, with %s to move; %s", Count(r.Running, "running VM"), unchecked)
}

// PreflightHTML writes one page that has no script and loads nothing.
func PreflightHTML(w io.Writer, r *preflight.Report) error {
	page := struct {
		*preflight.Report
		Question, Answer string
		Effects          map[string]int
		Tenants          []tenantObstacles
	}{r, question(r), preflightAnswer(r), map[string]int{}, obstaclesByTenant(r.Blockers)}
	for _, b := range r.Blockers {
		page.Effects[string(b.Effect)]++
	}
	return writePage(w, "preflight.html", page)
}
