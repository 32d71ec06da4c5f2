package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

// A surface is what users can rely on, one item a line. It is observed from outside, so code is free to move.
type surface []string

func (s *surface) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

func recording(name string) string { return filepath.Join("testdata", "release", name+".txt") }

// lacks returns the lines of the release's recorded surface that s does not have.
func (s surface) lacks(name string) []string {
	recorded := strings.Split(strings.TrimSpace(string(must.Value(os.ReadFile(recording(name))))), "\n")
	return slices.DeleteFunc(recorded, func(line string) bool { return slices.Contains(s, line) })
}

func (s surface) mustKeep(t *testing.T, name string) {
	t.Helper()
	if *record {
		lines := slices.Compact(slices.Sorted(slices.Values(s)))
		must.Succeed(t, os.WriteFile(recording(name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
	for _, line := range s.lacks(name) {
		t.Errorf("the release has this, and the checkout does not: %s", line)
	}
}

// expectFaults shows that a check can fail.
func expectFaults(t *testing.T, faults []string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !slices.ContainsFunc(faults, func(fault string) bool { return strings.Contains(fault, want) }) {
			t.Errorf("the check overlooked %q; it found %q", want, faults)
		}
	}
}

func TestSurface(t *testing.T) {
	for _, part := range []struct {
		name    string
		observe func(*testing.T, tree) surface
		broken  []string
	}{
		{"commands", commands, []string{"guardrails version", "check --old", "check --output=junit", `--listen string ":9443"`}},
		{"output", offlineOutput, []string{"test: [].passed bool", "check broken.yaml: exit 2"}},
		{"rules", ruleSettings, []string{"vm-network"}},
		{"values", chartValues, []string{".priorityClassName string", `.certificates.provider = "openshift"`}},
	} {
		t.Run(part.name, func(t *testing.T) {
			part.observe(t, candidate(t)).mustKeep(t, part.name)
			t.Run("can fail", func(t *testing.T) { expectFaults(t, part.observe(t, broken(t)).lacks(part.name), part.broken...) })
		})
	}
}

type result struct {
	stdout, stderr string
	exit           int
}

func run(t *testing.T, program string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join("testdata", "inputs"), &stdout, &stderr
	// No command may find the user's own cluster.
	cmd.Env = []string{"HOME=" + t.TempDir()}
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		must.Succeed(t, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

var (
	cliFlag    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \w+)?  `)
	serverFlag = regexp.MustCompile(`(?m)^  (-[\w-]+.*)\n.*?(?:\(default( .*)\))?$`)
	completion = regexp.MustCompile(`(?m)^\w[\w-]*`)
)

func commands(t *testing.T, root tree) (s surface) {
	cli := root.build(t, "guardrails")
	completions := func(args ...string) []string {
		return completion.FindAllString(run(t, cli, slices.Concat([]string{"__complete"}, args, []string{""})...).stdout, -1)
	}
	for _, command := range completions() {
		s.add("guardrails %s", command)
		for _, flag := range cliFlag.FindAllStringSubmatch(run(t, cli, command, "--help").stdout, -1) {
			s.add("guardrails %s %s%s", command, flag[2], flag[3])
			// A flag that can be repeated can still be given once.
			s.add("guardrails %s %s%s", command, flag[2], strings.TrimSuffix(flag[3], "Array"))
			if flag[1] != "" {
				s.add("guardrails %s %s is %s", command, flag[1], flag[2])
			}
			if flag[2] == "--output" || flag[2] == "--operation" {
				for _, choice := range completions(command, flag[2]) {
					s.add("guardrails %s %s=%s", command, flag[2], choice)
				}
			}
		}
	}
	for _, flag := range serverFlag.FindAllStringSubmatch(run(t, root.build(t, "guardrails-webhook"), "--help").stderr, -1) {
		s.add("guardrails-webhook -%s%s", flag[1], flag[2])
	}
	return s
}

// addOutput runs a command with -o json, and notes its exit status and the path and type of every value it prints.
func (s *surface) addOutput(t *testing.T, cli, commandLine string, flags ...string) {
	t.Helper()
	args := strings.Fields(commandLine)
	got := run(t, cli, slices.Concat(args, flags, []string{"-o", "json"})...)
	s.add("%s: exit %d", commandLine, got.exit)
	var output any
	if err := json.Unmarshal([]byte(got.stdout), &output); err != nil {
		t.Fatalf("%s: %v\n%s%s", commandLine, err, got.stdout, got.stderr)
	}
	s.addFields(args[0]+": ", output)
}

func (s *surface) addFields(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			s.addFields(path+"."+key, member)
		}
	case []any:
		for _, element := range value {
			s.addFields(path+"[]", element)
		}
	case float64:
		s.add("%s number", path)
	case string, bool:
		s.add("%s %T", path, value)
	}
}

func offlineOutput(t *testing.T, root tree) (s surface) {
	cli := root.build(t, "guardrails")
	for _, commandLine := range []string{
		"check good.yaml", "check faulty.yaml --config config.yaml", "check broken.yaml",
		"audit good.yaml --complete", "audit faulty.yaml --config config.yaml", "audit faulty.yaml --complete", "audit good.yaml broken.yaml",
		"rules", "test cases.yaml",
	} {
		s.addOutput(t, cli, commandLine)
	}
	return s
}

func ruleSettings(t *testing.T, root tree) (s surface) {
	var rules []struct {
		ID, Default string
		Settings    []struct{ Key string }
	}
	must.Succeed(t, json.Unmarshal([]byte(run(t, root.build(t, "guardrails"), "rules", "-o", "json").stdout), &rules))
	for _, rule := range rules {
		s.add("%s is %s by default", rule.ID, rule.Default)
		for _, setting := range rule.Settings {
			s.add("%s has the setting %s", rule.ID, setting.Key)
		}
	}
	return s
}

// valuesSchema is the part of JSON Schema that says which keys, types and words the chart takes.
type valuesSchema struct {
	Type              json.RawMessage
	Enum              []json.RawMessage
	Items, Else       *valuesSchema
	Properties        map[string]*valuesSchema
	PatternProperties map[string]*valuesSchema
	// AdditionalProperties is false, or the schema of a map's values.
	AdditionalProperties json.RawMessage
}

var word = regexp.MustCompile(`\w+`)

func chartValues(t *testing.T, root tree) (s surface) {
	var schema valuesSchema
	must.Succeed(t, json.Unmarshal(must.Value(os.ReadFile(root.path("chart/values.schema.json"))), &schema))
	s.addValues("values", &schema)
	return s
}

func (s *surface) addValues(path string, schema *valuesSchema) {
	s.add("%s", path)
	for _, kind := range word.FindAll(schema.Type, -1) {
		s.add("%s %s", path, kind)
	}
	for _, value := range schema.Enum {
		s.add("%s = %s", path, value)
	}
	if schema.Items != nil {
		s.addValues(path+"[]", schema.Items)
	}
	if schema.Else != nil {
		s.addValues(path, schema.Else)
	}
	for key, property := range schema.Properties {
		s.addValues(path+"."+key, property)
	}
	for _, entry := range schema.PatternProperties {
		s.addValues(path+".*", entry)
	}
	if entry := new(valuesSchema); json.Unmarshal(schema.AdditionalProperties, entry) == nil {
		s.addValues(path+".*", entry)
	}
}
