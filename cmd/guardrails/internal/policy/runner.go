package policy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// verdicts are in order of precedence.
var verdicts = []rules.Mode{rules.Deny, finding.NotEvaluated, rules.Warn, rules.Audit, Allow}

// Outcome is the strongest level among a request's findings, with the messages of that level, one a line.
type Outcome struct {
	Verdict rules.Mode `json:"verdict"`
	Message string     `json:"message,omitempty"`
}

// CaseResult is what became of one case.
type CaseResult struct {
	File string  `json:"file"`
	Name string  `json:"name"`
	Want Outcome `json:"want"`
	Got  Outcome `json:"got"`
}

// Passed reports whether both verdict and message were as expected.
func (r CaseResult) Passed() bool { return r.Want == r.Got }

// FindSuites returns the files named cases.yaml or *.cases.yaml under a folder, or the path itself if it is a file.
func FindSuites(root string) ([]string, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{root}, nil
	}
	var paths []string
	// The trailing separator makes the walk enter a root that is a symbolic link.
	err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix("."+entry.Name(), ".cases.yaml") {
			paths = append(paths, path)
		}
		return err
	})
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%s holds no cases.yaml or *.cases.yaml", root)
	}
	return paths, err
}

// A Judge says what something other than the policies makes of a suite's requests.
type Judge func(context.Context, Request) ([]finding.Finding, error)

// RunTests runs every suite under a folder, by its policies and by a judge from each of others. The error names the suites that could not be run;
// the results of the others are returned with it.
func RunTests(ctx context.Context, root string, others ...func(*Suite) (Judge, error)) ([]CaseResult, error) {
	paths, err := FindSuites(root)
	if err != nil {
		return nil, err
	}
	var results []CaseResult
	var problems []error
	for _, path := range paths {
		found, err := runSuite(ctx, path, others)
		results, problems = append(results, found...), append(problems, err)
	}
	return results, errors.Join(problems...)
}

func runSuite(ctx context.Context, path string, others []func(*Suite) (Judge, error)) ([]CaseResult, error) {
	suite, err := LoadSuite(path)
	if err != nil {
		return nil, err
	}
	evaluator, err := NewEvaluator(suite.Set)
	if err == nil {
		err = evaluator.Compile()
	}
	judges := []Judge{evaluator.Evaluate}
	for _, other := range others {
		judge, judgeErr := other(suite)
		judges, err = append(judges, judge), errors.Join(err, judgeErr)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var results []CaseResult
	for _, c := range suite.Cases {
		var found []finding.Finding
		for _, judge := range judges {
			findings, err := judge(ctx, c.Request)
			if err != nil {
				return results, fmt.Errorf("%s: case %q: %w", path, c.Name, err)
			}
			found = append(found, findings...)
		}
		results = append(results, CaseResult{File: path, Name: c.Name, Want: c.Want(), Got: OutcomeOf(found)})
	}
	return results, nil
}

// Want is the outcome that the case expects.
func (c *Case) Want() Outcome {
	return Outcome{Verdict: c.Verdict, Message: strings.TrimSpace(c.Message)}
}

// OutcomeOf sums up the results of one request.
func OutcomeOf(results []finding.Finding) Outcome {
	for _, verdict := range verdicts {
		var messages []string
		for _, result := range results {
			if result.Level == verdict {
				messages = append(messages, result.Message)
			}
		}
		if len(messages) > 0 {
			return Outcome{Verdict: verdict, Message: strings.Join(messages, "\n")}
		}
	}
	return Outcome{Verdict: Allow}
}
