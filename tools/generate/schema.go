package main

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const (
	quantityPattern  = `^\s*[+-]?[0-9]*\.?[0-9]*([numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]+)?\s*$`
	timePattern      = `^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})$`
	labelPattern     = `^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	namespacePattern = `^[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?$`
	namePattern      = `^([a-z0-9*]([-.a-z0-9*]*[a-z0-9*])?)?$`
)

// schema is the part of JSON Schema that the chart needs.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []json.RawMessage  `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Maximum     *int               `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// Additional is false for an object that has only its Properties.
	Additional *bool `json:"additionalProperties,omitempty"`
	// Entries is the schema of a map's values.
	Entries map[string]*schema `json:"patternProperties,omitempty"`

	// The rest is for the reference.
	order        []string
	kind, preset string
}

// optional also admits null, which Helm and the server both read as "unset".
func optional(kind string, types ...string) *schema {
	return &schema{kind: kind, Type: append(types, "null")}
}

func closed() *schema {
	s := optional("map", "object")
	s.Additional, s.Properties = new(false), map[string]*schema{}
	return s
}

func (s *schema) add(key string, property *schema) {
	s.Properties[key], s.order = property, append(s.order, key)
}

func oneOf[T ~string](values ...T) *schema {
	s := &schema{}
	var words []string
	for _, value := range values {
		s.Enum, words = append(s.Enum, fmt.Appendf(nil, "%q", value)), append(words, "`"+string(value)+"`")
	}
	s.kind = strings.Join(words, ", ")
	return s
}

func (s *schema) orLiterally(values ...string) *schema {
	for _, value := range values {
		s.Enum = append(s.Enum, json.RawMessage(value))
	}
	return s
}

func (s *schema) matching(pattern string) *schema {
	s.Pattern = pattern
	return s
}

func schemaFor[T any]() *schema { return schemaOf(reflect.ValueOf(*new(T))) }

// schemaOf follows json and doc tags. What the value holds is taken for the default.
func schemaOf(value reflect.Value) *schema {
	t := value.Type()
	switch t {
	case reflect.TypeFor[rules.Mode]():
		s := oneOf(rules.Modes()...).orLiterally(`""`, "null")
		s.kind = "mode"
		return s
	case reflect.TypeFor[config.RuleSections]():
		return rulesSchema()
	case reflect.TypeFor[object.Quantity](), reflect.TypeFor[resource.Quantity]():
		return optional("quantity", "string", "number").matching(quantityPattern)
	case reflect.TypeFor[time.Time]():
		return optional("time", "string").matching(timePattern)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(reflect.Zero(t.Elem()))
	case reflect.Struct:
		return structSchema(value)
	case reflect.Slice:
		s := optional("list", "array")
		s.Items = schemaOf(reflect.Zero(t.Elem()))
		return s
	case reflect.Map:
		s := optional("map", "object")
		s.Entries = map[string]*schema{".*": schemaOf(reflect.Zero(t.Elem()))}
		return s
	case reflect.String:
		return optional("string", "string")
	case reflect.Bool:
		return optional("boolean", "boolean")
	case reflect.Int, reflect.Int32, reflect.Int64:
		return optional("integer", "integer")
	case reflect.Float64:
		return optional("number", "number")
	default:
		panic("schemaOf needs a case for " + t.String())
	}
}

func structSchema(value reflect.Value) *schema {
	s := closed()
	for field, held := range value.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := schemaOf(held)
		property.Description = field.Tag.Get("doc")
		if preset, err := json.Marshal(held.Interface()); err == nil && !held.IsZero() {
			property.preset = string(preset)
		}
		s.add(key, property)
	}
	return s
}

func rulesSchema() *schema {
	s := closed()
	for _, rule := range rules.All() {
		section := schemaOf(reflect.ValueOf(rule.NewSettings()).Elem())
		section.Description, section.preset = rule.Summary, string(rule.Default)
		section.Properties["mode"] = schemaFor[rules.Mode]()
		s.add(rule.ID, section)
	}
	return s
}

// configSchema must accept all that config.Parse does. Checks across keys are left to that.
func configSchema() *schema {
	s := schemaFor[config.Document]()
	tenant, exception := s.Properties["tenants"].Items, s.Properties["exceptions"].Items
	tenant.Required, exception.Required = []string{"name"}, []string{"rule", "namespace", "reason"}
	tenant.Properties["namespaces"].Items.Pattern = labelPattern
	expression := tenant.Properties["namespaceSelector"].Properties["matchExpressions"].Items
	expression.Properties["operator"] = oneOf("In", "NotIn", "Exists", "DoesNotExist")
	exception.Properties["namespace"].Pattern = namespacePattern
	exception.Properties["name"].Pattern = namePattern
	exception.Properties["rule"].Enum = oneOf(s.Properties["rules"].order...).Enum
	return s
}
