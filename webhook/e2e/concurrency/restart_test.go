package concurrency

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// underLoad has four clients repeat a request for as long as disturb runs.
func underLoad(t *testing.T, request func(n int) error, disturb func()) {
	t.Helper()
	var sent atomic.Int64
	ctx, stop := context.WithTimeout(t.Context(), 10*time.Minute)
	var clients errgroup.Group
	for range 4 {
		clients.Go(func() error {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				if err := request(int(sent.Add(1))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	defer func() {
		stop()
		must.Succeed(t, clients.Wait())
		t.Logf("%d requests", sent.Load())
	}()
	disturb()
}

func TestRestarts(t *testing.T) {
	h, stored := newCluster(t, 1), scaled(600, 10000)
	namespace := h.namespace(t)
	var filling errgroup.Group
	filling.SetLimit(8)
	for i := range stored {
		filling.Go(func() error {
			return h.Client.Create(t.Context(), build.VM(namespace, fmt.Sprintf("vm-%05d", i)).Running().Disk(fmt.Sprint("disk-", i)).Obj())
		})
	}
	must.Succeed(t, filling.Wait())
	must.Succeed(t, h.Client.Create(t.Context(), build.Quota(namespace, "compute", "limits.cpu", fmt.Sprint(stored*2015, "m"))))
	h.Addon = sandbox.NewAddon(t, h.Cluster, sandbox.AddonOptions{Routing: sandbox.Passthrough, Args: []string{"--shutdown-delay=1s", "--drain-timeout=95s"}})

	t.Run("a starting replica gives the right verdict or none", func(t *testing.T) {
		var unsynced, verdicts atomic.Int64
		replica := h.Replicas[0]
		// A pin ignores readiness, as a connection that the API server still holds would.
		h.Balancer.Pin(replica)
		defer h.Balancer.Pin(nil)
		underLoad(t, func(n int) error {
			vm := build.VM(namespace, fmt.Sprint("new-", n))
			// Dry runs rest on the cache alone. The last VM is the last to be listed.
			var options []client.CreateOption
			if n%2 == 0 {
				options = append(options, client.DryRunAll)
			}
			var err, wrong error
			switch n % 3 {
			case 0:
				err = h.impatient.Create(t.Context(), vm.Disk(fmt.Sprint("disk-", stored-1)).Obj(), options...)
				wrong = denied(err, fmt.Sprintf(`VM "vm-%05d"`, stored-1))
			case 1:
				err = h.impatient.Create(t.Context(), vm.Running().Obj(), options...)
				wrong = denied(err, "[vm-quota]")
			default:
				err = h.impatient.Create(t.Context(), vm.Disk(fmt.Sprint("free-", n)).Obj(), options...)
				wrong = err
			}
			if apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") {
				unsynced.Add(1)
				return nil
			}
			verdicts.Add(1)
			return wrong
		}, func() {
			for range scaled(2, 3) {
				replica.Kill()
				started := time.Now()
				must.Succeed(t, replica.Start(t.Context()))
				t.Logf("ready after %s with %d VMs stored", time.Since(started).Round(10*time.Millisecond), stored)
				awaitMore(t, &verdicts, 30)
			}
		})
		if unsynced.Load() == 0 {
			t.Error("no request arrived while the replica was starting")
		}
	})

	t.Run("a rolling restart fails no request", func(t *testing.T) {
		h.Balancer.ResetCounts()
		// Lifting the pin dropped the API server's connections, which it may not have noticed yet.
		burst := func(ctx context.Context) error {
			return errors.Join(together(32, func(int) error { return h.Client.Create(ctx, build.VM(namespace, "probe").Obj(), client.DryRunAll) })...)
		}
		sandbox.Await(t, burst)
		var admitted atomic.Int64
		underLoad(t, func(n int) error {
			defer admitted.Add(1)
			// Bursts reach the connections that the API server keeps in reserve, which a leaving replica waits for.
			if n%16 == 0 {
				return burst(t.Context())
			}
			return h.impatient.Create(t.Context(), build.VM(namespace, fmt.Sprint("rolling-", n)).Disk(fmt.Sprint("rolling-", n)).Obj())
		}, func() {
			for range scaled(1, 3) {
				awaitMore(t, &admitted, 20)
				must.Succeed(t, h.RollingRestart(t.Context()))
			}
			awaitMore(t, &admitted, 20)
		})
		for _, replica := range h.Replicas {
			if h.Balancer.Requests(replica, "") == 0 {
				t.Errorf("%s got no connection", replica)
			}
		}
	})
}

func awaitMore(t *testing.T, counter *atomic.Int64, more int64) {
	t.Helper()
	want := counter.Load() + more
	sandbox.Await(t, func(context.Context) error {
		if counter.Load() < want {
			return errors.New("requests are not getting through")
		}
		return nil
	})
}
