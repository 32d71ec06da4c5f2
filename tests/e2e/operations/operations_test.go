package operations_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const strictValues = `
config:
  rules:
    vm-grace-period: {minSeconds: 30}
    vm-network: {mode: deny}
    vm-host-access: {mode: deny}
    vm-storage-class: {mode: deny, storageClasses: [harvester-longhorn, retired]}
extraPolicies:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: house-rule}
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
      validations: [{expression: "object.metadata.name != 'banned'", message: that name is banned}]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: house-rule}
    spec: {policyName: house-rule, validationActions: [Deny]}
`

const hold = "example.com/hold"

func TestOperations(t *testing.T) {
	t.Parallel()
	s, step := newSite(t, sandbox.AddonOptions{Release: sandbox.Release{Values: strictValues}}), steps(t)
	step("a VM's network, class and image are gone", s.dependenciesGone)
	step("every replica is dead", s.outage)
	step("the emergency command", s.emergency)
	step("the add-on is disabled while replicas run", s.disable)
}

func TestRenderingTwiceGivesTheSameBytes(t *testing.T) {
	release := sandbox.Release{Values: strictValues}
	first := must.Value(release.Render(t.Context()))
	if second := must.Value(release.Render(t.Context())); second != first {
		t.Error("the two renderings differ")
	}
}

func (s site) newNamespace(t *testing.T, name string) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	must.Succeed(t, s.Client.Create(t.Context(), namespace))
	return namespace
}

// release removes the finalizer of an object that is being deleted.
func (s site) release(t *testing.T, obj client.Object) {
	t.Helper()
	sandbox.Await(t, func(ctx context.Context) error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil || obj.GetDeletionTimestamp() != nil {
			return err
		}
		return errors.New("not terminating yet")
	})

	obj.SetFinalizers(nil)
	must.Succeed(t, s.Client.Update(t.Context(), obj))
}

func (s site) dependenciesGone(t *testing.T) {
	ctx, namespace := t.Context(), s.newNamespace(t, "orphans")
	dependencies := []client.Object{
		manifest(`{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {namespace: orphans, name: vlan}}`),
		manifest(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: retired}, provisioner: driver.longhorn.io}`),
		manifest(`{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineImage, metadata: {namespace: orphans, name: linux},
			spec: {displayName: linux, sourceType: upload, targetStorageClassName: retired}, status: {storageClassName: longhorn-linux}}`),
	}
	for _, dependency := range dependencies {
		must.Succeed(t, s.Client.Create(ctx, dependency))
	}
	newVM := func(name string) build.VMBuilder {
		root := build.PVC("orphans", name, "longhorn-linux", "10Gi")
		root.Annotations = map[string]string{object.AnnotationImageID: "orphans/linux"}
		return build.VM("orphans", name).Running().Disk(name).Templates(root).With(joinNetwork("vlan"))
	}
	tryTwin := func(ctx context.Context) error { return s.Client.Create(ctx, newVM("twin").Obj(), client.DryRunAll) }
	must.Succeed(t, s.addon.AwaitEach(ctx, tryTwin))
	vm := newVM("orphan")
	vm.Finalizers = []string{hold}
	must.Succeed(t, s.Client.Create(ctx, vm.Obj()))

	for _, dependency := range dependencies {
		must.Succeed(t, s.Client.Delete(ctx, dependency))
	}
	must.Succeed(t, s.addon.AwaitEach(ctx, func(ctx context.Context) error { return refusedWith(tryTwin(ctx), "[vm-storage-class]") }))

	must.Succeed(t, s.Client.Update(ctx, vm.Grace(60).Obj()))
	must.Succeed(t, s.Client.Update(ctx, vm.Size(4, "8Gi").Obj()))
	must.Succeed(t, s.Client.Update(ctx, vm.Strategy(kubevirtv1.RunStrategyHalted).Obj()))
	must.Succeed(t, s.Client.Delete(ctx, vm.Obj()))
	must.Succeed(t, s.Client.Delete(ctx, namespace))
	s.release(t, vm.Obj())
	s.awaitGone(t, namespace)
}

func joinNetwork(name string) func(*kubevirtv1.VirtualMachineInstanceSpec) {
	return func(spec *kubevirtv1.VirtualMachineInstanceSpec) {
		spec.Networks = []kubevirtv1.Network{{Name: "default", NetworkSource: kubevirtv1.NetworkSource{Multus: &kubevirtv1.MultusNetwork{NetworkName: name}}}}
	}
}

// startsOverQuota returns each way to start a VM that its quota has no room for, as a dry run.
func (s site) startsOverQuota(t *testing.T) map[string]func(context.Context) error {
	s.newNamespace(t, "full")
	halted, manual := build.VM("full", "halted"), build.VM("full", "manual").Strategy(kubevirtv1.RunStrategyManual)
	for _, obj := range []client.Object{halted.Obj(), manual.Obj(), build.Quota("full", "spent", "limits.cpu", "1")} {
		must.Succeed(t, s.Client.Create(t.Context(), obj))
	}
	virtAPI := must.Value(sandbox.NewClient(s.As(sandbox.KubeVirtAPIServer)))
	return map[string]func(context.Context) error{
		"a start, as Harvester's mutator leaves it": func(ctx context.Context) error {
			vm := build.Edit(halted.Obj()).Strategy(kubevirtv1.RunStrategyRerunOnFailure)
			vm.Instance().Domain.CPU.MaxSockets, vm.Instance().Affinity = 1, &corev1.Affinity{}
			return virtAPI.Update(ctx, vm.Obj(), client.DryRunAll)
		},
		"a queued start": func(ctx context.Context) error {
			return virtAPI.Status().Update(ctx, build.Edit(manual.Obj()).Request(kubevirtv1.StartRequest).Obj(), client.DryRunAll)
		},
		"a mark to start after maintenance": func(ctx context.Context) error {
			vm := build.Edit(halted.Obj()).Label(object.LabelMaintenanceStrategy, "ShutdownAndRestartAfterEnable")
			return s.Client.Update(ctx, vm.Annotate(object.AnnotationMaintenanceNode, "node-1").Obj(), client.DryRunAll)
		},
	}
}

func (s site) outage(t *testing.T) {
	ctx, namespace := t.Context(), s.newNamespace(t, "outage")
	root, data := build.PVC("outage", "root", "", "10Gi"), build.PVC("outage", "data", "", "10Gi")
	running, halted := build.VM("outage", "running").Running().Disk("root").Disk("data").Templates(root, data), build.VM("outage", "halted")
	running.Finalizers = []string{hold}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}, Spec: corev1.NodeSpec{Unschedulable: true}}
	typed := build.VM("outage", "typed")
	typed.Spec.Preference = &kubevirtv1.PreferenceMatcher{Name: "linux"}
	for _, obj := range []client.Object{running.Obj(), halted.Obj(), typed.Obj(), node} {
		must.Succeed(t, s.Client.Create(ctx, obj))
	}
	controller, virtAPI := must.Value(sandbox.NewClient(s.As(sandbox.KubeVirtController))), must.Value(sandbox.NewClient(s.As(sandbox.KubeVirtAPIServer)))
	edit := func(vm build.VMBuilder) build.VMBuilder { return build.Edit(vm.Obj()) }

	starts := s.startsOverQuota(t)
	must.Succeed(t, s.addon.AwaitEach(ctx, func(ctx context.Context) error {
		var errs []error
		for _, start := range starts {
			errs = append(errs, refusedWith(start(ctx), `exceeds limits.cpu of quota "spent"`))
		}
		return errors.Join(errs...)
	}))

	guarded := s.deletionsOfProtectedData(t)

	s.killReplicas()

	for what, err := range map[string]error{
		"a new VM":                 s.Client.Create(ctx, build.VM("outage", "new").Obj()),
		"a bare VMI":               s.Client.Create(ctx, build.VM("outage", "bare").VMI()),
		"a start with a disk more": s.Client.Update(ctx, edit(halted).Running().Disk("more").Obj()),
		"a start with more memory": s.Client.Update(ctx, edit(halted).Running().Size(2, "8Gi").Obj()),
		"another disk":             s.Client.Update(ctx, edit(running).Disk("more").Obj()),
		"a hotplug":                virtAPI.Status().Update(ctx, edit(running).RequestHotplug("more").Obj()),
		"more memory":              s.Client.Update(ctx, edit(running).Size(2, "8Gi").Obj()),
		"another network":          s.Client.Update(ctx, edit(running).With(joinNetwork("other/vlan")).Obj()),
	} {
		if err := refusedWith(err, "failed calling webhook"); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}

	passes := func(what string, err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v", what, err)
		}
	}
	for what, start := range starts {
		passes(what, start(ctx))
	}
	passes("the controller's revision", controller.Patch(ctx, typed.Obj(), client.RawPatch(types.MergePatchType,
		[]byte(`{"spec":{"preference":{"revisionName":"r"}}}`))))
	node.Spec.Unschedulable = false
	passes("uncordon", s.Client.Update(ctx, node))
	passes("our own pod", s.Client.Create(ctx, build.Pod(sandbox.Namespace, "replacement")))
	passes("a tenant's pod", s.Client.Create(ctx, build.Pod("outage", "app")))
	passes("a PVC", s.Client.Create(ctx, root.DeepCopy(), client.DryRunAll))
	for what, write := range guarded {
		passes(what, write(ctx))
	}
	s.writeAndDeleteOtherKinds(t)
	vmi := running.OwnedVMI()
	passes("the controller's VMI", controller.Create(ctx, vmi))
	vmi.Status.Phase = kubevirtv1.Running
	passes("the VMI's status", controller.Update(ctx, vmi))
	running.Status = kubevirtv1.VirtualMachineStatus{Created: true, PrintableStatus: kubevirtv1.VirtualMachineStatusRunning}
	passes("the VM's status", controller.Status().Update(ctx, running.Obj()))
	passes("restart", virtAPI.Status().Update(ctx, running.Request(kubevirtv1.StopRequest, kubevirtv1.StartRequest).Obj()))
	passes("restart, once stopped", controller.Status().Update(ctx, running.Request(kubevirtv1.StartRequest).Obj()))
	passes("restart, once started", controller.Status().Update(ctx, running.Request().Obj()))
	passes("relabel", s.Client.Update(ctx, running.Label("tier", "gold").Obj()))
	passes("detach", s.Client.Update(ctx, running.Detach("data").Templates(root).Obj()))
	passes("shrink", s.Client.Update(ctx, running.Size(1, "2Gi").Obj()))
	vmi.Spec.TerminationGracePeriodSeconds = new(int64(0))
	passes("force stop", virtAPI.Update(ctx, vmi))
	running.Instance().Domain.CPU.MaxSockets = 1
	passes("stop, with a change by Harvester's mutator", s.Client.Update(ctx, running.Strategy(kubevirtv1.RunStrategyHalted).Obj()))
	passes("delete the namespace", s.Client.Delete(ctx, namespace))
	s.release(t, running.Obj())
	s.awaitGone(t, namespace)

	must.Succeed(t, s.addon.Start(ctx))
	passes("a new VM afterwards", s.Client.Create(ctx, build.VM("default", "new").Obj()))
}

// enforcement returns a check that each means of enforcement is on, or that each is off.
func (s site) enforcement(t *testing.T, on bool) func(context.Context) error {
	protected := build.PVC("default", "protected", "", "1Gi")
	protected.Labels = map[string]string{"guardrails.harvesterhci.io/protected": "true"}
	must.Succeed(t, client.IgnoreAlreadyExists(s.Client.Create(t.Context(), protected)))
	return func(ctx context.Context) error {
		var errs []error
		banned := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "banned"}}
		for text, err := range map[string]error{
			"[vm-grace-period]":     s.Client.Create(ctx, build.VM("default", "bad").Grace(-1).Obj(), client.DryRunAll),
			"[deletion-protection]": s.Client.Delete(ctx, protected, client.DryRunAll),
			"that name is banned":   s.Client.Create(ctx, banned, client.DryRunAll),
		} {
			if on {
				err = refusedWith(err, text)
			}
			errs = append(errs, err)
		}
		unset := build.VM("default", "unset")
		unset.Instance().TerminationGracePeriodSeconds = nil
		errs = append(errs, s.Client.Create(ctx, unset.Obj(), client.DryRunAll))
		if filled := unset.Instance().TerminationGracePeriodSeconds != nil; filled != on {
			errs = append(errs, errors.New("the mutating webhook has not followed"))
		}
		return errors.Join(errs...)
	}
}

func (s site) emergency(t *testing.T) {
	sandbox.Await(t, s.enforcement(t, true))

	page := must.Value(os.ReadFile("../../../docs/emergency.md"))
	command := regexp.MustCompile("(?s)```sh\nkubectl (.*?)```").FindSubmatch(page)[1]
	kubectl := must.Value(must.Value(tools.Kubernetes("")).Path(t.Context(), "kubectl"))
	args := append(strings.Fields(strings.ReplaceAll(string(command), "\\\n", " ")), "--kubeconfig="+s.Kubeconfig, "--cache-dir="+t.TempDir())
	if output, err := exec.CommandContext(t.Context(), kubectl, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	sandbox.Await(t, s.enforcement(t, false))

	// Neither does a fresh replica put anything back, nor is anything left that needs one.
	s.killReplicas()
	must.Succeed(t, s.enforcement(t, false)(t.Context()))
	for _, replica := range s.addon.Replicas {
		must.Succeed(t, replica.Start(t.Context()))
	}
	must.Succeed(t, s.enforcement(t, false)(t.Context()))

	must.Succeed(t, s.addon.Upgrade(t.Context(), strictValues))
	sandbox.Await(t, s.enforcement(t, true))
}

func (s site) disable(t *testing.T) {
	ctx := t.Context()
	must.Succeed(t, s.addon.Uninstall(ctx))
	sandbox.Await(t, s.enforcement(t, false))
	// Once the replicas have ended in their own time, nothing more can return.
	stopped := make(chan error)
	for _, replica := range s.addon.Replicas {
		go func() { stopped <- replica.Stop(ctx) }()
	}
	must.Succeed(t, errors.Join(<-stopped, <-stopped))

	admission, all := s.Clientset.AdmissionregistrationV1(), metav1.ListOptions{}
	for kind, count := range map[string]int{
		"validating configurations": len(must.Value(admission.ValidatingWebhookConfigurations().List(ctx, all)).Items),
		"mutating configurations":   len(must.Value(admission.MutatingWebhookConfigurations().List(ctx, all)).Items),
		"policies":                  len(must.Value(admission.ValidatingAdmissionPolicies().List(ctx, all)).Items),
		"bindings":                  len(must.Value(admission.ValidatingAdmissionPolicyBindings().List(ctx, all)).Items),
	} {
		if count > 0 {
			t.Errorf("%d %s remain", count, kind)
		}
	}
}
