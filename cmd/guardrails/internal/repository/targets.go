package repository

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/holder"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// A target is the namespace that Fleet or Flux puts a folder's objects in: all of them, or those that name none.
type target struct{ forced, fallback string }

// targets are by absolute folder.
type targets map[string]target

var fleetFiles = []string{"fleet.yaml", "fleet.yml"}

type fleetFile struct {
	Namespace        string `json:"namespace"`
	DefaultNamespace string `json:"defaultNamespace"`
	Helm             struct {
		Chart       string   `json:"chart"`
		Repo        string   `json:"repo"`
		ValuesFiles []string `json:"valuesFiles"`
	} `json:"helm"`
}

// readFleetFile returns nil for any other file, such as a manifest of the same name.
func readFleetFile(path string) *fleetFile {
	if !slices.Contains(fleetFiles, filepath.Base(path)) {
		return nil
	}
	var fleet fleetFile
	if text, err := loadText(path); err != nil || topLevelType.Match(text) || yaml.Unmarshal(text, &fleet) != nil {
		return nil
	}
	return &fleet
}

// takeFleetFile reports whether a file is Fleet's, and notes the chart that it installs.
func (c *Contents) takeFleetFile(path string) bool {
	fleet := readFleetFile(path)
	if fleet == nil || fleet.Helm.Chart+fleet.Helm.Repo == "" {
		return fleet != nil
	}
	if slices.ContainsFunc(append(fleet.Helm.ValuesFiles, filepath.Base(path), "values.yaml"), func(name string) bool {
		text, _ := loadText(filepath.Join(filepath.Dir(path), name)) // Fleet reports a file that is missing.
		return holder.SpeaksOfVMs(text)
	}) {
		c.Skipped = append(c.Skipped, manifest.Problem{File: path, Message: holder.Unrendered})
	} else {
		c.releases = append(c.releases, path)
	}
	return true
}

// ancestors lists a folder and those above it, up to the top of its repository.
func ancestors(folder string) []string {
	if _, err := os.Stat(filepath.Join(folder, ".git")); err == nil || filepath.Dir(folder) == folder {
		return []string{folder}
	}
	return append([]string{folder}, ancestors(filepath.Dir(folder))...)
}

// fluxTargets reads Flux's Kustomizations. Their paths start at the top of a repository, which need not be a checkout.
func (c *Contents) fluxTargets() targets {
	found := targets{}
	for _, d := range c.Documents() {
		var flux struct {
			Spec struct {
				Path            string `json:"path"`
				TargetNamespace string `json:"targetNamespace"`
			} `json:"spec"`
		}
		if d.GroupVersionKind().GroupKind().String() != "Kustomization.kustomize.toolkit.fluxcd.io" || object.Unmarshal(d.JSON, &flux) != nil ||
			flux.Spec.TargetNamespace == "" || filepath.Clean(flux.Spec.Path) == "." {
			continue
		}
		for _, top := range ancestors(filepath.Dir(manifest.Absolute(d.File))) {
			folder := filepath.Join(top, flux.Spec.Path)
			if !manifest.IsFolder(folder) {
				continue
			}
			if first, known := found[folder]; !known {
				found[folder] = target{forced: flux.Spec.TargetNamespace}
			} else if first.forced != flux.Spec.TargetNamespace && anyMentionsVM(filesBelow(folder)) {
				why := fmt.Sprintf("%s was judged in namespace %q, and not again in %q", flux.Spec.Path, first.forced, flux.Spec.TargetNamespace)
				c.Skipped = append(c.Skipped, d.Problem("spec.targetNamespace", "%s", why))
			}
			break
		}
	}
	return found
}

// of returns the target of the nearest folder that has one.
func (t targets) of(folder string) target {
	if found, known := t[folder]; known {
		return found
	}
	var found target
	if fleet := cmp.Or(readFleetFile(filepath.Join(folder, fleetFiles[0])), readFleetFile(filepath.Join(folder, fleetFiles[1]))); fleet != nil {
		found = target{fleet.Namespace, fleet.DefaultNamespace}
	} else if above := ancestors(folder); len(above) > 1 {
		found = t.of(above[1])
	}
	t[folder] = found
	return found
}

// placeInTargets gives objects the namespace that they are deployed to, which decides their tenant and whose disks they name.
func (c *Contents) placeInTargets() {
	all := c.fluxTargets()
	for _, deployment := range c.Deployments {
		for _, d := range deployment.Documents {
			if !deployment.IsPlan && d.File != manifest.Stdin {
				to := all.of(manifest.Absolute(cmp.Or(deployment.folder, filepath.Dir(d.File))))
				d.Namespace = cmp.Or(to.forced, d.Namespace, to.fallback)
			}
		}
	}
}
