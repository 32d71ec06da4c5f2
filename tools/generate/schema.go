package main

import (
	"encoding/json"
	"iter"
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
		for key, field := range jsonFields(t) {
			property, held := s.Properties[key], value.FieldByIndex(field.Index)
			describe(property, held)
			if property.Description = field.Tag.Get("doc"); !held.IsZero() {
				property.Default, _ = json.Marshal(held.Interface())
			}
		}
	}
}

// jsonFields yields the fields of a struct and of those that it embeds, by key.
func jsonFields(t reflect.Type) iter.Seq2[string, reflect.StructField] {
	return func(yield func(string, reflect.StructField) bool) {
		for _, field := range reflect.VisibleFields(t) {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.IsExported() && !field.Anonymous && !yield(key, field) {
				return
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
	// Any other key is an own rule, which has only a mode.
	s.AdditionalProperties = schemaFor[struct {
		Mode rules.Mode `json:"mode"`
	}]()
	return s
}

// configSchema must accept all that config.Parse does. Checks across keys are left to that.
func configSchema() *schema {
	s := schemaFor[config.Document]()
	tenant, exception := s.Properties["tenants"].Items, s.Properties["exceptions"].Items
	for _, holder := range []*schema{s, tenant} {
		holder.Properties["rules"] = rulesSchema(holder.Properties["rules"].Description)
	}
	tenant.Required, exception.Required = []string{"name"}, []string{"rule", "reason"}
	tenant.Properties["namespaces"].Items.Pattern = labelPattern
	expression := tenant.Properties["namespaceSelector"].Properties["matchExpressions"].Items
	expression.Properties["operator"] = oneOf("In", "NotIn", "Exists", "DoesNotExist")
	exception.Properties["namespace"].Pattern = namespacePattern
	exception.Properties["name"].Pattern = namePattern
	tenant.Properties["projects"].Items.Pattern = labelPattern
	own := s.Properties["customRules"].Items
	own.Required = []string{"name", "subject", "require"}
	own.Properties["name"].Pattern, own.Properties["subject"].Enum = labelPattern, oneOf("vm", "image").Enum
	s.If, s.Else = &schema{Required: []string{"customRules"}}, builtInOnly(s.Properties["rules"].PropertyOrder)
	return s
}

// builtInOnly is a configuration that names no other rules than these. With customRules, a template checks the names.
func builtInOnly(ids []string) *schema {
	sections := func() *schema {
		s := schemaFor[struct{}]()
		for _, id := range ids {
			addProperty(s, id, optional("object"))
		}
		return &schema{Properties: map[string]*schema{"rules": s}}
	}
	s := sections()
	s.Properties["tenants"] = &schema{Items: sections()}
	s.Properties["exceptions"] = &schema{Items: &schema{Properties: map[string]*schema{"rule": oneOf(ids...)}}}
	return s
}
