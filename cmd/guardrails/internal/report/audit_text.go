package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// AuditText writes the findings by tenant and rule, and then the summaries, which is what stays on the screen.
func AuditText(w io.Writer, r *audit.Report) error {
	out := bufio.NewWriter(w)
	for _, group := range groupBy(r.Findings, func(f audit.Finding) [2]string { return [2]string{f.Tenant, f.Rule} }) {
		fmt.Fprintf(out, "%s, %s:\n", Plain(tenantName(group[0].Tenant)), Plain(group[0].Rule))
		for _, f := range group {
			fmt.Fprintf(out, "  %s: %s: %s\n", level(f.Mode, f.Excepted), Name(f.Kind, f.Namespace, f.Name), Plain(detail(f)))
		}
		fmt.Fprintln(out)
	}
	Table(out, []string{"TENANT", "RULE", "MODE", "OBJECTS"}, r.Counts, func(c audit.Count) []string {
		return []string{tenantName(c.Tenant), c.Rule, level(c.Mode, c.Excepted), fmt.Sprint(c.Objects)}
	})
	Table(out, []string{"NAMESPACE", "QUOTA", "RESOURCE", "USED", "LIMIT", "USE"}, r.Quotas, func(q audit.QuotaUse) []string {
		return []string{q.Namespace, q.Quota, q.Resource, q.Line.Brief(q.Line.Used), q.Line.Brief(q.Line.Hard), quotaUse(q)}
	})
	Table(out, []string{"TENANT", "VM IN THE WAY OF AN UPGRADE", "WHY"}, r.Upgrade.Blockers, func(b audit.Blocker) []string {
		return []string{tenantName(b.Tenant), b.Namespace + "/" + b.Name, reasons(b)}
	})
	Table(out, []string{"VOLUME WITH ONE REPLICA"}, r.Upgrade.Volumes, func(name string) []string { return []string{name} })
	writeUnevaluated(out, r.Unevaluated)
	fmt.Fprintf(out, "Upgrade: %s\n%s\n", upgradeAnswer(r.Upgrade, r.Incomplete), audited(r))
	return out.Flush()
}

func writeUnevaluated(w io.Writer, unevaluated []audit.Unevaluated) {
	for _, skipped := range unevaluated {
		fmt.Fprintf(w, "note: [%s] not evaluated: %s (%s)\n", Plain(skipped.Rule), Plain(skipped.Reason), Count(skipped.Objects, "object"))
	}
}

func reasons(b audit.Blocker) string {
	return strings.ReplaceAll(strings.Join(b.Reasons, "; "), rules.StallsMaintenance, "")
}

func amounts(q audit.QuotaUse) string {
	return q.Line.Brief(q.Line.Used) + " of " + q.Line.Brief(q.Line.Hard)
}

// Table writes aligned rows and an empty line, or nothing if there are no rows.
func Table[T any](w io.Writer, header []string, rows []T, cells func(T) []string) {
	if len(rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, strings.Join(header, "\t"))
	for _, row := range rows {
		line := cells(row)
		for i := range line {
			line[i] = Plain(line[i])
		}
		fmt.Fprintln(table, strings.Join(line, "\t"))
	}
	table.Flush()
	fmt.Fprintln(w)
}

func tenantName(tenant string) string { return cmp.Or(tenant, "(no tenant)") }

func level(mode rules.Mode, excepted bool) string {
	if excepted {
		return "excepted"
	}
	return string(mode)
}

// detail is a finding's message for a place that already names the rule.
func detail(f audit.Finding) string {
	text := strings.TrimPrefix(f.Message, "["+f.Rule+"] ")
	if f.Excepted {
		text += " (exception: " + f.Reason + ")"
	}
	return text
}

func quotaUse(q audit.QuotaUse) string {
	if q.Exceeded {
		return fmt.Sprintf("%d%%, exceeded", q.Percent)
	}
	return fmt.Sprintf("%d%%", q.Percent)
}

func audited(r *audit.Report) string {
	return fmt.Sprintf("Audited %s, %s, %s and %s: %s.", Count(r.Objects[object.KindVM], "VM"), Count(r.Objects[object.KindVMI], "instance"),
		Count(r.Objects[object.KindImage], "image"), Count(r.Objects[object.KindPod], "pod"), Count(len(r.Findings), "finding"))
}

func upgradeAnswer(u audit.Upgrade, incomplete []string) string {
	running := Count(u.Running, "running VM")
	var parts []string
	switch {
	case u.Blocked > 0 && u.Stops:
		parts = append(parts, fmt.Sprintf("%d of %s cannot migrate or would lose a disk; Harvester is set to stop those that cannot migrate", u.Blocked, running))
	case u.Blocked > 0:
		parts = append(parts, fmt.Sprintf("%d of %s cannot migrate or would lose a disk; stop or change them first", u.Blocked, running))
	}
	if len(u.Volumes) > 0 {
		parts = append(parts, "Harvester refuses it for "+Count(len(u.Volumes), "volume")+" with one replica")
	}
	switch {
	case len(incomplete) > 0 && len(parts) == 0:
		return "cannot tell, because the audit is incomplete."
	case u.CannotTell != "":
		parts = append(parts, "cannot tell, because "+u.CannotTell)
	case u.Unknown > 0:
		parts = append(parts, fmt.Sprintf("cannot tell for %d of %s, because %s are unknown", u.Unknown, running, strings.Join(u.Lacking, " and ")))
	case len(parts) > 0:
	case u.Running == 0:
		return "no VM is running."
	case u.SingleNode:
		return "there is one node, so it stops all of " + running + "."
	default:
		return "none of " + running + " is known to be in the way."
	}
	return strings.Join(parts, "; ") + "."
}
