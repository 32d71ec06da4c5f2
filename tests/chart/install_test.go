package chart_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

var server = sandbox.Account{Namespace: sandbox.Namespace, Name: sandbox.Name}

func TestInstalledChart(t *testing.T) {
	c := sandbox.New(t, sandbox.Options{})
	must.Succeed(t, c.Apply(t.Context(), `
apiVersion: v1
kind: Namespace
metadata:
  name: harvester-guardrails
  labels: {pod-security.kubernetes.io/enforce: restricted}
`))
	must.Succeed(t, c.HelmInstall(t.Context(), sandbox.Release{}))

	t.Run("the pods are admitted at the restricted level", func(t *testing.T) { awaitPods(t, c) })
	t.Run("rights", func(t *testing.T) { testRights(t, c) })
	t.Run("the server has its own priority level", func(t *testing.T) { testFlowControl(t, c) })
	t.Run("drains", func(t *testing.T) { testDrains(t, c) })
}

func awaitPods(t *testing.T, c *sandbox.Cluster) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	sandbox.Await(t, func(ctx context.Context) error {
		err := c.Client.List(ctx, &pods, client.InNamespace(sandbox.Namespace))
		if err == nil && len(pods.Items) != 2 {
			return fmt.Errorf("%d pods, want 2", len(pods.Items))
		}
		return err
	})

	return pods.Items
}

func testRights(t *testing.T, c *sandbox.Cluster) {
	const own, admission = sandbox.Namespace, "admissionregistration.k8s.io"
	for _, tc := range []struct {
		verb, group, resource, namespace, name string
		want                                   bool
	}{
		{"watch", "kubevirt.io", "virtualmachines", "", "", true},
		{"update", "kubevirt.io", "virtualmachines", "default", "vm", false},
		{"list", "", "pods", "", "", true},
		{"create", "", "pods", own, "", false},
		{"update", "", "configmaps", own, "ledger", true},
		{"delete", "", "configmaps", own, "ledger", false},
		{"get", "", "configmaps", "harvester-system", "harvester-helpers", false},
		{"get", "", "secrets", own, "harvester-guardrails-ca", true},
		{"list", "", "secrets", own, "", false},
		{"get", "", "secrets", "default", "harvester-guardrails-ca", false},
		{"update", "coordination.k8s.io", "leases", own, "harvester-guardrails", true},
		{"update", "coordination.k8s.io", "leases", own, "other", false},
		{"patch", admission, "validatingwebhookconfigurations", "", "harvester-guardrails", true},
		{"patch", admission, "validatingwebhookconfigurations", "", "harvester-validator", false},
		{"create", admission, "validatingwebhookconfigurations", "", "harvester-guardrails", false},
		{"patch", admission, "mutatingwebhookconfigurations", "", "zz-harvester-guardrails", true},
		{"patch", admission, "mutatingwebhookconfigurations", "", "harvester-mutator", false},
	} {
		got, err := c.Can(t.Context(), server.Username(), authorizationv1.ResourceAttributes{
			Verb: tc.verb, Group: tc.group, Resource: tc.resource, Namespace: tc.namespace, Name: tc.name,
		})
		must.Succeed(t, err)
		if got != tc.want {
			t.Errorf("%+v: allowed = %t", tc, got)
		}
	}
}

func testFlowControl(t *testing.T, c *sandbox.Cluster) {
	var level flowcontrolv1.PriorityLevelConfiguration
	must.Succeed(t, c.Client.Get(t.Context(), client.ObjectKey{Name: sandbox.Name}, &level))
	config, err := c.Token(t.Context(), server)
	must.Succeed(t, err)
	httpClient, err := rest.HTTPClientFor(config)
	must.Succeed(t, err)
	sandbox.Await(t, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+"/api/v1/namespaces/harvester-guardrails/configmaps", nil)
		if err != nil {
			return err
		}
		response, err := httpClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if got := response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID); got != string(level.UID) {
			return fmt.Errorf("served at priority level %s, want %s", got, level.UID)
		}
		return nil
	})

}

func testDrains(t *testing.T, c *sandbox.Cluster) {
	ctx := t.Context()
	pods := awaitPods(t, c)
	for i := range pods {
		running := `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
		must.Succeed(t, c.Client.Status().Patch(ctx, &pods[i], client.RawPatch(client.Merge.Type(), []byte(running))))
	}
	evict := func(ctx context.Context, pod corev1.Pod) error {
		return c.Clientset.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}).MaxRetries(0).Do(ctx).Error()
	}
	must.Succeed(t, sandbox.Eventually(ctx, func(ctx context.Context) error { return evict(ctx, pods[0]) }))
	if err := evict(ctx, pods[1]); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("evicting the last ready replica: error = %v, want the budget's refusal", err)
	}

	must.Succeed(t, c.HelmInstall(ctx, sandbox.Release{Values: "replicas: 1"}))
	if err := sandbox.Eventually(ctx, func(ctx context.Context) error { return evict(ctx, pods[1]) }); err != nil {
		t.Errorf("evicting the only replica, as a one-node cluster must: %v", err)
	}
}
