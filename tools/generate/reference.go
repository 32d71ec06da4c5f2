package main

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const referenceIntro = `<!-- Written by make generate, from chart/values.yaml and the Go types. -->

# Values

These go in the add-on's ` + "`spec.valuesContent`" + `, or in a Helm values file. Helm checks them against the chart's schema before it
changes anything, and names the path of an unknown key, a wrong type or a bad mode.
[Invalid values](configuration.md#invalid-values) says what else is checked, and when.
`

const tableHead = "\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n"

func reference(values *schema) []byte {
	out := bytes.NewBufferString(referenceIntro + "\n## Chart\n" + tableHead)
	for _, key := range values.PropertyOrder {
		if value := values.Properties[key]; value.Description == "" {
			writeRows(out, key+".", value)
		} else {
			writeRow(out, key, value, false)
		}
	}

	config := values.Properties["config"]
	out.WriteString("\n## Configuration\n\nThe keys under `config`. A mode is `deny`, `warn`, `audit` or `disabled`.\n" + tableHead)
	writeRows(out, "", config)
	for _, list := range []string{"tenants", "exceptions", "customRules"} {
		writeRows(out, list+"[].", config.Properties[list].Items)
	}

	out.WriteString("\n## Rules\n\nThe keys under `config.rules` and under a tenant's `rules`. Every rule also takes `mode`, " +
		"which switches on one whose default is `disabled`.\n")
	for _, rule := range rules.All() {
		fmt.Fprintf(out, "\n### %s\n\n%s Default mode: `%s`. [Details](rules/%[1]s.md).\n", rule.ID, rule.Summary, rule.Default)
		if settings := schemaOf(reflect.ValueOf(rule.NewSettings()).Elem()); len(settings.Properties) > 0 {
			out.WriteString(tableHead)
			writeRows(out, "", settings)
		}
	}
	return out.Bytes()
}

func writeRows(out *bytes.Buffer, prefix string, group *schema) {
	for _, key := range group.PropertyOrder {
		writeRow(out, prefix+key, group.Properties[key], slices.Contains(group.Required, key))
	}
}

func writeRow(out *bytes.Buffer, key string, value *schema, required bool) {
	const longest = 80
	kind, preset := kindOf(value), string(value.Default)
	switch {
	case len(preset) > longest:
		preset = "see `chart/values.yaml`"
	case preset != "":
		preset = "`" + preset + "`"
	case required:
		kind += ", required"
	}
	meaning := strings.NewReplacer("*", "`*`", "|", `\|`).Replace(value.Description)
	fmt.Fprintf(out, "| `%s` | %s | %s | %s |\n", key, kind, preset, meaning)
}

func kindOf(s *schema) string {
	switch {
	case s.Title != "":
		return s.Title
	case s.Types == nil:
		var words []string
		for _, value := range s.Enum {
			if word, ok := value.(string); ok {
				words = append(words, "`"+word+"`")
			}
		}
		return strings.Join(words, ", ")
	case s.Minimum != nil && s.Maximum != nil:
		return fmt.Sprint("integer from ", *s.Minimum, " to ", *s.Maximum)
	case s.Minimum != nil:
		return fmt.Sprint("integer from ", *s.Minimum)
	}
	kind := s.Types[slices.IndexFunc(s.Types, func(kind string) bool { return kind != "null" })]
	return cmp.Or(map[string]string{"array": "list", "object": "map"}[kind], kind)
}
