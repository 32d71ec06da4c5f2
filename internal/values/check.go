// Package values checks the chart's values as Helm and the server would, without running either.
package values

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/chart"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

// MaxBytes bounds the text of the values. Their configuration must fit a ConfigMap, and the rest is small.
const MaxBytes = 2 * config.MaxBytes

var schema = sync.OnceValues(func() (*jsonschema.Resolved, error) {
	var s jsonschema.Schema
	if err := json.Unmarshal(chart.Schema, &s); err != nil {
		return nil, err
	}
	return s.Resolve(nil)
})

// Check returns why Helm or the server would refuse a values file, or nil.
// Each line of the error starts with the path at fault, if there is one.
func Check(text []byte) error {
	if len(text) > MaxBytes {
		return fmt.Errorf("the values have %d bytes; the limit is %d", len(text), MaxBytes)
	}
	data, err := config.ToJSON(text)
	if err != nil {
		return err
	}
	var given, defaults map[string]any
	if json.Unmarshal(data, &given) != nil {
		return errors.New("the values must be a mapping")
	}
	// The server's own words are better than the schema's, so it goes first.
	document, err := json.Marshal(given["config"])
	if err == nil {
		_, err = config.Parse(document)
	}
	if err != nil {
		lines := "config." + strings.ReplaceAll(err.Error(), "\n", "\nconfig.")
		return errors.New(strings.ReplaceAll(lines, "config.the configuration", "config"))
	}
	resolved, err := schema()
	if err = errors.Join(err, yaml.Unmarshal(chart.Values, &defaults)); err != nil {
		return err
	}
	merged := Merge(defaults, given)
	dropCleared(merged, defaults)
	if err := resolved.Validate(merged); err != nil {
		return describe(err)
	}
	return checkAsTemplates(merged)
}

// Merge lays values over others as Helm does: maps are merged key by key, and anything else is replaced.
// It changes neither.
func Merge(under, over map[string]any) map[string]any {
	merged := make(map[string]any, len(under))
	maps.Copy(merged, under)
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		if before, wasMap := under[key].(map[string]any); isMap && wasMap {
			value = Merge(before, inner)
		}
		merged[key] = value
	}
	return merged
}

// dropCleared removes each default that was set to null, as Helm does.
func dropCleared(merged, defaults map[string]any) {
	for key, preset := range defaults {
		inner, isMap := merged[key].(map[string]any)
		if presets, hasKeys := preset.(map[string]any); isMap && hasKeys {
			dropCleared(inner, presets)
		} else if merged[key] == nil {
			delete(merged, key)
		}
	}
}

// steps is how the validator starts an error: with each schema on the way to the one that failed.
var steps = regexp.MustCompile(`^(?:validating (\S+): )+`)

func describe(err error) error {
	match := steps.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	problem := strings.TrimPrefix(err.Error(), match[0])
	problem = strings.NewReplacer("unexpected additional properties", "unknown keys", "\n", " ").Replace(problem)
	if match[1] == "root" {
		return fmt.Errorf("%.500s", problem)
	}
	path := strings.NewReplacer("/properties/", ".", "/items", "[]", "/additionalProperties", ".*").Replace(match[1])
	return fmt.Errorf("%s: %.500s", strings.TrimPrefix(path, "."), problem)
}
