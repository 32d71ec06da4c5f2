package holder

import (
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// openShiftTemplate processes a Template with its parameters' defaults. One without a default stays a variable.
func (h *holder) openShiftTemplate() {
	values := map[string]string{}
	for _, parameter := range listAt(h.fields, "parameters") {
		name, _ := parameter["name"].(string)
		if value, _ := parameter["value"].(string); value != "" {
			values[name] = value
		} else if parameter["generate"] != nil {
			values[name] = "xxxxx"
		}
	}
	for i, fields := range listAt(h.fields, "objects") {
		path := object.Indexed("objects", i)
		switch u := (&unstructured.Unstructured{Object: fields}); u.GetKind() {
		case string(object.KindVM), string(object.KindVMI):
			substitute(fields, values)
			h.add(u, path, manifest.Origin{Template: true})
		default:
			h.search(fields, path, func(path string, _ map[string]any) { h.skip(path, "the VM at %s is inside a further object", path) })
		}
	}
}

var (
	textParameter  = regexp.MustCompile(`\$\{(\w+)\}`)
	valueParameter = regexp.MustCompile(`^\$\{\{(\w+)\}\}$`)
)

func substitute(node any, values map[string]string) any {
	switch node := node.(type) {
	case map[string]any:
		for key, value := range node {
			node[key] = substitute(value, values)
		}
	case []any:
		for i, item := range node {
			node[i] = substitute(item, values)
		}
	case string:
		if match := valueParameter.FindStringSubmatch(node); match != nil && values[match[1]] != "" {
			var value any
			if utiljson.Unmarshal([]byte(values[match[1]]), &value) == nil {
				return value
			}
			return values[match[1]]
		}
		return textParameter.ReplaceAllStringFunc(node, func(parameter string) string {
			if value, given := values[parameter[2:len(parameter)-1]]; given {
				return value
			}
			return parameter
		})
	}
	return node
}
