package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func (c *Cluster) installCRDs(ctx context.Context) error {
	c.progress("Installing the CRDs")
	return c.installCRDsOf(ctx, func(group string) bool { return !slices.Contains(c.options.Without, group) })
}

// InstallCRDs adds API groups that Options.Without left out. It adds no seed objects.
func (c *Cluster) InstallCRDs(ctx context.Context, groups ...string) error {
	return c.installCRDsOf(ctx, func(group string) bool { return slices.Contains(groups, group) })
}

func (c *Cluster) installCRDsOf(ctx context.Context, wanted func(group string) bool) error {
	root, err := RepositoryRoot()
	if err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(root, "tests", "crds", "*.yaml"))
	if err != nil {
		return err
	}
	installs, ctx := errgroup.WithContext(ctx)
	for _, file := range files {
		if group, _, _ := strings.Cut(filepath.Base(file), "_"); wanted(group) {
			installs.Go(func() error {
				if err := c.installCRD(ctx, file); err != nil {
					return fmt.Errorf("install %s: %w", file, err)
				}
				return nil
			})
		}
	}
	return installs.Wait()
}

// crdNames is the part of a CustomResourceDefinition that says where it is served.
type crdNames struct {
	Spec struct {
		Group    string
		Names    struct{ Plural string }
		Versions []struct {
			Name   string
			Served bool
		}
	}
}

func (c *Cluster) installCRD(ctx context.Context, file string) error {
	manifest, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var crd crdNames
	if err := yaml.Unmarshal(manifest, &crd); err != nil {
		return err
	}
	err = c.Clientset.Discovery().RESTClient().Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
		SetHeader("Content-Type", "application/yaml").Body(manifest).Do(ctx).Error()
	if err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		resource := schema.GroupVersionResource{Group: crd.Spec.Group, Version: version.Name, Resource: crd.Spec.Names.Plural}
		if err := Eventually(ctx, func(ctx context.Context) error { return c.served(ctx, resource) }); err != nil {
			return err
		}
	}
	return nil
}

// served also lists the resource, so that its watch cache is warm before a test needs it.
func (c *Cluster) served(ctx context.Context, resource schema.GroupVersionResource) error {
	list, err := c.Clientset.Discovery().ServerResourcesForGroupVersion(resource.GroupVersion().String())
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }) {
		return fmt.Errorf("%s is not in discovery", resource)
	}
	return c.Clientset.Discovery().RESTClient().Get().AbsPath("/apis", resource.Group, resource.Version, resource.Resource).
		MaxRetries(0).Do(ctx).Error()
}
