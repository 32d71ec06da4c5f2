package policy

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func blocksOf(page, prefix string) []string {
	var blocks []string
	for _, match := range yamlBlock.FindAllStringSubmatch(page, -1) {
		if strings.HasPrefix(match[1], prefix) {
			blocks = append(blocks, match[1])
		}
	}
	return blocks
}

// Each page has a refused manifest, its message and an admitted one, under the page's first configuration.
func TestRulePagesShowRealVerdicts(t *testing.T) {
	for _, rule := range rules.All() {
		if !rule.IsCEL() {
			continue
		}
		page := string(must.Value(os.ReadFile("../../../../docs/rules/" + rule.ID + ".md")))
		var values Values
		if settings := blocksOf(page, "config:\n  rules:"); len(settings) > 0 {
			if err := yaml.Unmarshal([]byte(settings[0]), &values); err != nil {
				t.Fatal(err)
			}
		}
		evaluator := must.Value(NewEvaluator(must.Value(Shipped(values))))
		examples := blocksOf(page, "apiVersion:")
		if len(examples) != 2 {
			t.Fatalf("%s: %d manifests, want 2", rule.ID, len(examples))
		}
		judge := func(example string) Outcome {
			request := Request{Object: objectOf("%s", example)}
			switch {
			case rule.ID == "promote-cidr":
				request.OldObject = objectOf("%s", examples[1])
			case strings.Contains(page, "\nDeleting this is refused:\n"):
				request = Request{OldObject: request.Object}
			}
			return OutcomeOf(must.Value(evaluator.Evaluate(t.Context(), request)))
		}
		if got := judge(examples[0]); got.Verdict != rules.Deny || !strings.Contains(page, "\n    "+got.Message+"\n") {
			t.Errorf("%s: the page does not show %v", rule.ID, got)
		}
		if got := judge(examples[1]); got.Verdict != Allow {
			t.Errorf("%s: the passing manifest gets %v", rule.ID, got)
		}
	}
}

func TestTheDocumentedCasesPass(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(policiesDir+"/workload-labels")); err != nil {
		t.Fatal(err)
	}
	suite := blocksOf(string(must.Value(os.ReadFile("../../../../docs/policies.md"))), "files:")[0]
	if err := os.WriteFile(filepath.Join(dir, "cases.yaml"), []byte(suite), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, result := range must.Value(RunTests(t.Context(), dir)) {
		if !result.Passed() {
			t.Errorf("%+v", result)
		}
	}
}
