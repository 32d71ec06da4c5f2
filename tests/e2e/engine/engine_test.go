// Package engine_test proves the configuration and the mutators through a real API server.
package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// The parts share one sandbox, and each sets the configuration that it needs.
func TestOnHarvester(t *testing.T) {
	e := newEnv(t, sandbox.Options{})
	t.Run("modes", e.testModes)
	t.Run("tenants", e.testTenants)
	t.Run("exceptions", e.testExceptions)
	t.Run("bad reload", e.testBadReload)
	t.Run("bad requests", e.testBadRequests)
	t.Run("a protected VM's data", e.testProtectedData)
	t.Run("a quota's impact", e.testQuotaImpact)
	t.Run("grace period mutator", e.testGracePeriodMutator)
	t.Run("CPU request override", e.testCPURequestOverride)
	t.Run("mutators fail open", e.testMutatorsFailOpen)
}

type env struct {
	*sandbox.Cluster
	addon    *sandbox.Addon
	client   client.Client
	warnings []string
	// generation tells one stored document from the next.
	generation int
}

func newEnv(t *testing.T, options sandbox.Options) *env {
	e := &env{Cluster: sandbox.New(t, options)}
	e.addon = sandbox.NewAddon(t, e.Cluster, sandbox.AddonOptions{Args: []string{"--shutdown-delay=0s"}})
	config := rest.CopyConfig(e.Config)
	config.WarningHandler = e
	var err error
	e.client, err = sandbox.NewClient(config)
	must.Succeed(t, err)
	return e
}

func (e *env) HandleWarningHeader(_ int, _, text string) { e.warnings = append(e.warnings, text) }

func (e *env) namespace(t *testing.T, name string, labels map[string]string) {
	t.Helper()
	must.Succeed(t, e.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}))
}

func ourConfigMap(name, document string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: name}, Data: map[string]string{"config.yaml": document}}
}

// store writes the ConfigMap directly, which is quicker than Helm and can write what the chart would refuse.
func (e *env) store(t *testing.T, document string) {
	t.Helper()
	must.Succeed(t, e.Client.Patch(t.Context(), ourConfigMap(sandbox.Name, document), client.Merge))
}

// storeAndAwait returns once each replica has logged something about the document.
func (e *env) storeAndAwait(t *testing.T, document, logged string) {
	t.Helper()
	before := map[*sandbox.Replica]int{}
	for _, r := range e.addon.Replicas {
		before[r] = len(r.Log())
	}
	e.store(t, document)
	for r, seen := range before {
		sandbox.Await(t, func(context.Context) error {
			if !strings.Contains(r.Log()[seen:], logged) {
				return fmt.Errorf("%s has not logged %q", r, logged)
			}
			return nil
		})

	}
}

// configure stores a document with one more tenant, by which it sees that every replica has reloaded.
func (e *env) configure(t *testing.T, document string) {
	t.Helper()
	e.generation++
	tenant := fmt.Sprintf("tenants:\n  - {name: canary, namespaces: [kube-public], rules: {vm-reserved-memory: {mode: deny, min: %dMi}}}\n", e.generation)
	if !strings.Contains(document, "tenants:\n") {
		document += "\ntenants:\n"
	}
	e.store(t, strings.Replace(document, "tenants:\n", tenant, 1))
	e.await(t, build.VM("kube-public", "canary").Obj(), denied(fmt.Sprintf("below the minimum of %dMi", e.generation)))
}

// A verdict is how a request ends, and a part of what it is told.
type verdict struct{ outcome, text string }

var admitted = verdict{outcome: "admitted"}

func denied(text string) verdict { return verdict{"denied", text} }
func warned(text string) verdict { return verdict{"warned", text} }

func (e *env) compare(ctx context.Context, obj client.Object, want verdict) error {
	e.warnings = nil
	got := admitted
	switch err := e.client.Create(ctx, obj.DeepCopyObject().(client.Object), client.DryRunAll); {
	case apierrors.IsInvalid(err):
		got = denied(err.Error())
	case err != nil:
		return err
	case len(e.warnings) > 0:
		got = warned(strings.Join(e.warnings, " | "))
	}
	if got.outcome != want.outcome || !strings.Contains(got.text, want.text) {
		return fmt.Errorf("%s/%s: got %v, want %v", obj.GetNamespace(), obj.GetName(), got, want)
	}
	return nil
}

// await waits for a verdict at each replica.
func (e *env) await(t *testing.T, obj client.Object, want verdict) {
	t.Helper()
	must.Succeed(t, e.addon.AwaitEach(t.Context(), func(ctx context.Context) error { return e.compare(ctx, obj, want) }))
}

// expect wants a verdict from each replica at the first try.
func (e *env) expect(t *testing.T, obj client.Object, want verdict) {
	t.Helper()
	defer e.addon.Balancer.Pin(nil)
	var errs []error
	for _, r := range e.addon.Replicas {
		e.addon.Balancer.Pin(r)
		errs = append(errs, e.compare(t.Context(), obj, want))
	}
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
}

// calls counts what the API server sends to a route while do runs.
func (e *env) calls(route string, do func()) (count int) {
	e.addon.Balancer.ResetCounts()
	do()
	for _, r := range e.addon.Replicas {
		count += e.addon.Balancer.Requests(r, route)
	}
	return count
}
