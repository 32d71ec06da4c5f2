package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

const referenceIntro = `<!-- Written by make generate, from chart/values.yaml and the Go types. -->

# Values

These go in the add-on's ` + "`spec.valuesContent`" + `, or in a Helm values file. Helm checks them against the chart's schema before it
changes anything, and names the path of an unknown key, a wrong type or a bad mode. The server checks the rest of
` + "`config`" + `, such as a minimum above a maximum; it then keeps the last good configuration and
[raises an alert](runbook.md#guardrailsconfigurationrejected).
`

const tableHead = "\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n"

func reference(values *schema) []byte {
	out := bytes.NewBufferString(referenceIntro + "\n## Chart\n" + tableHead)
	for _, key := range values.order {
		if value := values.Properties[key]; value.Description == "" {
			writeRows(out, key+".", value)
		} else {
			writeRow(out, key, value)
		}
	}

	config := values.Properties["config"]
	out.WriteString("\n## Configuration\n\nThe keys under `config`. A mode is `deny`, `warn`, `audit` or `disabled`.\n" + tableHead)
	writeRows(out, "", config)
	for _, list := range []string{"tenants", "exceptions"} {
		writeRows(out, list+"[].", config.Properties[list].Items)
	}

	out.WriteString("\n## Rules\n\nThe keys under `config.rules` and under a tenant's `rules`. Every rule also takes `mode`, " +
		"which switches on one whose default is `disabled`.\n")
	sections := config.Properties["rules"]
	for _, id := range sections.order {
		rule := sections.Properties[id]
		fmt.Fprintf(out, "\n### %s\n\n%s Default mode: `%s`. [Details](rules/%[1]s.md).\n", id, rule.Description, rule.preset)
		if len(rule.order) > 0 {
			out.WriteString(tableHead)
			writeRows(out, "", rule)
		}
	}
	return out.Bytes()
}

func writeRows(out *bytes.Buffer, prefix string, group *schema) {
	for _, key := range group.order {
		value := *group.Properties[key]
		if value.preset == "" && slices.Contains(group.Required, key) {
			value.kind += ", required"
		}
		writeRow(out, prefix+key, &value)
	}
}

func writeRow(out *bytes.Buffer, key string, value *schema) {
	const longest = 80
	preset := value.preset
	if len(preset) > longest {
		preset = "see `chart/values.yaml`"
	} else if preset != "" {
		preset = "`" + preset + "`"
	}
	meaning := strings.NewReplacer("*", "`*`", "|", `\|`).Replace(value.Description)
	fmt.Fprintf(out, "| `%s` | %s | %s | %s |\n", key, value.kind, preset, meaning)
}
