package repository

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

type fluxSpec struct {
	Path            string `json:"path"`
	TargetNamespace string `json:"targetNamespace"`
	SourceRef       struct {
		Name string `json:"name"`
	} `json:"sourceRef"`
}

// fluxTargets reads Flux's Kustomizations. It also returns those that may move a VM, and whose path has a variable.
func fluxTargets(documents []*manifest.Document, k *kustomizations) (found targets, unknown []manifest.Problem) {
	found = targets{}
	read := foldersRead(documents, k)
	for _, d := range documents {
		var flux struct {
			Spec fluxSpec `json:"spec"`
		}
		if d.Kind != "Kustomization" || d.GroupVersionKind().Group != "kustomize.toolkit.fluxcd.io" || object.Unmarshal(d.JSON, &flux) != nil {
			continue
		}
		// Flux's bootstrap gives this name to the repository that it is kept in.
		path, to := flux.Spec.Path, target{forced: flux.Spec.TargetNamespace, doubtful: cmp.Or(flux.Spec.SourceRef.Name, "flux-system") != "flux-system"}
		if to.doubtful && filepath.Clean(path) == "." {
			continue
		}
		start, _, hasVariable := strings.Cut(path, "${")
		if hasVariable {
			path, _ = filepath.Split(start)
		}
		// The path starts at the top of a repository. That is the checkout's, or that of a copy, as --old may name one.
		tops := ancestors(filepath.Dir(manifest.Absolute(d.File)))
		if last := tops[len(tops)-1:]; isCheckout(last[0]) && to.doubtful {
			tops = last
		} else if isCheckout(last[0]) {
			tops = slices.Concat(last, tops)
		}
		i := slices.IndexFunc(tops, func(top string) bool { return read[filepath.Join(top, path)] })
		if i < 0 {
			continue
		} else if folder := filepath.Join(tops[i], path); !hasVariable {
			found[folder] = append(found[folder], to)
		} else if to.forced != "" && anyMentionsVM(filesBelow(folder)) {
			unknown = append(unknown, d.Problem("spec.path", "its path is not substituted, so it is unknown which VMs go to namespace %q", to.forced))
		}
	}
	return found, unknown
}

// foldersRead has the folders with a document or a kustomization in or below them.
func foldersRead(documents []*manifest.Document, k *kustomizations) map[string]bool {
	folders, read := slices.Collect(maps.Keys(k.byFolder)), map[string]bool{}
	for _, d := range documents {
		folders = append(folders, filepath.Dir(d.File))
	}
	for _, folder := range slices.Compact(folders) {
		for folder = manifest.Absolute(folder); !read[folder]; folder = filepath.Dir(folder) {
			read[folder] = true
		}
	}
	return read
}
