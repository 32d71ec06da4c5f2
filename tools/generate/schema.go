package main

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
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

type schema = jsonschema.Schema

// optional also admits null, which Helm and the server both read as "unset".
func optional(kind string) *schema { return &schema{Types: []string{kind, "null"}} }

func matching(pattern string) *schema {
	return &schema{Types: []string{"string", "null"}, Pattern: pattern}
}

func oneOf[T ~string](values ...T) *schema {
	s := &schema{}
	for _, value := range values {
		s.Enum = append(s.Enum, string(value))
	}
	return s
}

func addProperty(s *schema, key string, property *schema) {
	if s.Properties == nil {
		s.Properties = map[string]*schema{}
	}
	s.Properties[key], s.PropertyOrder = property, append(s.PropertyOrder, key)
}

func modeSchema() *schema {
	return &schema{Title: "mode", Enum: append(oneOf(rules.Modes()...).Enum, "", nil)}
}

// overrides has the types that decode from another form than their Go structure.
func overrides() map[reflect.Type]*schema {
	quantity := &schema{Title: "quantity", Types: []string{"string", "number", "null"}, Pattern: quantityPattern}
	return map[reflect.Type]*schema{
		reflect.TypeFor[rules.Mode]():          modeSchema(),
		reflect.TypeFor[object.Quantity]():     quantity,
		reflect.TypeFor[resource.Quantity]():   quantity,
		reflect.TypeFor[time.Time]():           {Title: "time", Types: []string{"string", "null"}, Pattern: timePattern},
		reflect.TypeFor[config.RuleSections](): {Title: "map"}, // configSchema fills it in
	}
}

func schemaFor[T any]() *schema { return schemaOf(reflect.ValueOf(*new(T))) }

func schemaOf(value reflect.Value) *schema {
	s, err := jsonschema.ForType(value.Type(), &jsonschema.ForOptions{TypeSchemas: overrides()})
	if err != nil {
		panic(err)
	}
	describe(s, value)
	return s
}

// describe makes every key optional, and adds the doc tags. What the value holds is taken for the default.
func describe(s *schema, value reflect.Value) {
	if s.Type != "" {
		s.Type, s.Types = "", []string{s.Type, "null"}
	}
	s.Required = nil
	switch t := value.Type(); {
	case s.Title != "":
	case t.Kind() == reflect.Pointer:
		describe(s, reflect.Zero(t.Elem()))
	case t.Kind() == reflect.Slice:
		describe(s.Items, reflect.Zero(t.Elem()))
	case t.Kind() == reflect.Map:
		describe(s.AdditionalProperties, reflect.Zero(t.Elem()))
	case t.Kind() == reflect.Struct:
		for field, held := range value.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			property := s.Properties[key]
			describe(property, held)
			if property.Description = field.Tag.Get("doc"); !held.IsZero() {
				property.Default, _ = json.Marshal(held.Interface())
			}
		}
	}
}

func rulesSchema(description string) *schema {
	s := schemaFor[struct{}]()
	s.Description = description
	for _, rule := range rules.All() {
		section := schemaOf(reflect.ValueOf(rule.NewSettings()).Elem())
		section.Description = rule.Summary
		addProperty(section, "mode", modeSchema())
		addProperty(s, rule.ID, section)
	}
	return s
}

// configSchema must accept all that config.Parse does. Checks across keys are left to that.
func configSchema() *schema {
	s := schemaFor[config.Document]()
	tenant, exception := s.Properties["tenants"].Items, s.Properties["exceptions"].Items
	for _, holder := range []*schema{s, tenant} {
		holder.Properties["rules"] = rulesSchema(holder.Properties["rules"].Description)
	}
	tenant.Required, exception.Required = []string{"name"}, []string{"rule", "namespace", "reason"}
	tenant.Properties["namespaces"].Items.Pattern = labelPattern
	expression := tenant.Properties["namespaceSelector"].Properties["matchExpressions"].Items
	expression.Properties["operator"] = oneOf("In", "NotIn", "Exists", "DoesNotExist")
	exception.Properties["namespace"].Pattern = namespacePattern
	exception.Properties["name"].Pattern = namePattern
	exception.Properties["rule"].Enum = oneOf(s.Properties["rules"].PropertyOrder...).Enum
	return s
}
