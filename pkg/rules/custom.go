package rules

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/custom"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/spelling"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// maxText bounds an own rule's message and remedy, in bytes.
const maxText = 512

// Definition is an administrator's own rule, in CEL.
type Definition struct {
	Mode              Mode   `json:"mode,omitempty" doc:"The rule's own mode. If unset it denies, unless a blanket mode is more lenient."`
	Subject           string `json:"subject" doc:"What the rule judges: vm (VMs and bare VMIs) or image. Required."`
	When              string `json:"when,omitempty" doc:"CEL condition under which the rule applies, such as tenant == 'trial'. Always if unset."`
	Require           string `json:"require,omitempty" doc:"CEL condition that must hold, such as vm.cpus <= 4. It sees vm or image, tenant, namespaceLabels and object. Required."`
	Excess            string `json:"excess,omitempty" doc:"CEL integer that says how far the rule is broken, such as vm.cpus - 4. An object that already breaks the rule may not raise it."`
	Message           string `json:"message,omitempty" doc:"What is wrong, in one line. Required unless there is a messageExpression."`
	MessageExpression string `json:"messageExpression,omitempty" doc:"CEL string that takes the place of message."`
	Remedy            string `json:"remedy,omitempty" doc:"What the tenant should do, in one line."`
}

// compiled is a Definition whose expressions have been checked. One that is unset is nil.
type compiled struct {
	Definition
	when, require *custom.Expression[bool]
	excess        *custom.Expression[int64]
	message       *custom.Expression[string]
	// field is the one of vm or image that findings point at.
	field string
}

// reservedIDs stand in messages where a rule's ID otherwise does.
var reservedIDs = []string{"configuration", "malformed", "tenants", "too-large"}

// CheckID returns why an own rule cannot have an ID, or nil.
func CheckID(id string) error {
	switch {
	case len(validation.IsDNS1123Label(id)) > 0:
		return fmt.Errorf("%s is not a rule ID; use at most 63 lower-case letters, digits and hyphens", quote(id))
	case Find(id) != nil || slices.Contains(reservedIDs, id):
		return fmt.Errorf("%s is taken by the add-on; choose another name", quote(id))
	}
	return nil
}

// Compile makes a rule of the definition. It does not check the ID or the mode. Each line of an error starts with the key at fault.
func (d Definition) Compile(id string) (*Rule, error) {
	rule := &Rule{ID: id, Default: cmp.Or(d.Mode, Deny), Judges: SubjectTargets(d.Subject), Reads: OwnReads()}
	if d.Subject == "" {
		return nil, errors.New("subject: is required; write vm or image")
	} else if rule.Judges == nil {
		return nil, spelling.Unknown("subject", "subject", d.Subject, []string{custom.VM, custom.Image})
	}
	d.Message, d.Remedy = strings.TrimSpace(d.Message), strings.TrimSpace(d.Remedy)
	c := &compiled{Definition: d}
	err := errors.Join(
		compileInto(&c.when, "when", d.Subject, d.When), compileInto(&c.require, "require", d.Subject, d.Require),
		compileInto(&c.excess, "excess", d.Subject, d.Excess), compileInto(&c.message, "messageExpression", d.Subject, d.MessageExpression),
		checkText("message", d.Message), checkText("remedy", d.Remedy),
	)
	if strings.TrimSpace(d.Require) == "" {
		err = errors.Join(err, errors.New("require: is required"))
	}
	if d.Message+strings.TrimSpace(d.MessageExpression) == "" {
		err = errors.Join(err, errors.New("message: is required unless there is a messageExpression"))
	}
	if err != nil {
		return nil, err
	}
	c.field = c.require.FirstField()
	rule.Summary = cmp.Or(d.Message, "An administrator's own rule.")
	rule.own, rule.checker = c, checker{newSettings: func() Settings { return &noSettings{} }, check: c.check}
	return rule, nil
}

// OwnReads is the Reads of every own rule.
func OwnReads() []string { return []string{"metadata.labels", "metadata.annotations", "spec"} }

// SubjectTargets returns what an own rule with this subject judges, or nil if there is no such subject.
func SubjectTargets(subject string) []Target {
	switch subject {
	case custom.VM:
		return machines
	case custom.Image:
		return writes(object.KindImage.Type())
	}
	return nil
}

func compileInto[T custom.Result](into **custom.Expression[T], key, subject, source string) (err error) {
	if *into, err = custom.Compile[T](subject, source); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func checkText(key, text string) error {
	if len(text) > maxText || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("%s: must be one line of at most %d bytes", key, maxText)
	}
	return nil
}

// IsOwn reports whether the rule was made from a Definition.
func (r *Rule) IsOwn() bool { return r.own != nil }

// OwnMode returns the mode in an own rule's Definition, or "".
func (r *Rule) OwnMode() Mode {
	if r.own == nil {
		return ""
	}
	return r.own.Mode
}

// DefinitionIn returns an own rule's definition as it reads in one namespace, or nil if the rule cannot apply there.
// If an expression still holds a string for which secret is true, the definition has no expressions at all.
func (r *Rule) DefinitionIn(tenant string, namespaceLabels map[string]string, secret func(string) bool) *Definition {
	c := r.own
	when := c.when
	if when != nil {
		if applies, known := when.EvalInNamespace(tenant, namespaceLabels); known && !applies {
			return nil
		} else if known {
			when = nil
		}
	}
	texts := []custom.Text{when.ForTenant(tenant), c.require.ForTenant(tenant), c.excess.ForTenant(tenant), c.message.ForTenant(tenant)}
	if texts[0].Source == "false" {
		return nil
	}
	d := &Definition{Subject: c.Subject, Message: c.Message, Remedy: c.Remedy}
	if !slices.ContainsFunc(texts, func(t custom.Text) bool { return slices.ContainsFunc(t.Literals, secret) }) {
		d.When, d.Require, d.Excess, d.MessageExpression = texts[0].Source, texts[1].Source, texts[2].Source, texts[3].Source
	}
	return d
}

// Unreadable returns a stand-in for a rule whose definition is not at hand. It says why of every object, as not evaluated.
func Unreadable(id, why string) *Rule {
	return &Rule{ID: id, Summary: why, Default: Deny, Judges: Targets(), checker: checker{
		newSettings: func() Settings { return &noSettings{} },
		check:       func(Input, Subject, Settings) []Finding { return []Finding{unevaluated(why)} },
	}}
}

func (c *compiled) check(in Input, subject Subject, _ Settings) []Finding {
	if subject.Machine == nil && c.Subject == custom.VM || subject.Image == nil && c.Subject == custom.Image {
		return nil
	}
	applies, known := true, c.when == nil
	if !known {
		applies, known = c.when.EvalForTenant(in.Tenant)
	}
	if known && !applies {
		return nil
	}
	variables := &custom.Input{View: in.View, Tenant: in.Tenant, Machine: subject.Machine, Image: subject.Image, Networks: networksOf}
	var whenErr error
	if !known {
		if applies, whenErr = c.when.Eval(variables); whenErr == nil && !applies {
			return nil
		}
	}
	// An object that meets the requirement passes, even if it is not known whether it has to.
	holds, err := c.require.Eval(variables)
	if err == nil && holds {
		return nil
	}
	finding := Finding{Field: c.fieldOf(subject), Remedy: cmp.Or(c.Remedy, "change that, or ask an administrator for an exception")}
	if c.excess != nil {
		var excessErr error
		if finding.Excess, excessErr = c.excess.Eval(variables); excessErr != nil {
			finding.Excess = math.MaxInt64
		}
		if _, unknown := errors.AsType[*custom.UnknownError](excessErr); unknown && in.Previous.Object != nil {
			return []Finding{unevaluated(excessErr.Error())}
		}
	}
	switch {
	case whenErr != nil:
		finding = failed(finding, "when", whenErr)
	case err != nil:
		finding = failed(finding, "require", err)
	default:
		finding.Problem = c.problem(variables)
	}
	return []Finding{finding}
}

// failed words a finding for an expression that gave no result. A plain error keeps the key of a violation: an object
// could otherwise evade the rule by making it fail, or be trapped when a violation turns into an error.
func failed(finding Finding, key string, err error) Finding {
	if _, unknown := errors.AsType[*custom.UnknownError](err); unknown {
		return unevaluated(oneLine(err.Error()))
	}
	finding.Problem = fmt.Sprintf("the rule's %s expression failed: %s", key, oneLine(err.Error()))
	if missing, ok := errors.AsType[*custom.MissingError](err); ok {
		finding.Key, finding.Excess, finding.Basis = "missing "+missing.Name, 0, []object.Ref{missing.Ref}
		finding.Problem, finding.Remedy = missing.Error()+", so the rule cannot be checked", "create it first"
		// A PVC may be created after the VM that names it, as in a restore.
		if missing.Kind == object.KindPVC {
			finding.Severity = Advice
		}
	}
	return finding
}

func (c *compiled) problem(variables *custom.Input) string {
	if c.message == nil {
		return c.Message
	}
	text, err := c.message.Eval(variables)
	if err != nil {
		return cmp.Or(c.Message, "the rule is broken, and its messageExpression failed: "+oneLine(err.Error()))
	}
	return cmp.Or(oneLine(text), c.Message, "the rule is broken")
}

// oneLine bounds text that can hold a tenant's own.
func oneLine(text string) string {
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "") + "..."
	}
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// instanceFields says where in an instance's spec a field of vm is written.
var instanceFields = map[string]string{
	"cpus": "domain.cpu", "memory": "domain.memory", "devices": "domain.devices", "secureBoot": "domain.firmware",
	"nodeSelector": "nodeSelector", "networks": "networks", "disks": "volumes",
}

func (c *compiled) fieldOf(subject Subject) string {
	switch m := subject.Machine; {
	case slices.Contains([]string{"name", "namespace", "labels", "annotations"}, c.field):
		return "metadata." + c.field
	case slices.Contains([]string{"instancetype", "preference", "backend", "sourceType", "url"}, c.field):
		return "spec." + c.field
	case m != nil && m.Instancetype.Name != "" && (c.field == "cpus" || c.field == "memory"):
		return "spec.instancetype"
	case m != nil && instanceFields[c.field] != "":
		return m.SpecField + "." + instanceFields[c.field]
	}
	return "spec"
}
