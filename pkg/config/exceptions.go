package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/spelling"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/wildcard"
)

// Exception lifts a rule for some objects.
type Exception struct {
	Rule      string `json:"rule" doc:"ID of the rule to lift. Required."`
	Namespace string `json:"namespace,omitempty" doc:"Namespace of the objects; * matches any text. Required unless there is a tenant."`
	Name      string `json:"name,omitempty" doc:"Name of the objects; * matches any text. All if unset."`
	Reason    string `json:"reason" doc:"Why the exception exists. Required."`
	// Expires is zero for an exception that does not.
	Expires time.Time `json:"expires,omitzero" doc:"When the exception ends, such as 2027-01-31T00:00:00Z."`
	Tenant  string    `json:"tenant,omitempty" doc:"Tenant in all of whose namespaces the rule is lifted, in place of namespace."`
	// Values is a pointer so that an empty list, which is refused, cannot pass for an unset one, which lifts everything.
	Values *[]string `json:"values,omitempty" doc:"Lifts only the findings about these networks, claims, classes, devices or images; * matches any text. All if unset."`

	// source names the object or the entry of the document.
	source string
}

// Source says where the exception was written: "config.exceptions[2]" or "GuardrailException ops-1412".
func (e Exception) Source() string { return e.source }

// Expired reports whether the exception has ended.
func (e Exception) Expired(now time.Time) bool { return !e.Expires.IsZero() && !now.Before(e.Expires) }

func (e *Exception) reaches(tenant, namespace string) bool {
	if e.Tenant != "" {
		return e.Tenant == tenant
	}
	return wildcard.Match(e.Namespace, namespace)
}

// Exceptions lists every exception, lapsed or not. Do not modify it.
func (c *Config) Exceptions() []Exception { return c.exceptions }

// Excepting returns the exception in force that lifts a whole rule for an object, or nil. It overlooks exceptions by
// tenant and by value, which Profile.Excepting takes in.
func (c *Config) Excepting(rule, namespace, name string, now time.Time) *Exception {
	return c.top.Excepting(rule, namespace, name, now).For("")
}

// Lifts are the exceptions in force for one rule and one object.
type Lifts []*Exception

// Excepting returns the exceptions in force for a rule and an object in one of the profile's namespaces.
func (p *Profile) Excepting(rule, namespace, name string, now time.Time) (lifts Lifts) {
	for i := range p.config.exceptions {
		e := &p.config.exceptions[i]
		if e.Rule == rule && e.reaches(p.Tenant, namespace) && !e.Expired(now) && wildcard.Match(cmp.Or(e.Name, "*"), name) {
			lifts = append(lifts, e)
		}
	}
	return lifts
}

// For returns the first exception that lifts a finding with this value, or nil.
func (lifts Lifts) For(value string) *Exception {
	for _, e := range lifts {
		if e.Values == nil || value != "" && wildcard.MatchAny(*e.Values, value) {
			return e
		}
	}
	return nil
}

func (c *Config) validateException(e *Exception, path string) error {
	rule := c.find(e.Rule)
	switch {
	case rule == nil:
		return spelling.Unknown(path+"rule", "rule", e.Rule, idsOf(c.rules))
	case e.Namespace == "" && e.Tenant == "":
		return fmt.Errorf(`%snamespace: is required; write "*" for every namespace, or name a tenant`, path)
	case e.Namespace != "" && e.Tenant != "":
		return fmt.Errorf("%stenant: takes the place of namespace; give one or the other", path)
	case e.Namespace != "" && len(validation.IsDNS1123Label(shortestMatch(e.Namespace))) > 0:
		return fmt.Errorf(`%snamespace: %.80q can match no namespace; write one name, in which "*" is the only wildcard`, path, e.Namespace)
	case e.Name != "" && len(validation.IsDNS1123Subdomain(strings.ReplaceAll(e.Name, "*", "a"))) > 0:
		return fmt.Errorf(`%sname: %.80q can match no object; write one name, in which "*" is the only wildcard`, path, e.Name)
	case strings.TrimSpace(e.Reason) == "":
		return fmt.Errorf("%sreason: is required", path)
	case rule.IsCEL() && !e.Expires.IsZero():
		return fmt.Errorf("%sexpires: %s is a CEL policy, and CEL has no clock; remove expires, and remove the exception when it is no longer needed", path, e.Rule)
	case rule.IsCEL() && e.Tenant != "" && c.tenants.named(e.Tenant) == nil:
		return fmt.Errorf("%stenant: %s is a CEL policy and knows only the tenants of config, of which %.80q is none", path, e.Rule, e.Tenant)
	case e.Values == nil:
		return nil
	case !rule.HasValues():
		return fmt.Errorf("%svalues: the findings of %s are about no single value; narrow the exception by name instead", path, e.Rule)
	case len(*e.Values) == 0 || slices.Contains(*e.Values, ""):
		return fmt.Errorf("%svalues: must have at least one value, and no empty one; to lift the whole rule, leave the key out", path)
	}
	return nil
}

// UnknownTenant returns a warning if the exception names a tenant that does not exist, or "". That is no error,
// since the tenant may be saved later.
func (c *Config) UnknownTenant(e *Exception) string {
	if e.Tenant == "" || c.tenants.named(e.Tenant) != nil {
		return ""
	}
	warning := fmt.Sprintf("tenant %.80q does not exist, so nothing is lifted", e.Tenant)
	if len(c.tenants.all) > 0 {
		warning += "; " + spelling.Hint(e.Tenant, slices.Sorted(maps.Keys(c.tenants.byName)))
	}
	return warning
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
