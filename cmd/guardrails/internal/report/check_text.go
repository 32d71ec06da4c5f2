package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/check"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
)

// CheckText writes one line a finding, in the "file:line:" form that editors and CI systems link. It only counts
// the problems with the input, which belong on standard error.
func CheckText(w io.Writer, r *check.Report) error {
	out := bufio.NewWriter(w)
	skipped := map[string]int{}
	for _, result := range r.Results {
		for _, f := range result.Findings {
			if f.Level == finding.NotEvaluated && f.Rule != check.VariablesRule {
				skipped[f.Text()]++
				continue
			}
			fmt.Fprintf(out, "%s:%d: %s: %s\n", Plain(result.File), f.Line, f.Level, describe(result, f))
		}
	}
	const mostSkipped, mostReasons = 30, 10
	for _, p := range r.Skipped[:min(len(r.Skipped), mostSkipped)] {
		fmt.Fprintf(out, "%s:%d: %s: %s\n", Plain(p.File), max(p.Line, 1), finding.NotEvaluated, Plain(p.Message))
	}
	if more := len(r.Skipped) - mostSkipped; more > 0 {
		fmt.Fprintf(out, "note: %d more inputs were not evaluated; -o json lists them\n", more)
	}
	for i, message := range slices.SortedFunc(maps.Keys(skipped), byCountThenText(skipped)) {
		if i == mostReasons {
			fmt.Fprintf(out, "note: %d more reasons for not evaluating a rule; -o json lists them\n", len(skipped)-i)
			break
		}
		fmt.Fprintf(out, "note: %s (%s)\n", Plain(message), Count(skipped[message], "object"))
	}
	s := r.Summary
	fmt.Fprintf(out, "%s checked: %d denied, %d warned", Count(s.Checked, "object"), s.Denied, s.Warned)
	if partly := s.NotEvaluated - len(r.Skipped); partly > 0 {
		fmt.Fprintf(out, ", %d not fully evaluated (see --state, --old and --cluster)", partly)
	}
	if len(r.Skipped) > 0 {
		fmt.Fprintf(out, "; %s not evaluated", Count(len(r.Skipped), "input"))
	}
	if s.Unrelated > 0 {
		fmt.Fprintf(out, "; no rule applies to %d more", s.Unrelated)
	}
	if len(r.Problems) > 0 {
		fmt.Fprintf(out, "; %s in the input", Count(len(r.Problems), "error"))
	}
	fmt.Fprintln(out)
	return out.Flush()
}

func byCountThenText(counts map[string]int) func(a, b string) int {
	return func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
}

func subject(result check.Result) string {
	name := Name(result.Kind, result.Namespace, result.Name)
	if result.Via != "" {
		name += " (" + Plain(result.Via) + ")"
	}
	return name
}

func describe(result check.Result, f finding.Finding) string {
	text := subject(result) + ": " + Plain(f.Text())
	if f.Level == finding.Excepted {
		text += " (exception: " + Plain(f.Reason) + ")"
	}
	return text
}
