// Package reporter audits stored objects at intervals and publishes the result, on the one replica that holds a lease.
package reporter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/metrics"
)

const (
	// name is that of the Lease, of each Report, and of the ClusterRole that owns the Reports.
	name = "harvester-guardrails"

	maxFindings = 5000
	timeout     = 10 * time.Minute
)

// Reporter runs the periodic audit. All fields are required.
type Reporter struct {
	Interval  time.Duration
	Namespace string
	Leases    coordinationv1client.LeasesGetter
	Cache     *cache.Cache
	// Config returns nil until a configuration has been loaded.
	Config  func() *config.Config
	Metrics *metrics.Audit
	Reports *Reports
	Log     logr.Logger
}

// Start stands for election until the context ends. The manager's own election
// is not used, because losing that one ends the process, and admission with it.
func (r *Reporter) Start(ctx context.Context) error {
	// The pod's name is only a help to whoever reads the Lease.
	host, _ := os.Hostname()
	// A term's last audit may still be winding down when the next term begins.
	var term sync.Mutex
	election := leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: name}, Client: r.Leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.String(8)},
		},
		LeaseDuration: 30 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 4 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) {
				term.Lock()
				defer term.Unlock()
				wait.UntilWithContext(leading, r.runOnce, r.Interval)
				r.Metrics.Resigned()
			},
			OnStoppedLeading: func() {},
		},
	}
	ready := func(context.Context) (bool, error) { return r.Cache.Synced() && r.Config() != nil, nil }
	for ctx.Err() == nil && wait.PollUntilContextCancel(ctx, time.Second, true, ready) == nil {
		elector, err := leaderelection.NewLeaderElector(election)
		if err != nil {
			return fmt.Errorf("electing the auditor: %w", err)
		}
		elector.Run(logr.NewContext(ctx, r.Log))
	}
	return nil
}

func (r *Reporter) runOnce(leading context.Context) {
	ctx, cancel := context.WithTimeout(leading, timeout)
	defer cancel()
	auditor := audit.New(r.Config(), r.Cache.Store, time.Now())
	auditor.MaxFindings = maxFindings
	report, err := auditor.Run(ctx, r.list)
	if err == nil {
		r.Metrics.Finished(report)
		err = r.Reports.Publish(ctx, report)
	}
	if err != nil && leading.Err() == nil {
		r.Metrics.Failed()
		r.Log.Error(err, "The audit failed")
	}
}

// list goes to the API server, because the cache holds only summaries.
func (r *Reporter) list(ctx context.Context, t object.Type, visit func(object.Object)) error {
	if _, err := r.Cache.Client.List(ctx, t, "", visit); !errors.Is(err, cache.ErrNotServed) {
		return err
	}
	return nil
}
