package cli

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// utf16 is what redirection writes in Windows PowerShell.
func utf16(t *testing.T, text string) string {
	t.Helper()
	return must.Value(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
}

// samples are the manifests of the tests and every example that holds a VM or an image.
func samples(t *testing.T) []string {
	paths := []string{shop, web}
	root := must.Value(sandbox.RepositoryRoot())
	for _, pattern := range []string{"examples/*.yaml", "examples/*/*.yaml"} {
		for _, path := range must.Value(fs.Glob(os.DirFS(root), pattern)) {
			if path = filepath.Join(root, path); strings.Contains(read(t, path), "\nkind: VirtualMachine") {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func TestResavedFormsGiveTheSameResult(t *testing.T) {
	verdicts := func(t *testing.T, input string) []string {
		report := decoded[checkReport](t, piped(t, input, "check", "-", "-o", "json"))
		if len(report.Problems) > 0 || len(report.Results) == 0 {
			t.Fatalf("%+v", report)
		}
		var lines []string
		for _, result := range report.Results {
			lines = append(lines, result.Namespace+"/"+result.Name)
			for _, finding := range result.Findings {
				lines = append(lines, finding.Level+" "+finding.Message)
			}
		}
		return lines
	}
	for _, path := range samples(t) {
		text := read(t, path)
		objects := must.Value(sandbox.Decode(text))
		var stream bytes.Buffer
		var items []json.RawMessage
		for _, obj := range objects {
			items = append(items, must.Value(json.Marshal(obj)))
			must.Succeed(t, json.NewEncoder(&stream).Encode(obj))
		}
		list := must.Value(json.MarshalIndent(struct {
			APIVersion string            `json:"apiVersion"`
			Items      []json.RawMessage `json:"items"`
			Kind       string            `json:"kind"`
		}{"v1", items, "List"}, "", "    "))

		want := verdicts(t, text)
		for name, input := range map[string]string{
			"Notepad":             "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
			"PowerShell":          utf16(t, text),
			"helm template":       "---\n# Source: chart/templates/off.yaml\n\n---\n# Source: chart/templates/vm.yaml\n" + text + "\n---\n",
			"kubectl get -o yaml": string(must.Value(yaml.JSONToYAML(list))),
			"kubectl get -o json": utf16(t, string(list)),
			"jq -c":               stream.String(),
		} {
			t.Run(filepath.Base(path)+"/"+name, func(t *testing.T) {
				if diff := cmp.Diff(want, verdicts(t, input)); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}
