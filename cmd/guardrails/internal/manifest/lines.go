package manifest

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Line returns the line of a field such as spec.volumes[1].name or metadata.annotations[example.com/key]. For a field
// that the document lacks it returns the line of the nearest enclosing one, which is where the field would be added.
func (d *Document) Line(path string) int { return d.Lines()(path) }

var pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// Lines returns a function that does what Line does, and parses the source at most once.
func (d *Document) Lines() func(path string) int {
	if d.locate != nil {
		return d.locate()
	}
	tree := sync.OnceValue(d.tree)
	return func(path string) int {
		if path == "" {
			return d.line
		}
		line, node := d.line, tree()
		for _, step := range pathStep.FindAllString(path, -1) {
			var key *yaml.Node
			if key, node = child(node, strings.Trim(step, "[]")); key != nil {
				line = d.source.line + key.Line - 1
			}
		}
		return line
	}
}

// tree returns the document's node, or nil. Trees are not kept, since one takes some forty times its source's memory.
func (d *Document) tree() *yaml.Node {
	if d.node != nil {
		return d.node
	}
	var root yaml.Node
	if len(d.source.text) > MaxObjectBytes || yaml.Unmarshal(d.source.text, &root) != nil || len(root.Content) == 0 {
		return nil
	}
	if d.source.item {
		_, item := child(root.Content[0], "0")
		return item
	}
	return root.Content[0]
}

// child returns a mapping's key and value, or twice a sequence's element. Both are nil if there is none.
func child(n *yaml.Node, step string) (key, value *yaml.Node) {
	switch {
	case n == nil:
	case n.Kind == yaml.AliasNode:
		return child(n.Alias, step)
	case n.Kind == yaml.SequenceNode:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.Content) {
			return n.Content[i], n.Content[i]
		}
	case n.Kind == yaml.MappingNode:
		// The last of equal keys wins, and "<<" merges one mapping or several.
		for i := len(n.Content) - 2; i >= 0 && key == nil; i -= 2 {
			switch name, member := n.Content[i], n.Content[i+1]; {
			case name.Value == step:
				return name, member
			case name.Tag == "!!merge" && member.Kind == yaml.SequenceNode:
				for j := 0; j < len(member.Content) && key == nil; j++ {
					key, value = child(member.Content[j], step)
				}
			case name.Tag == "!!merge":
				key, value = child(member, step)
			}
		}
	}
	return key, value
}
