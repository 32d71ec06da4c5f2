// Package addonconfig finds the add-on's configuration in a file or in a cluster.
package addonconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/chart"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

// Name is that of the add-on, its default namespace and its ConfigMap. Key is the configuration's key in the ConfigMap.
const (
	Name = "harvester-guardrails"
	Key  = "config.yaml"

	kubevirtNamespaceKey = "kubevirtNamespace"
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

// Config is a configuration in the forms that the Go rules and the CEL policies take.
type Config struct {
	*config.Config
	Values policy.Values
	// SelectsByLabel says that a namespace's tenant can depend on its labels.
	SelectsByLabel bool
}

// InstalledIn fills in the namespaces that the policies exempt, unless c names them: the add-on's, and KubeVirt's
// from the data of the add-on's ConfigMap.
func (c *Config) InstalledIn(namespace string, data map[string]string) {
	c.Values.Namespace = cmp.Or(c.Values.Namespace, namespace)
	c.Values.KubevirtNamespace = cmp.Or(c.Values.KubevirtNamespace, data[kubevirtNamespaceKey])
}

// Default is the configuration of an installation with no values.
func Default() *Config { return &Config{Config: config.Default()} }

// Parse reads the bare document, a values file of the chart, the Addon manifest or the add-on's ConfigMap.
func Parse(file string, data []byte) (*Config, error) {
	documents, err := manifest.Values(file, data)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return Default(), nil
	}
	var keys map[string]jsontext.Value
	if err := json.Unmarshal(documents[0].JSON, &keys); err != nil {
		return nil, documents[0].Problem("", "a configuration must be a mapping")
	}
	if keys["kind"] != nil {
		return parseEmbedded(file, data)
	}
	if len(documents) > 1 {
		return nil, documents[1].Problem("", `a configuration is one document; remove the "---"`)
	}
	// The server refuses a repeated key, and a tenants list given twice would otherwise lose its first half unseen.
	if problem := documents[0].RepeatedKey(); problem != nil {
		return nil, *problem
	}
	return compileConfig(documents[0], keys)
}

func compileConfig(d *manifest.Document, keys map[string]jsontext.Value) (*Config, error) {
	c, prefix := &Config{Values: policy.Values{Config: d.JSON}}, ""
	if slices.ContainsFunc(chartValues, func(key string) bool { return keys[key] != nil }) {
		for _, key := range []string{"mode", "rules", "tenants", "exceptions"} {
			if keys[key] != nil {
				return nil, d.Problem(key, "%s: in a values file this belongs under config", key)
			}
		}
		for key := range keys {
			if !slices.Contains(chartValues, key) {
				return nil, d.Problem(key, "%s: not a value of the chart; the configuration belongs under config", key)
			}
		}
		c.Values, prefix = policy.Values{}, "config."
		if err := json.Unmarshal(d.JSON, &c.Values); err != nil {
			return nil, d.Explain(err)
		}
	}
	var err error
	if c.Config, err = config.Parse(c.Values.Config); err != nil {
		var located []error
		for message := range strings.SplitSeq(err.Error(), "\n") {
			path, _, _ := strings.Cut(message, ": ")
			located = append(located, d.Problem(prefix+path, "%s", message))
		}
		return nil, errors.Join(located...)
	}
	var written config.Document
	if len(c.Values.Config) > 0 {
		if err := json.Unmarshal(c.Values.Config, &written); err != nil {
			return nil, d.Explain(err)
		}
	}
	c.SelectsByLabel = slices.ContainsFunc(written.Tenants, func(t config.Tenant) bool { return t.NamespaceSelector != nil })
	return c, nil
}

func parseEmbedded(file string, text []byte) (*Config, error) {
	set := manifest.Parse(file, text)
	if len(set.Problems) > 0 {
		return nil, set.Problems[0]
	}
	for _, d := range set.Documents {
		var carrier struct {
			Spec struct {
				Chart         string `json:"chart"`
				ValuesContent string `json:"valuesContent"`
			} `json:"spec"`
			Data map[string]string `json:"data"`
		}
		if d.Kind != "Addon" && d.Kind != "ConfigMap" {
			continue
		}
		if err := json.Unmarshal(d.JSON, &carrier); err != nil {
			return nil, d.Explain(err)
		}
		if d.Name != Name && !strings.Contains(carrier.Spec.Chart, Name) {
			continue
		}
		field, embedded := "spec.valuesContent", carrier.Spec.ValuesContent
		if d.Kind == "ConfigMap" {
			value, present := carrier.Data[Key]
			if !present {
				return nil, d.Problem("data", "ConfigMap %s has no key %s", d.Name, Key)
			}
			field, embedded = "data["+Key+"]", value
		}
		// The padding makes the lines of a block scalar those of the file.
		padding := bytes.Repeat([]byte("\n"), d.Line(field))
		c, err := Parse(file, append(padding, embedded...))
		if err != nil {
			return nil, err
		}
		c.InstalledIn(d.Namespace, carrier.Data)
		return c, nil
	}
	return nil, fmt.Errorf("%s: holds neither a configuration, nor the Addon or ConfigMap %s", file, Name)
}
