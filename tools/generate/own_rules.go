package main

import (
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// ownRuleWebhooks get the updates that an own rule can read and that no other webhook gets. Package scope switches them on.
func ownRuleWebhooks(c *conditions, all []*rules.Rule) (hooks []webhook) {
	for _, subject := range []struct {
		name string
		kind object.Kind
	}{{"vm-own-rules", object.KindVM}, {"vmi-own-rules", object.KindVMI}, {"image-own-rules", object.KindImage}} {
		resource := subject.kind.Type().Resource
		name := resource.Resource
		reads := []*rules.Rule{{Judges: []rules.Target{{Type: subject.kind.Type(), Operations: []rules.Operation{rules.Update}}}, Reads: rules.OwnReads()}}
		var tests []string
		if skips := c.first(wholeObject, name+" skips"); skips != "" {
			tests = append(tests, "!("+skips+")")
		}
		tests = append(tests, "("+edited(c, reads, subject.kind, name)+")", "!("+edited(c, all, subject.kind, name)+")",
			"!("+c.first(wholeObject, name+" grows")+")", "!("+c.first(wholeObject, "exempt")+")")
		hooks = append(hooks, webhook{
			Name: subject.name, Path: "/validate/" + name, Group: resource.Group, Version: resource.Version, Resources: []string{name}, Scope: "Namespaced",
			Operations: []rules.Operation{rules.Update}, Condition: strings.Join(tests, " &&\n"), FailurePolicy: "Ignore", MaxSeconds: failOpenSeconds,
		})
	}
	return hooks
}

// byID has every rule's ID.
func byID(all []*rules.Rule, is func(*rules.Rule) bool) map[string]bool {
	ids := map[string]bool{}
	for _, rule := range all {
		ids[rule.ID] = is(rule)
	}
	return ids
}
