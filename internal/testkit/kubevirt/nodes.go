package kubevirt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr/funcr"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

var nodeNames = []string{"node-1", "node-2"}

// Nodes play the scheduler, two kubelets, virt-handler, a CSI driver and CDI. They only write what those would report.
type Nodes struct {
	cache                          client.Reader
	kubelet, virtHandler, csi, cdi client.Client
	// held has the namespaces in which migrations do not finish.
	held sync.Map
	stop func()
}

// StartNodes makes pods and instances run, until Stop or Close. Its errors, which it retries, go to nodes.log.
func (p *Platform) StartNodes(ctx context.Context) (*Nodes, error) {
	for _, name := range nodeNames {
		err := p.create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelArchStable: "amd64", kubevirtv1.NodeSchedulable: "true", kubevirtv1.CPUManager: "true",
			// virt-controller migrates a host-model CPU only from a node that names its model.
			kubevirtv1.HostModelCPULabel + "Skylake": "true",
		}}})
		if client.IgnoreAlreadyExists(err) != nil {
			return nil, err
		}
	}
	n := &Nodes{}
	for user, target := range map[string]*client.Client{
		"kubelet": &n.kubelet, Handler.Username(): &n.virtHandler, sandbox.Longhorn.Username(): &n.csi, sandbox.CDI.Username(): &n.cdi,
	} {
		var err error
		if *target, err = sandbox.NewClient(p.AsUser(user, "system:masters")); err != nil {
			return nil, err
		}
	}
	log, err := os.Create(filepath.Join(p.Dir(), "nodes.log"))
	if err != nil {
		return nil, err
	}
	m, err := manager.New(p.Config, manager.Options{
		Scheme: p.Client.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"},
		Logger:     funcr.New(func(_, line string) { fmt.Fprintln(log, line) }, funcr.Options{}),
		Controller: config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: 4},
	})
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	n.cache = m.GetCache()
	wholeNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, changed client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: changed.GetNamespace()}}}
	})
	controller := builder.ControllerManagedBy(m).Named("nodes")
	for _, kind := range []client.Object{
		&corev1.Pod{}, &corev1.PersistentVolumeClaim{}, &kubevirtv1.VirtualMachineInstance{}, &kubevirtv1.VirtualMachineInstanceMigration{},
		objectOf(dataVolumeKind), objectOf(volumeSnapshotKind),
	} {
		controller.Watches(kind, wholeNamespace)
	}
	if err := controller.Complete(reconcile.Func(n.reconcile)); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var done sync.WaitGroup
	done.Go(func() {
		defer log.Close()
		fmt.Fprintln(log, "ended:", m.Start(running))
	})
	n.stop = func() {
		stop()
		done.Wait()
	}
	p.stops = append(p.stops, n.stop)
	return n, nil
}

// Stop leaves the Node objects, and every pod as it is.
func (n *Nodes) Stop() { n.stop() }

// reconcile takes every object of a namespace one step further.
func (n *Nodes) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pods corev1.PodList
	var instances kubevirtv1.VirtualMachineInstanceList
	in := client.InNamespace(request.Namespace)
	if err := errors.Join(n.cache.List(ctx, &pods, in, client.HasLabels{kubevirtv1.AppLabel}), n.cache.List(ctx, &instances, in)); err != nil {
		return reconcile.Result{}, err
	}
	errs := []error{n.provision(ctx, in)}
	for _, vmi := range instances.Items {
		errs = append(errs, n.handle(ctx, &vmi))
	}
	for _, pod := range pods.Items {
		errs = append(errs, n.runPod(ctx, &pod, launchedFor(&pod, instances.Items)))
	}
	if _, held := n.held.Load(request.Namespace); held && errors.Join(errs...) == nil {
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil // no event tells of the release
	}
	return reconcile.Result{}, errors.Join(errs...)
}

// edit writes a change as a JSON patch. An update would drop the fields that are newer than our types, and a merge
// patch the nulls in conditions, which virt-controller tests for in its own patches.
func edit[T client.Object](ctx context.Context, c client.Client, object T, subresource string, change func()) error {
	before := object.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	operations, err := jsonpatch.CreatePatch(build.JSON(before), build.JSON(object))
	if err != nil {
		return err
	}
	unchanged := jsonpatch.NewOperation("replace", "/metadata/resourceVersion", before.GetResourceVersion())
	patch := client.RawPatch(types.JSONPatchType, build.JSON(append(operations, unchanged)))
	if subresource != "" {
		return client.IgnoreNotFound(c.SubResource(subresource).Patch(ctx, object, patch))
	}
	return client.IgnoreNotFound(c.Patch(ctx, object, patch))
}
