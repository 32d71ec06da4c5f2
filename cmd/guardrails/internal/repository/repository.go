// Package repository reads files and folders as their owners would apply them: a kustomization built, a plan as the
// objects that it makes, and the rest as plain manifests.
package repository

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/holder"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
)

// A Deployment is objects that are applied together. Two deployments may well be for different clusters.
type Deployment struct {
	// Name is the same in another version of the files. It is empty for the plain manifests.
	Name      string
	Documents []*manifest.Document
	// Old are the previous versions. Those of a plan yield to what a cluster says.
	Old    []*manifest.Document
	IsPlan bool
	// Destroyed are the objects that a plan deletes.
	Destroyed []*manifest.Document
	// folder is that of a kustomization.
	folder string
}

// Contents is all that was read.
type Contents struct {
	// Deployments start with the plain manifests, even if there are none.
	Deployments []*Deployment
	// Problems are with files, and Unbuilt with kustomizations.
	Problems, Unbuilt []manifest.Problem
	// Skipped is what holds a VM or may hold one, and was not evaluated.
	Skipped []manifest.Problem
	Notes   []string
	// releases install a chart, and give no sign of a VM.
	releases []string
}

// Documents lists those of all deployments.
func (c *Contents) Documents() (all []*manifest.Document) {
	for _, d := range c.Deployments {
		all = append(all, d.Documents...)
	}
	return all
}

// Read takes files, folders and, for "-", stdin. exclude has patterns as in a .gitignore, and namespace is that of
// objects that name none.
func Read(paths []string, stdin io.Reader, exclude []string, namespace string) *Contents {
	t := newTree(paths, exclude)
	c := &Contents{Deployments: []*Deployment{{}}, Problems: t.problems}
	k := newKustomizations(t.kustomizations)
	var foreign []string
	files := slices.DeleteFunc(t.files, func(f file) bool { return k.uses(f.path) || c.takeFleetFile(f.path) })
	for i, read := range parallel.Map(files, func(f file) fileContents { return readFile(f, stdin, k.isIn(f.path)) }) {
		c.Problems, c.Skipped = append(c.Problems, read.Problems...), append(c.Skipped, read.skipped...)
		if read.isPlan {
			c.Deployments = append(c.Deployments, &Deployment{Name: files[i].name, Documents: read.Documents, Old: read.prior, Destroyed: read.destroyed, IsPlan: true})
		} else if c.Deployments[0].Documents = append(c.Deployments[0].Documents, read.Documents...); read.foreign {
			foreign = append(foreign, files[i].path)
		}
	}
	var plainCharts []string
	for _, chart := range t.charts {
		inside := filesBelow(chart)
		var why string
		if anyMentionsVM(inside) {
			why = "holds a VM"
		} else if slices.ContainsFunc(inside, func(path string) bool { return filepath.Ext(path) == ".tgz" }) {
			why = "has a packed subchart"
		}
		if why != "" {
			c.Skipped = append(c.Skipped, manifest.Problem{
				File: filepath.Join(chart, "Chart.yaml"), Message: fmt.Sprintf("this chart %s; run: helm template %s | guardrails check -", why, chart),
			})
		} else {
			plainCharts = append(plainCharts, chart)
		}
	}
	for _, link := range t.unreadLinks() {
		if !k.uses(link) {
			c.Skipped = append(c.Skipped, manifest.Problem{File: link, Message: "this link leads to a folder that holds a VM; name it on the command line"})
		}
	}
	unfetched := k.build(c)
	c.placeInTargets(k, cmp.Or(namespace, "default"))
	for _, d := range c.Deployments {
		c.openHolders(d)
	}
	c.Skipped = manifest.Distinct(append(c.Skipped, unfetched...))
	c.note(slices.Compact(slices.Sorted(slices.Values(c.releases))), "not rendered, as a release of a chart that names no VM")
	c.note(plainCharts, "passed over as a chart that names no VM")
	c.note(foreign, "passed over as no manifest")
	c.note(t.excluded, "excluded")
	return c
}

// note sums up a list of paths.
func (c *Contents) note(paths []string, what string) {
	switch len(paths) {
	case 0:
	case 1:
		c.Notes = append(c.Notes, fmt.Sprintf("%s: %s", what, paths[0]))
	default:
		c.Notes = append(c.Notes, fmt.Sprintf("%s: %s and %d more", what, paths[0], len(paths)-1))
	}
}

// openHolders puts each VM that an object holds right after that object.
func (c *Contents) openHolders(d *Deployment) {
	var all []*manifest.Document
	for i, inside := range parallel.Map(d.Documents, holder.Open) {
		all = append(append(all, d.Documents[i]), inside.Documents...)
		c.Problems, c.Skipped = append(c.Problems, inside.Problems...), append(c.Skipped, inside.Skipped...)
		if inside.IsPlainRelease {
			c.releases = append(c.releases, d.Documents[i].File)
		}
	}
	d.Documents = all
}

// SetOld gives each deployment the objects of its namesake in the previous version. An object that has moved to another
// deployment is found by its name.
func (c *Contents) SetOld(old *Contents) {
	type identity struct{ kind, namespace, name string }
	identify := func(d *manifest.Document) identity {
		return identity{d.GroupVersionKind().GroupKind().String(), d.Namespace, d.Name}
	}
	// gone has the objects that are no longer in their deployment.
	gone := map[identity]*manifest.Document{}
	for _, before := range old.Deployments {
		stayed := map[identity]bool{}
		if i := slices.IndexFunc(c.Deployments, func(d *Deployment) bool { return d.Name == before.Name && !d.IsPlan }); i >= 0 {
			now := c.Deployments[i]
			now.Old = append(now.Old, before.Documents...)
			for _, d := range now.Documents {
				stayed[identify(d)] = true
			}
		}
		for _, d := range before.Documents {
			if !stayed[identify(d)] {
				gone[identify(d)] = d
			}
		}
	}
	for _, now := range c.Deployments {
		had := map[identity]bool{}
		for _, d := range now.Old {
			had[identify(d)] = true
		}
		for _, d := range now.Documents {
			if moved := gone[identify(d)]; moved != nil && !had[identify(d)] {
				now.Old = append(now.Old, moved)
			}
		}
	}
	c.Problems = slices.Concat(old.Problems, c.Problems)
	for _, skipped := range slices.Concat(old.Unbuilt, old.Skipped)[:min(len(old.Unbuilt)+len(old.Skipped), 3)] {
		c.Notes = append(c.Notes, fmt.Sprintf("not read of the previous version: %v", skipped))
	}
}
