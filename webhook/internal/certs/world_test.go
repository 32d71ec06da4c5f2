package certs

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	namespace = "harvester-guardrails"
	host      = "harvester-guardrails.harvester-guardrails.svc"
	// apiServerLag is how old a caBundle the slowest API server may still be using.
	apiServerLag = 25 * time.Second
)

var account = sandbox.Account{Namespace: namespace, Name: "harvester-guardrails"}

// installation grants no more than the chart does.
const installation = `
{apiVersion: v1, kind: Namespace, metadata: {name: harvester-guardrails}}
---
apiVersion: v1
kind: Service
metadata: {name: harvester-guardrails, namespace: harvester-guardrails}
spec: {ports: [{port: 9443}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: certs}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [harvester-guardrails-ca], verbs: [get, list, watch, update]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [harvester-guardrails, zz-harvester-guardrails]
  verbs: [get, list, watch, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: certs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: certs}
subjects: [{kind: ServiceAccount, name: harvester-guardrails, namespace: harvester-guardrails}]
`

// configurations intercept only ConfigMaps labelled probe.
func configurations(webhooks ...string) string {
	var list string
	for _, name := range webhooks {
		list += fmt.Sprintf(`
- name: %s.guardrails.harvesterhci.io
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: harvester-guardrails, name: harvester-guardrails, port: 9443}}
  objectSelector: {matchLabels: {probe: "true"}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]`, name)
	}
	const head = "apiVersion: admissionregistration.k8s.io/v1\nkind: %sWebhookConfiguration\nmetadata: {name: %s}\nwebhooks:%s\n"
	return fmt.Sprintf(head, "Validating", validatingName, list) + "---\n" + fmt.Sprintf(head, "Mutating", mutatingName, list)
}

// world is a fresh installation in a shared cluster, with clocks that only the test moves.
type world struct {
	*testing.T
	cluster      *sandbox.Cluster
	uptime, jump atomic.Int64
	replicas     []*replica
	// loaded maps each caBundle seen to the uptime at which it was last current.
	loaded map[string]time.Duration
}

type replica struct {
	*selfManaged
	// intercept, if set, sees each request first. An error fails the request.
	intercept func(*http.Request) error
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newWorld(t *testing.T, cluster *sandbox.Cluster) *world {
	w := &world{T: t, cluster: cluster, loaded: map[string]time.Duration{}}
	w.uninstall()
	w.deleteSecret()
	w.must(cluster.Apply(t.Context(), configurations("a", "b")))
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) elapsed() time.Duration { return time.Duration(w.uptime.Load()) }
func (w *world) now() time.Time         { return time.Now().Add(w.elapsed() + time.Duration(w.jump.Load())) }

func (w *world) addReplica() *replica {
	r := &replica{}
	config := w.cluster.As(account)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if r.intercept != nil {
				if err := r.intercept(request); err != nil {
					return nil, err
				}
			}
			return next.RoundTrip(request)
		})
	})
	r.selfManaged = newSelfManaged(kubernetes.NewForConfigOrDie(config), namespace, logr.Discard())
	r.now, r.uptime = w.now, w.elapsed
	w.replicas = append(w.replicas, r)
	return r
}

// boot adds two replicas, which must be ready without any time passing.
func (w *world) boot() (a, b *replica) {
	w.Helper()
	a, b = w.addReplica(), w.addReplica()
	w.step(a, b)
	w.must(a.Ready())
	w.must(b.Ready())
	return a, b
}

// start runs replicas until the test ends.
func (w *world) start(resync time.Duration, replicas ...*replica) {
	var running sync.WaitGroup
	w.Cleanup(running.Wait)
	for _, r := range replicas {
		r.resync = resync
		running.Go(func() {
			if err := r.Start(w.Context()); err != nil {
				w.Error(err)
			}
		})
	}
}

// step reconciles each replica once. After each, every ready replica must be
// trusted by every caBundle that an API server may still have loaded.
func (w *world) step(replicas ...*replica) {
	w.Helper()
	for _, r := range replicas {
		w.must(r.reconcile(w.Context()))
		for _, bundle := range w.bundles() {
			w.loaded[string(bundle)] = w.elapsed()
		}
		for bundle, last := range w.loaded {
			if w.elapsed()-last <= apiServerLag {
				w.must(w.trustedBy([]byte(bundle)))
			}
		}
	}
}

// run lets time pass, with every replica reconciling on schedule.
func (w *world) run(d time.Duration) {
	w.Helper()
	for ; d >= 0; d -= resyncInterval {
		w.step(w.replicas...)
		w.uptime.Add(int64(resyncInterval))
	}
}

func (w *world) trustedBy(bundle []byte) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	for i, r := range w.replicas {
		if r.Ready() != nil {
			continue
		}
		if _, err := r.serving.Load().pair.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: w.now()}); err != nil {
			return fmt.Errorf("a request to replica %d would fail at %s: %w", i, w.elapsed(), err)
		}
	}
	return nil
}

// converged reports whether one CA is stored, published and in use everywhere.
func (w *world) converged() error {
	secret := w.secret()
	if secret == nil || len(secret.Data["previous.crt"]) > 0 {
		return fmt.Errorf("the Secret is missing or still has previous CAs at %s", w.elapsed())
	}
	for i, bundle := range w.bundles() {
		if string(bundle) != string(secret.Data["ca.crt"]) {
			return fmt.Errorf("webhook %d has caBundle %q, want the stored CA", i, bundle)
		}
	}
	for _, r := range w.replicas {
		if err := r.Ready(); err != nil {
			return err
		}
	}
	return w.trustedBy(secret.Data["ca.crt"])
}

func (w *world) finishRotation() {
	w.Helper()
	w.run(overlapTime + 2*resyncInterval)
	w.must(w.converged())
}

func (w *world) bundles() (bundles [][]byte) {
	admission := w.cluster.Clientset.AdmissionregistrationV1()
	validating, err := admission.ValidatingWebhookConfigurations().Get(w.Context(), validatingName, metav1.GetOptions{})
	w.must(client.IgnoreNotFound(err))
	for _, hook := range validating.Webhooks {
		bundles = append(bundles, hook.ClientConfig.CABundle)
	}
	mutating, err := admission.MutatingWebhookConfigurations().Get(w.Context(), mutatingName, metav1.GetOptions{})
	w.must(client.IgnoreNotFound(err))
	for _, hook := range mutating.Webhooks {
		bundles = append(bundles, hook.ClientConfig.CABundle)
	}
	return bundles
}

func (w *world) secret() *corev1.Secret {
	secret, err := w.cluster.Clientset.CoreV1().Secrets(namespace).Get(w.Context(), "harvester-guardrails-ca", metav1.GetOptions{})
	if err != nil {
		w.must(client.IgnoreNotFound(err))
		return nil
	}
	return secret
}

func (w *world) editSecret(edit func(*corev1.Secret)) {
	secret := w.secret()
	edit(secret)
	w.must(w.cluster.Client.Update(w.Context(), secret))
}

func (w *world) deleteSecret() {
	w.must(client.IgnoreNotFound(w.cluster.Clientset.CoreV1().Secrets(namespace).Delete(w.Context(), secretName, metav1.DeleteOptions{})))
}

func (w *world) uninstall() {
	admission := w.cluster.Clientset.AdmissionregistrationV1()
	w.must(client.IgnoreNotFound(admission.ValidatingWebhookConfigurations().Delete(w.Context(), validatingName, metav1.DeleteOptions{})))
	w.must(client.IgnoreNotFound(admission.MutatingWebhookConfigurations().Delete(w.Context(), mutatingName, metav1.DeleteOptions{})))
}
