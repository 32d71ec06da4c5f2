// Package sandbox runs a real Kubernetes control plane on loopback, shaped like Harvester's, and the add-on in it.
// There are no nodes: pods are stored but never run, and KubeVirt and Harvester are present only as CRDs.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Options shape a cluster. The zero value is a Harvester 1.7 with the monitoring CRDs.
type Options struct {
	// Kubernetes is a version such as "1.33". The default is $GUARDRAILS_KUBERNETES, or else the newest.
	Kubernetes string
	// KubeVirt is the version that the KubeVirt object reports. The default is v1.6.0.
	KubeVirt string
	// Without lists API groups whose CRDs and seed objects are left out.
	Without []string
	// APIServers is how many share the one etcd. The default is one. The cluster's own clients use the first, and
	// the add-on's replicas take turns, starting with the second.
	APIServers int
	// APIServerArgs come last on the command line. An --authorization-config replaces plain RBAC.
	APIServerArgs []string
	// ControllerArgs come last on the command line of kube-controller-manager.
	ControllerArgs []string
	// KeepOrphans leaves out the garbage collector, for a test that makes its writes itself.
	KeepOrphans bool
	// DefaultGC leaves the control plane's garbage collection as it ships, for measurements.
	DefaultGC bool
	// Progress receives a line for each step of the start.
	Progress io.Writer
}

// Values for Options.Without.
var (
	HarvesterGroups  = []string{"harvesterhci.io", "management.cattle.io"}
	CDIGroups        = []string{"cdi.kubevirt.io"}
	MonitoringGroups = []string{"monitoring.coreos.com"}
)

// A Cluster is a running control plane. Its clients act as the administrator, with no rate limit.
type Cluster struct {
	Config     *rest.Config
	Kubeconfig string // path of the administrator's kubeconfig
	Clientset  kubernetes.Interface
	Dynamic    dynamic.Interface
	Client     client.Client // knows the built-in and kubevirt.io/v1 types

	options Options
	site    *site
	plane   controlPlane

	mu       sync.Mutex
	cleanups []func()
}

// New starts a cluster that ends with the test.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), options)
	if err != nil {
		t.Fatalf("start the sandbox: %v", err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("close the sandbox: %v", err)
		}
	})
	return c
}

// Start starts a cluster, which runs until Close. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	site, err := newSite()
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: options, site: site}
	for _, step := range []func(context.Context) error{c.startControlPlane, c.installCRDs, c.startControllers, c.seed, c.awaitControllers} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// Close ends every process of the cluster, the add-on's included, and removes its files.
func (c *Cluster) Close() error {
	c.mu.Lock()
	cleanups := c.cleanups
	c.cleanups = nil
	c.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	return c.site.release()
}

// Dir returns the directory that holds the logs and data. Close removes it.
func (c *Cluster) Dir() string { return c.site.dir }

// FreeAddress returns a loopback host:port that no other sandbox will take.
func (c *Cluster) FreeAddress() (string, error) {
	var address string
	err := c.site.assign(&address)
	return address, err
}

func (c *Cluster) onClose(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, cleanup)
}

func (c *Cluster) progress(format string, args ...any) {
	if c.options.Progress != nil {
		fmt.Fprintf(c.options.Progress, format+"\n", args...)
	}
}

func (c *Cluster) connect() (err error) {
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Client, err = NewClient(c.Config)
	return err
}

// Without a logger, controller-runtime prints a stack trace.
var silenceClients = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// NewClient returns a client that knows the built-in and kubevirt.io/v1 types.
// Warnings go to the config's handler, or nowhere.
func NewClient(config *rest.Config) (client.Client, error) {
	silenceClients()
	types := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(types), kubevirtv1.AddToScheme(types)); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: types})
}
