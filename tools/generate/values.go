package main

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	kubeyaml "sigs.k8s.io/yaml"
)

// refinements has the schema of each value whose default does not say enough.
func refinements() map[string]*schema {
	affinity := schemaFor[struct{}]()
	for _, key := range []string{"nodeAffinity", "podAffinity", "podAntiAffinity"} {
		addProperty(affinity, key, optional("object"))
	}
	automatic := func() *schema { return &schema{Enum: []any{"auto", "true", "false", true, false}} }
	return map[string]*schema{
		"config":                 configSchema(),
		"image.digest":           matching(`^(sha256:[0-9a-f]{64})?$`),
		"image.pullPolicy":       oneOf("IfNotPresent", "Always", "Never"),
		"imagePullSecrets":       schemaFor[[]corev1.LocalObjectReference](),
		"replicas":               integer(0, nil),
		"resources":              schemaFor[corev1.ResourceRequirements](),
		"nodeSelector":           schemaFor[map[string]string](),
		"tolerations":            schemaFor[[]corev1.Toleration](),
		"affinity":               affinity,
		"logLevel":               oneOf("debug", "info", "warn", "error"),
		"kubevirtNamespace":      matching(labelPattern),
		"reservationSeconds":     integer(1, nil),
		"auditIntervalSeconds":   integer(0, nil),
		"webhook.failurePolicy":  oneOf("Fail", "Ignore"),
		"webhook.timeoutSeconds": integer(1, new(30.0)),
		"certificates.provider":  oneOf("self", "cert-manager", "openshift"),
		"certificates.issuerRef": schemaFor[struct {
			Name  string `json:"name"`
			Kind  string `json:"kind"`
			Group string `json:"group"`
		}](),
		"monitoring.serviceMonitor":     automatic(),
		"monitoring.alerts":             automatic(),
		"monitoring.alertNamespace":     matching(`^$|` + labelPattern),
		"monitoring.runbookBaseURL":     matching(`^(https?://[^\s{}]+)?$`),
		"monitoring.labels":             schemaFor[map[string]string](),
		"monitoring.dashboards":         automatic(),
		"monitoring.dashboardNamespace": matching(labelPattern),
		"extraPolicies":                 optional("array"),
	}
}

func integer(least float64, most *float64) *schema {
	return &schema{Types: []string{"integer"}, Minimum: &least, Maximum: most}
}

// valuesSchema takes keys, descriptions and defaults from values.yaml itself.
func valuesSchema(defaults []byte) (*schema, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(defaults, &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 {
		return nil, errors.New("is empty")
	}
	s, err := groupSchema("", document.Content[0], refinements())
	if err != nil {
		return nil, err
	}
	s.Schema = "http://json-schema.org/draft-07/schema#"
	s.Properties["global"] = &schema{Description: "Set by Helm, Rancher and Fleet. The chart does not read it."}
	return s, nil
}

func groupSchema(prefix string, group *yaml.Node, refined map[string]*schema) (*schema, error) {
	s := schemaFor[struct{}]()
	for i := 0; i < len(group.Content); i += 2 {
		key, value := group.Content[i], group.Content[i+1]
		path := prefix + key.Value
		var property *schema
		var err error
		isGroup := refined[path] == nil && value.Kind == yaml.MappingNode && len(value.Content) > 0
		if isGroup {
			property, err = groupSchema(path+".", value, refined)
		} else {
			property, err = leafSchema(refined[path], key, value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key.Value, err)
		}
		// Setting a value to null removes its default, which the templates cannot do without.
		if isGroup || value.Kind == yaml.ScalarNode && value.Value != "" {
			s.Required = append(s.Required, key.Value)
		}
		addProperty(s, key.Value, property)
	}
	return s, nil
}

func leafSchema(s *schema, key, value *yaml.Node) (*schema, error) {
	switch {
	case key.HeadComment == "":
		return nil, errors.New("needs a comment above it, for docs/values.md")
	case s != nil:
	case value.Tag == "!!str":
		s = schemaFor[string]()
	case value.Tag == "!!bool":
		s = schemaFor[bool]()
	default:
		return nil, errors.New("needs a schema in the refinements of tools/generate")
	}
	s.Description = strings.ReplaceAll(strings.TrimPrefix(key.HeadComment, "# "), "\n# ", " ")
	preset, err := yaml.Marshal(value)
	if err == nil {
		s.Default, err = kubeyaml.YAMLToJSON(preset)
	}
	return s, err
}
