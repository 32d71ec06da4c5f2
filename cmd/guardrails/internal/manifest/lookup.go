package manifest

import (
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Line returns the line of a field such as spec.volumes[1].name or metadata.annotations[example.com/key]. For a field
// that the document lacks it returns the line of the nearest enclosing one, which is where the field would be added.
func (d *Document) Line(path string) int {
	for _, step := range steps(path) {
		next := d.child(step)
		if next == nil {
			break
		}
		d = next
	}
	return int(d.lines[0])
}

// find returns the value at path, or nil.
func (d *Document) find(path string) *Document {
	for _, step := range steps(path) {
		d = d.child(step)
	}
	return d
}

func steps(path string) []string {
	var all []string
	for path != "" {
		var step string
		if path[0] == '[' {
			step, path, _ = strings.Cut(path[1:], "]")
		} else if end := strings.IndexAny(path, ".["); end >= 0 {
			step, path = path[:end], path[end:]
		} else {
			step, path = path, ""
		}
		all, path = append(all, step), strings.TrimPrefix(path, ".")
	}
	return all
}

func (d *Document) child(step string) *Document {
	if d == nil {
		return nil
	}
	for key, child := range d.children() {
		if key == step {
			return child
		}
	}
	return nil
}

// children yields the members of a mapping by key, or the elements of a sequence by index. They share d's memory.
func (d *Document) children() iter.Seq2[string, *Document] {
	return func(yield func(string, *Document) bool) {
		text, lines := d.JSON, d.lines[1:]
		if text[0] != '{' && text[0] != '[' {
			return
		}
		for index, at := 0, 1; at < len(text)-1; index++ {
			key := strconv.Itoa(index)
			if text[0] == '{' {
				end := stringEnd(text, at)
				name, _ := jsontext.AppendUnquote(nil, text[at:end]) // This package wrote it, so it is valid.
				key, at = string(name), end+1
			}
			end, count := valueEnd(text, at)
			if !yield(key, &Document{File: d.File, JSON: text[at:end:end], lines: lines[:count:count]}) {
				return
			}
			at, lines = end+1, lines[count:]
		}
	}
}

// valueEnd returns where the value at start ends in compact, valid JSON, and how many values it is made of.
func valueEnd(text []byte, start int) (end, count int) {
	depth, count := 0, 1
	for i := start; ; i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '{', '[':
			depth++
			if text[i+1] != '}' && text[i+1] != ']' {
				count++
			}
		case '}', ']':
			if depth--; depth < 0 {
				return i, count
			}
		case ',':
			if depth == 0 {
				return i, count
			}
			count++
		}
	}
}

func stringEnd(text []byte, start int) int {
	for i := start + 1; ; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
}

// Has reports whether the document has a field, written as for Line, that is neither null nor an empty mapping.
func (d *Document) Has(path string) bool {
	found := d.find(path)
	return found != nil && string(found.JSON) != "null" && string(found.JSON) != "{}"
}
