package policies_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const namespaceCreator = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: creator}
rules: [{apiGroups: [""], resources: [namespaces], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: creator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: creator}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: creator}]
`

// TestWithControllers lets Kubernetes' own controllers meet the policies.
func TestWithControllers(t *testing.T) {
	cluster, ctx := sandbox.New(t, sandbox.Options{}), t.Context()
	config := must.Value(cluster.Tenant(ctx, "tenant", nil))
	tenant := must.Value(sandbox.NewClient(config))
	// Pods never become ready here, so a rolling update would stall.
	deployment := manifest(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: tenant, name: old}
spec:
  replicas: 3
  strategy: {type: Recreate}
  selector: {matchLabels: {app: old}}
  template:
    metadata: {labels: {app: old}}
    spec: {containers: [{name: app, image: "app:1"}]}`)
	owner := manifest(`
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {namespace: tenant, name: owner}
spec: {runStrategy: Halted, template: {spec: {domain: {devices: {}}}}}`)
	canary := protectedClaim("tenant", "canary")
	must.Succeed(t, errors.Join(tenant.Create(ctx, deployment), tenant.Create(ctx, owner), tenant.Create(ctx, canary)))
	documented := regexp.MustCompile("(?s)```yaml\n(extraPolicies:.*?)```").FindSubmatch(must.Value(os.ReadFile("../../../../../docs/policies.md")))[1]
	install(t, cluster, string(documented)+`config: {rules: {workload-labels: {mode: deny}, workload-limits: {mode: deny}, workload-seccomp: {mode: deny}}}`)
	for _, rule := range []string{"workload-labels", "workload-limits", "workload-seccomp", "deletion-protection"} {
		sandbox.Await(t, func(ctx context.Context) error {

			_ = tenant.Create(ctx, pod("tenant", "canary"), client.DryRunAll)
			_ = tenant.Delete(ctx, canary, client.DryRunAll)
			if failedChecks(ctx, cluster, "harvester-guardrails-"+rule, "deny") == 0 {
				return fmt.Errorf("%s is not enforced yet", rule)
			}
			return nil
		})

	}

	t.Run("the documented extra policy reserves the control-plane label", func(t *testing.T) {
		must.Succeed(t, cluster.Apply(ctx, namespaceCreator))
		creator := cluster.AsUser("creator")
		labelled := manifest(`{apiVersion: v1, kind: Namespace, metadata: {name: mine, labels: {control-plane: mine}}}`)
		sandbox.Await(t, func(ctx context.Context) error {
			return tryCreate(ctx, creator, labelled, denied("only administrators may add the label control-plane"))
		})

		must.Succeed(t, tryCreate(ctx, creator, manifest(`{apiVersion: v1, kind: Namespace, metadata: {name: mine}}`), allowed))
		must.Succeed(t, tryCreate(ctx, cluster.Config, labelled, allowed))
	})

	awaitPods := func(t *testing.T, count int, image string, not ...corev1.Pod) []corev1.Pod {
		t.Helper()
		var pods corev1.PodList
		sandbox.Await(t, func(ctx context.Context) error {
			err := tenant.List(ctx, &pods, client.InNamespace("tenant"))
			if len(pods.Items) != count || slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool {
				return p.Spec.Containers[0].Image != image || slices.ContainsFunc(not, func(old corev1.Pod) bool { return old.UID == p.UID })
			}) {
				return fmt.Errorf("there are %d pods, want %d new ones of %s", len(pods.Items), count, image)
			}
			return err
		})

		return pods.Items
	}
	t.Run("an old violating Deployment is not trapped", func(t *testing.T) {
		edit := func(path, value string) {
			patch := fmt.Appendf(nil, `[{"op": "replace", "path": %q, "value": %s}]`, path, value)
			must.Succeed(t, tenant.Patch(ctx, deployment, client.RawPatch(types.JSONPatchType, patch)))
		}
		replacePod := func(image string) {
			pod := awaitPods(t, 2, image)[0]
			must.Succeed(t, tenant.Delete(ctx, &pod))
			awaitPods(t, 2, image, pod)
		}
		awaitPods(t, 3, "app:1")
		edit("/spec/replicas", "2")
		replacePod("app:1")
		edit("/spec/template/spec/containers/0/image", `"app:2"`)
		replacePod("app:2")
		must.Succeed(t, tenant.Delete(ctx, deployment))
		awaitPods(t, 0, "")
	})

	unprotect := func(t *testing.T, claim *unstructured.Unstructured) {
		current := claim.DeepCopy()
		must.Succeed(t, cluster.Client.Get(ctx, client.ObjectKeyFromObject(claim), current))
		if current.GetDeletionTimestamp() != nil {
			t.Fatal("the protected claim is being deleted")
		}
		must.Succeed(t, cluster.Client.Patch(ctx, current, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": null}}`))))
	}
	awaitGone := func(t *testing.T, object client.Object) {
		sandbox.Await(t, func(ctx context.Context) error {
			if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
				return errors.Join(err, fmt.Errorf("%s is still there", object.GetName()))
			}
			return nil
		})

	}
	t.Run("a protected object outlives its owner", func(t *testing.T) {
		claim := protectedClaim("tenant", "disk")
		claim.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}})
		before := failedChecks(ctx, cluster, "harvester-guardrails-deletion-protection", "deny")
		must.Succeed(t, errors.Join(tenant.Create(ctx, claim), tenant.Delete(ctx, owner)))
		awaitGone(t, owner)
		sandbox.Await(t, func(ctx context.Context) error {
			if failedChecks(ctx, cluster, "harvester-guardrails-deletion-protection", "deny") == before {
				return errors.New("the garbage collector was not refused yet")
			}
			return nil
		})

		unprotect(t, claim)
		awaitGone(t, claim)
	})
	t.Run("a protected object holds its namespace in Terminating", func(t *testing.T) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "doomed"}}
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "doomed", Name: "cloud-init"}}
		claim := protectedClaim("doomed", "disk")
		for _, object := range []client.Object{namespace, secret, claim} {
			must.Succeed(t, cluster.Client.Create(ctx, object))
		}
		must.Succeed(t, cluster.Client.Delete(ctx, namespace))
		sandbox.Await(t, func(ctx context.Context) error {
			err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
			if !slices.ContainsFunc(namespace.Status.Conditions, func(c corev1.NamespaceCondition) bool {
				return c.Type == corev1.NamespaceDeletionContentFailure && strings.Contains(c.Message, protectedMessage("PersistentVolumeClaim", "disk"))
			}) {
				return fmt.Errorf("the namespace does not say what holds it: %v", namespace.Status)
			}
			return err
		})

		awaitGone(t, secret)
		unprotect(t, claim)
		awaitGone(t, namespace)
	})
}
