// Package docs_test holds the manifests that the project shows to what a Harvester cluster would take.
package docs_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/harvester"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

// refusedByHarvesterToo is for `guardrails check` alone, which finds on a laptop what a cluster would refuse.
const refusedByHarvesterToo = "examples/vm-faulty.yaml"

// A refused example must pass as well, or its reader would see Harvester's message and not the one on the page.
func TestHarvesterAdmitsEveryVMShown(t *testing.T) {
	root := os.DirFS("../..")
	for pattern, least := range map[string]int{"README.md": 0, "docs/*.md": 0, "docs/rules/*.md": 18, "examples/*.yaml": 5} {
		found := 0
		for _, file := range must.Value(fs.Glob(root, pattern)) {
			for i, vm := range harvester.VMsIn(file, string(must.Value(fs.ReadFile(root, file)))) {
				found++
				if err := harvester.Admit([]byte(vm)); (err != nil) != (file == refusedByHarvesterToo) {
					t.Errorf("%s, VM %d: Harvester's objection: %v", file, i+1, err)
				}
			}
		}
		if found < least {
			t.Errorf("%s: found %d VMs, want at least %d", pattern, found, least)
		}
	}
}
