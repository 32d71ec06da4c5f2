package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"text/template"
)

// conditions renders the CEL in the *.cel files, each of which lies beside the Go code that it mirrors.
// docs/contributing.md says which names have a meaning.
type conditions struct {
	templates *template.Template
	err       error
}

func loadConditions(root string) (*conditions, error) {
	templates, err := template.New("").Funcs(template.FuncMap{
		"gained": gained,
		"list":   func(items ...string) []string { return items },
	}).ParseFS(os.DirFS(root), "pkg/*/*.cel", "webhook/internal/*/*.cel")
	return &conditions{templates: templates}, err
}

var blankLines = regexp.MustCompile(`\s*\n`)

// first renders the first of the names that is defined, or returns "".
func (c *conditions) first(at field, names ...string) string {
	for _, name := range names {
		if defined := c.templates.Lookup(name); defined != nil {
			var out strings.Builder
			c.err = errors.Join(c.err, defined.Execute(&out, at))
			return blankLines.ReplaceAllString(strings.TrimSpace(out.String()), "\n")
		}
	}
	return ""
}

// field is the dot of a template: a place in the object. Its methods take paths below that place, written as in a finding.
// Every step is optional, because a condition that errs refuses the request.
type field struct{ object, path string }

var wholeObject = field{object: "object"}

var pathStep = regexp.MustCompile(`\[[^\]]+\]|[^.\[]+`)

// At moves to a place further down.
func (f field) At(path string) field {
	for _, step := range pathStep.FindAllString(path, -1) {
		if key, isKey := strings.CutPrefix(step, "["); isKey {
			f.path += "[?'" + strings.TrimSuffix(key, "]") + "']"
		} else {
			f.path += ".?" + step
		}
	}
	return f
}

// Stored is the same place, for which New reads the stored object.
func (f field) Stored() field { return field{"oldObject", f.path} }

// New is the optional value in the request's object.
func (f field) New(path string) string { return f.object + f.At(path).path }

// Old is the optional value in the stored object.
func (f field) Old(path string) string { return f.Stored().New(path) }

// Changed is true if the two differ.
func (f field) Changed(path string) string { return f.New(path) + " != " + f.Old(path) }

// NewItems joins the lists at some paths.
func (f field) NewItems(paths ...string) string {
	lists := make([]string, len(paths))
	for i, path := range paths {
		lists[i] = f.New(path) + ".orValue([])"
	}
	return "(" + strings.Join(lists, " + ") + ")"
}

// OldItems is NewItems for the stored object.
func (f field) OldItems(paths ...string) string { return f.Stored().NewItems(paths...) }

// Gained is true if the lists at some paths have an item that they did not have.
func (f field) Gained(paths ...string) string {
	return gained(f.OldItems(paths...), f.NewItems(paths...))
}

// gained also holds for any change to a list that is too long to compare within CEL's cost limit. KubeVirt allows 256 volumes.
func gained(before, now string) string {
	return fmt.Sprintf(`[[%s, %s]].exists(lists, lists[0] != lists[1] &&
  (size(lists[1]) > size(lists[0]) || size(lists[0]) > 257 || !sets.contains(lists[0], lists[1])))`, before, now)
}
