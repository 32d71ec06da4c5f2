package reporter

import (
	"testing"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func TestAReportIsCappedButItsSummaryIsNot(t *testing.T) {
	in := audit.Subject{Namespace: "big"}
	findings := []audit.Finding{{Subject: in, Mode: rules.Audit}, {Subject: in, Mode: rules.Deny, Excepted: true}}
	for range maxResults {
		findings = append(findings, audit.Finding{Subject: in, Mode: rules.Deny})
	}
	got := byNamespace(&audit.Report{Findings: findings}, metav1.OwnerReference{})["big"]
	if want := (openreports.ReportSummary{Fail: maxResults, Warn: 1, Skip: 1}); got.Summary != want || len(got.Results) != maxResults {
		t.Errorf("summary %+v with %d results, want %+v with %d", got.Summary, len(got.Results), want, maxResults)
	}
}
