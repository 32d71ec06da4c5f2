package state_test

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const ns = "tenant"

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func storeOf(objects ...object.Object) *state.Store {
	store := state.New()
	for _, obj := range objects {
		store.Put(state.Summarize(obj))
	}
	return store
}

func usage(store *state.Store) (lines []state.Line) {
	store.Read(ns, func(view *state.View) { lines = view.Usage() })
	return lines
}

func decode(kind object.Kind, text string) object.Object {
	obj, err := kind.Type().Decode([]byte(text))
	if err != nil {
		panic(err)
	}
	return obj
}

var (
	names   = rapid.SampledFrom([]string{"a", "b", "c"})
	claims  = rapid.SampledFrom([]string{"d", "e", "f"})
	classes = rapid.SampledFrom([]string{"", "fast", "slow"})
	sizes   = rapid.SampledFrom([]string{"1Gi", "2Gi", "8Gi"})
)

func randomVM(t *rapid.T) build.VMBuilder {
	vm := build.VM(ns, names.Draw(t, "name")).Size(rapid.Uint32Range(1, 4).Draw(t, "cpus"), sizes.Draw(t, "memory")).
		Strategy(rapid.SampledFrom([]kubevirtv1.VirtualMachineRunStrategy{"Always", "Halted"}).Draw(t, "strategy")).
		Templates(build.PVC(ns, claims.Draw(t, "template"), classes.Draw(t, "class"), sizes.Draw(t, "size")))
	if rapid.Bool().Draw(t, "tpm") {
		vm.Instance().Domain.Devices.TPM = &kubevirtv1.TPMDevice{Persistent: new(true)}
	}
	switch rapid.IntRange(0, 2).Draw(t, "attachment") {
	case 0:
		return vm.Disk(claims.Draw(t, "claim"), build.Hotplug)
	case 1:
		return vm.Disk(claims.Draw(t, "claim"), build.ReadOnly)
	}
	return vm.Disk(claims.Draw(t, "claim"))
}

func randomObject(t *rapid.T) object.Object {
	switch rapid.IntRange(0, 10).Draw(t, "kind") {
	case 0:
		return build.Slim(randomVM(t).VMI())
	case 1:
		return build.Slim(build.PVC(ns, claims.Draw(t, "claim"), classes.Draw(t, "class"), sizes.Draw(t, "size")))
	case 2:
		pod := build.Pod(ns, "virt-launcher-"+names.Draw(t, "name"), "cpu", "1", "memory", sizes.Draw(t, "memory"))
		if rapid.Bool().Draw(t, "launcher") {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "VirtualMachineInstance", Name: names.Draw(t, "owner")}}
		}
		pod.Status.Phase = rapid.SampledFrom([]corev1.PodPhase{"Running", "Running", "Failed"}).Draw(t, "phase")
		return build.Slim(pod)
	case 6:
		pod := build.Pod(ns, "hp-volume-"+names.Draw(t, "name"), "cpu", "100m")
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Name: "virt-launcher-" + names.Draw(t, "owner")}}
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claims.Draw(t, "claim")},
		}}}
		return build.Slim(pod)
	case 7:
		return build.Slim(build.PVC(ns, "persistent-state-for-"+names.Draw(t, "name"), classes.Draw(t, "class"), "10Mi"))
	case 8:
		return decode(object.KindLimitRange, fmt.Sprintf(`{"metadata": {"namespace": %q, "name": "r"},
			"spec": {"limits": [{"type": "Container", "default": {"ephemeral-storage": %q}}]}}`, ns, sizes.Draw(t, "default")))
	case 3:
		return build.Slim(build.Quota(ns, names.Draw(t, "name"), "limits.cpu", "9", "memory", sizes.Draw(t, "memory"), "pods", "9", "count/pods", "9",
			"limits.ephemeral-storage", "9Gi", "requests.storage", "9Gi", "fast.storageclass.storage.k8s.io/requests.storage", "9Gi"))
	case 4:
		return decode(object.KindSetting, fmt.Sprintf(`{"metadata": {"name": %q}, "value": "%d"}`, object.SettingOverheadRatio, rapid.IntRange(0, 3).Draw(t, "ratio")))
	case 5:
		return decode(object.KindStorageClass, `{"metadata": {"name": "fast", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}`)
	}
	return build.Slim(randomVM(t).Obj())
}

// The running totals and indexes must be what a store that had only ever seen the present objects would have.
func TestHistoryLeavesNoTrace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store, present := state.New(), map[object.Ref]object.Object{}
		for range rapid.IntRange(10, 60).Draw(t, "steps") {
			obj := randomObject(t)
			ref := object.Ref{Kind: obj.Kind(), Name: obj.Metadata().Name}
			if rapid.IntRange(0, 3).Draw(t, "action") == 0 {
				store.Delete(state.Summarize(obj))
				delete(present, ref)
			} else {
				store.Put(state.Summarize(obj))
				present[ref] = obj
			}
		}
		var records []state.Record
		for _, obj := range present {
			records = append(records, state.Summarize(obj))
		}
		recounted := state.New()
		recounted.Put(records...)
		for name, other := range map[string]*state.Store{"recount": recounted, "fork": store.Fork(ns)} {
			if diff := cmp.Diff(usage(other), usage(store)); diff != "" {
				t.Fatalf("usage differs from a %s: %s", name, diff)
			}
		}
		store.Read(ns, func(got *state.View) {
			recounted.Read(ns, func(want *state.View) {
				for _, claim := range []string{"d", "e", "f"} {
					if diff := cmp.Diff(want.Holders(claim), got.Holders(claim)); diff != "" {
						t.Fatalf("holders of %s: %s", claim, diff)
					}
				}
			})
		})
	})
}

// A reservation must count for at least as much as the object will once it is stored.
func TestBudgetCoversWhatIsLaterStored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		store := storeOf(build.Slim(build.Quota(ns, "q", "limits.cpu", "9", "requests.storage", "9Gi")))
		for range rapid.IntRange(0, 20).Draw(t, "objects") {
			store.Put(state.Summarize(randomObject(t)))
		}
		reserved, asked := build.Slim(randomVM(t).Obj()), randomVM(t)
		asked.Name = "new"
		var budget []state.Line
		store.Read(ns, func(view *state.View) {
			view.Assume(object.KindVM, reserved.Metadata().Name, view.Claims(object.NewMachine(reserved)))
			budget = view.Budget(object.NewMachine(build.Slim(asked.Obj())))
		})
		store.Put(state.Summarize(reserved), state.Summarize(build.Slim(asked.Obj())))
		for i, stored := range usage(store) {
			if line := budget[i]; line.Used+line.Reserved+line.Requested < stored.Used {
				t.Fatalf("the budget was %+v, and then %d was used", line, stored.Used)
			}
		}
	})
}

func TestPodCharge(t *testing.T) {
	container := func(cpu string) corev1.Container {
		return corev1.Container{Resources: corev1.ResourceRequirements{Requests: build.Resources("cpu", cpu)}}
	}
	sidecar := container("200m")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	for name, tc := range map[string]struct {
		change func(*corev1.Pod)
		milli  int64
	}{
		"containers add up":      {func(p *corev1.Pod) { p.Spec.Containers = append(p.Spec.Containers, container("500m")) }, 1500},
		"a small init container": {func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{container("500m")} }, 1000},
		"a sidecar":              {func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{sidecar} }, 1200},
		"a large init container": {func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{sidecar, container("3")} }, 3200},
		"overhead":               {func(p *corev1.Pod) { p.Spec.Overhead = build.Resources("cpu", "250m") }, 1250},
		"pod-level resources":    {func(p *corev1.Pod) { p.Spec.Resources = new(container("4").Resources) }, 4000},
		"finished":               {func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, 0},
	} {
		pod := build.Pod(ns, "p", "cpu", "1")
		tc.change(pod)
		if got := usage(storeOf(build.Slim(build.Quota(ns, "q", "cpu", "9")), build.Slim(pod)))[0].Used; got != tc.milli {
			t.Errorf("%s: charged %dm, want %dm", name, got, tc.milli)
		}
	}
}

func TestPodOnALostNodeStopsCounting(t *testing.T) {
	pod := build.Pod(ns, "p", "cpu", "1")
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(time.Now().Add(time.Hour))), new(int64(3600))
	store := storeOf(build.Slim(build.Quota(ns, "q", "cpu", "9")), build.Slim(pod))
	for _, step := range []struct {
		after time.Duration
		milli int64
	}{{time.Hour, 1000}, {3 * time.Hour, 0}} {
		if store.Expire(time.Now().Add(step.after), time.Minute); usage(store)[0].Used != step.milli {
			t.Errorf("after %s: %+v, want %dm used", step.after, usage(store), step.milli)
		}
	}
}

func TestReplaceRemembersWhatWent(t *testing.T) {
	vm := build.VM(ns, "a").Disk("d")
	vm.UID = "uid-a"
	store := storeOf(build.Slim(vm.Obj()))
	store.Replace(object.KindVM, nil, 7)
	expect := func(remembered bool) {
		t.Helper()
		store.Read(ns, func(view *state.View) {
			if view.Deleted("uid-a") != remembered || len(view.RecentHolders("d")) == 1 != remembered || len(view.Holders("d")) > 0 || view.Version(object.KindVM) != 7 {
				t.Errorf("deleted %v, recent holders %v, holders %v", view.Deleted("uid-a"), view.RecentHolders("d"), view.Holders("d"))
			}
		})
	}
	expect(true)
	store.Expire(time.Now().Add(time.Hour), time.Minute)
	expect(false)
}

func TestAWeakenedHoldIsRemembered(t *testing.T) {
	vm := func() build.VMBuilder { return build.VM(ns, "a").Templates(build.PVC(ns, "d", "", "1Gi")) }
	for name, c := range map[string]struct {
		before, after build.VMBuilder
		want          int
	}{
		"the template stays":    {vm().Disk("d"), vm(), 1},
		"made read-only":        {vm().Disk("d"), vm().Disk("d", build.ReadOnly), 1},
		"made shareable":        {vm().Disk("d"), vm().Disk("d", build.Shareable), 1},
		"made writable":         {vm().Disk("d", build.ReadOnly), vm().Disk("d"), 0},
		"unchanged":             {vm().Disk("d"), vm().Disk("d").Running(), 0},
		"never attached at all": {vm(), build.VM(ns, "a"), 0},
	} {
		store := state.New()
		store.Put(state.Summarize(build.Slim(c.before.Obj())), state.Summarize(build.Slim(c.after.Obj())))
		store.Read(ns, func(view *state.View) {
			if got := view.RecentHolders("d"); len(got) != c.want {
				t.Errorf("%s: recent holders %v, want %d", name, got, c.want)
			}
		})
	}
}

func TestSumsSaturate(t *testing.T) {
	disks := make([]*corev1.PersistentVolumeClaim, 8192)
	for i := range disks {
		disks[i] = build.PVC(ns, fmt.Sprint("d", i), "", "1Pi")
	}
	huge := build.Slim(build.VM(ns, "huge").Templates(disks...).Obj())
	store := storeOf(build.Slim(build.Quota(ns, "q", "requests.storage", "1Ti")))
	store.Read(ns, func(view *state.View) {
		if line := view.Budget(object.NewMachine(huge))[0]; line.Requested <= line.Hard {
			t.Errorf("asked about: %+v", line)
		}
	})
	if store.Put(state.Summarize(huge)); usage(store)[0].Used <= 1<<50 {
		t.Errorf("stored: %+v", usage(store))
	}
	if store.Delete(state.Summarize(huge)); usage(store)[0].Used != 0 {
		t.Errorf("deleted: %+v", usage(store))
	}
}

func TestAPodGetsTheDefaultPriorityClass(t *testing.T) {
	quota := build.Quota(ns, "q", "pods", "9")
	quota.Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
		{ScopeName: "PriorityClass", Operator: "In", Values: []string{"gold"}},
	}}
	for isDefault, want := range map[bool]int64{true: 1, false: 0} {
		class := decode(object.KindPriorityClass, fmt.Sprintf(`{"metadata": {"name": "gold"}, "globalDefault": %t}`, isDefault))
		if got := usage(storeOf(build.Slim(quota), class, build.Slim(build.VM(ns, "a").Running().Obj())))[0].Used; got != want {
			t.Errorf("globalDefault %t: %d pods are counted, want %d", isDefault, got, want)
		}
	}
}

func TestOnlyKnownSettingsTellPlainKubeVirt(t *testing.T) {
	store := storeOf(decode(object.KindKubeVirt, `{"metadata": {"namespace": "kubevirt", "name": "kubevirt"}}`))
	for _, known := range []bool{false, true} {
		if known {
			store.Declare(object.KindSetting)
		}
		store.Read(ns, func(view *state.View) {
			if got := view.Cluster().PlainKubeVirt; got != known {
				t.Errorf("Settings known %t: plain KubeVirt %t", known, got)
			}
		})
	}
}
