package rules_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	auditing "github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

// Once a case's object has been created after all, the audit must say of it what the rule said to the request.
func TestAudit(t *testing.T) {
	earlier, now := metav1.NewTime(time.Unix(1e9, 0)), metav1.Now()
	for _, c := range All() {
		if c.Old != nil || c.ServerOnly || c.NotAudited {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			admission := must.Value(c.Judge())
			var want, got []string
			for _, violation := range admission.Full.Violations {
				if violation.Rule == c.Rule {
					want = append(want, violation.String())
				}
			}
			stored := c.Stored()
			for _, obj := range stored {
				obj.SetCreationTimestamp(earlier)
			}
			c.New.SetCreationTimestamp(now)
			c.New.SetResourceVersion("1")
			auditor := auditing.New(must.Value(config.Parse([]byte(Config(c)))), storeOf(c.Cluster.HarvesterSettings(), stored, objects{c.New}), now.Time)
			created := admission.Object
			*created.Metadata() = *build.Slim(c.New).Metadata()
			auditor.Add(created)
			for _, finding := range auditor.Report().Findings {
				if finding.Rule == c.Rule {
					got = append(got, finding.Message)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("the audit says %q, and admission %q", got, want)
			}
		})
	}
}
