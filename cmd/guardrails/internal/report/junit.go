package report

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/check"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

type (
	junitCounts struct {
		Name     string `xml:"name,attr"`
		Tests    int    `xml:"tests,attr"`
		Failures int    `xml:"failures,attr"`
		Errors   int    `xml:"errors,attr"`
		Skipped  int    `xml:"skipped,attr"`
	}
	junitSuites struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suite junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		junitCounts
		Cases []junitCase `xml:"testcase"`
	}
	junitCase struct {
		Name      string        `xml:"name,attr"`
		ClassName string        `xml:"classname,attr"`
		File      string        `xml:"file,attr"`
		Line      int           `xml:"line,attr,omitempty"`
		Failure   *junitMessage `xml:"failure"`
		Error     *junitMessage `xml:"error"`
		Skipped   *junitMessage `xml:"skipped"`
		Output    string        `xml:"system-out,omitempty"`
	}
	junitMessage struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

// CheckJUnit writes one test case an object. What was not evaluated is a skipped case beside it, never a pass.
func CheckJUnit(w io.Writer, r *check.Report) error {
	suite := junitSuite{junitCounts: junitCounts{Name: "guardrails", Failures: r.Summary.Denied, Errors: len(r.Problems), Skipped: r.Summary.NotEvaluated}}
	for _, result := range r.Results {
		judged := junitCase{Name: subject(result), ClassName: result.File, File: result.File, Line: result.Line}
		skipped := judged
		skipped.Name += " (not evaluated)"
		for _, f := range result.Findings {
			line := fmt.Sprintf("%s:%d: %s: %s\n", result.File, f.Line, f.Level, f.Text())
			switch f.Level {
			case rules.Deny:
				judged.Failure = judged.Failure.with(f.Text(), line)
			case finding.NotEvaluated:
				skipped.Skipped = skipped.Skipped.with(f.Text(), line)
			default:
				judged.Output += line
			}
		}
		if suite.Cases = append(suite.Cases, judged); skipped.Skipped != nil {
			suite.Cases = append(suite.Cases, skipped)
		}
	}
	for _, p := range r.Skipped {
		suite.Cases = append(suite.Cases, junitCase{
			Name: fmt.Sprintf("not evaluated at line %d", p.Line), ClassName: p.File, File: p.File, Line: p.Line,
			Skipped: &junitMessage{p.Message, p.Error()},
		})
	}
	for _, p := range r.Problems {
		suite.Cases = append(suite.Cases, junitCase{
			Name: fmt.Sprintf("%s at line %d", inputRule, p.Line), ClassName: p.File, File: p.File, Line: p.Line,
			Error: &junitMessage{p.Message, p.Error()},
		})
	}
	suite.Tests = len(suite.Cases)
	body, err := xml.MarshalIndent(junitSuites{junitCounts: suite.junitCounts, Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, body)
	}
	return err
}

func (m *junitMessage) with(message, line string) *junitMessage {
	if m == nil {
		return &junitMessage{message, line}
	}
	return &junitMessage{m.Message + " | " + message, m.Text + line}
}
