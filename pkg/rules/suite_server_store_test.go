package rules_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const userRoles = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: User, name: ` + Tenant + `}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: administrator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: User, name: ` + Administrator + "}]"

func storeAll(t *testing.T, cluster *sandbox.Cluster, cases []Case) {
	must.Succeed(t, cluster.Apply(t.Context(), userRoles))
	must.Succeed(t, store(t.Context(), cluster, Shared()))
	errs, slots := make([]error, len(cases)), make(chan struct{}, 8)
	var wg sync.WaitGroup
	for i, c := range cases {
		slots <- struct{}{}
		wg.Go(func() {
			if err := store(t.Context(), cluster, c.Stored()); err != nil {
				errs[i] = fmt.Errorf("%s: %w", c, err)
			}
			<-slots
		})
	}
	wg.Wait()
	must.Succeed(t, errors.Join(errs...))
}

// store takes quotas last, or Kubernetes would hold the other objects to them.
func store(ctx context.Context, cluster *sandbox.Cluster, objects []client.Object) error {
	for _, quotas := range []bool{false, true} {
		for _, obj := range objects {
			if wanted := Unstructured(obj); (object.Kind(wanted.GetKind()) == object.KindQuota) == quotas {
				if err := create(ctx, cluster, wanted); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func create(ctx context.Context, cluster *sandbox.Cluster, obj *unstructured.Unstructured) error {
	if err := adopt(ctx, cluster, obj); err != nil {
		return err
	}
	kind := object.Kind(obj.GetKind())
	status, _, _ := unstructured.NestedMap(obj.Object, "status")
	err := cluster.Client.Create(ctx, obj)
	switch {
	case kind == object.KindNamespace:
		return client.IgnoreAlreadyExists(err)
	case err == nil && len(status) > 0 && (kind == object.KindVM || kind == object.KindPod || kind == object.KindPVC):
		obj.Object["status"] = status
		return cluster.Client.Status().Update(ctx, obj)
	}
	return err
}

// adopt puts in the owners' real UIDs, without which the garbage collector would take the object.
func adopt(ctx context.Context, cluster *sandbox.Cluster, obj *unstructured.Unstructured) error {
	owners := obj.GetOwnerReferences()
	for i, ref := range owners {
		owner := &unstructured.Unstructured{}
		owner.SetAPIVersion(ref.APIVersion)
		owner.SetKind(ref.Kind)
		if err := cluster.Client.Get(ctx, client.ObjectKey{Namespace: obj.GetNamespace(), Name: ref.Name}, owner); err != nil {
			return err
		}
		owners[i].UID = owner.GetUID()
	}
	obj.SetOwnerReferences(owners)
	return nil
}

func applySettings(t *testing.T, cluster *sandbox.Cluster, settings Settings) {
	for _, setting := range settings.HarvesterSettings() {
		must.Succeed(t, cluster.Apply(t.Context(), string(build.JSON(setting))))
	}
}
