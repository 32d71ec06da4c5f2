// Package config reads the configuration document and the API objects that add to it, and answers which mode
// and settings each rule has in a namespace.
package config

import (
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// Config is a valid configuration. It is immutable.
type Config struct {
	document *Document
	// documentRules are the built-in rules and the document's own. rules has those of objects too.
	documentRules, rules []*rules.Rule

	top        *Profile
	tenants    tenants
	exceptions []Exception
	objects    []ObjectResult
}

// Profile is the configuration in force for one tenant.
type Profile struct {
	// Tenant is empty for a namespace that belongs to none.
	Tenant string
	// Rules has every rule: those of rules.All in their order, then the administrators' own.
	Rules []Rule
	// CPURequestOverride is the most that a container's CPU request may be, in millicores, or 0 for no override.
	CPURequestOverride int64

	config *Config
	layer  layer
	// siblings are the tenant's namespaces, if the profile was made from an Effective.
	siblings []string
}

// Rule is a rule as configured.
type Rule struct {
	*rules.Rule
	Mode     rules.Mode
	Settings rules.Settings
}

// Default is the configuration of an empty document.
func Default() *Config {
	config, _ := compile(&Document{})
	return config
}

// For returns the profile of the first tenant that a namespace matches, else the top level's.
func (c *Config) For(namespace string, namespaceLabels map[string]string) *Profile {
	if t := c.tenants.first(namespace, namespaceLabels); t != nil {
		return t.profile
	}
	return c.top
}

// TopLevel returns the profile of a namespace that belongs to no tenant.
func (c *Config) TopLevel() *Profile { return c.top }

// Profiles returns the top level's profile and every tenant's.
func (c *Config) Profiles() []*Profile {
	profiles := []*Profile{c.top}
	for _, t := range c.tenants.all {
		profiles = append(profiles, t.profile)
	}
	return profiles
}

// HasOwnRules reports whether an administrator has defined any rule.
func (c *Config) HasOwnRules() bool { return slices.ContainsFunc(c.rules, (*rules.Rule).IsOwn) }

// Rule returns the zero Rule if there is no such ID.
func (p *Profile) Rule(id string) Rule {
	for _, rule := range p.Rules {
		if rule.ID == id {
			return rule
		}
	}
	return Rule{}
}

// Owns implements rules.Owner.
func (p *Profile) Owns(namespace string, labels map[string]string, labelsKnown bool) (owns, known bool) {
	switch {
	case p.Tenant == "":
		return false, true
	case p.siblings != nil:
		return slices.Contains(p.siblings, namespace), true
	case !labelsKnown && p.config.SelectsByLabel():
		return false, false
	}
	return p.config.For(namespace, labels) == p, true
}

func (c *Config) find(id string) *rules.Rule {
	if i := slices.IndexFunc(c.rules, func(rule *rules.Rule) bool { return rule.ID == id }); i >= 0 {
		return c.rules[i]
	}
	return nil
}

func idsOf(list []*rules.Rule) []string {
	ids := make([]string, len(list))
	for i, rule := range list {
		ids[i] = rule.ID
	}
	return ids
}
