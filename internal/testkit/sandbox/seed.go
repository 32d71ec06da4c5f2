package sandbox

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

//go:embed seed.yaml
var seedTemplate string

// The storage classes of a new cluster.
const (
	LonghornClass       = "harvester-longhorn" // the default; Longhorn v1, migratable
	LonghornStaticClass = "longhorn-static"
	LonghornV2Class     = "v2-single-replica"
	LVMClass            = "lvm-striped"
	NFSClass            = "nfs"      // RWX Filesystem
	BlockClass          = "ceph-rbd" // third-party RWX Block
)

func (c *Cluster) seed(ctx context.Context) error {
	c.progress("Creating namespaces, settings, storage classes and accounts")
	objects, err := c.seedObjects()
	if err != nil {
		return err
	}
	for _, namespaces := range []bool{true, false} {
		writes, ctx := errgroup.WithContext(ctx)
		writes.SetLimit(16)
		for _, object := range objects {
			kind := object.GroupVersionKind()
			if (kind.Kind == "Namespace") == namespaces && !slices.Contains(c.options.Without, kind.Group) {
				writes.Go(func() error { return c.apply(ctx, object) })
			}
		}
		if err := writes.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) seedObjects() ([]*unstructured.Unstructured, error) {
	seed, err := template.New("seed").Parse(seedTemplate)
	if err != nil {
		return nil, err
	}
	namespaces := []string{
		"harvester-system", "harvester-public", "longhorn-system", "fleet-local", "cattle-system", "cattle-fleet-local-system",
	}
	if !slices.Contains(c.options.Without, MonitoringGroups[0]) {
		namespaces = append(namespaces, "cattle-dashboards", "cattle-monitoring-system")
	}
	var manifests strings.Builder
	err = seed.Execute(&manifests, struct {
		KubeVirt   string
		Namespaces []string
		Accounts   []Account
	}{cmp.Or(c.options.KubeVirt, "v1.6.0"), namespaces, platformAccounts})
	if err != nil {
		return nil, err
	}
	return Decode(manifests.String())
}
