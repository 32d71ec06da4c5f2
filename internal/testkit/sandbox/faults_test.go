package sandbox

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

func TestFaultProxy(t *testing.T) {
	ctx := t.Context()
	c := New(t, Options{Without: append([]string{"kubevirt.io"}, HarvesterGroups...)})
	proxy, err := newFaultProxy(c, c.Config.Host)
	must.Succeed(t, err)
	defer proxy.close()
	config := rest.CopyConfig(c.Config)
	config.Host = proxy.url
	core := kubernetes.NewForConfigOrDie(config).CoreV1()
	configMaps, secrets := core.ConfigMaps("default"), core.Secrets("default")

	fromCache := metav1.ListOptions{ResourceVersion: "0"}
	held, err := configMaps.Watch(ctx, fromCache)
	must.Succeed(t, err)
	defer held.Stop()
	free, err := secrets.Watch(ctx, fromCache)
	must.Succeed(t, err)
	defer free.Stop()
	expectEvent := func(w watch.Interface, name string) {
		t.Helper()
		if got, ok := (<-w.ResultChan()).Object.(metav1.Object); !ok || got.GetName() != name {
			t.Fatalf("event for %v, want %s", got, name)
		}
	}

	for name, hold := range map[string]func() (release func()){
		"frozen": func() func() { return proxy.FreezeWatches("configmaps") },
		"delayed": func() func() {
			proxy.DelayWatches("configmaps", time.Hour)
			return func() { proxy.DelayWatches("configmaps", 0) }
		},
	} {
		release := hold()
		_, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		must.Succeed(t, err)
		_, err = secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		must.Succeed(t, err)
		expectEvent(free, name)
		select {
		case event := <-held.ResultChan():
			t.Fatalf("a %s watch delivered %v", name, event)
		case <-time.After(200 * time.Millisecond):
		}
		release()
		expectEvent(held, name)
	}

	proxy.Use(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { LoseReply(next, request) })
	})
	if _, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "lost"}}, metav1.CreateOptions{}); err == nil {
		t.Error("the reply was not lost")
	}
	expectEvent(held, "lost")
}
