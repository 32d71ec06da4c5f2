package check

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// VariablesRule stands for every rule in a finding which says that a value is not known yet.
const VariablesRule = "variables"

// variable has the forms of Flux and envsubst, of kustomize, of template engines, and of a value that SOPS has encrypted.
var variable = regexp.MustCompile(`\$\{[^}]{1,200}\}+|\$\([A-Za-z_]\w*\)|\{\{.{1,200}?\}\}|\$[A-Z_][A-Z0-9_]+\b|ENC\[AES256_GCM`)

// freeText are the fields whose dollars and braces are meant for a guest or a container.
var freeText = []string{"userData", "networkData", "command", "args", "env", "data", "stringData", "description", "status", "sops"}

// variablesOf lists the variables in the fields that a verdict can depend on.
func variablesOf(d *manifest.Document) []string {
	var fields any
	if bytes.ContainsAny(d.JSON, "$") || bytes.Contains(d.JSON, []byte("{{")) || bytes.Contains(d.JSON, []byte("ENC[")) {
		_ = utiljson.Unmarshal(d.JSON, &fields) // It was written as JSON.
	}
	found := map[string]bool{}
	var search func(node any, isAnnotations bool)
	search = func(node any, isAnnotations bool) {
		switch node := node.(type) {
		case string:
			for _, name := range variable.FindAllString(node, -1) {
				found[name] = true
			}
		case []any:
			for _, item := range node {
				search(item, false)
			}
		case map[string]any:
			for key, value := range node {
				read := strings.HasPrefix(key, "harvesterhci.io/") || key == object.AnnotationNetworks || key == object.AnnotationDefaultNetwork
				if !slices.Contains(freeText, key) && (read || !isAnnotations) {
					search(value, key == "annotations")
				}
			}
		}
	}
	// Fleet or Flux may have set the namespace.
	search([]any{fields, d.Namespace}, false)
	return slices.Sorted(maps.Keys(found))
}

// undecodable reports whether a variable stands where a number or a list has to.
func undecodable(d *manifest.Document) bool {
	t, known := rules.TypeFor(d.APIVersion, d.Kind)
	if !known || len(variablesOf(d)) == 0 {
		return false
	}
	_, err := t.Decode(d.JSON)
	return err != nil
}

// bearsOnVerdicts reports whether a variable in an object that is only consulted would make other verdicts too lenient.
func bearsOnVerdicts(o *snapshot.Object) bool {
	return o.Typed != nil && slices.Contains([]object.Kind{object.KindQuota, object.KindLimitRange, object.KindInstancetype, object.KindClusterInstancetype}, o.Typed.Kind())
}

func aboutVariables(d *manifest.Document, variables []string, what string) finding.Finding {
	const most = 5
	names := strings.Join(variables[:min(len(variables), most)], ", ")
	if len(variables) > most {
		names += fmt.Sprintf(" and %d more", len(variables)-most)
	}
	state := "not substituted"
	if d.Origin.Planned {
		state = "known only after apply"
	}
	f := finding.Skipped(VariablesRule, fmt.Sprintf("%s depends on what is %s: %s", what, state, names))
	f.Line = d.Line("")
	return f
}

// unsubstituted is the result for an object of which nothing can be said.
func unsubstituted(d *manifest.Document) Result {
	result := resultOf(d)
	result.Findings = append(result.Findings, aboutVariables(d, variablesOf(d), "the whole object"))
	return result
}

// withoutGuesses drops the findings that took a variable for a value. A namespace that is one could be any tenant's.
func (c *checker) withoutGuesses(d *manifest.Document, findings []finding.Finding) []finding.Finding {
	variables := variablesOf(d)
	if len(variables) == 0 {
		return findings
	} else if variable.MatchString(d.Namespace) && len(c.Config.Profiles()) > 1 {
		return unsubstituted(d).Findings
	}
	findings = slices.DeleteFunc(findings, func(f finding.Finding) bool {
		return slices.ContainsFunc(variable.FindAllString(f.Message, -1), func(name string) bool { return slices.Contains(variables, name) })
	})
	return append(findings, aboutVariables(d, variables, "part of the verdict"))
}
