package platform_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/kubevirt"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/recording"
)

const quotaName = "q"

// ampleQuota bounds everything that is compared, and leaves room for any flow.
func (s *scene) ampleQuota() {
	s.t.Helper()
	s.addQuota(build.Quota(s.namespace, quotaName, "limits.cpu", "100", "limits.memory", "200Gi"))
}

// quotaFromFile adds the quota of the flow's file.
func (s *scene) quotaFromFile() {
	s.t.Helper()
	var quota corev1.ResourceQuota
	s.must(runtime.DefaultUnstructuredConverter.FromUnstructured(s.file("ResourceQuota", quotaName).Object, &quota))
	s.addQuota(&quota)
}

// addQuota also bounds, amply, what the quota leaves open, so that it is compared. Limits are not among that,
// because a bound on them changes KubeVirt's pods.
func (s *scene) addQuota(quota *corev1.ResourceQuota) {
	s.t.Helper()
	hard := build.Resources("requests.cpu", "100", "requests.memory", "200Gi", "requests.ephemeral-storage", "10Gi",
		"pods", "50", "count/pods", "50", "persistentvolumeclaims", "50", "requests.storage", "1Ti")
	maps.Copy(hard, quota.Spec.Hard)
	quota.Spec.Hard = hard
	s.must(platform.Client.Create(s.t.Context(), quota))
	await(s, quotaName, "counted", func(q *corev1.ResourceQuota) bool { return len(q.Status.Used) == len(hard) })
}

func (s *scene) editQuota(change func(*corev1.ResourceQuota)) {
	s.t.Helper()
	harvester := must.Value(sandbox.NewClient(platform.As(sandbox.Harvester)))
	quota := &corev1.ResourceQuota{}
	s.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		quota = &corev1.ResourceQuota{}
		if err := harvester.Get(s.t.Context(), client.ObjectKey{Namespace: s.namespace, Name: quotaName}, quota); err != nil {
			return err
		}
		change(quota)
		return harvester.Update(s.t.Context(), quota)
	}))
	await(s, quotaName, "in force", func(q *corev1.ResourceQuota) bool {
		return maps.Equal(usageOf(q.Status.Hard), usageOf(quota.Spec.Hard))
	})
}

var computeLimits = []corev1.ResourceName{corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory}

// fillQuota lowers the CPU and memory limits to what is used, so that to count a byte too many is to refuse.
func (s *scene) fillQuota() {
	s.t.Helper()
	s.editQuota(func(quota *corev1.ResourceQuota) {
		for _, resource := range computeLimits {
			quota.Spec.Hard[resource] = quota.Status.Used[resource]
		}
	})
}

// lend raises the quota for an instance's migration, as Harvester does, and returns the way to take it back.
func (s *scene) lend(vmi *instance, room ...string) (takeBack func()) {
	s.t.Helper()
	key, loan := "harvesterhci.io/migratingUID-"+string(vmi.UID), build.Resources(room...)
	var before corev1.ResourceList
	s.editQuota(func(quota *corev1.ResourceQuota) {
		before = quota.Spec.Hard.DeepCopy()
		metav1.SetMetaDataAnnotation(&quota.ObjectMeta, key, string(build.JSON(loan)))
		for resource, amount := range loan {
			amount.Add(before[resource])
			quota.Spec.Hard[resource] = amount
		}
	})
	return func() {
		s.editQuota(func(quota *corev1.ResourceQuota) {
			delete(quota.Annotations, key)
			quota.Spec.Hard = before
		})
	}
}

// countsAsCharged expects the add-on to count exactly the quota's status.used, which it returns.
func (s *scene) countsAsCharged(after string) recording.Usage {
	s.t.Helper()
	return s.countsInstead(after, nil, "")
}

// countsInstead is countsAsCharged but for some amounts, which must differ from the real ones.
func (s *scene) countsInstead(after string, instead recording.Usage, because string) recording.Usage {
	s.t.Helper()
	checkpoint := &recording.Checkpoint{After: after, Instead: instead, Because: because}
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	err := sandbox.Eventually(ctx, func(ctx context.Context) (err error) {
		if checkpoint.Used, err = s.usedAtRest(ctx); err != nil {
			return err
		}
		return checkpoint.Verify(ctx, platform.Cluster, s.namespace)
	})
	differs := false
	for resource, amount := range instead {
		differs = differs || checkpoint.Used[resource] != amount
	}
	if err != nil {
		s.t.Error(err)
	} else if instead != nil && !differs {
		s.t.Errorf("after %q the count is the real charge, although %s", after, because)
	}
	s.marks = append(s.marks, mark{recording.Step{Checkpoint: checkpoint}, time.Now()})
	return checkpoint.Used
}

// usedAtRest returns status.used once it has caught up with the pods and claims that have gone.
func (s *scene) usedAtRest(ctx context.Context) (recording.Usage, error) {
	var quota corev1.ResourceQuota
	var pods corev1.PodList
	var claims corev1.PersistentVolumeClaimList
	for _, list := range []client.ObjectList{&pods, &claims} {
		if err := platform.Client.List(ctx, list, client.InNamespace(s.namespace)); err != nil {
			return nil, err
		}
	}
	if err := platform.Client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: quotaName}, &quota); err != nil {
		return nil, err
	}
	used, existing := usageOf(quota.Status.Used), recording.Usage{"count/pods": int64(len(pods.Items)), "persistentvolumeclaims": int64(len(claims.Items)), "pods": 0}
	for _, pod := range pods.Items {
		if !kubevirt.Finished(&pod) {
			existing["pods"]++
		}
	}
	for resource, count := range existing {
		if used[resource] != count {
			return nil, fmt.Errorf("the quota's status has %d %s, but %d exist", used[resource], resource, count)
		}
	}
	return used, nil
}

func usageOf(resources corev1.ResourceList) recording.Usage {
	usage := recording.Usage{}
	for resource, amount := range resources {
		if usage[string(resource)] = amount.Value(); strings.HasSuffix(string(resource), "cpu") {
			usage[string(resource)] = amount.MilliValue()
		}
	}
	return usage
}

func (s *scene) raiseQuota(hard ...string) {
	s.t.Helper()
	s.editQuota(func(quota *corev1.ResourceQuota) { maps.Copy(quota.Spec.Hard, build.Resources(hard...)) })
}
