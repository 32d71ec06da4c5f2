package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/chart"
	"github.com/harvester-guardrails/harvester-guardrails/policies"
)

// Values are the chart values that shape the policies. The zero value is the chart's default.
type Values struct {
	Config            json.RawMessage   `json:"config,omitempty"`
	KubevirtNamespace string            `json:"kubevirtNamespace,omitempty"`
	ExtraPolicies     []json.RawMessage `json:"extraPolicies,omitempty"`
	// Namespace is the release's, which no values file can set.
	Namespace string `json:"-"`
}

// Shipped returns the policies and bindings that the chart installs, by executing the chart's own
// templates. They lack only the labels of the Helm release.
func Shipped(values Values) (Set, error) {
	input, err := templateInput(values)
	if err != nil {
		return Set{}, err
	}
	templates := template.New("chart").Option("missingkey=zero")
	include := func(name string, data any) (string, error) {
		var out strings.Builder
		err := templates.ExecuteTemplate(&out, name, data)
		return out.String(), err
	}
	templates.Funcs(sprig.HermeticTxtFuncMap()).Funcs(template.FuncMap{
		"include":  include,
		"toYaml":   toYAML,
		"fromYaml": fromYAML,
		"fail":     func(message string) (string, error) { return "", valuesError(message) },
	})
	if _, err := templates.ParseFS(chart.PolicyTemplates, "templates/*.tpl"); err != nil {
		return Set{}, err
	}

	manifests, err := include("guardrails.policies", input)
	if cause, ok := errors.AsType[valuesError](err); ok {
		return Set{}, cause
	} else if err != nil {
		return Set{}, fmt.Errorf("config does not have the documented shape: %w", err)
	}
	var set Set
	if err := set.AddYAML("rendered policies", []byte(manifests)); err != nil {
		return Set{}, err
	}
	return set, nil
}

// valuesError is a template's own complaint, which reads better without the template stack.
type valuesError string

func (e valuesError) Error() string { return string(e) }

// templateInput is untyped because that is how Helm hands values to templates.
func templateInput(values Values) (map[string]any, error) {
	values.KubevirtNamespace = cmp.Or(values.KubevirtNamespace, "harvester-system")
	data, err := json.Marshal(values)
	if err != nil {
		return nil, fmt.Errorf("config is not JSON: %w", err)
	}
	files := map[string]any{}
	input := map[string]any{"files": files, "namespace": cmp.Or(values.Namespace, "harvester-guardrails"), "labels": map[string]any{}}
	if err := json.Unmarshal(data, &input); err != nil {
		return nil, err
	}
	return input, fs.WalkDir(policies.Files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := policies.Files.ReadFile(path)
		files[path] = string(text)
		return err
	})
}

func toYAML(value any) (string, error) {
	data, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(data), "\n"), err
}

func fromYAML(text string) (map[string]any, error) {
	value := map[string]any{}
	err := yaml.Unmarshal([]byte(text), &value)
	return value, err
}
