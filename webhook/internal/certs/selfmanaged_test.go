package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

func TestSelfManaged(t *testing.T) {
	cluster := sandbox.New(t, sandbox.Options{Without: slices.Concat(sandbox.HarvesterGroups, sandbox.CDIGroups, sandbox.MonitoringGroups)})
	if err := cluster.Apply(t.Context(), installation); err != nil {
		t.Fatal(err)
	}
	// RBAC takes a moment to apply.
	w := newWorld(t, cluster)
	w.must(sandbox.Eventually(t.Context(), w.addReplica().reconcile))

	for _, scenario := range []struct {
		name string
		run  func(*world)
	}{
		{"replicas race to create the Secret", firstStartRace},
		{"a steady state writes nothing", steadyState},
		{"renewal fails no request", renewal},
		{"a replica that starts during a rotation waits", startDuringRotation},
		{"a new replica that finds no Secret keeps its peers trusted", newReplicaFindsNoSecret},
		{"a slow replica cannot undo a rotation", slowReplica},
		{"damage to the Secret fails no request", damagedSecret},
		{"expiry during a power-off", expiryDuringPowerOff},
		{"the clock jumps past expiry", clockJumpsForward},
		{"the clock jumps back", clockJumpsBack},
		{"an unwritable Secret does not stop a start", unwritableSecret},
		{"a foreign caBundle is replaced", foreignBundle},
		{"another injector is left alone", otherInjector},
		{"nothing returns after removal", removal},
		{"a random history fails no request", randomHistory},
		{"running replicas serve the API server throughout", liveTraffic},
	} {
		t.Run(scenario.name, func(t *testing.T) { scenario.run(newWorld(t, cluster)) })
	}
}

// before runs action once, just before the replica's next request with this method.
func (r *replica) before(method string, action func()) {
	r.intercept = func(request *http.Request) error {
		if request.Method == method {
			r.intercept = nil
			action()
		}
		return nil
	}
}

func (w *world) wantError(err error, text string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.Fatalf("got error %v, want one containing %q", err, text)
	}
}

func (w *world) storedCA() string { return string(w.secret().Data["ca.crt"]) }

func (w *world) overwriteBundle(bundle []byte) {
	patch := fmt.Sprintf(`[{"op":"add","path":"/webhooks/1/clientConfig/caBundle","value":%q}]`, base64.StdEncoding.EncodeToString(bundle))
	w.patchValidating(types.JSONPatchType, patch)
}

func (w *world) patchValidating(kind types.PatchType, patch string) {
	_, err := w.cluster.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().
		Patch(w.Context(), validatingName, kind, []byte(patch), metav1.PatchOptions{})
	w.must(err)
}

func firstStartRace(w *world) {
	loser, winner := w.addReplica(), w.addReplica()
	loser.before(http.MethodPost, func() { w.step(winner) })
	w.wantError(loser.reconcile(w.Context()), "already exists")
	w.wantError(loser.Ready(), "no serving certificate yet")
	if !loser.NotAfter().IsZero() {
		w.Error("an expiry is reported before there is a certificate")
	}
	w.step(loser)
	w.must(w.converged())
}

func steadyState(w *world) {
	a, _ := w.boot()
	a.intercept = func(request *http.Request) error {
		if request.Method != http.MethodGet {
			return errors.New("unexpected write")
		}
		return nil
	}
	w.jump.Add(int64(caLifetime - renewBefore - time.Hour))
	w.finishRotation()
}

func renewal(w *world) {
	a, _ := w.boot()
	expiry := a.NotAfter()
	w.jump.Add(int64(caLifetime - renewBefore + time.Hour))
	w.finishRotation()
	if got := a.NotAfter(); got.Sub(expiry) < caLifetime-renewBefore {
		w.Errorf("the certificate expires at %s; before renewal, at %s", got, expiry)
	}
}

func startDuringRotation(w *world) {
	a, _ := w.boot()
	w.deleteSecret()
	w.step(a)
	late := w.addReplica()
	w.step(late)
	w.wantError(late.Ready(), "waiting for API servers to trust the CA")
	w.run(settleTime)
	w.must(late.Ready())
}

func newReplicaFindsNoSecret(w *world) {
	w.boot()
	w.deleteSecret()
	w.step(w.addReplica())
	w.finishRotation()
}

func slowReplica(w *world) {
	slow, fast := w.boot()
	w.overwriteBundle(nil)
	var rotated [][]byte
	slow.before(http.MethodPatch, func() {
		w.deleteSecret()
		w.step(fast)
		rotated = w.bundles()
	})
	w.wantError(slow.reconcile(w.Context()), "the object has been modified")
	if !slices.EqualFunc(w.bundles(), rotated, bytes.Equal) {
		w.Error("the slow replica overwrote the newer caBundle")
	}
}

// storeCA writes a CA that no replica has seen, as a restore from backup would.
func (w *world) storeCA(created time.Time) {
	ca, err := newAuthority(created)
	w.must(err)
	w.must((&keyring{current: ca}).save(w.Context(), w.cluster.Clientset.CoreV1().Secrets(namespace), w.secret()))
}

func (w *world) setKey(key, value string) {
	w.editSecret(func(secret *corev1.Secret) { secret.Data[key] = []byte(value) })
}

var damages = []struct {
	name  string
	apply func(*world)
}{
	{"deleted", (*world).deleteSecret},
	{"emptied", func(w *world) { w.editSecret(func(secret *corev1.Secret) { secret.Data = nil }) }},
	{"garbled certificate", func(w *world) { w.setKey("ca.crt", "garbage") }},
	{"garbled key", func(w *world) { w.setKey("ca.key", "garbage") }},
	{"another CA's key", func(w *world) {
		key := w.secret().Data["ca.key"]
		w.storeCA(w.now())
		w.setKey("ca.key", string(key))
	}},
	{"another CA", func(w *world) { w.storeCA(w.now()) }},
	{"an old CA", func(w *world) { w.storeCA(w.now().Add(time.Hour - caLifetime)) }},
	{"an expired CA", func(w *world) { w.storeCA(w.now().Add(-2 * caLifetime)) }},
}

func damagedSecret(w *world) {
	w.boot()
	for _, damage := range damages {
		w.Log(damage.name)
		old := w.storedCA()
		damage.apply(w)
		w.run(settleTime + resyncInterval)
		w.uptime.Add(int64(overlapTime))
		w.run(0)
		w.must(w.converged())
		if w.storedCA() == old {
			w.Errorf("%s: the CA was not replaced", damage.name)
		}
	}

	w.setKey("added-by-a-later-release", "kept")
	w.setKey("ca.key", "garbage")
	w.run(0)
	if got := string(w.secret().Data["added-by-a-later-release"]); got != "kept" {
		w.Errorf("an unknown key became %q", got)
	}
}

func expiryDuringPowerOff(w *world) {
	w.boot()
	w.replicas = nil
	w.jump.Add(int64(2 * caLifetime))
	clear(w.loaded)
	w.boot()
	w.must(w.converged())
}

// The API server's clock cannot be moved, so the replicas start in the past and jump to its present.
func clockJumpsForward(w *world) {
	w.jump.Store(-int64(2 * caLifetime))
	a, b := w.boot()
	w.serveAdmission()
	sandbox.Await(w, func(ctx context.Context) error {
		if err := w.probe(ctx); err == nil || !strings.Contains(err.Error(), "certificate has expired") {
			return fmt.Errorf("the API server should find the certificate expired: %w", err)
		}
		return nil
	})
	w.jump.Store(0)
	w.wantError(a.Ready(), "but the time is")

	w.jump.Store(-int64(2 * caLifetime))
	w.start(pause, a, b)
	// By now the watches have nothing more to tell, and only the timer can wake a replica.
	time.Sleep(10 * pause)
	w.jump.Store(0)
	sandbox.Await(w, func(ctx context.Context) error { return errors.Join(w.converged(), w.probe(ctx)) })
}

func clockJumpsBack(w *world) {
	a, b := w.boot()
	ca := w.storedCA()
	w.jump.Add(-int64(6 * caLifetime))
	w.must(w.converged())
	w.step(a, b)
	if w.storedCA() != ca {
		w.Error("the CA was replaced")
	}
}

func unwritableSecret(w *world) {
	w.boot()
	w.jump.Add(int64(caLifetime - time.Hour))
	w.editSecret(func(secret *corev1.Secret) { secret.Immutable = new(true) })
	late := w.addReplica()
	w.wantError(late.reconcile(w.Context()), "write Secret harvester-guardrails-ca")
	w.must(w.converged())
}

func foreignBundle(w *world) {
	a, _ := w.boot()
	w.overwriteBundle([]byte("garbage"))
	w.step(a)
	w.must(w.converged())

	// Even when the bundles are the only record left, a stranger's CA is not carried over.
	foreign, _ := selfSigned(w.T, w.now().Add(time.Hour))
	w.overwriteBundle(foreign)
	w.deleteSecret()
	w.step(a)
	if bytes.Contains(bytes.Join(w.bundles(), nil), foreign) {
		w.Error("the foreign CA is still trusted")
	}
}

func otherInjector(w *world) {
	a, _ := w.boot()
	w.patchValidating(types.MergePatchType, `{"metadata":{"annotations":{"cert-manager.io/inject-ca-from":"a/b"}}}`)
	w.overwriteBundle([]byte("theirs"))
	w.must(a.reconcile(w.Context()))
	if got := string(w.bundles()[1]); got != "theirs" {
		w.Errorf("the injected caBundle became %q", got)
	}
}

func removal(w *world) {
	a, b := w.boot()
	w.overwriteBundle(nil)
	a.before(http.MethodPatch, w.uninstall)
	w.step(a)
	w.deleteSecret()
	w.step(a, b)
	if len(w.bundles()) > 0 || w.secret() != nil {
		w.Error("a configuration or the Secret came back")
	}
	w.must(a.Ready())
}

func randomHistory(w *world) {
	random := rand.New(rand.NewPCG(1, 2))
	w.boot()
	w.addReplica()
	for range 120 {
		i := random.IntN(len(w.replicas))
		switch random.IntN(10) {
		case 0:
			damages[random.IntN(len(damages))].apply(w)
			w.step(w.replicas[i])
		case 1:
			w.replicas = slices.Delete(w.replicas, i, i+1)
			w.step(w.addReplica())
		case 2:
			w.jump.Add(int64(time.Duration(random.IntN(20)-10) * time.Minute))
		default:
			w.uptime.Add(random.Int64N(int64(2 * settleTime)))
			w.step(w.replicas[i])
		}
	}
	w.finishRotation()
}

// serveAdmission admits everything at the Service's address. Every request
// gets a new TLS handshake, with the replicas' certificates in turn.
func (w *world) serveAdmission() (handshakes *atomic.Int64) {
	service, err := w.cluster.Clientset.CoreV1().Services(namespace).Get(w.Context(), serviceName, metav1.GetOptions{})
	w.must(err)
	handshakes = new(atomic.Int64)
	listener, err := tls.Listen("tcp", net.JoinHostPort(service.Spec.ClusterIP, "9443"), &tls.Config{
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return w.replicas[int(handshakes.Add(1))%len(w.replicas)].GetCertificate(hello)
		},
	})
	w.must(err)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(in.Body).Decode(&review); err != nil {
			http.Error(out, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		out.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(out).Encode(review)
	})}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }()
	w.Cleanup(func() { _ = server.Close() })
	return handshakes
}

func (w *world) probe(ctx context.Context) error {
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{"probe": "true"}}}
	_, err := w.cluster.Clientset.CoreV1().ConfigMaps(namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func liveTraffic(w *world) {
	// Only the watches can wake these replicas.
	w.start(time.Hour, w.addReplica(), w.addReplica(), w.addReplica())
	converge := func() {
		w.Helper()
		w.must(sandbox.Eventually(w.Context(), func(context.Context) error { return w.converged() }))
	}
	converge()
	handshakes := w.serveAdmission()
	w.must(sandbox.Eventually(w.Context(), w.probe))

	w.deleteSecret()
	w.must(sandbox.Eventually(w.Context(), func(ctx context.Context) error {
		w.must(w.probe(ctx))
		w.uptime.Add(int64(resyncInterval))
		w.patchValidating(types.MergePatchType, fmt.Sprintf(`{"metadata":{"annotations":{"tick":"%d"}}}`, w.elapsed()))
		time.Sleep(2 * pause)
		return w.converged()
	}))
	w.must(w.probe(w.Context()))
	if got := handshakes.Load(); got < int64(overlapTime/resyncInterval) {
		w.Errorf("only %d handshakes took place during the rotation", got)
	}

	w.overwriteBundle([]byte("garbage"))
	converge()
	w.must(w.cluster.Apply(w.Context(), configurations("a", "added", "b")))
	converge()
	w.must(sandbox.Eventually(w.Context(), w.probe))
}
