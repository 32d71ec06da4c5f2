// Package docs_test holds the manifests that the project shows to what a Harvester cluster would take.
package docs_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/harvester"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

var (
	yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	isVM      = regexp.MustCompile(`(?m)^kind: VirtualMachine$`)
)

// refusedByHarvesterToo is for `guardrails check` alone, which finds on a laptop what a cluster would refuse.
const refusedByHarvesterToo = "examples/vm-faulty.yaml"

// A refused example must pass as well, or its reader would see Harvester's message and not the one on the page.
func TestHarvesterAdmitsEveryVMShown(t *testing.T) {
	root := os.DirFS("../..")
	for pattern, least := range map[string]int{"README.md": 0, "docs/*.md": 0, "docs/rules/*.md": 18, "examples/*.yaml": 5} {
		found := 0
		for _, file := range must.Value(fs.Glob(root, pattern)) {
			for i, vm := range vmsIn(file, string(must.Value(fs.ReadFile(root, file)))) {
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

func vmsIn(file, text string) (vms []string) {
	streams := []string{text}
	if strings.HasSuffix(file, ".md") {
		streams = nil
		for _, block := range yamlBlock.FindAllStringSubmatch(text, -1) {
			streams = append(streams, block[1])
		}
	}
	for _, stream := range streams {
		for document := range strings.SplitSeq(stream, "\n---\n") {
			if isVM.MatchString(document) {
				vms = append(vms, document)
			}
		}
	}
	return vms
}
