// Package addonconfig finds the add-on's configuration, and the objects that add to it, in files or in a cluster.
package addonconfig

import (
	"cmp"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

// Name is that of the add-on, its default namespace and its ConfigMap. Key is the configuration's key in the ConfigMap.
const (
	Name = "harvester-guardrails"
	Key  = "config.yaml"

	kubevirtNamespaceKey = "kubevirtNamespace"
)

// Config is a configuration in the forms that the Go rules and the CEL policies take.
type Config struct {
	*config.Config
	Values policy.Values
	// Described is set if the configuration is only what some namespaces' GuardrailProfiles say.
	Described map[string]config.Effective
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
	var files Files
	if err := files.add(file, data); err != nil {
		return nil, err
	}
	return files.Over(Default())
}
