package addonconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/internal/values"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

// A layer is one file's values.
type layer struct {
	*manifest.Document
	// values are untyped because that is how Helm merges them. A bare document is under config.
	values map[string]any
	// prefix leads from the top of the file to the configuration.
	prefix string
}

// addValues takes a values file or a bare document, which is at a prefix in d.
func (f *Files) addValues(d *manifest.Document, prefix string, data []byte) error {
	// The server refuses a repeated key, and a tenants list given twice would otherwise lose its first half unseen.
	if problem := d.RepeatedKey(); problem != nil {
		return *problem
	}
	l := layer{Document: d, prefix: prefix + "config."}
	if len(data) > 0 && utiljson.Unmarshal(data, &l.values) != nil {
		return d.Problem(prefix, "the values must be a mapping")
	}
	keys := slices.Sorted(maps.Keys(l.values))
	if prefix == "" && !slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(chartValues, key) }) {
		f.layers = append(f.layers, layer{Document: d, values: map[string]any{"config": l.values}})
		return nil
	}
	for _, key := range keys {
		if slices.Contains(documentKeys, key) {
			return d.Problem(prefix+key, "%s: in a values file this belongs under config", key)
		} else if !slices.Contains(chartValues, key) {
			return d.Problem(prefix+key, "%s: not a value of the chart; the configuration belongs under config", key)
		}
	}
	if len(data) > 0 {
		if err := json.Unmarshal(data, &policy.Values{}); err != nil {
			return d.Explain(err)
		}
	}
	f.layers = append(f.layers, l)
	return nil
}

// Over returns the configuration that applying the files over base would give. Their documents take the place of
// base's, and each of their objects that of its namesake.
func (f *Files) Over(base *Config) (*Config, error) {
	c := new(*base)
	if f.HasDocument() {
		var err error
		if c, err = f.document(); err != nil {
			return nil, err
		}
		c.InstalledIn(f.namespace, f.data)
		c.InstalledIn(base.Values.Namespace, map[string]string{kubevirtNamespaceKey: base.Values.KubevirtNamespace})
	}
	objects, sources := map[string]*config.Object{}, map[*config.Object]*manifest.Document{}
	for _, result := range base.Objects() {
		objects[result.String()] = result.Object
	}
	for _, d := range f.objects {
		o, err := objectOf(d)
		if err != nil {
			return nil, err
		}
		if earlier := sources[objects[o.String()]]; earlier != nil {
			f.Notes = append(f.Notes, d.Problem("", "%s takes the place of the one at %s:%d", o, earlier.File, earlier.Line("")).Error())
		}
		objects[o.String()], sources[o] = o, d
	}
	c.Config = c.With(slices.Collect(maps.Values(objects))...)
	var problems []error
	for _, result := range c.Objects() {
		if d, err := sources[result.Object], errors.Join(result.Err, result.Dangling); d != nil && err != nil {
			for message := range strings.SplitSeq(err.Error(), "\n") {
				path, _, _ := strings.Cut(message, ": ")
				problems = append(problems, d.Problem(path, "%s: %s", result.Object, message))
			}
		} else if result.Err != nil {
			f.Notes = append(f.Notes, fmt.Sprintf("the cluster's %s is ignored: %s", result.Object, strings.ReplaceAll(result.Err.Error(), "\n", " | ")))
		}
	}
	return c, errors.Join(problems...)
}

func objectOf(d *manifest.Document) (*config.Object, error) {
	var written struct {
		Spec jsontext.Value `json:"spec"`
	}
	switch err := json.Unmarshal(d.JSON, &written); {
	case err != nil:
		return nil, d.Explain(err)
	case d.APIVersion != config.APIVersion:
		return nil, d.Problem("apiVersion", "apiVersion: %q is not %s", d.APIVersion, config.APIVersion)
	case d.Name == "":
		return nil, d.Problem("metadata", "metadata.name is missing from this %s", d.Kind)
	}
	return config.NewObject(d.Kind, d.Name, written.Spec), nil
}

// document merges the layers as Helm does several values files.
func (f *Files) document() (*Config, error) {
	var merged map[string]any
	for _, l := range f.layers {
		before, _ := merged["config"].(map[string]any)
		own, _ := l.values["config"].(map[string]any)
		for _, key := range documentKeys {
			if list, isList := before[key].([]any); isList && len(list) > 0 && own[key] != nil {
				f.Notes = append(f.Notes, l.Problem(l.prefix+key, "%s takes the place of an earlier file's list, as it would in Helm", key).Error())
			}
		}
		merged = values.Merge(merged, l.values)
	}
	c := &Config{}
	data, err := json.Marshal(merged, json.Deterministic(true))
	if err == nil {
		err = json.Unmarshal(data, &c.Values)
	}
	if err != nil {
		return nil, err
	}
	if c.Config, err = config.Parse(c.Values.Config); err == nil {
		return c, nil
	}
	var located []error
	for message := range strings.SplitSeq(err.Error(), "\n") {
		path, _, _ := strings.Cut(message, ": ")
		l := f.layerAt(path)
		located = append(located, l.Problem(l.prefix+path, "%s", message))
	}
	return nil, errors.Join(located...)
}

// layerAt returns the last of the layers that have the most of a path in the configuration.
func (f *Files) layerAt(path string) (best layer) {
	path, _, _ = strings.Cut(path, "[")
	most := -1
	for _, l := range f.layers {
		depth, at := 0, l.values
		for _, key := range append([]string{"config"}, strings.Split(path, ".")...) {
			if _, has := at[key]; has {
				depth++
			}
			at, _ = at[key].(map[string]any)
		}
		if depth >= most {
			best, most = l, depth
		}
	}
	return best
}
