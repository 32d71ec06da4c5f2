package build

import (
	"fmt"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// strictSettings make each rule check something, and admit what the flows do.
var strictSettings = map[string]string{
	"vm-grace-period":  "minSeconds: 30, maxSeconds: 3600",
	"image-backend":    "backends: [backingimage, cdi], storageClasses: [harvester-longhorn, v2-single-replica]",
	"vm-storage-class": "storageClasses: [harvester-longhorn, v2-single-replica]",
	"vm-size":          "maxCPUs: 16, maxMemory: 64Gi, maxDiskSize: 100Gi, maxDisks: 4",
	"image-source":     `urls: ["https://images.example.com"], registries: [registry.example.com], images: [harvester-public/leap, "*/imported"]`,
	"vm-hardening":     "forbidSharedDisks: true",
}

// EveryRuleDenying returns chart values that end inside config, so that more of its keys can follow.
func EveryRuleDenying() string {
	values := "config:\n  rules:\n"
	for _, rule := range rules.All() {
		values += fmt.Sprintf("    %s: {mode: deny, %s}\n", rule.ID, strictSettings[rule.ID])
	}
	return values
}
