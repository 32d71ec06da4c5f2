// Package platform_test runs the add-on beside the real KubeVirt. Start it with make test-platform; docs/platform-tests.md
// says what it needs.
package platform_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/kubevirt"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/recording"
)

var record = flag.Bool("record", false, "rewrite this KubeVirt release's recordings, which make test replays")

var (
	// platform is shared by the tests, in turn. Each finds it without nodes and without the add-on, and configures KubeVirt itself.
	platform *kubevirt.Platform
	auditLog recording.AuditLog
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if auditLog.Dir, err = os.MkdirTemp("", "guardrails-audit"); err != nil {
		return err
	}
	defer os.RemoveAll(auditLog.Dir)
	var namespaces []string
	for _, f := range flows {
		namespaces = append(namespaces, f.name)
	}
	args, err := auditLog.Enable(namespaces)
	if err != nil {
		return err
	}
	platform, err = kubevirt.Start(context.Background(), kubevirt.Options{
		Dir: os.Getenv("GUARDRAILS_KUBEVIRT"), Sandbox: sandbox.Options{APIServerArgs: args},
	})
	if err != nil {
		return err
	}
	fmt.Println("KubeVirt", platform.Version, "runs; the logs are in", platform.Dir())
	m.Run()
	return platform.Close()
}
