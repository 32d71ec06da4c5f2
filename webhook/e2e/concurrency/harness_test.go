// Package concurrency races requests through a real API server and two replicas.
// GUARDRAILS_SOAK=1 selects the full counts.
package concurrency

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
)

func scaled(short, full int) int {
	if os.Getenv("GUARDRAILS_SOAK") != "" {
		return full
	}
	return short
}

type harness struct {
	*sandbox.Cluster
	*sandbox.Addon
	// impatient returns a 429 to its caller; Client retries it, as every client-go does.
	impatient  client.Client
	namespaces atomic.Int64
}

func newCluster(t *testing.T, apiServers int) *harness {
	t.Helper()
	// The history is read back from etcd, so none of it may be compacted away.
	h := &harness{Cluster: sandbox.New(t, sandbox.Options{APIServers: apiServers, APIServerArgs: []string{"--etcd-compaction-interval=0"}})}
	h.impatient = h.impatientClient(h.Config, rest.NoWarnings{})
	return h
}

func (h *harness) impatientClient(config *rest.Config, warnings rest.WarningHandler) client.Client {
	config = rest.CopyConfig(config)
	config.WarningHandler = warnings
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return retryAfter{next, ""} })
	return must.Value(sandbox.NewClient(config))
}

func newHarness(t *testing.T) *harness {
	t.Helper()
	return newCluster(t, 1).withAddon(t)
}

// withAddon shortens the reservations, so that a test can wait for one to lapse.
// GUARDRAILS_OTHER_SERVER names the server of another release, to run as the first replica.
func (h *harness) withAddon(t *testing.T) *harness {
	t.Helper()
	h.Addon = sandbox.NewAddon(t, h.Cluster, sandbox.AddonOptions{Faults: true, Stopped: true, Args: []string{"--reservation-ttl=8s"}})
	h.Replicas[0].Binary = os.Getenv("GUARDRAILS_OTHER_SERVER")
	must.Succeed(t, h.Start(t.Context()))
	return h
}

// retryAfter overwrites the delay that the server asks for. Without one, client-go does not retry.
type retryAfter struct {
	next    http.RoundTripper
	seconds string
}

func (r retryAfter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err == nil {
		response.Header.Set("Retry-After", r.seconds)
	}
	return response, err
}

func (h *harness) namespace(t *testing.T) string {
	t.Helper()
	name := fmt.Sprintf("tenant-%d", h.namespaces.Add(1))
	must.Succeed(t, h.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	return name
}

// limitCPU returns once every replica enforces the quota.
func (h *harness) limitCPU(t *testing.T, namespace, cpu string) {
	t.Helper()
	must.Succeed(t, h.Client.Create(t.Context(), build.Quota(namespace, "compute", "limits.cpu", cpu)))
	must.Succeed(t, h.AwaitEach(t.Context(), func(ctx context.Context) error {
		return denied(h.Client.Create(ctx, build.VM(namespace, "huge").Size(1000, "4Gi").Running().Obj(), client.DryRunAll), "[vm-quota]")
	}))
}

// awaitHeld returns once every replica knows that VM "a" has PVC "d".
func (h *harness) awaitHeld(t *testing.T, namespace string) {
	t.Helper()
	must.Succeed(t, h.AwaitEach(t.Context(), func(ctx context.Context) error {
		return denied(h.Client.Create(ctx, build.VM(namespace, "b").Disk("d").Obj(), client.DryRunAll), `VM "a"`)
	}))
}

// denied returns nil if err is a 422 whose message has this text.
func denied(err error, text string) error {
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), text) {
		return nil
	}
	return fmt.Errorf("want a denial with %q, got: %w", text, err)
}

// together releases n calls at the same moment.
func together(n int, call func(i int) error) []error {
	errs := make([]error, n)
	var ready, done sync.WaitGroup
	start := make(chan struct{})
	ready.Add(n)
	for i := range n {
		done.Go(func() {
			ready.Done()
			<-start
			errs[i] = call(i)
		})
	}
	ready.Wait()
	close(start)
	done.Wait()
	return errs
}

// expectBothReplicas fails the test unless each replica gets validations before it ends.
func (h *harness) expectBothReplicas(t *testing.T) {
	h.Balancer.ResetCounts()
	t.Cleanup(func() {
		for _, replica := range h.Replicas {
			n := h.Balancer.Requests(replica, "/validate/virtualmachines")
			if t.Logf("%s validated %d VM requests", replica, n); n == 0 {
				t.Errorf("%s got no request, so nothing raced across replicas", replica)
			}
		}
	})
}

func (h *harness) ledger(ctx context.Context, namespace string) (*corev1.ConfigMap, error) {
	var list corev1.ConfigMapList
	if err := h.Client.List(ctx, &list, client.InNamespace(sandbox.Namespace), client.MatchingLabels{ledger.Label: namespace}); err != nil {
		return nil, err
	}
	if len(list.Items) != 1 {
		return nil, fmt.Errorf("namespace %s has %d ledgers", namespace, len(list.Items))
	}
	return &list.Items[0], nil
}

func (h *harness) awaitEntries(t *testing.T, namespace string, want int) {
	t.Helper()
	sandbox.Await(t, func(ctx context.Context) error {
		stored, err := h.ledger(ctx, namespace)
		if err != nil {
			return err
		}
		content, err := ledger.Decode(stored.Data)
		if err == nil && (len(content.Entries) != want || content.Lost != "") {
			return fmt.Errorf("want %d entries in the ledger of %s: %v", want, namespace, stored.Data)
		}
		return err
	})
}
