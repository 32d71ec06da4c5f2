package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/spelling"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// The API of the objects that add to the document.
const (
	Group      = "guardrails.harvesterhci.io"
	Version    = "v1beta1"
	APIVersion = Group + "/" + Version

	KindRule      = "GuardrailRule"
	KindTenant    = "GuardrailTenant"
	KindException = "GuardrailException"
)

// Kinds lists the kinds of those objects, each before those that can name it.
func Kinds() []string { return []string{KindRule, KindTenant, KindException} }

// TenantSpec is the spec of a GuardrailTenant. Its Name is the object's.
type TenantSpec struct {
	Tenant
	Priority int64 `json:"priority,omitempty" doc:"Of several objects that match a namespace the highest priority wins, then the first by name. The tenants of config come before all objects."`
}

// Object is a GuardrailRule, GuardrailTenant or GuardrailException. Do not modify it.
type Object struct {
	Kind, Name string
	// The spec is in the field of the object's kind. It is incomplete if the object is invalid.
	Rule      rules.Definition
	Tenant    TenantSpec
	Exception Exception

	compiled *rules.Rule
	err      error
}

// NewObject reads an object from the JSON of its spec, and compiles a rule's expressions. Config.With reports any fault.
func NewObject(kind, name string, spec []byte) *Object {
	o := &Object{Kind: kind, Name: name}
	if len(spec) == 0 {
		spec = []byte("{}")
	}
	switch kind {
	case KindRule:
		if o.err = decodeStrictly("spec", spec, &o.Rule); o.err == nil {
			o.compiled, o.err = compileRule(name, o.Rule, "metadata.name", "spec.")
		}
	case KindTenant:
		if o.err = decodeStrictly("spec", spec, &o.Tenant); o.err == nil && o.Tenant.Name != "" {
			o.err = errors.New("spec.name: the tenant's name is the object's; remove this key")
		}
		o.Tenant.Name = name
	case KindException:
		o.err = decodeStrictly("spec", spec, &o.Exception)
		o.Exception.source = o.String()
	default:
		o.err = spelling.Unknown("kind", "kind", kind, Kinds())
	}
	return o
}

func (o *Object) String() string { return o.Kind + " " + o.Name }

// ObjectResult is what a configuration made of an object.
type ObjectResult struct {
	*Object
	// Err says why the object is ignored. Each of its lines starts with the path at fault.
	Err error
	// Dangling says that a tenant configures an own rule which does not exist. The rest of the tenant is in force,
	// so that deleting a rule lifts no other.
	Dangling error
}

// Objects returns the result for each object given to With. Do not modify it.
func (c *Config) Objects() []ObjectResult { return c.objects }

// With returns the configuration of c's document and these objects. An invalid object is ignored alone.
// Names must be unique within a kind.
func (c *Config) With(objects ...*Object) *Config {
	next := &Config{document: c.document, documentRules: c.documentRules, rules: slices.Clone(c.documentRules)}
	for _, o := range objects {
		next.objects = append(next.objects, ObjectResult{Object: o, Err: o.err})
	}
	kinds := Kinds()
	slices.SortFunc(next.objects, func(a, b ObjectResult) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)),
			cmp.Compare(b.Tenant.Priority, a.Tenant.Priority), cmp.Compare(a.Name, b.Name))
	})
	each := func(kind string, add func(*ObjectResult) error) {
		for i := range next.objects {
			if result := &next.objects[i]; result.Kind == kind && result.Err == nil {
				result.Err = add(result)
			}
		}
	}
	each(KindRule, next.addRule)
	// The document was valid with fewer rules, and so is with these.
	_ = next.addDocument()
	each(KindTenant, next.addTenant)
	each(KindException, next.addException)
	return next
}

// Check returns what With would make of one more object, in place of any of its kind and name.
func (c *Config) Check(o *Object) ObjectResult {
	objects := []*Object{o}
	for _, other := range c.objects {
		// Only rules bear on the validity of other objects.
		if other.Kind == KindRule && (o.Kind != KindRule || other.Name != o.Name) {
			objects = append(objects, other.Object)
		}
	}
	results := c.With(objects...).objects
	return results[slices.IndexFunc(results, func(result ObjectResult) bool { return result.Object == o })]
}

func (c *Config) addRule(result *ObjectResult) error {
	if c.find(result.Name) != nil {
		return fmt.Errorf("metadata.name: config.customRules has a rule %q already; remove one of the two", result.Name)
	}
	c.rules = append(c.rules, result.compiled)
	return nil
}

func (c *Config) addTenant(result *ObjectResult) error {
	if c.tenants.named(result.Name) != nil {
		return fmt.Errorf("metadata.name: config.tenants has a tenant %q already; remove one of the two", result.Name)
	}
	written := result.Tenant.Tenant
	written.Rules = maps.Clone(written.Rules)
	for _, id := range slices.Sorted(maps.Keys(written.Rules)) {
		if c.find(id) == nil && mayHaveBeenOwn(written.Rules, id) {
			result.Dangling = errors.Join(result.Dangling, spelling.Unknown("spec.rules", "rule", id, idsOf(c.rules)))
			delete(written.Rules, id)
		}
	}
	t, err := c.newTenant(&written, layer{path: "spec.", source: result.String(), object: true})
	if err == nil {
		c.tenants.add(t)
	}
	return err
}

// mayHaveBeenOwn is true for a section that has only a mode, as that of a deleted own rule does.
func mayHaveBeenOwn(sections RuleSections, id string) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(sections[id])), func(key string) bool { return key != "mode" })
}

func (c *Config) addException(result *ObjectResult) error {
	exception := result.Exception
	if rule := c.find(exception.Rule); rule != nil && rule.IsCEL() {
		return followsConfigAlone("spec.rule", rule.ID)
	}
	err := c.validateException(&exception, "spec.")
	if err == nil {
		c.exceptions = append(c.exceptions, exception)
	}
	return err
}
