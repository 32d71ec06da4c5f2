package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	kubectlyaml "sigs.k8s.io/yaml"
)

const noBreakSpace = "\u00a0"

var (
	errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
	errAliases = fmt.Errorf("aliases expand the document past the limit of %d times its size, or %d MiB", MaxAliasGrowth, MaxObjectBytes>>20)
	preamble   = regexp.MustCompile(`^(?:(?:---)?[ \t]*(?:#.*)?\n)*`)
)

// value converts a span to JSON. It returns neither a document nor a problem if the span is empty.
func (s span) value() (*Document, *Problem) {
	d := &Document{File: s.file, JSON: s.text, source: s, line: s.line}
	switch {
	case s.err != nil:
		return nil, s.err
	case s.json:
		return d, d.checkJSON()
	case len(s.text) > MaxObjectBytes:
		return nil, s.problem(s.line, tooLarge, MaxObjectBytes>>20)
	}
	d.line = s.lineAt(len(preamble.Find(s.text)))
	// The library would expand the aliases of a long string without limit.
	if bytes.Contains(s.text, []byte("&")) && bytes.Contains(s.text, []byte("*")) || bytes.Contains(s.text, []byte(noBreakSpace)) {
		if problem := d.checkTree(); problem != nil {
			return nil, problem
		}
	}
	var err error
	if d.JSON, err = kubectlyaml.YAMLToJSONStrict(s.text); err != nil {
		// Only a repeated key sets the two apart.
		if d.JSON, err = kubectlyaml.YAMLToJSON(s.text); err != nil {
			return nil, s.yamlProblem(d.line, err)
		}
		if problem := d.checkTree(); problem != nil {
			return nil, problem
		}
	}
	if s.item {
		d.JSON = d.JSON[1 : len(d.JSON)-1]
	} else if string(d.JSON) == "null" {
		return nil, nil
	}
	return d, d.checkJSON()
}

// checkJSON refuses deep nesting, and a name that a JSON file repeats.
func (d *Document) checkJSON() *Problem {
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(d.JSON)); ; {
		if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return d.source.jsonProblem(err)
		}
		if decoder.StackDepth() > MaxDepth {
			return new(d.Problem(fieldPath(decoder.StackPointer()), "%v", errTooDeep))
		}
	}
}

// checkTree finds the line of what the conversion to JSON hides: an alias that expands too far, a key that is indented
// with no-break spaces, and a repeated key.
func (d *Document) checkTree() *Problem {
	s, budget := d.source, min(MaxAliasGrowth*len(d.source.text), MaxObjectBytes)
	var visit func(n *yaml.Node, depth int) *Problem
	visit = func(n *yaml.Node, depth int) *Problem {
		line := s.line + n.Line - 1
		if n.Kind == yaml.AliasNode {
			n = n.Alias
		}
		if budget -= 1 + len(n.Value); budget < 0 {
			return s.problem(line, "%v", errAliases)
		} else if depth > MaxDepth && n.Kind != yaml.ScalarNode {
			return s.problem(line, "%v", errTooDeep)
		}
		seen := map[string]int{}
		for i, inner := range n.Content {
			if line := s.line + inner.Line - 1; n.Kind == yaml.MappingNode && i%2 == 0 && inner.Kind == yaml.ScalarNode && inner.Tag != "!!merge" {
				// As in kubectl, the last of two equal keys wins. At the top that would drop a whole object unseen.
				switch earlier := seen[inner.Value]; {
				case inner.Style == 0 && strings.HasPrefix(inner.Value, noBreakSpace):
					return s.problem(line, "invalid indentation%s", s.hint(line))
				case earlier > 0 && depth == 1 && !s.item:
					return s.problem(line, `%q was already given on line %d; is a "---" missing between two objects?`, inner.Value, earlier)
				case earlier > 0 && d.repeated == nil:
					d.repeated = s.problem(line, "%q was already given on line %d", inner.Value, earlier)
				}
				seen[inner.Value] = line
			}
			if problem := visit(inner, depth+1); problem != nil {
				return problem
			}
		}
		return nil
	}
	if root := d.tree(); root != nil {
		return visit(root, 1)
	}
	return nil
}
