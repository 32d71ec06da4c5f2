package rules_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

var update = flag.Bool("update", false, "rewrite testdata/denials.golden")

// golden collects each distinct denial as Harvester's UI shows it: the status' message alone. For a rule that
// never denies, it has the warnings.
type golden []denial

type denial struct{ rule, name, message string }

func (g *golden) add(rule, name, message string) {
	if message != "" && !slices.ContainsFunc(*g, func(d denial) bool { return d.message == message }) {
		*g = append(*g, denial{rule, name, message})
	}
}

func (g golden) compare(t *testing.T) {
	const path = "testdata/denials.golden"
	if t.Failed() || strings.Contains(flag.Lookup("test.run").Value.String(), "/") {
		t.Log(path, "needs every case to have run and passed")
		return
	}
	var entries []string
	for _, rule := range rules.All() {
		before := len(entries)
		for _, d := range g {
			if d.rule == rule.ID {
				entries = append(entries, "# "+d.rule+": "+d.name+"\n"+d.message+"\n")
			}
		}
		if len(entries) == before {
			t.Errorf("%s has no denial", rule.ID)
		}
	}
	got := strings.Join(entries, "\n")
	if *update {
		must.Succeed(t, os.WriteFile(path, []byte(got), 0o600))
	}
	if diff := cmp.Diff(string(must.Value(os.ReadFile(path))), got); diff != "" {
		t.Errorf("read the new wording as a tenant would, then run make generate (-%s +now):\n%s", path, diff)
	}
}
