package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// A Replica stands for one of the Deployment's pods. Its addresses and log last across restarts.
type Replica struct {
	Address, MetricsAddress, ProbeAddress string
	// Faults is nil unless AddonOptions.Faults is set.
	Faults *FaultProxy
	// Args and Env follow the add-on's own at the next start.
	Args, Env []string
	// Binary, if set, takes the place of the add-on's at the next start.
	Binary string

	addon   *Addon
	index   int
	dir     string
	current atomic.Pointer[incarnation]
}

// An incarnation is one run of a replica.
type incarnation struct {
	*Process
	ready, terminating atomic.Bool
}

func newReplica(a *Addon, index int) (r *Replica, err error) {
	r = &Replica{addon: a, index: index}
	if r.dir, err = os.MkdirTemp(a.cluster.Dir(), fmt.Sprintf("replica-%d-", index)); err != nil {
		return nil, err
	}
	if err := a.cluster.site.assign(&r.Address, &r.MetricsAddress, &r.ProbeAddress); err != nil {
		return nil, err
	}
	if a.options.Faults {
		r.Faults, err = newFaultProxy(a.cluster, r.apiServerURL())
	}
	return r, err
}

func (r *Replica) apiServerURL() string {
	configs := r.addon.cluster.Configs()
	return configs[(r.index+1)%len(configs)].Host
}

// String returns a name such as "replica 0".
func (r *Replica) String() string { return fmt.Sprintf("replica %d", r.index) }

// Launch starts the process and does not wait for it.
func (r *Replica) Launch() error {
	if r.Running() {
		return fmt.Errorf("%s is already running", r)
	}
	pod, options := r.addon.currentPod(), r.addon.options
	account := rest.CopyConfig(pod.account)
	account.Host = r.apiServerURL()
	if r.Faults != nil {
		account.Host = r.Faults.url
	}
	kubeconfig := filepath.Join(r.dir, "kubeconfig")
	if err := WriteKubeconfig(account, kubeconfig); err != nil {
		return err
	}
	local := []string{
		"--kubeconfig=" + kubeconfig, "--listen=" + r.Address, "--metrics-listen=" + r.MetricsAddress, "--probe-listen=" + r.ProbeAddress,
		// A test that stops a replica does not want to wait for idle connections, unless it says so.
		"--drain-timeout=0",
	}
	process, err := startProcess(r.LogFile(), slices.Concat(options.Env, r.Env), cmp.Or(r.Binary, options.Binary), slices.Concat(pod.args, local, options.Args, r.Args))
	if err != nil {
		return err
	}
	run := &incarnation{Process: process}
	r.current.Store(run)
	go run.probeReadiness("http://" + r.ProbeAddress + "/readyz")
	return nil
}

func (run *incarnation) probeReadiness(url string) {
	for {
		run.ready.Store(probe(context.Background(), url) == nil)
		period := 50 * time.Millisecond
		if run.ready.Load() {
			period = 250 * time.Millisecond
		}
		select {
		case <-run.done:
			return
		case <-time.After(period):
		}
	}
}

// Start is Launch followed by AwaitReady.
func (r *Replica) Start(ctx context.Context) error {
	if err := r.Launch(); err != nil {
		return err
	}
	return r.AwaitReady(ctx)
}

// AwaitReady waits until the replica is Ready.
func (r *Replica) AwaitReady(ctx context.Context) error {
	run := r.current.Load()
	if run == nil {
		return fmt.Errorf("%s was never started", r)
	}
	return run.Await(ctx, func(context.Context) error {
		if !r.Ready() {
			return errors.New("not ready")
		}
		return nil
	})
}

// Stop takes the replica out of the Service, sends SIGTERM, and waits for it to exit with status 0.
func (r *Replica) Stop(ctx context.Context) error {
	run := r.current.Load()
	if run == nil || run.terminating.Swap(true) {
		return nil
	}
	return run.Stop(ctx)
}

// Kill sends SIGKILL. Requests under way at the replica fail.
func (r *Replica) Kill() {
	if run := r.current.Load(); run != nil {
		run.terminating.Store(true)
		run.Kill()
	}
}

// Pause freezes the running process until resume is called.
func (r *Replica) Pause() (resume func()) { return r.current.Load().Pause() }

// Running reports whether the process exists.
func (r *Replica) Running() bool {
	run := r.current.Load()
	if run == nil {
		return false
	}
	select {
	case <-run.done:
		return false
	default:
		return true
	}
}

// Ready reports whether a Service would send requests to the replica.
func (r *Replica) Ready() bool {
	run := r.current.Load()
	return run != nil && run.ready.Load() && !run.terminating.Load() && r.Running()
}

func (r *Replica) crashed() bool {
	run := r.current.Load()
	return run != nil && !run.terminating.Load() && !r.Running()
}

// PID returns the ID of the latest process, or 0 before the first.
func (r *Replica) PID() int {
	if run := r.current.Load(); run != nil {
		return run.PID()
	}
	return 0
}

// LogFile returns the path of the log.
func (r *Replica) LogFile() string { return filepath.Join(r.dir, "log") }

// Log returns the output of every run so far.
func (r *Replica) Log() string {
	if run := r.current.Load(); run != nil {
		return run.Log()
	}
	return ""
}

// Metrics returns the page at /metrics.
func (r *Replica) Metrics(ctx context.Context) (string, error) {
	return fetch(ctx, "http://"+r.MetricsAddress+"/metrics")
}
