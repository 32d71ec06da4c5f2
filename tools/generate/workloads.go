package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/internal/platform"
)

const workloadsFile = "policies/workloads.part"

var workloadsBlock = regexp.MustCompile(`(?s)(# BEGIN generated from ` + workloadsFile + `[^\n]*\n).*?( *# END generated)`)

// copyWorkloads writes what the workload policies share into each. They stay whole manifests, because one that
// was applied without its exemptions would refuse the cluster's own pods.
func copyWorkloads(root string, files map[string][]byte) error {
	shared, err := os.ReadFile(filepath.Join(root, workloadsFile))
	if err != nil {
		return err
	}
	shared = bytes.Replace(shared, []byte("$PLATFORM_NAMESPACES"), []byte(strings.Join(platform.Namespaces, "\n            - ")), 1)
	paths, err := filepath.Glob(filepath.Join(root, "policies/workload-*/policy.yaml"))
	for _, path := range paths {
		policy, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		marks := workloadsBlock.FindSubmatchIndex(policy)
		if marks == nil {
			return fmt.Errorf("%s has no block generated from %s", path, workloadsFile)
		}
		files["policies/"+filepath.Base(filepath.Dir(path))+"/policy.yaml"] = fmt.Appendf(nil, "%s%s%s", policy[:marks[3]], shared, policy[marks[4]:])
	}
	return err
}
