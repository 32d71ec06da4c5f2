package state

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Line is one bound of one quota.
type Line struct {
	Quota string
	// Resource is spelled as in the quota.
	Resource string
	// Hard leaves out Lent, the room that Harvester has added for migrations under way.
	Hard, Lent int64
	// Unlent is the part of Lent that Harvester has noted on the quota and not yet added to it. Hard is too low by that.
	Unlent int64
	// Used is what stored objects are charged, or will be once their pods and claims exist.
	Used int64
	// Reserved is what admitted writes add that are not stored yet.
	Reserved int64
	// Requested is the share of the machine asked about, which Used and Reserved then leave out.
	Requested int64
}

// IsCPU reports whether the amounts are millicores.
func (l Line) IsCPU() bool { return isCPU(l.Resource) }

// IsMemory reports whether the line bounds ordinary memory.
func (l Line) IsMemory() bool { return strings.HasSuffix("."+l.Resource, ".memory") }

// IsStorage reports whether the line bounds claims, by size or by number.
func (l Line) IsStorage() bool {
	return strings.HasSuffix(l.Resource, "requests.storage") || strings.HasSuffix(l.Resource, "persistentvolumeclaims")
}

// Format writes one of the line's amounts in its unit.
func (l Line) Format(amount int64) string {
	switch {
	case l.IsCPU():
		return object.FormatMilli(amount)
	case l.IsMemory(), strings.HasSuffix(l.Resource, "storage"), strings.Contains(l.Resource, "hugepages-"):
		return object.FormatBytes(amount)
	}
	return strconv.FormatInt(amount, 10)
}

// Brief writes an amount for a report, where the order of magnitude matters more than the last digit.
func (l Line) Brief(amount int64) string {
	if l.IsCPU() {
		return strconv.FormatFloat(float64(amount)/1000, 'f', -1, 64)
	}
	exact := l.Format(amount)
	if !strings.HasSuffix(exact, "Mi") || amount < object.Gi {
		return exact
	}
	return strconv.FormatFloat(float64(amount)/float64(object.Gi), 'f', 1, 64) + "Gi"
}

// Usage lists the namespace's quota bounds, by quota and resource.
func (v *View) Usage() []Line { return v.lines(v.newSheet()) }

// Budget is Usage as it would be with m in the place of its stored self.
func (v *View) Budget(m *object.Machine) []Line {
	if len(v.ns.accounts) == 0 {
		return nil
	}
	sheet := v.newSheet()
	sheet.add(used, -1, v.ns.workloadCharges(m.Name).under)
	share := v.ns.predict(m.Kind, m.Name, runningOf(m))
	// A volume that was plugged into the instance alone is not in the VM's spec, and lasts as long as the instance.
	if vmi := lookup[machine](v.ns, object.KindVMI, m.Name); m.Runs && m.Kind == object.KindVM && vmi != nil {
		share = append(share, v.ns.predictAttachments(m.Name, vmi.running)...)
	}
	sheet.add(requested, +1, share.under)

	// Of the writes to one object at most one is stored on each base version, and each is
	// judged against the rest of the namespace. So a machine's own reservations do not count.
	var reservedTemplates []object.Storage
	for name, reservations := range v.reserved {
		if name == m.Name {
			continue
		}
		charges := v.ns.workloadCharges(name)
		sheet.add(reserved, -1, charges.under)
		for _, reservation := range reservations {
			charges = append(charges, reservation.Pods...)
			reservedTemplates = append(reservedTemplates, reservation.Templates...)
		}
		sheet.add(reserved, +1, charges.under)
	}
	slices.SortFunc(reservedTemplates, func(a, b object.Storage) int { return strings.Compare(a.Claim, b.Claim) })

	// grow counts what sorted templates add to the charge for their claims, as it is without m.
	grow := func(column column, sign int64, templates []object.Storage) {
		for len(templates) > 0 {
			claim := templates[0].Claim
			more, others := templatesFor(templates, claim), v.ns.templates(claim, m.Name)
			sheet.add(column, -sign, v.ns.claimCharges(claim, others).under)
			sheet.add(column, sign, v.ns.claimCharges(claim, append(more, others...)).under)
			templates = templates[len(more):]
		}
	}
	if stored := lookup[machine](v.ns, object.KindVM, m.Name); stored != nil && m.Kind == object.KindVM {
		grow(used, -1, stored.templates)
	}
	grow(reserved, +1, reservedTemplates)
	grow(requested, +1, m.Planned)
	return v.lines(sheet)
}

// Reservers names the other machines whose reservations count under a line's bound, and says how long the
// last of those can still take to end. That is 0 if it is not known.
func (v *View) Reservers(m *object.Machine, line Line) (names []string, left time.Duration) {
	q := lookup[quota](v.ns, object.KindQuota, line.Quota)
	b := &q.bounds[slices.IndexFunc(q.bounds, func(b bound) bool { return b.written == line.Resource })]
	for name, reservations := range v.reserved {
		stored := v.ns.workloadCharges(name)
		for _, r := range reservations {
			adds := slices.Concat(stored, r.Pods).under(q, b) > stored.under(q, b) ||
				slices.ContainsFunc(r.Templates, func(template object.Storage) bool {
					others := v.ns.templates(template.Claim, m.Name)
					return v.ns.claimCharges(template.Claim, append(others, template)).under(q, b) > v.ns.claimCharges(template.Claim, others).under(q, b)
				})
			if adds && name != m.Name {
				names, left = append(names, name), max(left, r.left)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), left
}

type column int

const (
	used column = iota
	reserved
	requested
)

// sheet is a scratch copy of a namespace's totals.
type sheet []struct {
	*quota
	columns [3][]total
}

func (v *View) newSheet() sheet {
	s := make(sheet, len(v.ns.accounts))
	for i, account := range v.ns.accounts {
		s[i].quota = account.quota
		s[i].columns = [3][]total{slices.Clone(account.used), make([]total, len(account.used)), make([]total, len(account.used))}
	}
	return s
}

func (s sheet) add(column column, sign int64, c cost) {
	for _, account := range s {
		account.add(account.columns[column], sign, c)
	}
}

func (v *View) lines(s sheet) []Line {
	var n int
	for _, account := range s {
		n += len(account.bounds)
	}
	lines := slices.Grow([]Line(nil), n)
	for _, account := range s {
		for i, bound := range account.bounds {
			lines = append(lines, Line{
				Quota: account.name, Resource: bound.written,
				Hard: max(bound.hard-bound.lent, 0), Lent: bound.lent, Unlent: v.unlent(account.quota, &bound),
				Used: account.columns[used][i].value(), Reserved: account.columns[reserved][i].value(), Requested: account.columns[requested][i].value(),
			})
		}
	}
	return lines
}

// unlent tells a half-written loan by the limit, which Harvester's second write sets to the ceiling plus all loans.
func (v *View) unlent(q *quota, b *bound) int64 {
	if b.lent == 0 || !q.ranchers {
		return 0
	}
	info := lookup[namespaceInfo](v.ns, object.KindNamespace, v.ns.name)
	if info == nil {
		return 0
	}
	return max(min(info.ceilings[b.resource], b.hard)-max(b.hard-b.lent, 0), 0)
}
