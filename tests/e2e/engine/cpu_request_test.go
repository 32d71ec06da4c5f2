package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	cpuRoute         = "/mutate/cpu-request"
	originalRequests = "guardrails.harvesterhci.io/original-cpu-requests"
)

func container(name string, requests ...string) corev1.Container {
	return corev1.Container{Name: name, Image: "app", Resources: corev1.ResourceRequirements{
		Requests: build.Resources(requests...), Limits: build.Resources("cpu", "2", "memory", "1Gi"),
	}}
}

func burstable(namespace string) *corev1.Pod {
	pod := build.Pod(namespace, "app")
	pod.Spec.Containers = []corev1.Container{container("main", "cpu", "500m", "memory", "256Mi")}
	return pod
}

// compareRequests leaves the API server's answer in pod.
func (e *env) compareRequests(ctx context.Context, as client.Client, pod *corev1.Pod, want ...string) error {
	if err := as.Create(ctx, pod, client.DryRunAll); err != nil {
		return err
	}
	var got []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		got = append(got, c.Resources.Requests.Cpu().String())
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("the CPU requests in %s are %q, want %q", pod.Namespace, got, want)
	}
	return nil
}

func (e *env) overrideCPURequests(t *testing.T) {
	must.Succeed(t, client.IgnoreAlreadyExists(e.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "lab"}})))
	// Helm does not overwrite a key that someone else has set.
	must.Succeed(t, e.Client.Patch(t.Context(), ourConfigMap(sandbox.Name, ""), client.RawPatch(types.MergePatchType, []byte(`{"data":null}`))))
	must.Succeed(t, e.addon.Upgrade(t.Context(), `
config:
  tenants:
    - {name: earlier, namespaces: [class-production]}
    - name: lab
      namespaces: [lab, kube-system, harvester-system, longhorn-system, cattle-system, fleet-local, harvester-guardrails]
      cpuRequestOverride: 10m
    - name: class
      namespaces: [class-a]
      namespaceSelector: {matchLabels: {use: class}}
      cpuRequestOverride: 50m
`))
	must.Succeed(t, e.addon.AwaitEach(t.Context(), func(ctx context.Context) error {
		return e.compareRequests(ctx, e.client, burstable("lab"), "10m")
	}))
}

func (e *env) podWebhooks(t *testing.T) (count int) {
	configurations, err := e.Clientset.AdmissionregistrationV1().MutatingWebhookConfigurations().List(t.Context(), metav1.ListOptions{})
	must.Succeed(t, err)
	for _, configuration := range configurations.Items {
		for _, webhook := range configuration.Webhooks {
			if len(webhook.Rules) > 0 && slices.Contains(webhook.Rules[0].Resources, "pods") {
				count++
			}
		}
	}
	return count
}

func (e *env) testCPURequestOverride(t *testing.T) {
	if count := e.podWebhooks(t); count != 0 {
		t.Errorf("%d webhooks see pods although no override is configured", count)
	}
	for _, name := range []string{"class-a", "class-b", "class-production"} {
		e.namespace(t, name, map[string]string{"use": "class"})
	}
	e.overrideCPURequests(t)
	if e.podWebhooks(t) == 0 {
		t.Error("no webhook sees pods")
	}
	expect := func(t *testing.T, pod *corev1.Pod, want ...string) {
		t.Helper()
		must.Succeed(t, e.compareRequests(t.Context(), e.client, pod, want...))
	}

	t.Run("each tenant has its value", func(t *testing.T) {
		for namespace, want := range map[string]string{"lab": "10m", "class-b": "50m", "class-production": "500m"} {
			expect(t, burstable(namespace), want)
		}
	})
	t.Run("other namespaces and system ones never reach the server", func(t *testing.T) {
		for _, namespace := range []string{"default", "kube-system", "harvester-system", "longhorn-system", "cattle-system", "fleet-local", sandbox.Namespace} {
			if calls := e.calls(cpuRoute, func() { expect(t, burstable(namespace), "500m") }); calls != 0 {
				t.Errorf("%s: %d calls", namespace, calls)
			}
		}
	})
	t.Run("only CPU requests above the value change, and are recorded", func(t *testing.T) {
		pod := burstable("lab")
		pod.Annotations = map[string]string{"mine": "kept"}
		pod.Spec.InitContainers = []corev1.Container{container("init", "cpu", "1", "memory", "64Mi")}
		pod.Spec.Containers = append(pod.Spec.Containers, container("modest", "cpu", "5m", "memory", "8Mi"), corev1.Container{Name: "bare", Image: "app"})
		want := pod.DeepCopy()
		expect(t, pod, "10m", "10m", "5m", "0")

		wanted := slices.Concat(want.Spec.InitContainers, want.Spec.Containers)
		for i, got := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			delete(got.Resources.Requests, "cpu")
			delete(wanted[i].Resources.Requests, "cpu")
			if diff := cmp.Diff(wanted[i].Resources, got.Resources); diff != "" {
				t.Error(diff)
			}
		}
		if diff := cmp.Diff(map[string]string{"mine": "kept", originalRequests: `{"init":"1","main":"500m"}`}, pod.Annotations); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("a second pass changes nothing", func(t *testing.T) {
		// Both the name and the selector match this namespace.
		pod := burstable("class-a")
		if calls := e.calls(cpuRoute, func() { expect(t, pod, "50m") }); calls < 2 {
			t.Errorf("%d calls", calls)
		}
		again := burstable("class-a")
		again.Annotations, again.Spec = pod.Annotations, pod.Spec
		expect(t, again, "50m")
		if got := again.Annotations[originalRequests]; got != `{"main":"500m"}` {
			t.Errorf("the annotation is %s", got)
		}
	})
	t.Run("a Guaranteed pod stays so", func(t *testing.T) {
		pod := build.Pod("lab", "guaranteed", "cpu", "1", "memory", "1Gi")
		expect(t, pod, "1")
		if pod.Status.QOSClass != corev1.PodQOSGuaranteed || len(pod.Annotations) > 0 {
			t.Errorf("class %s, annotations %v", pod.Status.QOSClass, pod.Annotations)
		}
		expect(t, build.Pod("lab", "no-memory-limit", "cpu", "1"), "10m")
	})
	t.Run("KubeVirt's pods are left alone", func(t *testing.T) {
		launcher := burstable("lab")
		launcher.Labels = map[string]string{"kubevirt.io": "virt-launcher"}
		expect(t, launcher, "500m")
		controller, err := sandbox.NewClient(e.As(sandbox.KubeVirtController))
		must.Succeed(t, err)
		must.Succeed(t, e.compareRequests(t.Context(), controller, burstable("lab"), "500m"))
	})
	t.Run("only on create", func(t *testing.T) {
		pod := burstable("lab")
		pod.Name = "stored"
		must.Succeed(t, e.client.Create(t.Context(), pod))
		pod.Labels = map[string]string{"edited": "true"}
		if calls := e.calls(cpuRoute, func() { must.Succeed(t, e.client.Update(t.Context(), pod)) }); calls != 0 {
			t.Errorf("%d calls", calls)
		}
	})
	t.Run("without the setting, the webhook goes again", func(t *testing.T) {
		must.Succeed(t, e.addon.Upgrade(t.Context(), "config: {tenants: [{name: lab, namespaces: [lab]}]}"))
		if count := e.podWebhooks(t); count != 0 {
			t.Errorf("%d webhooks still see pods", count)
		}
	})
}
