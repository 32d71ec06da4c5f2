package compat

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

func apiBreaks(t *testing.T, root tree) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "run", "-C", "apibreaks", ".", string(release(t)), string(root))
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	must.Succeed(t, err)
	return slices.Collect(strings.Lines(string(output)))
}

func TestGoAPI(t *testing.T) {
	for _, change := range apiBreaks(t, candidate(t)) {
		t.Error(change)
	}
	expectFaults(t, apiBreaks(t, broken(t)), "webhook.Options: old is comparable, new is not")
}
