package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

const vm = `apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: db
  annotations:
    harvesterhci.io/reservedMemory: 256Mi # für später
spec:
  template:
    spec:
      empty: {}
      text: "a, \"quoted\" [bracket]"
      volumes:
      - name: root
      - name: data
        persistentVolumeClaim:
          claimName: data
`

func named(name string) string { return "apiVersion: v1\nkind: Pod\nmetadata:\n  name: " + name + "\n" }

func item(document, indent string) string {
	return indent + "- " + strings.ReplaceAll(strings.TrimSuffix(document, "\n"), "\n", "\n  "+indent) + "\n"
}

func summary(set Set) []string {
	var lines []string
	for _, d := range set.Documents {
		lines = append(lines, fmt.Sprintf("%s %s@%d", d.Kind, d.Name, d.Line("")))
	}
	for _, p := range set.Problems {
		lines = append(lines, p.Error())
	}
	return lines
}

func TestParse(t *testing.T) {
	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}`
	bomb := named("a") + "l0: &l0 [x, x, x, x, x, x, x, x, x]\n"
	mergeBomb := named("a") + "l0: &l0 {}\n"
	for i := range 30 {
		aliases := strings.Repeat(fmt.Sprintf("*l%d, ", i), 9)
		bomb += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i+1, aliases)
		mergeBomb += fmt.Sprintf("l%d: &l%[1]d {<<: [%s]}\n", i+1, aliases)
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for name, c := range map[string]struct {
		input string
		want  []string // The start of each line of the summary.
	}{
		"nothing":            {"\n# comment\n---\n---\nnull\n", nil},
		"helm template":      {"---\n# Source: a\n" + named("a") + "---\n# Source: none\n--- # b\n" + named("b"), []string{"Pod a@3", "Pod b@10"}},
		"markers":            {"\n---\n" + named("a") + "...\n---\n" + named("b") + "...\n", []string{"Pod a@3", "Pod b@9"}},
		"kubectl list":       {"apiVersion: v1\nitems:\n" + item(named("a"), "") + item(named("b"), "") + "kind: List\n", []string{"Pod a@3", "Pod b@7"}},
		"indented list":      {"kind: List\nitems: # all\n\n" + item(named("a"), "  ") + "# b\n" + item(named("b"), "  "), []string{"Pod a@4", "Pod b@9"}},
		"empty list":         {"apiVersion: v1\nitems: []\nkind: List\n", nil},
		"list in a list":     {"kind: List\nitems:\n" + item("kind: List\nitems:\n"+item(named("a"), ""), ""), []string{"Pod a@5"}},
		"typed list":         {`{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"a"}}]}`, []string{"Pod a@1"}},
		"anchor over items":  {"kind: List\nitems:\n- &a " + pod + "\n- <<: *a\n  metadata: {name: b}\n", []string{"Pod a@3", "Pod b@4"}},
		"dash in a string":   {"kind: List\nitems:\n" + item(named("a"), "") + "  x: \"one\n- two\"\n", []string{"Pod a@3"}},
		"items of no list":   {named("a") + "items:\n- 1\n", []string{"Pod a@1"}},
		"JSON stream":        {pod + "\n" + pod + pod + "\n", []string{"Pod a@1", "Pod a@2", "Pod a@2"}},
		"JSON documents":     {pod + "\n---\n" + pod + "\n---\n" + named("b"), []string{"Pod a@1", "Pod a@3", "Pod b@5"}},
		"flow YAML first":    {"{apiVersion: v1, kind: Pod, metadata: {name: a}}\n---\n" + named("b"), []string{"Pod a@1", "Pod b@3"}},
		"Latin-1 comment":    {named("a") + "# f\xfcr\n", []string{"Pod a@1"}},
		"flow YAML":          {"---\n{\n  apiVersion: v1, # c\n  kind: Pod,\n  metadata: {name: a},\n}\n", []string{"Pod a@2"}},
		"at the depth limit": {named("a") + "x: " + nested(MaxDepth-1), []string{"Pod a@1"}},

		"broken between good": {named("a") + "---\n" + named("b") + "  x: y: z\n---\n" + named("c"), []string{"Pod a@1", "Pod c@12", "f:10: invalid YAML: mapping values are not allowed"}},
		"broken item":         {"kind: List\nitems:\n" + item(named("a")+"x: y: z\n", "") + item(named("b"), ""), []string{"Pod b@8", "f:7: invalid YAML"}},
		"bad indentation":     {named("a") + "spec:\n    a: 1\n    b: 2\n  c: 3\nd: 4\n", []string{"f:8: invalid YAML: did not find expected key"}},
		"tab":                 {named("a") + "\tlabels: {}\n", []string{"f:5: invalid YAML: found a tab character that violates indentation; indent with spaces, not tabs"}},
		"no-break space":      {named("a") + "\u00a0\u00a0namespace: b\n", []string{"f:5: invalid indentation; the line is indented with no-break spaces"}},
		"template":            {named("{{ .Release.Name }}"), []string{"f:4: a key must be a plain value, not a mapping or a sequence; if this is a template"}},
		"missing separator":   {named("a") + named("b"), []string{`f:5: "apiVersion" was already given on line 1; is a "---" missing`}},
		"stray separator":     {named("a") + "---\nspec: {}\n", []string{"Pod a@1", "f:6: not a Kubernetes object"}},
		"joined with marks":   {"\uFEFF" + named("a") + "\uFEFF---\n" + named("b"), []string{"f:5: a byte order mark is inside the file"}},
		"unmarked UTF-16":     {encode(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), vm), []string{"f:1: kubectl reads only UTF-8, and UTF-16 with"}},
		"UTF-32":              {encode(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), vm), []string{"f:1: kubectl reads only UTF-8, and UTF-16 with"}},
		"text after a marker": {"--- " + pod + "\n---\n" + named("b"), []string{"Pod b@3", `f:1: invalid YAML: only a comment may follow "---"`}},
		"directive":           {"%YAML 1.1\n---\n" + named("a"), []string{"Pod a@3", "f:1: invalid YAML: did not find expected <document start>"}},
		"YAML after a stream": {pod + pod + "\n---\n" + pod, []string{"Pod a@1", "Pod a@1", "f:2: invalid JSON"}},
		"repeated JSON name":  {pod + "\n{\"a\": 1,\n\"a\": 2}", []string{"Pod a@1", "f:3: invalid JSON: duplicate object member name"}},
		"item out of line":    {"kind: List\nitems:\n" + item(named("a"), "  ") + " x: 1\n", []string{"f:7: invalid YAML: did not find expected key"}},
		"infinity":            {named("a") + "x: .inf\n", []string{"f:5: a number must be finite"}},
		"long string bomb":    {named("a") + "x: &x " + strings.Repeat("x", 1<<20) + "\ny: [" + strings.Repeat("*x, ", 50) + "]", []string{"f:6: aliases expand the document"}},
		"colour codes":        {named("\x1b[1ma"), []string{"f:4: YAML does not allow the control character U+001B"}},
		"gzip":                {"\x1f\x8b\x08", []string{"f:1: this is a compressed file"}},
		"unknown anchor":      {named("a") + "x: *b\n", []string{"f:5: invalid YAML: unknown anchor 'b'"}},
		"stray period":        {"apiVersion: v1\nkind: Pod.\n", []string{`f:2: kind "Pod." may hold only ASCII`}},
		"wide letters":        {"apiVersion: \uff561\nkind: Pod\n", []string{`f:1: apiVersion "\uff561" is not of the form`}},
		"pasted colon":        {"apiVersion:\u00a0v1\nkind: Pod\n", []string{"f:1: invalid YAML: the colon is followed by a no-break space"}},
		"code fence":          {"```yaml\n" + named("a"), []string{"f:1: invalid YAML: found character that cannot start any token; remove the Markdown"}},
		"no kind":             {"metadata: {name: a}\nspec: {}\n", []string{"f:1: kind is missing"}},
		"no apiVersion":       {"kind: Pod\n", []string{"f:1: apiVersion is missing from this Pod"}},
		"numeric name":        {named("1234"), []string{"f:4: metadata.name: expected a string, found a number; put the value in quotes"}},
		"broken JSON":         {pod + "\n{\n\"a\": 1\n\"b\": 2}", []string{"Pod a@1", "f:4: invalid JSON: invalid character"}},
		"JSON cut short":      {"{\n\"a\": [1,", []string{"f:2: invalid JSON: unexpected EOF"}},
		"alias bomb":          {bomb, []string{"f:5: aliases expand the document past the limit of 50 times"}},
		"merge bomb":          {mergeBomb, []string{"f:7: aliases expand the document past the limit of 50 times"}},
		"alias loop":          {named("a") + "x: &x [*x]\n", []string{"f:5: nested deeper than the limit of 100"}},
		"deep YAML":           {named("a") + "x: " + nested(MaxDepth), []string{"f:5: nested deeper than the limit of 100"}},
		"very deep YAML":      {named("a") + "x: " + nested(20000), []string{"f:5: nested deeper than the limit of 100"}},
		"deep JSON":           {`{"x":` + nested(MaxDepth) + `}`, []string{"f:1: nested deeper than the limit of 100"}},
		"large YAML":          {named("a") + "x: " + strings.Repeat("x", MaxObjectBytes), []string{"f:1: the document is larger than the limit of 3 MiB"}},
		"large JSON":          {`{"x":"` + strings.Repeat("x", MaxObjectBytes) + `",` + pod[1:], []string{"f:1: the document is larger than the limit of 3 MiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := summary(Parse("f", []byte(c.input)))
			if len(got) != len(c.want) {
				t.Fatalf("got %q, want %q", got, c.want)
			}
			for i := range got {
				if !strings.HasPrefix(got[i], c.want[i]) {
					t.Errorf("got %q, want %q", got[i], c.want[i])
				}
			}
		})
	}
}

func TestListMayExceedTheObjectLimit(t *testing.T) {
	one := item(named("a")+"x: "+strings.Repeat("x", MaxObjectBytes/4)+"\n", "")
	set := Parse("f", []byte("items:\n"+strings.Repeat(one, 5)+"kind: List\n"))
	if len(set.Documents) != 5 || len(set.Problems) != 0 {
		t.Errorf("got %q", summary(set))
	}
}

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestLinesSurviveResaving(t *testing.T) {
	crlf := strings.ReplaceAll(vm, "\n", "\r\n")
	want := Parse("f", []byte(vm)).Documents[0].JSON
	for name, input := range map[string]string{
		"plain":            vm,
		"no final newline": strings.TrimSpace(vm),
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(vm, "\n", "\r"),
		"BOM":              "\uFEFF" + vm,
		"UTF-16LE":         encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), crlf),
		"UTF-16BE":         encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), vm),
	} {
		t.Run(name, func(t *testing.T) {
			set := Parse("f", []byte(input))
			if len(set.Documents) != 1 || !bytes.Equal(set.Documents[0].JSON, want) {
				t.Fatalf("got %q", summary(set))
			}
			for path, want := range map[string]int{
				"": 1,
				"metadata.annotations[harvesterhci.io/reservedMemory]":          6,
				"metadata.annotations[harvesterhci.io/reservedMemory][0].x":     6,
				"spec.template.spec.volumes[1]":                                 14,
				"spec.template.spec.volumes[1].persistentVolumeClaim.claimName": 16,
				"spec.template.spec.volumes[7]":                                 12,
				"spec.template.spec.terminationGracePeriodSeconds":              9,
			} {
				if got := set.Documents[0].Line(path); got != want {
					t.Errorf("Line(%q) = %d, want %d", path, got, want)
				}
			}
		})
	}
}

func TestLinesInLists(t *testing.T) {
	var indented bytes.Buffer
	compact := Parse("f", []byte(vm)).Documents[0].JSON
	if err := json.Indent(&indented, fmt.Appendf(nil, `{"items":[%s,%[1]s],"kind":"List"}`, compact), "", "\t"); err != nil {
		t.Fatal(err)
	}
	for _, list := range []string{indented.String(), "items:\n" + item(vm, "") + item(vm, "") + "kind: List\n"} {
		want := 1 + strings.Count(list[:strings.LastIndex(list, "claimName")], "\n")
		got := Parse("f", []byte(list)).Documents[1].Line("spec.template.spec.volumes[1].persistentVolumeClaim.claimName")
		if got != want {
			t.Errorf("line %d, want %d in:\n%s", got, want, list)
		}
	}
}

func TestRead(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"d/a.yaml": named("a"), "d/sub/B.YML": named("b"), "d/.git/c.yaml": named("c"), "d/notes.txt": "{",
		"d/Chart.yaml": "apiVersion: v2\nname: chart\n", "d/patch.json": "[]", "values.yaml": "replicas: 2\n", "huge": "",
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Truncate("huge", MaxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	got := summary(Read([]string{"d", "./d/a.yaml", "-", "values.yaml", "absent", "huge"}, strings.NewReader(named("in"))))
	want := []string{
		"Pod a@1", "Pod b@1", "Pod in@1",
		"values.yaml:1: not a Kubernetes object: expected a mapping with apiVersion, kind and metadata",
		"absent: no such file or directory",
		"huge: larger than the limit of 256 MiB; split it into several files",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

var kubectlSamples = []string{
	vm,
	"a: [yes, No, ON, off, y, N, ~, Null, '', 'yes', \"1\", tRue]",
	"a: [0644, 0o17, 0x1F, 0b11, 089, 1_000, +1, -0, 1e3, 1.0, .5, 1., 1e-9, 1e30, 12:30, 4Gi, 1.2.3, 0x1p2, -inf]",
	"a: [9223372036854775807, 18446744073709551615, 18446744073709551616, 2001-12-14, 2001-12-14T21:59:43Z]",
	"a: [!!str 1, !!int '1', !!float 1, !!bool yes, !!null '', !!binary aGk=, !custom 1]",
	"{on: 1, 010: 2, 1.50: 3, '<<': 4}",
	"base: &b {x: 1, z: 1}\nother: &o {x: 2, w: 2}\na: {z: 3, <<: [*b, *o], w: 4}",
	"a: 1\r\n--- # b\r\nb: 2\r\n---\r\n", "{\"a\": 1}\n---\nb: 2", "{\"a\": 1} {\"b\": 2} [3]", "{a: 1}\n---\n{b: 2}",
	"a: {x: 1, x: 2}\nb: |\n  one\n  two\nc: >-\n  one\n  two\nd: \"\\u00e9\\t<\"",
	`{"a": [30.0, 1e2, -0.5, "\u00e9", null, true, {}, []]}`,
}

// readByKubectl goes through the calls that kubectl apply makes for a file.
func readByKubectl(input []byte) (values []any, err error) {
	text := transform.NewReader(bytes.NewReader(input), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	for decoder := utilyaml.NewYAMLOrJSONDecoder(text, 4096); ; {
		var raw runtime.RawExtension
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		var value any
		if json.Unmarshal(raw.Raw, &value) == nil && value != nil {
			values = append(values, value)
		}
	}
}

// agreesWithKubectl reports whether we took the input, and fails the test unless kubectl then reads the same.
func agreesWithKubectl(t *testing.T, input []byte) bool {
	t.Helper()
	ours, err := Values("f", input)
	if err != nil {
		return false
	}
	want, err := readByKubectl(input)
	if err != nil {
		t.Fatalf("kubectl cannot read %q: %v", input, err)
	}
	var got []any
	for _, d := range ours {
		var value any
		if json.Unmarshal(d.JSON, &value) == nil && value != nil {
			got = append(got, value)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%q is read differently (-kubectl +ours):\n%s", input, diff)
	}
	return true
}

func TestReadsAsKubectl(t *testing.T) {
	for _, sample := range kubectlSamples {
		if !agreesWithKubectl(t, []byte(sample)) {
			t.Errorf("refused %q", sample)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, sample := range append(kubectlSamples, "--- {}", "{}{}\n---\na: 1", "%YAML 1.1\n---\na: 1") {
		f.Add([]byte(sample))
	}
	f.Add([]byte("apiVersion: v1\nitems:\n" + item(vm, "") + "- metadata: {}\nkind: PodList\n---\n" + named("b")))
	f.Add([]byte(`{"kind":"List","items":[{"kind":"PodList","apiVersion":"v1","items":[{"metadata":{}}]}]}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, d := range Parse("f", input).Documents {
			if line := d.Line("spec.template.spec.volumes[1]"); line < 1 || !json.Valid(d.JSON) {
				t.Fatalf("line %d of %s", line, d.JSON)
			}
		}
		agreesWithKubectl(t, input)
	})
}
