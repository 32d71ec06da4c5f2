package report

import (
	"cmp"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/check"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/version"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// The part of SARIF 2.1.0 that is used.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name    string      `json:"name"`
				Version string      `json:"version"`
				Rules   []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
	}
	sarifInvocation struct {
		ExecutionSuccessful bool `json:"executionSuccessful"`
	}
	sarifResult struct {
		RuleID       string             `json:"ruleId"`
		Kind         string             `json:"kind,omitempty"`
		Level        string             `json:"level"`
		Message      sarifText          `json:"message"`
		Locations    []sarifLocation    `json:"locations"`
		Suppressions []sarifSuppression `json:"suppressions,omitempty"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifLocation struct {
		PhysicalLocation struct {
			ArtifactLocation struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
	sarifSuppression struct {
		Kind          string `json:"kind"`
		Justification string `json:"justification"`
	}
)

// inputRule stands for input that could not be used, in the formats that need a rule for everything.
const inputRule = "unusable-input"

// CheckSARIF writes SARIF 2.1.0, which code-scanning services show on the lines of a pull request.
func CheckSARIF(w io.Writer, r *check.Report) error {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{len(r.Problems) == 0}}}
	driver := &run.Tool.Driver
	driver.Name, driver.Version = "guardrails", version.Version
	for _, rule := range rules.All() {
		driver.Rules = append(driver.Rules, sarifRule{rule.ID, sarifText{rule.Summary}})
	}
	add := func(result sarifResult, summary string) {
		if !slices.ContainsFunc(driver.Rules, func(rule sarifRule) bool { return rule.ID == result.RuleID }) {
			driver.Rules = append(driver.Rules, sarifRule{result.RuleID, sarifText{summary}})
		}
		run.Results = append(run.Results, result)
	}
	levels := map[rules.Mode]string{rules.Deny: "error", rules.Warn: "warning", finding.NotEvaluated: "none"}
	for _, result := range r.Results {
		for _, f := range result.Findings {
			entry := sarifResult{
				RuleID: f.Rule, Level: cmp.Or(levels[f.Level], "note"),
				Message: sarifText{describe(result, f)}, Locations: locate(result.File, f.Line),
			}
			switch f.Level {
			case finding.NotEvaluated:
				entry.Kind = "open"
			case finding.Excepted:
				entry.Suppressions = []sarifSuppression{{"external", f.Reason}}
			}
			add(entry, f.Rule)
		}
	}
	for _, p := range r.Problems {
		add(sarifResult{RuleID: inputRule, Level: "error", Message: sarifText{p.Message}, Locations: locate(p.File, p.Line)},
			"Every document can be read as a Kubernetes object.")
	}
	return JSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func locate(file string, line int) []sarifLocation {
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(file))}
	switch {
	case file == manifest.Stdin:
		uri.Path = "stdin"
	case filepath.IsAbs(file):
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	var location sarifLocation
	location.PhysicalLocation.ArtifactLocation.URI = uri.String()
	location.PhysicalLocation.Region.StartLine = max(line, 1)
	return []sarifLocation{location}
}
