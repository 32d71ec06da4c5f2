// Package manifest reads Kubernetes objects from YAML and JSON as kubectl does, and can tell the line of any
// field. A broken document costs only itself: the others in its file are still read.
package manifest

import (
	"fmt"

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

	// source is the text that the document was read from, and line is where the document starts in the file.
	source span
	line   int
	// node is set for an item of a List that had to be parsed whole. source is then the List's.
	node *yaml.Node
	// repeated is the first key that hid an earlier one.
	repeated *Problem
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

func merge(sets ...Set) Set {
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
