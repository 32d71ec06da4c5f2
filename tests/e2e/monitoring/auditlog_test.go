package monitoring_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, verbs: [create], resources: [{group: kubevirt.io, resources: [virtualmachines]}]}]
`

// keepAuditLog returns a file, and the flags that make an API server log each create of a VM there.
func keepAuditLog(t *testing.T) (log string, args []string) {
	dir := t.TempDir()
	log, policy := filepath.Join(dir, "log"), filepath.Join(dir, "policy.yaml")
	must.Succeed(t, os.WriteFile(policy, []byte(auditPolicy), 0o600))
	return log, []string{"--audit-log-path=" + log, "--audit-policy-file=" + policy}
}

// testAuditLog looks up requests of testTotals.
func testAuditLog(t *testing.T, log string) {
	const slow = slowMessage + "; set at most 600, so that a hung guest cannot stall node maintenance"
	want := map[string]map[string]string{
		"strict/stuck":    {"deny": slow},
		"warned/vm-0":     {"warn": slow},
		"audited/vm-0":    {"audit": slow},
		"strict/legacy-1": {"excepted": "[vm-grace-period] old"},
		"strict/holder":   {},
	}
	sandbox.Await(t, func(context.Context) error {
		got := map[string]map[string]string{}
		for line := range strings.Lines(string(must.Value(os.ReadFile(log)))) {
			var event auditv1.Event
			if err := json.Unmarshal([]byte(line), &event); err != nil {
				return err
			}
			name := event.ObjectRef.Namespace + "/" + event.ObjectRef.Name
			if want[name] == nil {
				continue
			}
			got[name] = map[string]string{}
			for key, value := range event.Annotations {
				if mode, ours := strings.CutPrefix(key, "vms.guardrails.harvesterhci.io/"); ours {
					got[name][mode] = value
				}
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("annotations (-want +got):\n%s", diff)
		}
		return nil
	})
}
