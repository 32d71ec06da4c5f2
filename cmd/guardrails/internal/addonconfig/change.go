package addonconfig

import (
	"fmt"
	"io"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
)

// ReadChange takes files that hold a configuration, other objects, or both. It returns the other objects apart.
func ReadChange(paths []string, stdin io.Reader) (*Files, []*manifest.Document, error) {
	f := &Files{}
	var others []*manifest.Document
	for _, path := range paths {
		found, isFolder, err := manifest.FilesIn(path)
		if err != nil {
			return nil, nil, err
		} else if !isFolder {
			found = []string{path}
		}
		for _, file := range found {
			name, data, err := manifest.Load(file, stdin)
			if err != nil {
				return nil, nil, fmt.Errorf("--filename: %w", err)
			}
			switch documents, _ := manifest.Values(name, data); {
			case keysOf(documents)["kind"] != nil:
				err = f.addManifests(name, data)
				others = append(others, slices.DeleteFunc(manifest.Parse(name, data).Documents, IsObject)...)
			case isFolder:
				err = f.addFolder([]string{file})
			case len(documents) == 0 && len(data) == 0:
				err = fmt.Errorf("%s: is empty", name)
			default:
				err = f.add(name, data)
			}
			if err != nil {
				return nil, nil, err
			}
		}
	}
	if f.Empty() && len(others) == 0 {
		return nil, nil, fmt.Errorf("--filename: nothing to apply in %q", paths)
	}
	return f, others, nil
}

// Empty reports whether the files hold no configuration at all.
func (f *Files) Empty() bool { return len(f.layers)+len(f.objects) == 0 }
