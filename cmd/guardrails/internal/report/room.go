package report

import (
	"io"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/placement"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

func roomTable(w io.Writer, rooms []placement.Room) {
	Table(w, []string{"NODE", "FREE CPU NOW", "AFTER", "FREE MEMORY NOW", "AFTER"}, rooms, func(r placement.Room) []string {
		cpu, memory := gaugeOf("cpu", r.CPU), gaugeOf("memory", r.Memory)
		return []string{r.Node, cpu.FreeBefore, cpu.FreeAfter, memory.FreeBefore, memory.FreeAfter}
	})
}

// A gauge is one resource of a node, as a bar: what stays, and then what comes or goes. Widths are percentages.
type gauge struct {
	Resource, Allocatable, FreeBefore, FreeAfter string
	Stays, Comes, Goes                           float64
	Overfull                                     bool
}

func gaugeOf(resource string, g placement.Gauge) gauge {
	brief := func(amount int64) string {
		if amount < 0 {
			return "-" + state.Line{Resource: resource}.Brief(-amount)
		}
		return state.Line{Resource: resource}.Brief(amount)
	}
	width := func(amount int64) float64 {
		return 100 * float64(max(amount, 0)) / float64(max(g.Allocatable, g.Before, g.After, 1))
	}
	return gauge{
		Resource: resource, Allocatable: brief(g.Allocatable), FreeBefore: brief(g.Allocatable - g.Before), FreeAfter: brief(g.Allocatable - g.After),
		Stays: width(min(g.Before, g.After)), Comes: width(g.After - g.Before), Goes: width(g.Before - g.After), Overfull: g.After > g.Allocatable,
	}
}
