package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// ToJSON converts YAML as Helm does, but refuses a repeated key, a second document, and aliases that expand without bound.
func ToJSON(data []byte) ([]byte, error) {
	decoder := yamlv3.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var document yamlv3.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			converted, err := yaml.YAMLToJSONStrict(data)
			if err != nil {
				return nil, notYAML(err)
			}
			return converted, nil
		case err != nil:
			return nil, notYAML(err)
		case !first && len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null":
			return nil, fmt.Errorf("the configuration must be one YAML document; another starts at line %d", document.Line)
		case expandedSize(&document, map[*yamlv3.Node]int{}) >= maxExpanded:
			return nil, fmt.Errorf("the configuration's aliases expand to more than %d bytes", maxExpanded)
		}
	}
}

func notYAML(err error) error { return fmt.Errorf("the configuration is not valid YAML: %w", err) }

const maxExpanded = 4 * MaxBytes

// expandedSize counts up to maxExpanded, which is also the size of an anchor that contains itself.
func expandedSize(node *yamlv3.Node, anchors map[*yamlv3.Node]int) int {
	if node.Alias != nil {
		if size, finished := anchors[node.Alias]; finished {
			return size
		}
		return maxExpanded
	}
	size := 1 + len(node.Value)
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchors), maxExpanded)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
