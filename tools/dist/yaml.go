package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// overrideScalar sets the value at a dotted path, in the first document that
// has it, and returns the text with the value now in force. An empty value
// changes nothing. Only that line is rewritten, since people read these files
// and re-encoding would lose their layout.
func overrideScalar(text []byte, path, value string) (edited []byte, inForce string, err error) {
	node, err := findScalar(text, path)
	if err != nil {
		return nil, "", err
	}
	if value == "" {
		return text, node.Value, nil
	}
	lines := strings.Split(string(text), "\n")
	line := string([]rune(lines[node.Line-1])[:node.Column-1]) + strconv.Quote(value)
	lines[node.Line-1] = strings.TrimRight(line+" "+node.LineComment, " ")
	edited = []byte(strings.Join(lines, "\n"))
	if check, err := findScalar(edited, path); err != nil || check.Value != value {
		return nil, "", fmt.Errorf("cannot set %s: write it as `key: value` on a line of its own", path)
	}
	return edited, value, nil
}

func findScalar(text []byte, path string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("%s is missing", path)
		} else if err != nil {
			return nil, err
		}
		node := document.Content[0]
		for key := range strings.SplitSeq(path, ".") {
			node = child(node, key)
		}
		if node != nil && node.Kind == yaml.ScalarNode {
			return node, nil
		}
	}
}

func child(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}
