package repository

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	YAML struct {
		Overlays []string `json:"overlays"`
	} `json:"yaml"`
	Customizations []customization `json:"targetCustomizations"`
}

type customization struct {
	fleetFile
	ClusterName          string                `json:"clusterName"`
	ClusterSelector      *metav1.LabelSelector `json:"clusterSelector"`
	ClusterGroup         string                `json:"clusterGroup"`
	ClusterGroupSelector *metav1.LabelSelector `json:"clusterGroupSelector"`
}

func (c customization) isForAllClusters() bool {
	return c.ClusterSelector != nil && c.ClusterSelector.Size() == 0 && c.ClusterName+c.ClusterGroup == "" && c.ClusterGroupSelector == nil
}

var unindentedType = regexp.MustCompile(`(?m)^(apiVersion|kind)\s*:`)

// readFleetFile returns nil for any other file, such as a manifest of the same name.
func readFleetFile(path string) (*fleetFile, error) {
	if !slices.Contains(fleetFiles, filepath.Base(path)) {
		return nil, nil
	}
	text, err := loadText(path)
	if err != nil || unindentedType.Match(text) || len(manifest.Parse(path, text).Documents) > 0 {
		return nil, nil
	}
	var fleet fleetFile
	err = yaml.Unmarshal(text, &fleet)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field == "" {
		return nil, nil
	} else if ok {
		err = fmt.Errorf("%s cannot be a %s", strings.ReplaceAll(mismatch.Field, "fleetFile.", ""), mismatch.Value)
	}
	return &fleet, err
}

// targets has one for each customization, and one for the clusters that none of them is for.
func (f *fleetFile) targets() (all []target) {
	for _, c := range f.Customizations {
		all = append(all, target{forced: cmp.Or(c.Namespace, f.Namespace), fallback: cmp.Or(c.DefaultNamespace, f.DefaultNamespace)})
		// Fleet takes the first that matches.
		if c.isForAllClusters() {
			return all
		}
	}
	// A VM is judged in the first, which should therefore name a namespace.
	if rest := (target{forced: f.Namespace, fallback: f.DefaultNamespace}); rest != (target{}) {
		return slices.Insert(all, 0, rest)
	}
	return append(all, target{})
}

func fleetTargets(folder string) (all []target) {
	for _, name := range fleetFiles {
		if fleet, err := readFleetFile(filepath.Join(folder, name)); fleet != nil && err == nil {
			all = append(all, fleet.targets()...)
		}
	}
	return all
}

// takeFleetFile reports whether a file is Fleet's, and notes what Fleet would render.
func (c *Contents) takeFleetFile(path string) bool {
	skip := func(why string) { c.Skipped = append(c.Skipped, manifest.Problem{File: path, Message: why}) }
	fleet, err := readFleetFile(path)
	if fleet == nil {
		return false
	} else if err != nil {
		skip("its namespace and chart are unknown: " + err.Error())
		return true
	}
	installs, patches, values := false, false, []string{filepath.Base(path), "values.yaml"}
	for _, part := range append(fleet.Customizations, customization{fleetFile: *fleet}) {
		installs, patches = installs || part.Helm.Chart+part.Helm.Repo != "", patches || len(part.YAML.Overlays) > 0
		values = append(values, part.Helm.ValuesFiles...)
	}
	var all []byte
	for _, name := range values {
		text, _ := loadText(filepath.Join(filepath.Dir(path), name)) // Fleet reports a file that is missing.
		if withoutComments, err := yaml.YAMLToJSON(text); err == nil {
			text = withoutComments
		}
		all = append(all, text...)
	}
	switch own, _ := loadText(path); {
	case installs && holder.SpeaksOfVMs(all):
		skip(holder.Unrendered)
	case holder.Describes(own) && !isChart(filepath.Dir(path)):
		skip(noManifest)
	case installs:
		c.releases = append(c.releases, path)
	}
	if patches && anyMentionsVM(filesBelow(filepath.Dir(path))) {
		skip("its yaml.overlays are not applied, and may change a VM")
	}
	return true
}
