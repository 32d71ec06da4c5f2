package repository

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/holder"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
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

// nearest returns the targets of the nearest folder that has any, and then Flux's further up.
func (t targets) nearest(folder string, k *kustomizations) (all []target) {
	for _, above := range ancestors(folder) {
		if len(all) == 0 {
			all = slices.Concat(t[above], fleetTargets(above))
			continue
		}
		// Only without a kustomization does Flux take everything below its path.
		if k.byFolder[above] != nil {
			break
		}
		all = append(all, t[above]...)
	}
	if len(all) == 0 {
		return []target{{}}
	}
	return all
}

// placeInTargets gives objects the namespace that they are deployed to, which decides their tenant and whose disks they name.
// unnamed is the namespace of those that get none.
func (c *Contents) placeInTargets(k *kustomizations, unnamed string) {
	flux, unknown := fluxTargets(c.Documents(), k)
	c.Skipped = append(c.Skipped, unknown...)
	known := targets{}
	for _, deployment := range c.Deployments {
		for _, d := range deployment.Documents {
			if deployment.IsPlan || d.File == manifest.Stdin {
				continue
			}
			folder := cmp.Or(deployment.folder, filepath.Dir(d.File))
			if known[folder] == nil {
				known[folder] = flux.nearest(manifest.Absolute(folder), k)
			}
			deployment.Documents = append(deployment.Documents, c.place(d, known[folder], unnamed)...)
		}
	}
}

// place puts an object in its first target, and returns a copy for each other namespace. A VM is not copied: the targets
// may be in different clusters, and its copies would conflict over their MAC address.
func (c *Contents) place(d *manifest.Document, all []target, unnamed string) (copies []*manifest.Document) {
	own := d.Namespace
	if own == "" || !all[0].doubtful {
		d.Namespace = all[0].place(own)
	}
	seen := []string{cmp.Or(d.Namespace, unnamed)}
	for _, other := range all {
		namespace := cmp.Or(other.place(own), unnamed)
		if slices.Contains(seen, namespace) || !d.Namespaced() {
			continue
		}
		seen = append(seen, namespace)
		if holder.Mentions(d.JSON) {
			c.Skipped = append(c.Skipped, d.Problem("", "%s %s was judged in namespace %q, and not again in %q", d.Kind, d.Name, seen[0], namespace))
		} else if own == "" || !other.doubtful {
			again := *d
			again.Namespace = other.place(own)
			copies = append(copies, &again)
		}
	}
	return copies
}
