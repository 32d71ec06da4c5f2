// Package policies embeds the plain ValidatingAdmissionPolicies for the CLI.
package policies

import "embed"

// Files holds the manifests from which the chart renders its policies.
//
//go:embed kustomization.yaml */*policy.yaml */*binding.yaml
var Files embed.FS
