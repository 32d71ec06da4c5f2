package rules_test

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

type checkReport struct {
	Summary  struct{ NotEvaluated int }
	Problems []struct{ Message string }
	Results  []struct {
		Allowed  bool
		Findings []struct{ Level, Message string }
	}
}

func manifestsOf(t *testing.T, resourceVersion string, objects ...client.Object) string {
	var text []byte
	for _, obj := range objects {
		copied := Unstructured(obj)
		copied.SetResourceVersion(resourceVersion)
		text = slices.Concat(text, []byte("---\n"), must.Value(yaml.Marshal(copied)))
	}
	path := filepath.Join(t.TempDir(), "input.yaml")
	must.Succeed(t, os.WriteFile(path, text, 0o600))
	return path
}

// TestServer holds a real API server to Case.Judge, word for word. This holds check to the same words.
func TestCLI(t *testing.T) {
	program := must.Value(tools.Build(t.Context(), must.Value(sandbox.RepositoryRoot()), "guardrails"))
	for _, c := range All() {
		// A manifest can say neither that it is deleted nor who sends it.
		if c.New == nil || c.ServerOnly {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			state := manifestsOf(t, "1", slices.Concat(Seed(), Shared(), c.Cluster.HarvesterSettings(), c.Stored())...)
			check := exec.CommandContext(t.Context(), program, "check", manifestsOf(t, "", c.New), "--state", state, "--complete", "--config", "-", "-o", "json")
			check.Stdin = strings.NewReader(Config(c))
			output, exit := check.Output()
			var report checkReport
			if err := json.Unmarshal(output, &report); err != nil {
				t.Fatalf("%v, after %v, in:\n%s", err, exit, output)
			}
			// In a repository a VM without a spec is most likely a patch, so check calls it unusable where the server denies it.
			if c.Want.Verdict == Deny && slices.Equal(c.Want.Says, []string{"spec.template.spec: is missing"}) {
				if len(report.Problems) != 1 || !strings.Contains(report.Problems[0].Message, "spec.template.spec is missing") || exit == nil {
					t.Errorf("%+v, after %v", report, exit)
				}
				return
			}
			if len(report.Problems) > 0 || len(report.Results) != 1 || report.Summary.NotEvaluated > 0 {
				t.Fatalf("%+v", report)
			}
			server, result := must.Value(c.Judge()), report.Results[0]
			// The sandbox lacks Harvester's mutator, which check applies. The random cases compare the two with it.
			want := cmp.Or(c.WantMutated, &Want{Verdict: server.Verdict, Says: server.Lines})
			level := map[Verdict]string{
				Deny: "deny", Retry: "deny", Audit: "audit", Warn: "warn", Allow: "warn",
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
