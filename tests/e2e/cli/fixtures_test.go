package cli

import (
	"cmp"
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/fixtures"
)

func manifestsOf(t *testing.T, resourceVersion string, objects ...client.Object) string {
	var text []byte
	for _, obj := range objects {
		copied := fixtures.Unstructured(obj)
		copied.SetResourceVersion(resourceVersion)
		text = slices.Concat(text, []byte("---\n"), must.Value(yaml.Marshal(copied)))
	}
	return file(t, string(text))
}

// tests/e2e/rules holds a real API server to Case.Judge, word for word. This holds check to the same words, which
// spares a second cluster.
func TestFixturesGetOneVerdict(t *testing.T) {
	for _, c := range fixtures.All() {
		// A manifest can say neither that it is deleted nor who sends it.
		if c.New == nil || c.ServerOnly {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			state := manifestsOf(t, "1", slices.Concat(fixtures.Seed(), fixtures.Shared(), c.Cluster.HarvesterSettings(), c.Stored())...)
			report := decoded[checkReport](t, piped(t, fixtures.Config(c), "check", manifestsOf(t, "", c.New), "--state", state, "--complete", "--config", "-", "-o", "json"))
			if len(report.Problems) > 0 || len(report.Results) != 1 || report.Summary.NotEvaluated > 0 {
				t.Fatalf("%+v", report)
			}
			server, result := must.Value(c.Judge()), report.Results[0]
			// The sandbox lacks Harvester's mutator, which check applies. The random cases compare the two with it.
			want := cmp.Or(c.WantMutated, &fixtures.Want{Verdict: server.Verdict, Says: server.Lines})
			level := map[fixtures.Verdict]string{
				fixtures.Deny: "deny", fixtures.Retry: "deny", fixtures.Audit: "audit", fixtures.Warn: "warn", fixtures.Allow: "warn",
			}[want.Verdict]
			var lines []string
			for _, f := range result.Findings {
				if f.Level == level {
					lines = append(lines, f.Message)
				}
			}
			agrees := slices.Equal(lines, want.Says)
			if c.WantMutated != nil {
				agrees = want.Check(want.Verdict, lines) == nil
			}
			if !agrees || result.Allowed != want.Verdict.Admits() {
				t.Errorf("check: allowed %t, %q\nwant:  %s, %q", result.Allowed, lines, want.Verdict, want.Says)
			}
		})
	}
}
