package state

import (
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Pods predicts the pods that KubeVirt would make now for a machine that runs, as it does on the target of a migration.
func (v *View) Pods(m *object.Machine) []Charge {
	return slices.DeleteFunc(v.ns.predict(m.Kind, m.Name, runningOf(m)), func(c Charge) bool {
		return c.Role != roleLauncher && c.Role != roleAttachment
	})
}

// MigrationShortfalls lists the quota bounds that have no room for a machine's second set of pods. Requested is what
// those need beyond Harvester's loan, which covers the guest and its overhead but no sidecar.
func (v *View) MigrationShortfalls(m *object.Machine) (short []Line) {
	pods, lines, limits := podCharges(v.Pods(m)), v.Usage(), m.Spec.Domain.Resources.Limits
	for _, account := range v.ns.accounts {
		for _, b := range account.bounds {
			line := lines[0]
			lines, line.Requested = lines[1:], pods.under(account.quota, &b)
			switch needed := line.Requested > 0; {
			case !needed:
				continue
			case !account.lends(&b, v.Cluster()):
			case line.IsCPU():
				line.Requested -= limits["cpu"].MilliOrZero()
			case limits["memory"] == "":
			case v.Cluster().HarvesterMinor >= 9:
				// From 1.9, Harvester adds whatever memory is still lacking.
				continue
			default:
				line.Requested -= limits["memory"].OrZero() + v.Overhead(m, v.Cluster().OverheadRatio)
			}
			if line.Used+line.Requested > line.Hard+line.Unlent {
				short = append(short, line)
			}
		}
	}
	return short
}

// lends reports whether Harvester raises a bound for the time of a migration.
func (q *quota) lends(b *bound, cluster *Cluster) bool {
	return q.ranchers && !q.noLoans && !cluster.PlainKubeVirt && (b.resource == "limits.cpu" || b.resource == "limits.memory")
}
