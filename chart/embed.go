// Package chart embeds the policy templates, so that the CLI judges by exactly what Helm installs.
package chart

import "embed"

// PolicyTemplates holds the named templates that render the shipped policies.
//
//go:embed templates/_policies*.tpl
var PolicyTemplates embed.FS
