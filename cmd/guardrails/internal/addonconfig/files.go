package addonconfig

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/chart"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

// chartValues are the chart's top-level keys, by which a values file is told from a bare document.
var chartValues = func() []string {
	var defaults map[string]jsontext.Value
	if err := yaml.Unmarshal(chart.Values, &defaults); err != nil {
		panic(err)
	}
	// Helm and Rancher add global.
	return append(slices.Collect(maps.Keys(defaults)), "global")
}()

var documentKeys = []string{"mode", "maxMode", "rules", "tenants", "exceptions", "customRules"}

// Files is the configuration that some files hold.
type Files struct {
	// Notes are about what was left out or replaced.
	Notes []string

	layers  []layer
	objects []*manifest.Document
	// namespace and data are those of the last Addon or ConfigMap.
	namespace string
	data      map[string]string
}

// Read takes files, folders and, for "-", stdin. A folder counts for its objects, its Addon and its fleet.yaml.
func Read(paths []string, stdin io.Reader) (*Files, error) {
	f := &Files{}
	for _, path := range paths {
		before := len(f.layers) + len(f.objects)
		found, isFolder, err := manifest.FilesIn(path)
		if err == nil && isFolder {
			err = f.addFolder(found)
		} else if err == nil {
			err = load(path, stdin, f.add)
		}
		if err != nil {
			return nil, err
		} else if isFolder && len(f.layers)+len(f.objects) == before {
			return nil, fmt.Errorf("%s: holds no %s, and neither the Addon nor the fleet.yaml of %s", path, strings.Join(config.Kinds(), ", "), Name)
		}
	}
	return f, nil
}

// HasDocument reports whether the files have a configuration document, and not only objects.
func (f *Files) HasDocument() bool { return len(f.layers) > 0 }

func load(path string, stdin io.Reader, add func(string, []byte) error) error {
	name, data, err := manifest.Load(path, stdin)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	return add(name, data)
}

// keysOf returns the top-level keys of the first document, or nil if that is no mapping.
func keysOf(documents []*manifest.Document) (keys map[string]jsontext.Value) {
	if len(documents) == 0 || json.Unmarshal(documents[0].JSON, &keys) != nil {
		return nil
	}
	return keys
}

func isFleet(file string) bool {
	return slices.Contains([]string{"fleet.yaml", "fleet.yml"}, filepath.Base(file))
}

func (f *Files) addFolder(paths []string) error {
	var unread []string
	for _, path := range paths {
		err := load(path, nil, func(file string, data []byte) error {
			documents, err := manifest.Values(file, data)
			switch keys := keysOf(documents); {
			case err != nil:
				return err
			case isFleet(file) && keys != nil:
				return f.addFleet(documents[0], true)
			case slices.ContainsFunc(documents, func(d *manifest.Document) bool { return keysOf([]*manifest.Document{d})["kind"] != nil }):
				return f.addManifests(file, data)
			case slices.ContainsFunc(append(documentKeys, "config"), func(key string) bool { return keys[key] != nil }):
				unread = append(unread, file)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, file := range unread {
		if !slices.ContainsFunc(f.layers, func(l layer) bool { return l.File == file }) {
			f.Notes = append(f.Notes, file+" was left out; a values file or a bare document counts only if --config names it")
		}
	}
	return nil
}

// add takes a file that was named, and so has to hold something.
func (f *Files) add(file string, data []byte) error {
	documents, err := manifest.Values(file, data)
	keys := keysOf(documents)
	switch {
	case err != nil:
		return err
	case len(documents) == 0:
		f.layers = append(f.layers, layer{Document: &manifest.Document{File: file}})
		return nil
	case keys == nil:
		return documents[0].Problem("", "a configuration must be a mapping")
	case keys["kind"] != nil:
		before := len(f.layers) + len(f.objects)
		if err := f.addManifests(file, data); err != nil || len(f.layers)+len(f.objects) > before {
			return err
		}
		return fmt.Errorf("%s: holds neither a configuration, nor the Addon or ConfigMap %s, nor a %s", file, Name, strings.Join(config.Kinds(), ", "))
	case len(documents) > 1:
		return documents[1].Problem("", `a configuration is one document; remove the "---"`)
	case keys["helm"] != nil || isFleet(file):
		return f.addFleet(documents[0], false)
	}
	return f.addValues(documents[0], "", documents[0].JSON)
}

// IsObject reports whether a document is of the add-on's API group, and is not one that the server writes.
func IsObject(d *manifest.Document) bool {
	return (d.GroupVersionKind().Group == config.Group || slices.Contains(config.Kinds(), d.Kind)) && d.Kind != api.KindProfile
}

func (f *Files) addManifests(file string, text []byte) error {
	set := manifest.Parse(file, text)
	if len(set.Problems) > 0 {
		return set.Problems[0]
	}
	for _, d := range set.Documents {
		if IsObject(d) {
			f.objects = append(f.objects, d)
		} else if d.Kind == "Addon" || d.Kind == "ConfigMap" {
			if err := f.addEmbedded(d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Files) addEmbedded(d *manifest.Document) error {
	var carrier struct {
		Spec struct {
			Chart         string `json:"chart"`
			ValuesContent string `json:"valuesContent"`
		} `json:"spec"`
		Data map[string]string `json:"data"`
	}
	if err := json.Unmarshal(d.JSON, &carrier); err != nil {
		return d.Explain(err)
	}
	if d.Name != Name && !strings.Contains(carrier.Spec.Chart, Name) {
		return nil
	}
	field, embedded := "spec.valuesContent", carrier.Spec.ValuesContent
	if d.Kind == "ConfigMap" {
		value, present := carrier.Data[Key]
		if !present {
			return d.Problem("data", "ConfigMap %s has no key %s", d.Name, Key)
		}
		field, embedded, f.data = "data["+Key+"]", value, carrier.Data
	}
	f.namespace = d.Namespace
	// The padding makes the lines of a block scalar those of the file.
	return f.add(d.File, append(bytes.Repeat([]byte("\n"), d.Line(field)), embedded...))
}
