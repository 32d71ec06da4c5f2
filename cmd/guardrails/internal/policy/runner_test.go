package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const suiteHead = `
files: [policy.yaml]
manifests:
  pod: {apiVersion: v1, kind: Pod, metadata: {namespace: a, name: good}}
cases:
`

func suiteDir(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	files["policy.yaml"] = custom(`validations: [{expression: "object.metadata.name == 'good'", message: refused}]`, "")
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestRunTestsComparesVerdictAndMessage(t *testing.T) {
	dir := suiteDir(t, map[string]string{"broken.cases.yaml": "cases: [", "showcases.yaml": "not a suite", "cases.yaml": suiteHead + `
  - {name: allowed, base: pod, verdict: allow}
  - {name: denied, base: pod, edits: &bad [{op: replace, path: /metadata/name, value: bad}], verdict: deny, message: refused}
  - {name: wrong verdict, base: pod, edits: *bad, verdict: allow}
  - {name: wrong message, base: pod, edits: *bad, verdict: deny, message: refuse}
`})
	results, err := RunTests(t.Context(), dir)
	if err == nil || !strings.Contains(err.Error(), "broken.cases.yaml:1: invalid YAML") || strings.Contains(err.Error(), "showcases") {
		t.Errorf("got the error %v", err)
	}
	passed := map[string]bool{}
	for _, r := range results {
		passed[r.Name] = r.Passed()
	}
	if diff := cmp.Diff(map[string]bool{"allowed": true, "denied": true, "wrong verdict": false, "wrong message": false}, passed); diff != "" {
		t.Error(diff)
	}
}

func TestBadSuites(t *testing.T) {
	one := func(fields string) string { return suiteHead + "  - {name: a, base: pod, " + fields + "}\n" }
	edit := func(text string) string { return one("verdict: allow, edits: [" + text + "]") }
	for suite, want := range map[string]string{
		suiteHead:                                                   "cases: there are none",
		"cases: []":                                                 "there is no policy to test",
		"files: [gone.yaml]":                                        "files: gone.yaml: open ",
		one("verdikt: allow"):                                       `unknown field "cases[0].verdikt"`,
		one("verdict: pass"):                                        `case "a": verdict: "pass" is not one of`,
		one("verdict: deny"):                                        `case "a": message: is required`,
		one("verdict: allow, message: x"):                           `case "a": message: an allowed request has none`,
		one("verdict: allow, verdict: deny"):                        `"verdict" was already given`,
		one("verdict: allow, operation: update"):                    `operation: "update" is not one of`,
		one("verdict: allow") + "  - {name: a}":                     "cases[1]: needs a name of its own",
		one("verdict: allow") + "---\ncases: []":                    "only one YAML document is allowed",
		suiteHead + "  - {name: a, base: job}":                      `base: "job" is not one of the manifests ["pod"]`,
		edit("{op: remove, path: /spec}"):                           "edits: edit 1 (remove /spec): ",
		edit("{op: set, path: /spec, value: 1}"):                    "op must be add, replace or remove",
		edit("{op: add, path: spec.a, value: 1}"):                   "path must start with /",
		edit("{op: add, path: /spec}"):                              "add and replace need a value",
		edit("{op: add, path: /a/99999, value: 1}"):                 "a list index may have at most four digits",
		edit("{op: remove, path: /kind}"):                           "a manifest needs apiVersion and kind",
		strings.Repeat("#", maxFileSize+1):                          "the file is larger than 4 MiB",
		one("verdict: allow, old: [{op: add, path: /a, value: 1}]"): "old: a CREATE has no old object",
	} {
		_, err := RunTests(t.Context(), suiteDir(t, map[string]string{"cases.yaml": suite}))
		if err == nil || !strings.Contains(err.Error(), "cases.yaml:") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAFolderWithoutCasesIsAnError(t *testing.T) {
	if _, err := RunTests(t.Context(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "holds no cases.yaml") {
		t.Errorf("got %v", err)
	}
}
