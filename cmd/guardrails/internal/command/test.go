package command

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/check"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
)

// caseResult is an element of the output of `guardrails test -o json`.
type caseResult struct {
	policy.CaseResult
	Passed bool `json:"passed"`
}

func newTest() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test DIR...",
		Short: "Run the test cases of own rules and ValidatingAdmissionPolicies, without a cluster",
		Long: `Run every cases.yaml and *.cases.yaml under a folder. A case passes if both its
verdict and its message are as expected.

Exit status: 0 all pass, 1 one fails, 2 a suite could not be run.`,
		Example: "  guardrails test policies/",
	}
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, roots []string) error {
		if len(roots) == 0 {
			return errors.New("name a folder that holds cases.yaml files")
		}
		results, failed := []caseResult{}, 0
		var errs []error
		for _, root := range roots {
			found, err := policy.RunTests(cmd.Context(), root, check.OwnRules)
			errs = append(errs, err)
			for _, result := range found {
				if results = append(results, caseResult{result, result.Passed()}); !result.Passed() {
					failed++
				}
			}
		}
		if output.value == "json" {
			errs = append(errs, report.JSON(cmd.OutOrStdout(), results))
		} else if len(results) > 0 {
			writeCases(cmd.OutOrStdout(), results, failed)
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		return outcome(false, failed > 0)
	}
	return cmd
}

func writeCases(w io.Writer, results []caseResult, failed int) {
	describe := func(o policy.Outcome) string {
		return report.Plain(strings.TrimSpace(string(o.Verdict) + " " + o.Message))
	}
	for _, r := range results {
		if !r.Passed {
			fmt.Fprintf(w, "FAIL %s: %s\n  want: %s\n  got:  %s\n", report.Plain(r.File), report.Plain(r.Name), describe(r.Want), describe(r.Got))
		}
	}
	fmt.Fprintf(w, "%s: %d passed, %d failed\n", report.Count(len(results), "case"), len(results)-failed, failed)
}
