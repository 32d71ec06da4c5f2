// Package cli tests the guardrails binary as a user runs it. The tests that need a cluster share one, in turn.
package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

var (
	// scratch is the home folder of every command, so that none finds a kubeconfig by itself.
	scratch  string
	cleanups []func()
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "guardrails-cli"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

var binary = sync.OnceValues(func() (string, error) {
	root, err := sandbox.RepositoryRoot()
	if err != nil {
		return "", err
	}
	return tools.Build(context.Background(), root, "guardrails")
})

type result struct {
	stdout, stderr string
	code           int
	state          *os.ProcessState
}

func execute(t testing.TB, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(cmd.Env, "HOME="+scratch)
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), cmd.ProcessState}
}

func guardrails(t testing.TB, args ...string) result {
	t.Helper()
	return piped(t, "", args...)
}

func piped(t testing.TB, stdin string, args ...string) result {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), must.Value(binary()), args...)
	cmd.Stdin = strings.NewReader(stdin)
	return execute(t, cmd)
}

// expect asserts the exit code, and that each text is somewhere in the output.
func (r result) expect(t testing.TB, code int, texts ...string) result {
	t.Helper()
	output := r.stdout + r.stderr
	if r.code != code {
		t.Fatalf("exit code %d, want %d:\n%.4000s", r.code, code, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Fatalf("%q is missing from:\n%.4000s", text, output)
		}
	}
	return r
}

func (r result) lacks(t testing.TB, text string) {
	t.Helper()
	if strings.Contains(r.stdout+r.stderr, text) {
		t.Errorf("%q should not be in:\n%s%s", text, r.stdout, r.stderr)
	}
}

func decoded[T any](t testing.TB, r result) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		t.Fatalf("%v in:\n%s%s", err, r.stdout, r.stderr)
	}
	return value
}

func file(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.yaml")
	must.Succeed(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(t testing.TB, path string) string {
	t.Helper()
	return string(must.Value(os.ReadFile(path)))
}

// edit replaces text that has to be there.
func edit(t testing.TB, text string, oldNew ...string) string {
	t.Helper()
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("%q is not in the text to edit", pair[0])
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}
