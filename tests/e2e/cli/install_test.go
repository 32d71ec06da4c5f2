package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

func kubectl(t *testing.T) string {
	t.Helper()
	return must.Value(must.Value(tools.Kubernetes(os.Getenv("GUARDRAILS_KUBERNETES"))).Path(t.Context(), "kubectl"))
}

func TestInstalledAndAsAKubectlPlugin(t *testing.T) {
	bin := t.TempDir()
	install := exec.CommandContext(t.Context(), "go", "install", "./cmd/guardrails")
	install.Dir, install.Env = must.Value(sandbox.RepositoryRoot()), append(os.Environ(), "GOBIN="+bin)
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	must.Succeed(t, os.Symlink("guardrails", filepath.Join(bin, "kubectl-guardrails")))
	elsewhere := func(program string, args ...string) result {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = bin, []string{"PATH=" + bin}
		return execute(t, cmd)
	}
	// A CEL finding and the page show that the policies and the templates are in the binary.
	elsewhere(filepath.Join(bin, "guardrails"), "audit", file(t, read(t, dump)), "--config", file(t, read(t, stricter)), "-o", "html").expect(t, 1, "has no cpu limit")
	elsewhere(kubectl(t), "guardrails", "check", file(t, read(t, shop))).expect(t, 1, sharedDisk)
	elsewhere(kubectl(t), "guardrails", "check", "--help").expect(t, 0, "kubectl guardrails check PATH...", "  kubectl guardrails check vms/")
	elsewhere(kubectl(t), "guardrails", "version").expect(t, 0, "guardrails ")
}
