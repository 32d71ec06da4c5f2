package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// AddonOptions say how the add-on is installed and run. The zero value is the chart's defaults.
type AddonOptions struct {
	Release
	// Replicas is the number of server processes. The default is the Deployment's.
	Replicas int
	// Binary is the server. The default is built from this checkout.
	Binary string
	// Args follow the Deployment's arguments and so override them. Env entries are NAME=value.
	Args, Env []string
	// Routing is how the API server's calls reach the replicas.
	Routing Routing
	// Faults puts a FaultProxy between each replica and the API server.
	Faults bool
	// Stopped leaves the replicas for the caller to start.
	Stopped bool
}

// An Addon is an installed release, with a process in place of each pod.
type Addon struct {
	Replicas []*Replica
	// Balancer is nil under Direct routing.
	Balancer *Balancer

	cluster *Cluster
	options AddonOptions

	mu  sync.Mutex
	pod podSpec
}

// podSpec is what a kubelet would give the server.
type podSpec struct {
	args    []string
	account *rest.Config
}

// NewAddon is Install for a test. The add-on's processes end with the test, and their logs are shown if it fails.
func NewAddon(t testing.TB, c *Cluster, options AddonOptions) *Addon {
	t.Helper()
	a, err := c.Install(t.Context(), options)
	if err != nil {
		t.Fatalf("install the add-on: %v", err)
	}
	t.Cleanup(func() {
		a.Close()
		for _, r := range a.Replicas {
			if _, race, found := strings.Cut(r.Log(), "WARNING: DATA RACE"); found {
				t.Errorf("%s had a data race:%.6000s", r, race)
			}
			if t.Failed() {
				t.Logf("end of the log of %s:\n%s", r, tail(r.Log()))
			}
		}
	})
	return a
}

// Install installs the chart, starts the replicas and waits until they enforce.
func (c *Cluster) Install(ctx context.Context, options AddonOptions) (*Addon, error) {
	if options.Binary == "" {
		c.progress("Building the server")
		var err error
		if options.Binary, err = ServerBinary(); err != nil {
			return nil, err
		}
	}
	c.progress("Installing the chart")
	if err := c.HelmInstall(ctx, options.Release); err != nil {
		return nil, err
	}
	a := &Addon{cluster: c, options: options}
	c.onClose(a.Close)
	policiesApply := make(chan error, 1)
	go func() { policiesApply <- c.awaitPolicies(ctx) }()
	err := a.assemble(ctx)
	if err == nil && !options.Stopped {
		c.progress("Starting %d replicas", len(a.Replicas))
		err = a.Start(ctx)
	}
	if err = cmp.Or(err, <-policiesApply); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (a *Addon) assemble(ctx context.Context) error {
	count, err := a.readDeployment(ctx)
	if err != nil {
		return err
	}
	service, err := a.serviceAddress(ctx)
	if err != nil {
		return err
	}
	count = cmp.Or(a.options.Replicas, count)
	if a.options.Routing == Direct {
		if a.options.Replicas > 1 {
			return fmt.Errorf("direct routing serves one replica, not %d", count)
		}
		count = 1
	}
	for index := range count {
		replica, err := newReplica(a, index)
		if err != nil {
			return err
		}
		a.Replicas = append(a.Replicas, replica)
	}
	if a.options.Routing == Direct {
		a.Replicas[0].Address = service
		return nil
	}
	a.Balancer, err = newBalancer(a, service)
	return err
}

func (a *Addon) readDeployment(ctx context.Context) (replicas int, err error) {
	deployment, err := a.cluster.Clientset.AppsV1().Deployments(a.options.namespace()).Get(ctx, Name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	pod := deployment.Spec.Template.Spec
	account, err := a.cluster.Token(ctx, Account{deployment.Namespace, pod.ServiceAccountName})
	if err != nil {
		return 0, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pod = podSpec{args: pod.Containers[0].Args, account: account}
	return int(*deployment.Spec.Replicas), nil
}

func (a *Addon) currentPod() podSpec {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pod
}

func (a *Addon) serviceAddress(ctx context.Context) (string, error) {
	service, err := a.cluster.Clientset.CoreV1().Services(a.options.namespace()).Get(ctx, Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	index := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == "webhook" })
	if index < 0 {
		return "", errors.New("the Service has no port named webhook")
	}
	return net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(service.Spec.Ports[index].Port))), nil
}

// Start launches, all at once, the replicas that are not running, and waits until every replica enforces.
func (a *Addon) Start(ctx context.Context) error {
	for _, r := range a.Replicas {
		if !r.Running() {
			if err := r.Launch(); err != nil {
				return err
			}
		}
	}
	return a.AwaitEnforcing(ctx)
}

// Upgrade replaces the release's values, and restarts the replicas if that changed their arguments. It does not wait
// for a new configuration to be loaded, since only the caller knows its effect: use AwaitEach.
func (a *Addon) Upgrade(ctx context.Context, values string) error {
	release := a.options.Release
	release.Values = values
	if err := a.cluster.HelmInstall(ctx, release); err != nil {
		return err
	}
	before := a.currentPod().args
	if _, err := a.readDeployment(ctx); err != nil {
		return err
	}
	if slices.Equal(before, a.currentPod().args) {
		return nil
	}
	return a.RollingRestart(ctx)
}

// RollingRestart stops each running replica gracefully, and waits until it is ready again before taking the next.
func (a *Addon) RollingRestart(ctx context.Context) error {
	for _, r := range a.Replicas {
		if !r.Running() {
			continue
		}
		if err := r.Stop(ctx); err != nil {
			return err
		}
		if err := r.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Uninstall removes the release. The replicas go on running until Close, as terminating pods do for a while.
func (a *Addon) Uninstall(ctx context.Context) error {
	return a.cluster.HelmUninstall(ctx, a.options.Release)
}

// Close kills the replicas and frees the Service's address. It leaves the release installed.
func (a *Addon) Close() {
	for _, r := range a.Replicas {
		r.Kill()
		if r.Faults != nil {
			r.Faults.close()
		}
	}
	if a.Balancer != nil {
		a.Balancer.close()
	}
}
