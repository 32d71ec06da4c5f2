package config

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// Effective is all that is in force in one namespace, and where it came from. It names no other tenant.
// It is the spec of a GuardrailProfile.
type Effective struct {
	Tenant             string               `json:"tenant,omitempty" doc:"The namespace's tenant. Unset if it has none."`
	TenantSource       string               `json:"tenantSource,omitempty" doc:"Where the tenant is defined, and which of its keys takes in this namespace."`
	TenantNamespaces   []string             `json:"tenantNamespaces,omitempty" doc:"The tenant's namespaces. Listed only where a rule has sameTenant."`
	CPURequestOverride object.Quantity      `json:"cpuRequestOverride,omitempty" doc:"The CPU request of each container in a new pod is lowered to this."`
	Rules              []EffectiveRule      `json:"rules" doc:"Every built-in rule, and the own rules that can apply here."`
	Exceptions         []EffectiveException `json:"exceptions,omitempty" doc:"The exceptions in force here."`
}

// EffectiveRule is one rule of an Effective.
type EffectiveRule struct {
	ID         string             `json:"id" doc:"The rule's ID."`
	Mode       rules.Mode         `json:"mode" doc:"What happens to a request that breaks the rule."`
	ModeSource string             `json:"modeSource" doc:"Where the mode was set."`
	Settings   []EffectiveSetting `json:"settings,omitempty" doc:"The rule's settings."`
	Definition *rules.Definition  `json:"definition,omitempty" doc:"An own rule as it reads for this tenant. Its expressions are left out if they name another tenant."`
}

// EffectiveSetting is one setting of an EffectiveRule.
type EffectiveSetting struct {
	Key    string             `json:"key" doc:"The setting's key."`
	Value  stdjson.RawMessage `json:"value,omitempty" doc:"The setting's value. Unset if it has none."`
	Source string             `json:"source" doc:"Where the value was set."`
}

// EffectiveException is one exception of an Effective.
type EffectiveException struct {
	Rule    string    `json:"rule" doc:"ID of the rule that is lifted."`
	Name    string    `json:"name,omitempty" doc:"Name of the objects; * matches any text. All if unset."`
	Values  []string  `json:"values,omitempty" doc:"Only the findings about these are lifted. All if unset."`
	Reason  string    `json:"reason" doc:"Why the exception exists."`
	Expires time.Time `json:"expires,omitzero" doc:"When the exception ends."`
	Source  string    `json:"source" doc:"Where the exception was written."`
}

// Effective describes one namespace. namespaces has the labels of every namespace that is known, by name.
func (c *Config) Effective(namespace string, namespaces map[string]map[string]string, now time.Time) Effective {
	labels := withName(namespace, namespaces[namespace])
	profile := c.For(namespace, labels)
	e := Effective{Tenant: profile.Tenant}
	if t := c.tenants.named(profile.Tenant); t != nil {
		e.TenantSource = origin{&profile.layer, t.matchedBy(labels)}.String()
	}
	if profile.CPURequestOverride > 0 {
		e.CPURequestOverride = object.Quantity(object.FormatMilli(profile.CPURequestOverride))
	}
	otherTenant := func(text string) bool { return text != profile.Tenant && c.tenants.named(text) != nil }
	for _, rule := range profile.Rules {
		top, tenant := profile.layersFor(rule.Rule)
		_, from := modeOf(rule.Rule, top, tenant)
		described := EffectiveRule{ID: rule.ID, Mode: rule.Mode, ModeSource: from.String(), Settings: profile.describeSettings(rule)}
		if rule.IsOwn() {
			if rule.Mode == rules.Disabled {
				continue
			} else if described.Definition = rule.DefinitionIn(profile.Tenant, labels, otherTenant); described.Definition == nil {
				continue
			}
		}
		e.Rules = append(e.Rules, described)
	}
	if profile.Tenant != "" && slices.ContainsFunc(e.Rules, EffectiveRule.sharesWithinTenant) {
		for name, labels := range namespaces {
			if c.For(name, labels) == profile {
				e.TenantNamespaces = append(e.TenantNamespaces, name)
			}
		}
		slices.Sort(e.TenantNamespaces)
	}
	for i := range c.exceptions {
		x := &c.exceptions[i]
		if x.reaches(profile.Tenant, namespace) && !x.Expired(now) && slices.ContainsFunc(e.Rules, func(r EffectiveRule) bool { return r.ID == x.Rule }) {
			described := EffectiveException{Rule: x.Rule, Name: x.Name, Reason: x.Reason, Expires: x.Expires.UTC(), Source: x.source}
			if x.Values != nil {
				described.Values = *x.Values
			}
			e.Exceptions = append(e.Exceptions, described)
		}
	}
	return e
}

func (r EffectiveRule) sharesWithinTenant() bool {
	return slices.ContainsFunc(r.Settings, func(s EffectiveSetting) bool { return s.Key == "sameTenant" && string(s.Value) == "true" })
}

// SettingsFrom returns the ID of the rule whose settings a rule goes by, which is nearly always its own.
func SettingsFrom(id string) string {
	if id == "vmimage-provisioners" {
		return "image-backend"
	}
	return id
}

func (p *Profile) describeSettings(rule Rule) (described []EffectiveSetting) {
	top, tenant := p.layersFor(rule.Rule)
	if tenant != &p.layer {
		p = p.config.top
	}
	id := SettingsFrom(rule.ID)
	for field, value := range reflect.ValueOf(p.Rule(id).Settings).Elem().Fields() {
		setting := EffectiveSetting{Key: keyOf(field), Source: "default"}
		// Settings were decoded from JSON, so they can be encoded.
		if encoded, _ := stdjson.Marshal(value.Interface()); string(encoded) != "null" && string(encoded) != `""` {
			setting.Value = encoded
		}
		if top.rules[id][setting.Key] != nil {
			setting.Source = top.source
		}
		if written := tenant.rules[id][setting.Key] != nil; written && tenant.extendLists && value.Kind() == reflect.Slice && setting.Source == top.source {
			setting.Source += " and " + tenant.source
		} else if written {
			setting.Source = tenant.source
		}
		described = append(described, setting)
	}
	return described
}

// Section returns the rule's mode and settings as they would be written under its ID.
func (r EffectiveRule) Section() map[string]stdjson.RawMessage {
	section := map[string]stdjson.RawMessage{"mode": fmt.Appendf(nil, "%q", r.Mode)}
	for _, setting := range r.Settings {
		if section[setting.Key] = setting.Value; setting.Value == nil {
			section[setting.Key] = []byte("null")
		}
	}
	return section
}

// FromEffective returns a configuration that gives the verdicts which the descriptions say, by namespace. It is for a
// caller who may not read the whole. In any other namespace, every object is not evaluated for the reason given.
func FromEffective(byNamespace map[string]Effective, elsewhere string) *Config {
	c := &Config{document: &Document{}}
	c.top = &Profile{config: c, Rules: []Rule{standIn(UnknownRule, elsewhere)}}
	for _, rule := range rules.All() {
		c.top.Rules = append(c.top.Rules, Rule{rule, rules.Disabled, rule.NewSettings()})
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		e := byNamespace[namespace]
		profile := &Profile{
			Tenant: e.Tenant, CPURequestOverride: e.CPURequestOverride.MilliOrZero(), config: c,
			siblings: append([]string{namespace}, e.TenantNamespaces...), Rules: slices.Clone(c.top.Rules[1:]),
		}
		for _, described := range e.Rules {
			rule, err := described.rule()
			if err != nil {
				rule = standIn(described.ID, err.Error())
			}
			if i := slices.IndexFunc(profile.Rules, func(r Rule) bool { return r.ID == rule.ID }); i >= 0 && err == nil {
				profile.Rules[i] = rule
			} else if described.Mode != rules.Disabled {
				profile.Rules, c.rules = append(profile.Rules, rule), append(c.rules, rule.Rule)
			}
		}
		c.tenants.add(&tenant{namespaces: []string{namespace}, profile: profile})
		for _, x := range e.Exceptions {
			exception := Exception{Rule: x.Rule, Namespace: namespace, Name: x.Name, Reason: x.Reason, Expires: x.Expires, source: x.Source}
			if x.Values != nil {
				exception.Values = &x.Values
			}
			c.exceptions = append(c.exceptions, exception)
		}
	}
	return c
}

// UnknownRule stands for a rule's ID in a finding which says that the whole configuration is unknown.
const UnknownRule = "configuration"

func standIn(id, why string) Rule {
	rule := rules.Unreadable(id, why)
	return Rule{rule, rules.Audit, rule.NewSettings()}
}

func (r EffectiveRule) rule() (Rule, error) {
	rule, err := rules.Find(r.ID), error(nil)
	switch {
	case r.Definition != nil && r.Definition.Require == "":
		withheld := rules.Unreadable(r.ID, "its expressions name another tenant, so only the server has them; ask it with kubectl apply --dry-run=server")
		withheld.Judges = rules.SubjectTargets(r.Definition.Subject)
		return Rule{withheld, r.Mode, withheld.NewSettings()}, nil
	case r.Definition != nil:
		rule, err = r.Definition.Compile(r.ID)
	case rule == nil:
		return Rule{}, errors.New("this release does not know the rule; use the CLI of the server's release")
	}
	if err != nil {
		return Rule{}, err
	} else if SettingsFrom(r.ID) != r.ID {
		return Rule{rule, r.Mode, rule.NewSettings()}, nil
	}
	settings, err := settingsOf(rule, &layer{rules: RuleSections{r.ID: r.Section()}}, &layer{})
	return Rule{rule, r.Mode, settings}, err
}
