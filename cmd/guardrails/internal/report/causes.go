package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// A cause is one thing that is wrong, with all the objects that have a finding for it.
type cause struct {
	Rule, Level, Text string
	// Label says what a change does to it.
	Label   string
	Objects []string
}

// causesOf states once what an audit says for each VM: a quota that they exceed together, a disk that they share, or the same fault.
func causesOf(findings []audit.Finding, quotas []audit.QuotaUse) (causes []cause) {
	exceeded := map[[2]string]audit.QuotaUse{}
	for _, q := range quotas {
		if q.Exceeded {
			exceeded[[2]string{q.Namespace, q.Quota + " " + q.Resource}] = q
		}
	}
	textOf := func(f audit.Finding) string {
		if q, over := exceeded[[2]string{f.Namespace, f.Key}]; over && f.Rule == "vm-quota" && !f.Excepted {
			return fmt.Sprintf("namespace %q is over %s of quota %q, at %s; stop or shrink VMs, delete unused volumes, or ask for a larger quota",
				q.Namespace, q.Resource, q.Quota, amounts(q))
		} else if f.Rule == rules.PVCSingleWriterID && f.Key == "shared "+f.Value && !f.Excepted {
			return fmt.Sprintf("PVC %q is a disk of several VMs, which can corrupt it; detach it from all but one", f.Namespace+"/"+f.Value)
		}
		return strings.Replace(detail(f), rules.StallsMaintenance, "", 1)
	}
	for _, alike := range groupBy(findings, func(f audit.Finding) [3]string { return [3]string{f.Rule, level(f.Mode, f.Excepted), textOf(f)} }) {
		c := cause{Rule: alike[0].Rule, Level: level(alike[0].Mode, alike[0].Excepted), Text: textOf(alike[0])}
		for _, f := range alike {
			c.Objects = append(c.Objects, shortName(f.Kind, f.Namespace, f.Name))
		}
		c.Objects = slices.Compact(c.Objects)
		causes = append(causes, c)
	}
	return causes
}

// shortName leaves out the kind of a VM, which most objects in a report are.
func shortName(kind, namespace, name string) string {
	return strings.TrimPrefix(Name(kind, namespace, name), "VirtualMachine ")
}

// groupBy keeps the order in which keys first occur.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := index[key]; !seen {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], item)
	}
	return groups
}
