package config

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// MaxBytes is the size of the largest document, which is also a ConfigMap's.
const MaxBytes = 1 << 20

// Document is the configuration as an administrator writes it.
type Document struct {
	Mode       rules.Mode   `json:"mode" doc:"Mode of every rule that has none of its own. Never stricter than a rule's default."`
	Rules      RuleSections `json:"rules" doc:"Mode and settings by rule ID."`
	Tenants    []Tenant     `json:"tenants" doc:"Groups of namespaces with their own settings. The first match wins."`
	Exceptions []Exception  `json:"exceptions" doc:"Objects that a rule does not apply to."`
}

// Tenant is a group of namespaces whose settings overlay the top level's.
type Tenant struct {
	Name               string                `json:"name" doc:"Name shown in metrics and reports."`
	Namespaces         []string              `json:"namespaces" doc:"Names of the tenant's namespaces."`
	NamespaceSelector  *metav1.LabelSelector `json:"namespaceSelector" doc:"Selects the tenant's namespaces by label."`
	Mode               rules.Mode            `json:"mode" doc:"Mode of every rule that has none of its own in this tenant."`
	Rules              RuleSections          `json:"rules" doc:"Mode and settings by rule ID, over the top level's."`
	CPURequestOverride object.Quantity       `json:"cpuRequestOverride" doc:"Lowers the CPU request of each container in the tenant's new pods to this value, such as 10m."`
}

// RuleSections holds each rule's keys undecoded: their types are the rule's own.
type RuleSections map[string]map[string]stdjson.RawMessage

// Parse reads a document in YAML or JSON. Its errors name the path at fault.
func Parse(data []byte) (*Config, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the configuration has %d bytes; the limit is %d", len(data), MaxBytes)
	}
	converted, err := toJSON(data)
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
	top := layer{mode: document.Mode, rules: document.Rules}
	profile, err := resolve("", top, layer{})
	if err != nil {
		// Every tenant would repeat it.
		return nil, err
	}
	config := &Config{top: profile, exceptions: document.Exceptions}
	var errs []error
	named := map[string]bool{}
	for i, written := range document.Tenants {
		path := fmt.Sprintf("tenants[%d].", i)
		if named[written.Name] {
			errs = append(errs, fmt.Errorf("%sname: %q is used twice", path, written.Name))
		}
		named[written.Name] = written.Name != ""
		selector, selectorErr := written.selector(path)
		profile, profileErr := resolve(written.Name, top, layer{path, written.Mode, written.Rules})
		errs = append(errs, selectorErr, profileErr)
		if profile.CPURequestOverride = written.CPURequestOverride.MilliOrZero(); profile.CPURequestOverride == 0 && written.CPURequestOverride != "" {
			errs = append(errs, fmt.Errorf("%scpuRequestOverride: %.64q is not a positive quantity such as 10m", path, written.CPURequestOverride))
		}
		config.tenants = append(config.tenants, tenant{written.Namespaces, selector, profile})
	}
	for i, exception := range document.Exceptions {
		errs = append(errs, exception.validate(fmt.Sprintf("exceptions[%d].", i)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return config, nil
}

func (t Tenant) selector(path string) (labels.Selector, error) {
	if t.Name == "" {
		return nil, fmt.Errorf("%sname: is required", path)
	}
	if len(t.Namespaces) == 0 && t.NamespaceSelector == nil {
		return nil, fmt.Errorf("%snamespaces: is required unless there is a namespaceSelector", path)
	}
	for i, name := range t.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("%snamespaces[%d]: %q is not a namespace name; to match several, use namespaceSelector", path, i, name)
		}
	}
	selector, err := metav1.LabelSelectorAsSelector(t.NamespaceSelector)
	if err != nil {
		return nil, fmt.Errorf("%snamespaceSelector: %w", path, err)
	}
	return selector, nil
}

func (e Exception) validate(path string) error {
	rule := rules.Find(e.Rule)
	switch {
	case rule == nil:
		return unknown(path+"rule", "rule", e.Rule, ruleIDs())
	case e.Namespace == "":
		return fmt.Errorf(`%snamespace: is required; write "*" for every namespace`, path)
	case len(validation.IsDNS1123Label(shortestMatch(e.Namespace))) > 0:
		return fmt.Errorf(`%snamespace: %.80q can match no namespace; write one name, in which "*" is the only wildcard`, path, e.Namespace)
	case e.Name != "" && len(validation.IsDNS1123Subdomain(strings.ReplaceAll(e.Name, "*", "a"))) > 0:
		return fmt.Errorf(`%sname: %.80q can match no object; write one name, in which "*" is the only wildcard`, path, e.Name)
	case strings.TrimSpace(e.Reason) == "":
		return fmt.Errorf("%sreason: is required", path)
	case rule.IsCEL() && !e.Expires.IsZero():
		return fmt.Errorf("%sexpires: %s is a CEL policy, and CEL has no clock; remove expires, and remove the exception when it is no longer needed", path, e.Rule)
	}
	return nil
}

// shortestMatch fills a pattern's wildcards with nothing, or with a letter where a name needs one to begin or end.
func shortestMatch(pattern string) string {
	name := strings.ReplaceAll(pattern, "*", "")
	if strings.HasPrefix(pattern, "*") && (name == "" || name[0] == '-') {
		name = "a" + name
	}
	if strings.HasSuffix(pattern, "*") && strings.HasSuffix(name, "-") {
		name += "a"
	}
	return name
}

// layer is the top level or one tenant.
type layer struct {
	path  string
	mode  rules.Mode
	rules RuleSections
}

func resolve(name string, top, tenant layer) (*Profile, error) {
	errs := []error{top.validate(), tenant.validate()}
	profile := &Profile{Tenant: name}
	for _, rule := range rules.All() {
		settings := rule.NewSettings()
		topMode, topErr := top.overlay(rule.ID, settings)
		tenantMode, tenantErr := tenant.overlay(rule.ID, settings)
		if err := settings.Validate(); err != nil && topErr == nil && tenantErr == nil {
			errs = append(errs, fmt.Errorf("%srules.%s.%w", tenant.path, rule.ID, err))
		}
		errs = append(errs, topErr, tenantErr)
		profile.Rules = append(profile.Rules, Rule{rule, effectiveMode(rule.Default, top.mode, topMode, tenant.mode, tenantMode).AtMost(rule.Strictest), settings})
	}
	return profile, errors.Join(errs...)
}

// effectiveMode takes the most specific mode. A blanket mode reaches no further
// than the rule's default, or than the mode that the rule was given by name.
func effectiveMode(byDefault, top, topRule, tenant, tenantRule rules.Mode) rules.Mode {
	switch {
	case tenantRule != "":
		return tenantRule
	case tenant != "" && topRule != "" && topRule.AtMost(byDefault) == byDefault:
		return tenant.AtMost(topRule)
	case tenant != "":
		return tenant.AtMost(byDefault)
	case topRule != "":
		return topRule
	case top != "":
		return top.AtMost(byDefault)
	}
	return byDefault
}

func (l layer) validate() error {
	errs := []error{validateMode(l.path+"mode", l.mode)}
	for _, id := range slices.Sorted(maps.Keys(l.rules)) {
		if rules.Find(id) == nil {
			errs = append(errs, unknown(l.path+"rules", "rule", id, ruleIDs()))
		}
	}
	return errors.Join(errs...)
}

// overlay decodes a rule's keys over settings, and returns its mode, if it has one.
func (l layer) overlay(id string, settings rules.Settings) (mode rules.Mode, err error) {
	path, section := l.path+"rules."+id, l.rules[id]
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(section)) {
		switch known := append(keysOf(settings), "mode"); {
		case key == "mode":
			errs = append(errs, decodeStrictly(path+".mode", section[key], &mode), validateMode(path+".mode", mode))
		case !slices.Contains(known, key):
			errs = append(errs, unknown(path, "key", key, known))
		default:
			member, err := json.Marshal(map[string]jsontext.Value{key: jsontext.Value(section[key])})
			errs = append(errs, err, decodeStrictly(path, member, settings))
		}
	}
	return mode, errors.Join(errs...)
}

func validateMode(path string, mode rules.Mode) error {
	if mode == "" || slices.Contains(rules.Modes(), mode) {
		return nil
	}
	var names []string
	for _, known := range rules.Modes() {
		names = append(names, string(known))
	}
	return unknown(path, "mode", string(mode), names)
}

func ruleIDs() []string {
	var ids []string
	for _, rule := range rules.All() {
		ids = append(ids, rule.ID)
	}
	return ids
}
