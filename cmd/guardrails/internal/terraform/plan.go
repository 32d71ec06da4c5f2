// Package terraform reads a plan of Terraform or OpenTofu, and returns the objects that Harvester's provider would send.
package terraform

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/vmbuilder"
)

// A Plan is what a plan would write.
type Plan struct {
	// Set has the objects that are created or updated, and Prior those that exist and stay.
	manifest.Set
	Prior []*manifest.Document
	// Destroyed are those that are deleted, unless a replacement is created first.
	Destroyed []*manifest.Document
	// Skipped are the resources that hold a VM in a form that is not read.
	Skipped []manifest.Problem
}

type planFile struct {
	Version  string         `json:"format_version"`
	Planned  jsontext.Value `json:"planned_values"`
	Values   jsontext.Value `json:"values"`
	Errored  bool           `json:"errored"`
	Changes  []change       `json:"resource_changes"`
	Deferred []struct {
		Change change `json:"resource_change"`
	} `json:"deferred_changes"`
	Prior struct {
		Values struct {
			Root stateModule `json:"root_module"`
		} `json:"values"`
	} `json:"prior_state"`
	Configuration struct {
		Root configModule `json:"root_module"`
	} `json:"configuration"`
}

type change struct {
	Address string `json:"address"`
	Mode    string `json:"mode"`
	Type    string `json:"type"`
	Change  struct {
		Actions []string       `json:"actions"`
		Before  jsontext.Value `json:"before"`
		After   jsontext.Value `json:"after"`
		Unknown jsontext.Value `json:"after_unknown"`
	} `json:"change"`
}

type stateModule struct {
	Resources []struct {
		Type   string `json:"type"`
		Values struct {
			ID    string `json:"id"`
			Class string `json:"volume_storage_class_name"`
		} `json:"values"`
	} `json:"resources"`
	Children []stateModule `json:"child_modules"`
}

// imageClasses collects what the state's resources and data sources know of images.
func (m stateModule) imageClasses(classes map[string]string) map[string]string {
	for _, r := range m.Resources {
		if r.Type == imageType {
			classes[r.Values.ID] = r.Values.Class
		}
	}
	for _, child := range m.Children {
		child.imageClasses(classes)
	}
	return classes
}

// Is reports whether some text is the output of show -json.
func Is(text []byte) bool {
	var keys struct {
		Format  string `json:"format_version"`
		Program string `json:"terraform_version"`
	}
	return bytes.Contains(text, []byte(`"terraform_version"`)) && json.Unmarshal(text, &keys) == nil && keys.Format != "" && keys.Program != ""
}

// Read takes text of which Is is true.
func Read(file string, text []byte) (plan Plan) {
	var f planFile
	fail := func(format string, args ...any) Plan {
		plan.Problems = append(plan.Problems, manifest.Problem{File: file, Message: fmt.Sprintf(format, args...)})
		return plan
	}
	switch err := json.Unmarshal(text, &f); {
	case err != nil:
		return fail("not a plan that can be read: %v", err)
	case !strings.HasPrefix(f.Version, "1."):
		return fail("the plan's format is %q, and only 1.x can be read", f.Version)
	case f.Planned == nil && f.Changes == nil:
		return fail("this is a state, not a plan; run plan -out=FILE, and then show -json FILE")
	case f.Errored:
		return fail("planning failed, so this plan is incomplete")
	}
	r := reader{Plan: &plan, file: file, text: text, classes: f.Prior.Values.Root.imageClasses(map[string]string{}), config: f.Configuration.Root}
	r.offset = max(bytes.Index(text, []byte(`"resource_changes"`)), 0)
	r.line = 1 + bytes.Count(text[:r.offset], []byte("\n"))
	for _, c := range f.Changes {
		if c.Mode == "managed" {
			r.add(c)
		}
	}
	for _, deferred := range f.Deferred {
		if converters[deferred.Change.Type] != nil {
			plan.Skipped = append(plan.Skipped, manifest.Problem{File: file, Message: deferred.Change.Address + " is deferred to a later plan"})
		}
	}
	return plan
}

type reader struct {
	*Plan
	file    string
	text    []byte
	classes map[string]string
	config  configModule
	// offset and line are where the last change was found.
	offset, line int
}

var otherHolder = regexp.MustCompile(`kind\\?"?:\s*\\?"?VirtualMachine(Instance|Pool)?\b|"harvester_config":\s*\[\s*\{`)

func (r *reader) add(c change) {
	if at := bytes.Index(r.text[r.offset:], fmt.Appendf(nil, "%q", c.Address)); at >= 0 {
		r.line, r.offset = r.line+bytes.Count(r.text[r.offset:r.offset+at], []byte("\n")), r.offset+at
	}
	does := func(action string) bool { return slices.Contains(c.Change.Actions, action) }
	writes, convert := does("create") || does("update"), converters[c.Type]
	if convert == nil {
		if writes && (c.Type == "kubevirt_virtual_machine" || otherHolder.Match(c.Change.After)) {
			r.Skipped = append(r.Skipped, manifest.Problem{File: r.file, Line: r.line, Message: c.Address + " holds a VM, and only the resources of Harvester's provider are read"})
		}
		return
	}
	object := func(values jsontext.Value, err error) []*manifest.Document {
		var data []byte
		if err == nil {
			data, err = convert(values)
		}
		if err != nil {
			r.Problems = append(r.Problems, manifest.Problem{File: r.file, Line: r.line, Message: fmt.Sprintf("%s: %v", c.Address, err)})
			return nil
		}
		origin := manifest.Origin{Via: c.Address, Planned: true}
		set := manifest.At(r.file, r.line).Derive(vmbuilder.FillImageClasses(data, r.classes), origin, func(string) string { return "" })
		r.Problems = append(r.Problems, set.Problems...)
		return set.Documents
	}
	if does("update") || does("no-op") {
		r.Prior = append(r.Prior, object(c.Change.Before, nil)...)
	} else if len(c.Change.Actions) > 0 && c.Change.Actions[0] == "delete" {
		r.Destroyed = append(r.Destroyed, object(c.Change.Before, nil)...)
	}
	if writes {
		values, unknownSwitch, err := withVariables(c, r.config.find(c.Address))
		if unknownSwitch != "" {
			r.Skipped = append(r.Skipped, manifest.Problem{File: r.file, Line: r.line, Message: c.Address + ": " + unknownSwitch + " is known only after apply"})
			return
		}
		r.Documents = append(r.Documents, object(values, err)...)
	}
}
