package operations_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

func TestCertificatesUnderHelm4(t *testing.T) {
	t.Parallel()
	s, step := newSite(t, sandbox.AddonOptions{Routing: sandbox.Passthrough}), steps(t)
	step("replicas that start together agree on one CA", s.agreeOnOneCA)
	step("an upgrade keeps the caBundle", s.upgradeKeepsBundle)
	step("an overwritten caBundle is repaired", func(t *testing.T) {
		s.setBundles(t, newCA().cert)
		sandbox.Await(t, func(ctx context.Context) error { return s.bundlesAre(ctx, s.storedCA(ctx).cert) })
		must.Succeed(t, s.addon.AwaitEnforcing(t.Context()))
	})
	step("a CA that expired during a power-off is replaced", s.expireWhileOff)
	step("an ageing CA is rotated", func(t *testing.T) {
		s.rotatesUnnoticed(t, func() { s.storeCA(t, s.storedCA(t.Context()).expiring(time.Now().AddDate(0, 1, 0))) })
	})
}

func TestCertificatesUnderHelm3(t *testing.T) {
	t.Parallel()
	s, step := newSite(t, sandbox.AddonOptions{Routing: sandbox.Passthrough, Release: sandbox.Release{Helm3: true}}), steps(t)
	step("an upgrade keeps the caBundle", s.upgradeKeepsBundle)
	step("a deleted Secret is replaced", func(t *testing.T) {
		s.rotatesUnnoticed(t, func() { must.Succeed(t, s.Client.Delete(t.Context(), caSecret())) })
	})
}

func caSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: sandbox.Name + "-ca"}}
}

// storedCA is empty while there is no Secret.
func (s site) storedCA(ctx context.Context) pair {
	secret := caSecret()
	secret = must.Value(secret, client.IgnoreNotFound(s.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret)))
	return pair{secret.Data["ca.crt"], secret.Data["ca.key"]}
}

func (s site) storeCA(t *testing.T, ca pair) {
	t.Helper()
	secret := caSecret()
	secret.Data = map[string][]byte{"ca.crt": ca.cert, "ca.key": ca.key}
	must.Succeed(t, s.Client.Update(t.Context(), secret))
}

func (s site) agreeOnOneCA(t *testing.T) {
	ca := s.storedCA(t.Context())
	must.Succeed(t, s.bundlesAre(t.Context(), ca.cert))
	must.Succeed(t, s.allServeUnder(t.Context(), ca.cert))
	if writes := strings.Count(s.addon.Replicas[0].Log()+s.addon.Replicas[1].Log(), "Wrote the CA Secret"); writes != 1 {
		t.Errorf("the Secret was written %d times, want once", writes)
	}
}

func (s site) upgradeKeepsBundle(t *testing.T) {
	// No replica is there to repair the bundle.
	s.killReplicas()
	must.Succeed(t, s.addon.Upgrade(t.Context(), "webhook: {timeoutSeconds: 20}"))
	upgraded := must.Value(s.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), sandbox.Name, metav1.GetOptions{}))
	if seconds := *upgraded.Webhooks[0].TimeoutSeconds; seconds != 20 {
		t.Errorf("the upgrade left a timeout of %d seconds", seconds)
	}
	must.Succeed(t, s.bundlesAre(t.Context(), s.storedCA(t.Context()).cert))
	must.Succeed(t, s.addon.Start(t.Context()))
}

func (s site) expireWhileOff(t *testing.T) {
	s.killReplicas()
	expired := s.storedCA(t.Context()).expiring(time.Now().Add(-time.Hour))
	s.storeCA(t, expired)
	s.setBundles(t, expired.cert)

	must.Succeed(t, s.addon.Start(t.Context()))
	renewed := s.storedCA(t.Context())
	if bytes.Equal(renewed.key, expired.key) {
		t.Error("the expired CA is still stored")
	}
	must.Succeed(t, s.bundlesAre(t.Context(), renewed.cert))
}

// rotatesUnnoticed makes requests from before the trigger until both replicas serve under a new CA.
// The API server keeps its connections, so the test also makes new ones, with the bundle of the moment.
func (s site) rotatesUnnoticed(t *testing.T, trigger func()) {
	ctx := t.Context()
	// Until the API server has dropped the connections of the earlier steps, a call can fail.
	sandbox.Await(t, s.tryBadVM)
	old := s.storedCA(ctx)
	trigger()
	sandbox.Await(t, func(ctx context.Context) error {
		time.Sleep(100 * time.Millisecond)
		_, bundles := s.configurations(ctx)
		must.Succeed(t, s.allServeUnder(ctx, *bundles[0]))
		must.Succeed(t, s.tryBadVM(ctx))
		must.Succeed(t, s.Client.Create(ctx, build.VM("default", "good").Obj(), client.DryRunAll))
		current := s.storedCA(ctx)
		if bytes.Equal(current.key, old.key) {
			return errors.New("the old CA is still stored")
		}
		return s.allServeUnder(ctx, current.cert)
	})

	must.Succeed(t, s.addon.AwaitEnforcing(ctx))
}
