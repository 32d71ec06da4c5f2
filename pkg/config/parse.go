package config

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const (
	// MaxBytes is the size of the largest document, which is also a ConfigMap's.
	MaxBytes = 1 << 20
	// MaxCustomRules bounds the own rules of a document, each of which has to be compiled.
	MaxCustomRules = 200
)

// Document is the configuration as an administrator writes it.
type Document struct {
	Mode        rules.Mode   `json:"mode" doc:"Mode of every rule that has none of its own. Never stricter than a rule's default."`
	Rules       RuleSections `json:"rules" doc:"Mode and settings by rule ID."`
	Tenants     []Tenant     `json:"tenants" doc:"Groups of namespaces with their own settings. The first match wins."`
	Exceptions  []Exception  `json:"exceptions" doc:"Objects that a rule does not apply to."`
	MaxMode     rules.Mode   `json:"maxMode,omitempty" doc:"No rule is stricter than this anywhere, opt-in and own rules included."`
	CustomRules []CustomRule `json:"customRules,omitempty" doc:"Your own rules, in CEL."`
}

// CustomRule is an administrator's own rule in the document.
type CustomRule struct {
	Name string `json:"name" doc:"The rule's ID."`
	rules.Definition
}

// RuleSections holds each rule's keys undecoded: their types are the rule's own.
type RuleSections map[string]map[string]stdjson.RawMessage

// Parse reads a document in YAML or JSON. Its errors name the path at fault.
func Parse(data []byte) (*Config, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the configuration has %d bytes; the limit is %d", len(data), MaxBytes)
	}
	converted, err := ToJSON(data)
	if err != nil {
		return nil, err
	}
	var document Document
	if err := decodeStrictly("", converted, &document); err != nil {
		return nil, err
	}
	return compile(&document)
}

func compile(document *Document) (*Config, error) {
	if len(document.CustomRules) > MaxCustomRules {
		return nil, fmt.Errorf("customRules: has %d entries; the limit is %d", len(document.CustomRules), MaxCustomRules)
	}
	c := &Config{document: document, rules: slices.Clone(rules.All())}
	var errs []error
	for i, written := range document.CustomRules {
		path := fmt.Sprintf("customRules[%d].", i)
		rule, err := compileRule(written.Name, written.Definition, path+"name", path)
		if err == nil && c.find(rule.ID) != nil {
			err = fmt.Errorf("%sname: %q is used twice", path, rule.ID)
		}
		if errs = append(errs, err); err == nil {
			c.rules = append(c.rules, rule)
		}
	}
	c.documentRules = c.rules
	// Whatever names a broken rule would only add noise.
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if err := c.addDocument(); err != nil {
		return nil, err
	}
	return c, nil
}

func compileRule(id string, definition rules.Definition, idPath, path string) (*rules.Rule, error) {
	rule, err := definition.Compile(id)
	return rule, errors.Join(prefixed(idPath+": ", rules.CheckID(id)), validateMode(path+"mode", definition.Mode), prefixed(path, err))
}

// addDocument resolves the top level, the tenants and the exceptions of the document.
func (c *Config) addDocument() (err error) {
	d := c.document
	if c.top, err = c.resolve("", layer{source: "config", mode: d.Mode, maxMode: d.MaxMode, rules: d.Rules}); err != nil {
		// Every tenant would repeat it.
		return err
	}
	var errs []error
	for i := range d.Tenants {
		written, path := &d.Tenants[i], fmt.Sprintf("tenants[%d].", i)
		if written.Name != "" && c.tenants.named(written.Name) != nil {
			errs = append(errs, fmt.Errorf("%sname: %q is used twice", path, written.Name))
		}
		t, err := c.newTenant(written, layer{path: path, source: "config tenant " + written.Name})
		errs = append(errs, err)
		c.tenants.add(t)
	}
	for i, exception := range d.Exceptions {
		exception.source = fmt.Sprintf("config.exceptions[%d]", i)
		errs = append(errs, c.validateException(&exception, fmt.Sprintf("exceptions[%d].", i)))
		c.exceptions = append(c.exceptions, exception)
	}
	return errors.Join(errs...)
}
