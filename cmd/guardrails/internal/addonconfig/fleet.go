package addonconfig

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
)

// fleetFile is the part of a fleet.yaml that decides the chart's values.
type fleetFile struct {
	Namespace        string `json:"namespace"`
	DefaultNamespace string `json:"defaultNamespace"`
	Helm             struct {
		Chart       string           `json:"chart"`
		ReleaseName string           `json:"releaseName"`
		Values      jsontext.Value   `json:"values"`
		ValuesFiles []string         `json:"valuesFiles"`
		ValuesFrom  []jsontext.Value `json:"valuesFrom"`
	} `json:"helm"`
	TargetCustomizations []jsontext.Value `json:"targetCustomizations"`
}

// addFleet takes helm.values and then helm.valuesFiles. One that was only found in a folder may be another chart's.
func (f *Files) addFleet(d *manifest.Document, found bool) error {
	var fleet fleetFile
	if err := json.Unmarshal(d.JSON, &fleet); err != nil {
		return d.Explain(err)
	}
	helm := &fleet.Helm
	if found && !strings.Contains(helm.Chart+" "+helm.ReleaseName, Name) {
		return nil
	}
	if len(helm.ValuesFrom) > 0 {
		return d.Problem("helm.valuesFrom", "helm.valuesFrom: these values are in a cluster; give them as files, in place of this one")
	}
	if len(fleet.TargetCustomizations) > 0 {
		f.Notes = append(f.Notes, fmt.Sprintf("%s: targetCustomizations were left out; add a cluster's own values with a further --config", d.File))
	}
	f.namespace = cmp.Or(fleet.Namespace, fleet.DefaultNamespace)
	if err := f.addValues(d, "helm.values.", helm.Values); err != nil {
		return err
	}
	for _, name := range helm.ValuesFiles {
		err := load(filepath.Join(filepath.Dir(d.File), name), nil, func(file string, data []byte) error {
			documents, err := manifest.Values(file, data)
			if err != nil || len(documents) == 0 {
				return err
			}
			return f.addValues(documents[0], "", documents[0].JSON)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
