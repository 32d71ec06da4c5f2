package repository

import (
	"cmp"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/holder"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
)

var fleetFiles = []string{"fleet.yaml", "fleet.yml"}

type fleetFile struct {
	Namespace        string `json:"namespace"`
	DefaultNamespace string `json:"defaultNamespace"`
	Helm             struct {
		Chart       string   `json:"chart"`
		Repo        string   `json:"repo"`
		ValuesFiles []string `json:"valuesFiles"`
	} `json:"helm"`
	Customizations []fleetFile `json:"targetCustomizations"`
}

// readFleetFile returns nil for any other file, such as a manifest of the same name.
func readFleetFile(path string) (*fleetFile, error) {
	if slices.Contains(fleetFiles, filepath.Base(path)) {
		if text, err := loadText(path); err == nil && !topLevelType.Match(text) {
			var fleet fleetFile
			return &fleet, yaml.Unmarshal(text, &fleet)
		}
	}
	return nil, nil
}

// fleetTargets has one target for the folder's fleet.yaml, and one for each of its customizations.
func fleetTargets(folder string) (all []target) {
	for _, name := range fleetFiles {
		if fleet, err := readFleetFile(filepath.Join(folder, name)); fleet != nil && err == nil {
			for _, c := range append([]fleetFile{{}}, fleet.Customizations...) {
				all = append(all, target{forced: cmp.Or(c.Namespace, fleet.Namespace), fallback: cmp.Or(c.DefaultNamespace, fleet.DefaultNamespace)})
			}
		}
	}
	return all
}

// takeFleetFile reports whether a file is Fleet's, and notes the chart that it installs.
func (c *Contents) takeFleetFile(path string) bool {
	fleet, err := readFleetFile(path)
	if fleet == nil {
		return false
	} else if err != nil {
		c.Skipped = append(c.Skipped, manifest.Problem{File: path, Message: "its namespace and chart are unknown: " + err.Error()})
		return true
	}
	installs, values := false, []string{filepath.Base(path), "values.yaml"}
	for _, part := range append(fleet.Customizations, *fleet) {
		installs, values = installs || part.Helm.Chart+part.Helm.Repo != "", append(values, part.Helm.ValuesFiles...)
	}
	var all []byte
	for _, name := range values {
		text, _ := loadText(filepath.Join(filepath.Dir(path), name)) // Fleet reports a file that is missing.
		if withoutComments, err := yaml.YAMLToJSON(text); err == nil {
			text = withoutComments
		}
		all = append(all, text...)
	}
	if installs && holder.SpeaksOfVMs(all) {
		c.Skipped = append(c.Skipped, manifest.Problem{File: path, Message: holder.Unrendered})
	} else if installs {
		c.releases = append(c.releases, path)
	}
	return true
}
