package sandbox_test

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

func newVM(namespace, name string) *kubevirtv1.VirtualMachine {
	return &kubevirtv1.VirtualMachine{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: kubevirtv1.VirtualMachineSpec{
			RunStrategy: new(kubevirtv1.RunStrategyHalted),
			Template:    &kubevirtv1.VirtualMachineInstanceTemplateSpec{},
		},
	}
}

func TestCluster(t *testing.T) {
	ctx := t.Context()
	c, err := sandbox.Start(ctx, sandbox.Options{KubeVirt: "v1.5.2", Without: sandbox.MonitoringGroups})
	must.Succeed(t, err)
	config, err := c.Tenant(ctx, "blue", nil)
	must.Succeed(t, err)
	tenant, err := sandbox.NewClient(config)
	must.Succeed(t, err)

	t.Run("KubeVirt reports its version", func(t *testing.T) {
		var kubevirt kubevirtv1.KubeVirt
		must.Succeed(t, c.Client.Get(ctx, client.ObjectKey{Namespace: "harvester-system", Name: "kubevirt"}, &kubevirt))
		if got := kubevirt.Status.ObservedKubeVirtVersion; got != "v1.5.2" {
			t.Errorf("version = %q, want v1.5.2", got)
		}
	})
	t.Run("a group is left out until it is installed", func(t *testing.T) {
		const monitoring = "monitoring.coreos.com/v1"
		if _, err := c.Clientset.Discovery().ServerResourcesForGroupVersion(monitoring); !apierrors.IsNotFound(err) {
			t.Fatalf("discovery error = %v, want NotFound", err)
		}
		must.Succeed(t, c.InstallCRDs(ctx, sandbox.MonitoringGroups...))
		_, err := c.Clientset.Discovery().ServerResourcesForGroupVersion(monitoring)
		must.Succeed(t, err)
	})
	t.Run("a tenant is confined and the platform is not", func(t *testing.T) {
		must.Succeed(t, tenant.Create(ctx, newVM("blue", "own")))
		if err := tenant.Create(ctx, newVM("default", "foreign")); !apierrors.IsForbidden(err) {
			t.Errorf("error = %v, want Forbidden", err)
		}
		controller, err := sandbox.NewClient(c.As(sandbox.KubeVirtController))
		must.Succeed(t, err)
		must.Succeed(t, controller.Create(ctx, newVM("default", "foreign")))
	})
	t.Run("a VM's dependents are collected", func(t *testing.T) {
		vm := newVM("blue", "owner")
		must.Succeed(t, tenant.Create(ctx, vm))
		dependent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: "blue", Name: "dependent",
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(vm, kubevirtv1.VirtualMachineGroupVersionKind)},
		}}
		must.Succeed(t, c.Client.Create(ctx, dependent))
		must.Succeed(t, tenant.Delete(ctx, vm))
		must.Succeed(t, sandbox.Eventually(ctx, func(ctx context.Context) error {
			if err := c.Client.Get(ctx, client.ObjectKeyFromObject(dependent), dependent); !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("the dependent remains"), err)
			}
			return nil
		}))
	})
	t.Run("quota usage is computed", func(t *testing.T) {
		quota := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: "blue", Name: "quota"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceLimitsCPU: resource.MustParse("4")}},
		}
		must.Succeed(t, c.Client.Create(ctx, quota))
		must.Succeed(t, sandbox.Eventually(ctx, func(ctx context.Context) error {
			if err := c.Client.Get(ctx, client.ObjectKeyFromObject(quota), quota); err != nil || len(quota.Status.Used) == 0 {
				return errors.Join(errors.New("no usage"), err)
			}
			return nil
		}))
	})
	t.Run("a restart keeps address and data", func(t *testing.T) {
		before := c.APIServer().PID()
		must.Succeed(t, c.RestartAPIServer(ctx))
		if c.APIServer().PID() == before {
			t.Error("the API server is the same process")
		}
		must.Succeed(t, c.Client.Get(ctx, client.ObjectKey{Name: "blue"}, &corev1.Namespace{}))
	})

	must.Succeed(t, c.Close())
	if err := syscall.Kill(c.APIServer().PID(), 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the API server outlived Close: %v", err)
	}
	if _, err := os.Stat(c.Dir()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s outlived Close: %v", c.Dir(), err)
	}
}
