package flows_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// An actor is the user name under which a write arrives.
type actor string

// A tenant's forms and YAML arrive under the tenant's name; buttons, under Harvester's or virt-api's.
const (
	tenant   actor = "tenant"
	guestCSI actor = "system:serviceaccount:guest-cluster:csi"
	importer actor = "system:serviceaccount:harvester-system:harvester-vm-import-controller"
)

var (
	harvester        = actor(sandbox.Harvester.Username())
	virtAPI          = actor(sandbox.KubeVirtAPIServer.Username())
	virtController   = actor(sandbox.KubeVirtController.Username())
	virtHandler      = actor(sandbox.KubeVirtHandler.Username())
	cdi              = actor(sandbox.CDI.Username())
	longhorn         = actor(sandbox.Longhorn.Username())
	garbageCollector = actor(sandbox.GarbageCollector.Username())
)

// The shared image that root disks are made from, and the class that Harvester generates for it.
const (
	publicImage = "harvester-public/leap"
	imageClass  = "longhorn-leap"
)

const platform = `
apiVersion: harvesterhci.io/v1beta1
kind: VirtualMachineImage
metadata: {namespace: harvester-public, name: leap}
spec: {backend: backingimage, displayName: leap, sourceType: upload, targetStorageClassName: harvester-longhorn}
status: {storageClassName: longhorn-leap}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: longhorn-leap}
provisioner: driver.longhorn.io
allowVolumeExpansion: true
parameters: {backingImage: harvester-public-leap, migratable: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flows}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
  - {kind: User, name: tenant}
  - {kind: ServiceAccount, namespace: guest-cluster, name: csi}
  - {kind: ServiceAccount, namespace: harvester-system, name: harvester-vm-import-controller}
`

type world struct {
	cluster *sandbox.Cluster
	clients map[actor]client.Client
}

func newWorld(t *testing.T) *world {
	w := &world{cluster: sandbox.New(t, sandbox.Options{}), clients: map[actor]client.Client{}}
	must.Succeed(t, w.cluster.Apply(t.Context(), platform))
	for _, who := range []actor{tenant, guestCSI, importer, harvester, virtAPI, virtController, virtHandler, cdi, longhorn, garbageCollector} {
		config := w.cluster.AsUser(string(who))
		config.WarningHandlerWithContext = objections{}
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return objections{next} })
		var err error
		w.clients[who], err = sandbox.NewClient(config)
		must.Succeed(t, err)
	}
	sandbox.Await(t, func(ctx context.Context) error {
		return w.clients[tenant].Create(ctx, build.VM("default", "probe").Obj(), client.DryRunAll)
	})

	return w
}

// objections fails a scene for what a client would otherwise hide: a rule's warning, or a 429 that it retries.
type objections struct{ next http.RoundTripper }

var _ rest.WarningHandlerWithContext = objections{}

func (objections) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if s, ok := ctx.Value(objections{}).(*scene); ok && strings.Contains(text, "] ") {
		s.t.Errorf("warned: %s", text)
	}
}

func (o objections) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	if s, ok := request.Context().Value(objections{}).(*scene); ok && err == nil && response.StatusCode == http.StatusTooManyRequests && !s.mayRetry {
		s.t.Errorf("told to try again: %s %s", request.Method, request.URL.Path)
	}
	return response, err
}

func (w *world) dryRun(ctx context.Context, obj client.Object) error {
	return w.clients[tenant].Create(ctx, obj, client.DryRunAll)
}

// awaitPolicies waits for the opt-in CEL rules. The API server names only one policy, so each pod has one fault.
func (w *world) awaitPolicies(t *testing.T) {
	for rule, spoil := range map[string]func(*corev1.Pod){
		"workload-limits":  func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Limits = nil },
		"workload-labels":  func(pod *corev1.Pod) { pod.Labels = nil },
		"workload-seccomp": func(pod *corev1.Pod) { pod.Spec.SecurityContext = nil },
	} {
		sandbox.Await(t, func(ctx context.Context) error {
			pod := build.Pod("default", "probe", "cpu", "1", "memory", "1Gi")
			pod.Labels = map[string]string{"team": "shop"}
			pod.Spec.SecurityContext = &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
			spoil(pod)
			return deniedBy(w.dryRun(ctx, pod), rule)
		})

	}
	sandbox.Await(t, func(ctx context.Context) error {
		return deniedBy(w.dryRun(ctx, image("default", "probe", "cdi", sandbox.LVMClass)), "vmimage-provisioners")
	})

}

// A scene is one flow's namespace.
type scene struct {
	*world
	t         *testing.T
	namespace string
	flow      flow
	faulty    bool
	// mayRetry accepts a 429 that goes away when the client retries.
	mayRetry bool
}

func (w *world) newScene(t *testing.T, namespace string, f flow, faulty bool) *scene {
	s := &scene{world: w, t: t, namespace: namespace, flow: f, faulty: faulty}
	s.create(harvester, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	return s
}

func (s *scene) context() context.Context { return context.WithValue(s.t.Context(), objections{}, s) }

func (s *scene) must(who actor, verb string, obj client.Object, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%s could not %s %T %s: %v", who, verb, obj, obj.GetName(), err)
	}
}

// create tries again, as a controller does, while Kubernetes' own quota has yet to notice what was freed.
func (s *scene) create(who actor, obj client.Object) {
	s.t.Helper()
	var err error
	_ = sandbox.Eventually(s.context(), func(ctx context.Context) error {
		if err = s.clients[who].Create(ctx, obj); apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota: ") {
			return err
		}
		return nil
	})
	s.must(who, "create", obj, err)
}

func (s *scene) delete(who actor, obj client.Object) {
	s.t.Helper()
	s.must(who, "delete", obj, s.clients[who].Delete(s.context(), obj))
}

func read[T any, P interface {
	*T
	client.Object
}](s *scene, name string) P {
	s.t.Helper()
	obj := P(new(T))
	must.Succeed(s.t, s.cluster.Client.Get(s.context(), client.ObjectKey{Namespace: s.namespace, Name: name}, obj))
	return obj
}

func (s *scene) stored(name string) build.VMBuilder {
	s.t.Helper()
	return build.Edit(read[kubevirtv1.VirtualMachine](s, name))
}

func (s *scene) updateVM(who actor, name string, change func(build.VMBuilder)) {
	s.t.Helper()
	vm := s.stored(name)
	change(vm)
	s.must(who, "update", vm.Obj(), s.clients[who].Update(s.context(), vm.Obj()))
}

func (s *scene) updateStatus(who actor, name string, change func(build.VMBuilder)) {
	s.t.Helper()
	vm := s.stored(name)
	change(vm)
	s.must(who, "update the status of", vm.Obj(), s.clients[who].Status().Update(s.context(), vm.Obj()))
}

// updateVMI covers the status too, which a VMI keeps in no subresource.
func (s *scene) updateVMI(who actor, name string, change func(*kubevirtv1.VirtualMachineInstance)) {
	s.t.Helper()
	vmi := read[kubevirtv1.VirtualMachineInstance](s, name)
	change(vmi)
	s.must(who, "update", vmi, s.clients[who].Update(s.context(), vmi))
}

const quotaName = "default-quota"

// addQuota comes last, so that what was given need not fit.
func (s *scene) addQuota() {
	r := s.flow.room
	s.create(harvester, build.Quota(s.namespace, quotaName,
		"limits.cpu", fmt.Sprintf("%dm", r.launchers*launcherCPU+r.attachments*attachmentCPU),
		"limits.memory", fmt.Sprint(r.launchers*launcherMemory+r.attachments*attachmentMemory),
		"requests.storage", fmt.Sprintf("%dGi", r.disks*10)))
}

// awaitQuota waits for the first count, before which Kubernetes refuses every pod and claim.
func (s *scene) awaitQuota() {
	must.Succeed(s.t, sandbox.Eventually(s.context(), func(context.Context) error {
		if len(read[corev1.ResourceQuota](s, quotaName).Status.Used) == 0 {
			return errors.New("the quota has no status")
		}
		return nil
	}))
}

func (s *scene) smallestVM() *kubevirtv1.VirtualMachine {
	return build.VM(s.namespace, "one-more").Size(1, "256Mi").Running().Obj()
}

func (s *scene) quotaIsFull() bool {
	return deniedBy(s.dryRun(s.t.Context(), s.smallestVM()), "vm-quota") == nil
}

// addNeighbour shares the root disk of the VM "a", and takes the namespace past its quota if the flow allows.
func (s *scene) addNeighbour() {
	neighbour := build.VM(s.namespace, "neighbour").Disk("a-root")
	if s.flow.faults == ownFaultsAndOverQuota {
		neighbour.Running()
	}
	s.create(tenant, neighbour.Obj())
}

// requireFaults shows that the rules do object to the VM "a": the same VM is refused as a new one.
func (s *scene) requireFaults(ruleIDs []string) {
	twin := s.stored("a")
	twin.ObjectMeta = metav1.ObjectMeta{Namespace: s.namespace, Name: "twin", Annotations: twin.Annotations}
	must.Succeed(s.t, deniedBy(s.dryRun(s.t.Context(), twin.Obj()), ruleIDs...))
}
