// Package manifest reads Kubernetes objects from YAML and JSON as kubectl does, and can tell the line of any
// field. A broken document costs only itself: the others in its file are still read.
package manifest

import (
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The limits on input.
const (
	// MaxFileBytes bounds one file, or standard input.
	MaxFileBytes = 256 << 20
	// MaxObjectBytes bounds one object. It is the API server's own limit on a request.
	MaxObjectBytes = 3 << 20
	// MaxDepth bounds the nesting of mappings and sequences.
	MaxDepth = 100
	// MaxAliasGrowth bounds how many times larger than its source aliases may make a document.
	MaxAliasGrowth = 50
)

// A Document is one Kubernetes object. Each item of a List is a Document of its own.
type Document struct {
	File         string
	APIVersion   string
	Kind         string
	Namespace    string
	Name         string
	GenerateName string
	// JSON is the object as kubectl would send it.
	JSON []byte
	// Origin is zero for an object that is written out in File.
	Origin Origin

	// locate, if set, takes the place of Lines.
	locate func() func(path string) int
	// source is the text that the document was read from, and line is where the document starts in the file.
	source span
	line   int
	// node is set for an item of a List that had to be parsed whole. source is then the List's.
	node *yaml.Node
	// repeated is the first key that hid an earlier one.
	repeated *Problem
}

// Origin says how an object was made from what a file holds.
type Origin struct {
	// Via names what describes the object, such as a pool, a kustomization or a Terraform resource.
	Via string
	// Template marks one of which VMs will be made later, under other names. It takes nothing from other objects.
	Template bool
	// ReplicaSet and Replica are set for an instance whose real name KubeVirt generates.
	ReplicaSet string
	Replica    int
	// Planned says that the variables are Terraform's unknown values.
	Planned bool
	// Holder marks an object whose VMs are given beside it.
	Holder bool
}

// At stands for a place in a file that is no manifest, to Derive objects from.
func At(file string, line int) *Document { return &Document{File: file, line: line} }

// Derive reads an object that d describes. field leads from a path in that object to the one in d.
func (d *Document) Derive(data []byte, origin Origin, field func(path string) string) Set {
	set := Parse(d.File, data)
	if d.Origin.Via != "" {
		origin.Via += " in " + d.Origin.Via
	}
	for _, derived := range set.Documents {
		derived.Origin, derived.locate = origin, func() func(string) int {
			lineOf := d.Lines()
			return func(path string) int { return lineOf(field(path)) }
		}
	}
	for i := range set.Problems {
		set.Problems[i].Line = d.Line(field(""))
	}
	return set
}

// PointAt makes findings name the file that d was rendered from. With a source they get its lines, and else the first.
func (d *Document) PointAt(file string, source *Document) {
	d.File, d.locate = file, func() func(string) int { return func(string) int { return 1 } }
	if source != nil {
		d.locate = source.Lines
	}
}

var sourceComment = regexp.MustCompile(`(?m)^# Source: (\S.*?)\s*$`)

// SourceComment returns the template that Helm names above the document, or "".
func (d *Document) SourceComment() string {
	if match := sourceComment.FindSubmatch(preamble.Find(d.source.text)); match != nil {
		return string(match[1])
	}
	return ""
}

// RepeatedKey returns the first key of a document from Values that was given twice, or nil.
func (d *Document) RepeatedKey() *Problem { return d.repeated }

// GroupVersionKind returns the document's type.
func (d *Document) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(d.APIVersion, d.Kind)
}

// Problem reports what is wrong with the field at path, which is empty for the whole document.
func (d *Document) Problem(path, format string, args ...any) Problem {
	return Problem{File: d.File, Line: d.Line(path), Message: fmt.Sprintf(format, args...)}
}

// A Problem is input that could not be used.
type Problem struct {
	File string `json:"file"`
	// Line is 0 when the problem is with the whole file.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (p Problem) Error() string {
	if p.Line == 0 {
		return fmt.Sprintf("%s: %s", p.File, p.Message)
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// A Set is what was read, in the order of the input.
type Set struct {
	Documents []*Document
	Problems  []Problem

	// foreign are well-formed documents that do not look like Kubernetes objects.
	foreign []Problem
}

// Merge joins sets, in order.
func Merge(sets ...Set) Set {
	var all Set
	for _, s := range sets {
		all.Documents = append(all.Documents, s.Documents...)
		all.Problems = append(all.Problems, s.Problems...)
		all.foreign = append(all.foreign, s.foreign...)
	}
	return all
}

func failed(p Problem) Set { return Set{Problems: []Problem{p}} }

// Release frees the document's content. What identifies it, and its first line, remain.
func (d *Document) Release() { d.JSON, d.source.text, d.node = []byte("{}"), nil, nil }

// Distinct keeps the first of equal problems. Overlays repeat those of their base.
func Distinct(problems []Problem) []Problem {
	distinct, seen := []Problem{}, map[string]bool{}
	for _, p := range problems {
		if !seen[p.Error()] {
			distinct, seen[p.Error()] = append(distinct, p), true
		}
	}
	return distinct
}
