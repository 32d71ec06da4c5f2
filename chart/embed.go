// Package chart embeds parts of the Helm chart, so that the CLI and the server judge by exactly what Helm installs.
package chart

import "embed"

// PolicyTemplates holds the named templates that render the shipped policies.
//
//go:embed templates/_policies*.tpl
var PolicyTemplates embed.FS

// Values is the chart's values.yaml.
//
//go:embed values.yaml
var Values []byte

// Schema is the chart's values.schema.json.
//
//go:embed values.schema.json
var Schema []byte
