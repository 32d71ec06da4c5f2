// Package config reads the one configuration document, and answers which mode
// and settings each rule has in a namespace.
package config

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/wildcard"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const nameLabel = "kubernetes.io/metadata.name"

// Config is a valid configuration. It is immutable.
type Config struct {
	top        *Profile
	tenants    []tenant
	exceptions []Exception
}

type tenant struct {
	namespaces []string
	selector   labels.Selector
	profile    *Profile
}

// Profile is the configuration in force for one tenant.
type Profile struct {
	// Tenant is empty for a namespace that belongs to none.
	Tenant string
	// Rules has every rule, in the order of rules.All.
	Rules []Rule
	// CPURequestOverride is the most that a container's CPU request may be, in millicores, or 0 for no override.
	CPURequestOverride int64
}

// Rule is a rule as configured.
type Rule struct {
	*rules.Rule
	Mode     rules.Mode
	Settings rules.Settings
}

// Exception lifts a rule for some objects.
type Exception struct {
	Rule      string `json:"rule" doc:"ID of the rule to lift."`
	Namespace string `json:"namespace" doc:"Namespace of the objects; * matches any text."`
	Name      string `json:"name" doc:"Name of the objects; * matches any text. All if unset."`
	Reason    string `json:"reason" doc:"Why the exception exists."`
	// Expires is zero for an exception that does not.
	Expires time.Time `json:"expires" doc:"When the exception ends, such as 2027-01-31T00:00:00Z."`
}

// Default is the configuration of an empty document.
func Default() *Config {
	config, _ := compile(&Document{})
	return config
}

// For returns the profile of the first tenant that a namespace matches, else the top level's.
func (c *Config) For(namespace string, namespaceLabels map[string]string) *Profile {
	// Kubernetes gives every namespace this label, which a manifest may lack.
	if namespaceLabels[nameLabel] != namespace {
		namespaceLabels = labels.Merge(namespaceLabels, labels.Set{nameLabel: namespace})
	}
	for _, t := range c.tenants {
		if slices.Contains(t.namespaces, namespace) || t.selector.Matches(labels.Set(namespaceLabels)) {
			return t.profile
		}
	}
	return c.top
}

// TopLevel returns the profile of a namespace that belongs to no tenant.
func (c *Config) TopLevel() *Profile { return c.top }

// Exceptions lists every exception, lapsed or not. Do not modify it.
func (c *Config) Exceptions() []Exception { return c.exceptions }

// Excepting returns the exception in force for a rule and an object, or nil.
func (c *Config) Excepting(rule, namespace, name string, now time.Time) *Exception {
	for i := range c.exceptions {
		e := &c.exceptions[i]
		if e.Rule == rule && (e.Expires.IsZero() || now.Before(e.Expires)) &&
			wildcard.Match(e.Namespace, namespace) && wildcard.Match(cmp.Or(e.Name, "*"), name) {
			return e
		}
	}
	return nil
}

// Rule returns the zero Rule if there is no such ID.
func (p *Profile) Rule(id string) Rule {
	for _, rule := range p.Rules {
		if rule.ID == id {
			return rule
		}
	}
	return Rule{}
}
