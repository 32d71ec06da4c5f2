package report

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/check"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/version"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// The part of SARIF 2.1.0 that GitHub's code scanning supports, with all that it requires.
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
		FullDescription  sarifText `json:"fullDescription"`
		Help             sarifText `json:"help"`
	}
	sarifInvocation struct {
		ExecutionSuccessful bool          `json:"executionSuccessful"`
		Notifications       []sarifResult `json:"toolExecutionNotifications,omitempty"`
	}
	// A notification is a result without a rule and a fingerprint.
	sarifResult struct {
		RuleID       string            `json:"ruleId,omitempty"`
		Level        string            `json:"level"`
		Message      sarifText         `json:"message"`
		Locations    []sarifLocation   `json:"locations"`
		Fingerprints map[string]string `json:"partialFingerprints,omitempty"`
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
				StartLine   int `json:"startLine"`
				StartColumn int `json:"startColumn"`
				EndLine     int `json:"endLine"`
				EndColumn   int `json:"endColumn"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
)

// inputRule stands for input that could not be used, in the formats that need a rule for everything.
const inputRule = "unusable-input"

// CheckSARIF writes SARIF 2.1.0, which code-scanning services show on the lines of a pull request. They open an alert for
// every result, so what is excepted or was not evaluated is a notification instead.
func CheckSARIF(w io.Writer, r *check.Report) error {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{ExecutionSuccessful: len(r.Problems) == 0}}}
	driver := &run.Tool.Driver
	driver.Name, driver.Version = "guardrails", version.Version
	declare := func(id, summary, help string) {
		if !slices.ContainsFunc(driver.Rules, func(rule sarifRule) bool { return rule.ID == id }) {
			driver.Rules = append(driver.Rules, sarifRule{id, sarifText{summary}, sarifText{summary}, sarifText{help}})
		}
	}
	for _, rule := range rules.All() {
		declare(rule.ID, rule.Summary, "The message ends with the remedy. For the rule's settings, run: guardrails rules "+rule.ID)
	}
	occurrences := map[string]int{}
	// An alert keeps its identity when lines move, and when the numbers in its message change.
	add := func(result sarifResult, identity ...string) {
		hash := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q", result.RuleID, identity)))
		occurrences[hash]++
		result.Fingerprints = map[string]string{"primaryLocationLineHash": fmt.Sprintf("%s:%d", hash, occurrences[hash])}
		run.Results = append(run.Results, result)
	}
	notify := func(level, message, file string, line int) {
		notifications := &run.Invocations[0].Notifications
		*notifications = append(*notifications, sarifResult{Level: level, Message: sarifText{message}, Locations: locate(file, line)})
	}
	levels := map[rules.Mode]string{rules.Deny: "error", rules.Warn: "warning", rules.Audit: "note"}
	for _, result := range r.Results {
		for _, f := range result.Findings {
			if levels[f.Level] == "" {
				notify("note", describe(result, f), result.File, f.Line)
				continue
			}
			declare(f.Rule, f.Rule, "This is a rule of the cluster's administrators. Ask them, or run: guardrails explain")
			add(sarifResult{RuleID: f.Rule, Level: levels[f.Level], Message: sarifText{describe(result, f)}, Locations: locate(result.File, f.Line)}, subject(result), f.Field)
		}
	}
	for _, p := range r.Skipped {
		notify("warning", "not evaluated: "+p.Message, p.File, p.Line)
	}
	for _, p := range r.Problems {
		declare(inputRule, "Every document can be read as a Kubernetes object.", "Correct the file, or name it in .guardrailsignore.")
		add(sarifResult{RuleID: inputRule, Level: "error", Message: sarifText{p.Message}, Locations: locate(p.File, p.Line)}, p.File)
	}
	return JSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

// locate makes a path relative where it can, since a service knows files by their place in the repository.
func locate(file string, line int) []sarifLocation {
	if relative, err := filepath.Rel(manifest.Absolute("."), file); err == nil && filepath.IsLocal(relative) {
		file = relative
	}
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(file))}
	switch {
	case file == manifest.Stdin || file == "-":
		uri.Path = "stdin"
	case filepath.IsAbs(file):
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	var location sarifLocation
	location.PhysicalLocation.ArtifactLocation.URI = uri.String()
	// The region is the whole line.
	region := &location.PhysicalLocation.Region
	region.StartLine, region.StartColumn, region.EndLine, region.EndColumn = max(line, 1), 1, max(line, 1)+1, 1
	return []sarifLocation{location}
}
