package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
	errAliases = fmt.Errorf("aliases expand the document past the limit of %d times its size, or %d MiB",
		MaxAliasGrowth, MaxObjectBytes>>20)
)

func (s span) yamlValues() ([]*Document, *Problem) {
	if len(s.text) > MaxObjectBytes {
		return nil, s.problem(s.line, tooLarge, MaxObjectBytes>>20)
	}
	var values []*Document
	decoder := yaml.NewDecoder(bytes.NewReader(s.text))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, s.syntaxProblem(err)
		}
		c := yamlConverter{
			file:      s.file,
			firstLine: s.line,
			budget:    min(MaxAliasGrowth*len(s.text), MaxObjectBytes),
			out:       make([]byte, 0, len(s.text)),
			lines:     make([]int32, 0, bytes.Count(s.text, []byte("\n"))+8),
		}
		top := root.Content[0]
		if err := c.value(top, top, 1); err != nil {
			return nil, s.conversionProblem(c.line, err)
		}
		if string(c.out) != "null" {
			values = append(values, &Document{File: s.file, JSON: c.out, lines: c.lines, repeated: c.repeated})
		}
	}
}

// A yamlConverter writes a syntax tree as JSON and notes the lines.
type yamlConverter struct {
	file      string
	firstLine int
	// line is that of the node at hand.
	line int
	// budget bounds the bytes written plus the keys merged, once an alias has been followed.
	budget   int
	aliased  bool
	repeated *Problem
	out      []byte
	lines    []int32
}

func (c *yamlConverter) visit(n *yaml.Node, depth int) (*yaml.Node, error) {
	c.line = c.firstLine + n.Line - 1
	if n.Kind == yaml.AliasNode {
		n, c.aliased = n.Alias, true
	}
	if c.aliased && len(c.out)+len(n.Value) > c.budget {
		return nil, errAliases
	}
	if n.Kind != yaml.ScalarNode && depth > MaxDepth {
		return nil, errTooDeep
	}
	return n, nil
}

// value writes n, and gives it the line of at.
func (c *yamlConverter) value(n, at *yaml.Node, depth int) error {
	n, err := c.visit(n, depth)
	if err != nil {
		return err
	}
	c.lines = append(c.lines, int32(c.firstLine+at.Line-1))
	switch n.Kind {
	case yaml.MappingNode:
		return c.mapping(n, depth)
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for i, element := range n.Content {
			if i > 0 {
				c.out = append(c.out, ',')
			}
			if err := c.value(element, element, depth+1); err != nil {
				return err
			}
		}
		c.out = append(c.out, ']')
	default:
		c.out, err = appendScalar(c.out, n)
	}
	return err
}

type member struct {
	name       string
	key, value *yaml.Node
	merged     bool
}

func (c *yamlConverter) mapping(n *yaml.Node, depth int) error {
	var buffer [16]member
	members, err := c.members(buffer[:0], n, depth, false)
	if err != nil {
		return err
	}
	last := make(map[string]int, len(buffer)/2)
	for i, m := range members {
		// As in kubectl, the last of two equal keys wins. At the top that would drop a whole object unseen.
		if earlier, repeated := last[m.name]; repeated && !m.merged && !members[earlier].merged {
			c.line = c.firstLine + m.key.Line - 1
			message := fmt.Sprintf("%q was already given on line %d", m.name, c.firstLine+members[earlier].key.Line-1)
			if depth == 1 {
				return errors.New(message + `; is a "---" missing between two objects?`)
			}
			c.repeated = cmp.Or(c.repeated, &Problem{File: c.file, Line: c.line, Message: message})
		}
		last[m.name] = i
	}
	c.out = append(c.out, '{')
	start := len(c.out)
	for i, m := range members {
		if last[m.name] != i {
			continue
		}
		if len(c.out) > start {
			c.out = append(c.out, ',')
		}
		c.out = append(appendString(c.out, m.name), ':')
		if err := c.value(m.value, m.key, depth+1); err != nil {
			return err
		}
	}
	c.out = append(c.out, '}')
	return nil
}

// members appends those of a mapping, with each "<<" replaced by what it merges, from the weakest to the strongest.
func (c *yamlConverter) members(all []member, n *yaml.Node, depth int, merged bool) ([]member, error) {
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		resolved, err := c.visit(key, depth)
		if err != nil {
			return nil, err
		}
		if merged {
			c.budget -= 1 + len(resolved.Value)
		}
		if key.Kind != yaml.ScalarNode || key.Tag != "!!merge" || key.Value != "<<" {
			name, err := keyName(resolved)
			if err != nil {
				return nil, err
			}
			all = append(all, member{name, key, value, merged})
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range slices.Backward(sources) {
			c.budget--
			if source, err = c.visit(source, depth+1); err != nil {
				return nil, err
			}
			if source.Kind != yaml.MappingNode {
				return nil, errors.New(`"<<" takes a mapping or a sequence of mappings`)
			}
			if all, err = c.members(all, source, depth+1, true); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func keyName(key *yaml.Node) (string, error) {
	if key.Kind != yaml.ScalarNode {
		return "", errors.New("a key must be a plain value, not a mapping or a sequence")
	}
	if key.Style == 0 && strings.HasPrefix(key.Value, noBreakSpace) {
		return "", errors.New("invalid indentation")
	}
	if key.Style&yaml.TaggedStyle == 0 && !mayBeTyped(key) {
		return key.Value, nil
	}
	return typedKeyName(key)
}
