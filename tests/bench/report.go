package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
)

type report struct {
	VMs      int     `json:"vms"`
	VMBytes  int     `json:"vmBytes"`
	Cores    int     `json:"cores"`
	Go       string  `json:"go"`
	BinaryMB float64 `json:"binaryMB"`

	Measurements []*series `json:"measurements"`
	Ratios       []*series `json:"ratios"`

	// MemoryByVMs and MemoryInChurn are MiB, by stored VMs and by seconds.
	MemoryByVMs   []point `json:"memoryByVMs"`
	MemoryInChurn []point `json:"memoryInChurn"`
	ChurnedVMs    int     `json:"churnedVMs"`

	Estate *estateMemory `json:"estate,omitempty"`
}

type point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// series has one value per repeat.
type series struct {
	Measure string    `json:"measure"`
	Server  string    `json:"server"`
	Values  []float64 `json:"values"`
	spread
}

type spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

func spreadOf(values []float64) spread {
	sorted := slices.Sorted(slices.Values(values))
	n := len(sorted)
	return spread{(sorted[(n-1)/2] + sorted[n/2]) / 2, sorted[0], sorted[n-1]}
}

func (r *report) find(measure, server string) *series {
	if at := slices.IndexFunc(r.Measurements, func(s *series) bool { return s.Measure == measure && s.Server == server }); at >= 0 {
		return r.Measurements[at]
	}
	return nil
}

// take returns a function that records the result of a measurement.
func (r *report) take(measure, server string) func(float64, error) error {
	return func(value float64, err error) error {
		if err != nil {
			return fmt.Errorf("%s, %s: %w", server, measure, err)
		}
		s := r.find(measure, server)
		if s == nil {
			s = &series{Measure: measure, Server: server}
			r.Measurements = append(r.Measurements, s)
		}
		s.Values = append(s.Values, value)
		s.spread = spreadOf(s.Values)
		return nil
	}
}

// relate divides within each repeat, and only then takes the spread.
func (r *report) relate(other string) {
	divide := func(label string, a, b *series) {
		if a == nil || b == nil || b.Min == 0 {
			return
		}
		ratio := &series{Measure: a.Measure, Server: label}
		for i := range a.Values {
			ratio.Values = append(ratio.Values, a.Values[i]/b.Values[i])
		}
		ratio.spread = spreadOf(ratio.Values)
		r.Ratios = append(r.Ratios, ratio)
	}
	against := func(measure, a, b string) { divide(a+" / "+b, r.find(measure, a), r.find(measure, b)) }
	for _, base := range []string{floor, plain, other} {
		against(reviewCPU, ours, base)
	}
	divide(fmt.Sprintf("%s, %d VMs / %d", ours, r.VMs, min(smallVMs, r.VMs)), r.find(reviewCPU, ours), r.find(reviewCPUSmall, ours))
	for _, measure := range []string{createReserved, createFree, createRate, statusWrite, labelEdit} {
		against(measure, ours, noWebhook)
		against(measure, other, noWebhook)
		against(measure, both, other)
	}
}

func (r *report) print(out io.Writer) {
	fmt.Fprintf(out, "%d VMs of %d bytes, %d cores, %s; server binary %.1f MB\n", r.VMs, r.VMBytes, r.Cores, r.Go, r.BinaryMB)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, section := range []struct {
		title string
		rows  []*series
	}{{"Measure\tServer", r.Measurements}, {"Ratio\tOf", r.Ratios}} {
		fmt.Fprintf(table, "\t\t\t\n%s\tMedian\tRange\n", section.title)
		var measures []string
		for _, row := range section.rows {
			if !slices.Contains(measures, row.Measure) {
				measures = append(measures, row.Measure)
			}
		}
		for _, measure := range measures {
			for _, row := range section.rows {
				if row.Measure == measure {
					fmt.Fprintf(table, "%s\t%s\t%.2f\t%.2f to %.2f\n", row.Measure, row.Server, row.Median, row.Min, row.Max)
				}
			}
		}
	}
	_ = table.Flush()
	fmt.Fprintln(out)
	for _, p := range r.MemoryByVMs {
		fmt.Fprintf(out, "Idle RSS with %.0f VMs: %.1f MiB\n", p.X, p.Y)
	}
	if m := r.Estate; m != nil {
		fmt.Fprintf(out, "RSS with %d running VMs and %d pods in %d namespaces: %.1f MiB idle, %.1f MiB after an audit, %.1f MiB at its peak\n",
			m.VMs, m.Pods, m.Namespaces, m.IdleMiB, m.AuditedMiB, m.PeakMiB)
	}
	if n := len(r.MemoryInChurn); n > 0 {
		fmt.Fprintf(out, "RSS while %d VMs came and went, median of each fifth:", r.ChurnedVMs)
		for fifth := range slices.Chunk(r.MemoryInChurn, (n+4)/5) {
			var values []float64
			for _, p := range fifth {
				values = append(values, p.Y)
			}
			fmt.Fprintf(out, " %.1f", spreadOf(values).Median)
		}
		fmt.Fprintln(out, " MiB")
	}
}

func (r *report) save(jsonFile, plotFile string) error {
	var errs []error
	if jsonFile != "" {
		encoded, err := json.MarshalIndent(r, "", "  ")
		errs = append(errs, err, os.WriteFile(jsonFile, append(encoded, '\n'), 0o644))
	}
	if plotFile != "" {
		errs = append(errs, os.WriteFile(plotFile, r.plot(), 0o644))
	}
	return errors.Join(errs...)
}
