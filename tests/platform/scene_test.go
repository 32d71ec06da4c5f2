package platform_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/kubevirt"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/recording"
)

const tenant = "tenant"

// A scene is one flow's namespace.
type scene struct {
	t         *testing.T
	namespace string
	nodes     *kubevirt.Nodes
	tenant    client.Client
	marks     []mark
	refusals  [][]string
}

// A mark is a step that is no write.
type mark struct {
	recording.Step
	at time.Time
}

func (s *scene) must(err error) {
	s.t.Helper()
	must.Succeed(s.t, err)
}

// refused expects a denial by the add-on whose message has these parts.
func (s *scene) refused(err error, parts ...string) {
	s.t.Helper()
	if err == nil || !recording.Says(err.Error(), parts) {
		s.t.Fatalf("want a refusal with %q, got: %v", parts, err)
	}
	s.refusals = append(s.refusals, parts)
}

func (s *scene) create(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		s.must(s.tenant.Create(s.t.Context(), object))
	}
}

// file returns an object of the flow's file in testdata.
func (s *scene) file(kind, name string) *unstructured.Unstructured {
	s.t.Helper()
	objects := must.Value(sandbox.Decode(string(must.Value(os.ReadFile(filepath.Join("testdata", s.namespace+".yaml"))))))
	index := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name })
	if index < 0 {
		s.t.Fatalf("the flow's file has no %s %s", kind, name)
	}
	return objects[index]
}

// custom returns an object in the newest version that this release of KubeVirt serves. The spec is YAML.
func (s *scene) custom(group, kind, name, spec string) *unstructured.Unstructured {
	s.t.Helper()
	object := must.Value(sandbox.Decode(fmt.Sprintf("kind: %s\nmetadata: {namespace: %s, name: %s}\nspec: %s", kind, s.namespace, name, spec)))[0]
	object.SetGroupVersionKind(must.Value(platform.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: group, Kind: kind})).GroupVersionKind)
	return object
}

func (s *scene) vm(name string) build.VMBuilder { return build.VM(s.namespace, name) }

func (s *scene) disk(name string) *corev1.PersistentVolumeClaim {
	return build.PVC(s.namespace, name, sandbox.LonghornClass, "10Gi")
}

// patch takes a merge patch in YAML.
func (s *scene) patch(object client.Object, patch string) error {
	return s.tenant.Patch(s.t.Context(), object, client.RawPatch(types.MergePatchType, must.Value(yaml.YAMLToJSON([]byte(patch)))))
}

func (s *scene) patchDomain(name, domain string) error {
	return s.patch(s.vm(name).Obj(), "spec: {template: {spec: {domain: "+domain+"}}}")
}

// virtctl calls a subresource of a VM. virt-api fails one that meets a write of virt-controller's, and a user tries again.
func (s *scene) virtctl(subresource, name string, options ...byte) error {
	api := kubernetes.NewForConfigOrDie(platform.AsUser(tenant)).Discovery().RESTClient()
	if options == nil {
		options = []byte("{}")
	}
	return retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
		return api.Put().AbsPath("/apis/subresources.kubevirt.io/v1/namespaces", s.namespace, "virtualmachines", name, subresource).
			SetHeader("Content-Type", "application/json").Body(options).Do(s.t.Context()).Error()
	})
}

// await waits until an object of the namespace satisfies a condition, and returns it.
func await[T any, P interface {
	*T
	client.Object
}](s *scene, name, what string, reached func(P) bool) (object P) {
	s.t.Helper()
	sandbox.Await(s.t, func(ctx context.Context) error {
		object = new(T)
		if err := platform.Client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, object); err != nil || reached(object) {
			return err
		}
		return fmt.Errorf("%T %s is not %s", object, name, what)
	})
	return object
}

func (s *scene) awaitGone(object client.Object) {
	s.t.Helper()
	sandbox.Await(s.t, func(ctx context.Context) error {
		err := platform.Client.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil {
			return fmt.Errorf("%T %s still exists", object, object.GetName())
		}
		return client.IgnoreNotFound(err)
	})
}

// awaitStatus waits until a field of an object's status has a value.
func (s *scene) awaitStatus(object *unstructured.Unstructured, field, value string) {
	s.t.Helper()
	sandbox.Await(s.t, func(ctx context.Context) error {
		err := platform.Client.Get(ctx, client.ObjectKeyFromObject(object), object)
		if found, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", field); err == nil && fmt.Sprint(found) != value {
			return fmt.Errorf("the status of %s %s is %v", object.GetKind(), object.GetName(), object.Object["status"])
		}
		return err
	})
}

type (
	machine  = kubevirtv1.VirtualMachine
	instance = kubevirtv1.VirtualMachineInstance
)

func (s *scene) shows(name string, status kubevirtv1.VirtualMachinePrintableStatus) {
	s.t.Helper()
	await(s, name, string(status), func(vm *machine) bool {
		return vm.Status.PrintableStatus == status && len(vm.Status.StateChangeRequests) == 0
	})
}

// runs waits until a VM runs in an instance other than those given.
func (s *scene) runs(name string, former ...*instance) *instance {
	s.t.Helper()
	vmi := await(s, name, "running anew", func(vmi *instance) bool {
		return vmi.IsRunning() && !slices.ContainsFunc(former, func(f *instance) bool { return f.UID == vmi.UID })
	})
	s.shows(name, kubevirtv1.VirtualMachineStatusRunning)
	return vmi
}

// awaitPods waits until so many pods are unfinished, all of which run.
func (s *scene) awaitPods(count int) {
	s.t.Helper()
	sandbox.Await(s.t, func(ctx context.Context) error {
		var pods corev1.PodList
		if err := platform.Client.List(ctx, &pods, client.InNamespace(s.namespace)); err != nil {
			return err
		}
		unfinished := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return kubevirt.Finished(&pod) })
		if len(unfinished) != count || slices.ContainsFunc(unfinished, func(pod corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
		}) {
			return fmt.Errorf("%d pods are unfinished; want %d, all running", len(unfinished), count)
		}
		return nil
	})
}

func (s *scene) start(name string) {
	s.t.Helper()
	s.must(s.virtctl("start", name))
	s.runs(name)
}

func (s *scene) stop(name string) {
	s.t.Helper()
	s.must(s.virtctl("stop", name))
	s.awaitGone(s.vm(name).VMI())
	s.shows(name, kubevirtv1.VirtualMachineStatusStopped)
}

func (s *scene) restart(name string) {
	s.t.Helper()
	before := s.runs(name)
	s.must(s.virtctl("restart", name))
	s.runs(name, before)
}

func (s *scene) launcher(name string) *corev1.Pod {
	s.t.Helper()
	pod, err := platform.LauncherPod(s.t.Context(), s.namespace, name)
	s.must(err)
	return pod
}
