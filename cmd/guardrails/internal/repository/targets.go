package repository

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/holder"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// A target is the namespace that Fleet or Flux puts a folder's objects in: all of them, or those that name none.
type target struct {
	forced, fallback string
	// doubtful says that the folder which is meant may be another repository's.
	doubtful bool
}

func (t target) place(own string) string { return cmp.Or(t.forced, own, t.fallback) }

// targets are by absolute folder.
type targets map[string][]target

func isCheckout(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, ".git"))
	return err == nil
}

// ancestors lists a folder and those above it, up to the top of its repository.
func ancestors(folder string) []string {
	if isCheckout(folder) || filepath.Dir(folder) == folder {
		return []string{folder}
	}
	return append([]string{folder}, ancestors(filepath.Dir(folder))...)
}

// fluxTargets reads Flux's Kustomizations. Their paths start at the top of a repository, which need not be a checkout.
func fluxTargets(documents []*manifest.Document) targets {
	found := targets{}
	for _, d := range documents {
		var flux struct {
			Spec struct {
				Path            string `json:"path"`
				TargetNamespace string `json:"targetNamespace"`
				SourceRef       struct {
					Name string `json:"name"`
				} `json:"sourceRef"`
			} `json:"spec"`
		}
		if d.Kind != "Kustomization" || d.GroupVersionKind().Group != "kustomize.toolkit.fluxcd.io" || object.Unmarshal(d.JSON, &flux) != nil {
			continue
		}
		// Flux's bootstrap gives this name to the repository that it is kept in.
		to := target{forced: flux.Spec.TargetNamespace, doubtful: cmp.Or(flux.Spec.SourceRef.Name, "flux-system") != "flux-system"}
		if to.doubtful && filepath.Clean(flux.Spec.Path) == "." {
			continue
		}
		tops := ancestors(filepath.Dir(manifest.Absolute(d.File)))
		if last := tops[len(tops)-1:]; isCheckout(last[0]) {
			tops = last
		}
		if i := slices.IndexFunc(tops, func(top string) bool { return manifest.IsFolder(filepath.Join(top, flux.Spec.Path)) }); i >= 0 {
			folder := filepath.Join(tops[i], flux.Spec.Path)
			found[folder] = append(found[folder], to)
		}
	}
	return found
}

// nearest returns the targets of the nearest folder that has any.
func (t targets) nearest(folder string) []target {
	for _, above := range ancestors(folder) {
		if found := slices.Concat(t[above], fleetTargets(above)); len(found) > 0 {
			return found
		}
	}
	return []target{{}}
}

// placeInTargets gives objects the namespace that they are deployed to, which decides their tenant and whose disks they name.
func (c *Contents) placeInTargets() {
	flux, known := fluxTargets(c.Documents()), targets{}
	for _, deployment := range c.Deployments {
		for _, d := range deployment.Documents {
			if deployment.IsPlan || d.File == manifest.Stdin {
				continue
			}
			folder := cmp.Or(deployment.folder, filepath.Dir(d.File))
			if known[folder] == nil {
				known[folder] = flux.nearest(manifest.Absolute(folder))
			}
			own, all := d.Namespace, known[folder]
			if own == "" || !all[0].doubtful {
				d.Namespace = all[0].place(own)
			}
			// Flux may deploy a kustomization's base by itself too.
			if deployment.folder != "" {
				all = slices.Concat(all, flux[filepath.Dir(manifest.Absolute(d.File))])
			}
			for _, other := range all {
				if namespace := other.place(own); namespace != d.Namespace && holder.Mentions(d.JSON) {
					c.Skipped = append(c.Skipped, d.Problem("", "%s %s was judged in namespace %q, and not again in %q",
						d.Kind, d.Name, cmp.Or(d.Namespace, "default"), cmp.Or(namespace, "default")))
				}
			}
		}
	}
}
