package engine_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// The command line can override these: go test -rapid.seed=0 -rapid.checks=100000
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// updater judges updates of one stored object, in random surroundings and with every rule denying.
type updater func(obj object.Object) engine.Verdict

func drawUpdater(t *rapid.T, stored object.Object) updater {
	cfg, store := drawStrictConfig(t), clusterOf(append(drawSurroundings(t), stored)...)
	if judge(cfg, store, stored, nil).Allowed() {
		t.Fatal("the stored object breaks no rule")
	}
	return func(obj object.Object) engine.Verdict {
		verdict := judge(cfg, store, obj, stored)
		stored = obj
		store.Put(state.Summarize(obj))
		return verdict
	}
}

func (u updater) mustAdmit(t *rapid.T, obj object.Object) {
	if verdict := u(obj); !verdict.Allowed() {
		t.Fatalf("trapped: %s", verdict.Message())
	}
}

func (u updater) mustDeny(t *rapid.T, obj object.Object, rule string) {
	if message := u(obj).Message(); !strings.Contains(message, "["+rule+"]") {
		t.Fatalf("want a denial by %s, got %q", rule, message)
	}
}

type edit func(*rapid.T, build.VMBuilder)

var harmless = map[string]edit{
	"stop":            func(_ *rapid.T, vm build.VMBuilder) { vm.Strategy(kubevirtv1.RunStrategyHalted) },
	"stop by request": func(_ *rapid.T, vm build.VMBuilder) { vm.Request(kubevirtv1.StopRequest) },
	"restart": func(_ *rapid.T, vm build.VMBuilder) {
		// KubeVirt restarts only what runs.
		if vm.Status.Created && *vm.Spec.RunStrategy != kubevirtv1.RunStrategyHalted {
			vm.Request(kubevirtv1.StopRequest, kubevirtv1.StartRequest)
		}
	},
	"status write": func(t *rapid.T, vm build.VMBuilder) {
		vm.Status.Created, vm.Status.PrintableStatus = rapid.Bool().Draw(t, "created"), kubevirtv1.VirtualMachineStatusStopped
		if vm.Status.Created {
			vm.Status.PrintableStatus = oneOf(t, "status", kubevirtv1.VirtualMachineStatusRunning, kubevirtv1.VirtualMachineStatusMigrating)
		}
	},
	"detach": detach,
	"hot-unplug": func(t *rapid.T, vm build.VMBuilder) {
		vm.Status.VolumeRequests = []kubevirtv1.VirtualMachineVolumeRequest{{RemoveVolumeOptions: &kubevirtv1.RemoveVolumeOptions{Name: oneOf(t, "volume", claims...)}}}
	},
	"fewer CPUs": func(_ *rapid.T, vm build.VMBuilder) {
		domain := &vm.Instance().Domain
		domain.CPU.Cores, domain.Resources.Limits["cpu"], domain.Resources.Requests["cpu"] = 1, resource.MustParse("1"), resource.MustParse("62m")
	},
	"less memory": func(_ *rapid.T, vm build.VMBuilder) {
		domain := &vm.Instance().Domain
		reserved := domain.Resources.Limits.Memory().Value() - domain.Memory.Guest.Value()
		domain.Resources.Limits["memory"], domain.Resources.Requests["memory"] = resource.MustParse("2Gi"), resource.MustParse("1365Mi")
		domain.Memory.Guest = resource.NewQuantity(2*object.Gi-reserved, resource.BinarySI)
	},
	"smaller disks": func(_ *rapid.T, vm build.VMBuilder) {
		vm.Annotate(object.AnnotationClaimTemplates, strings.ReplaceAll(vm.Annotations[object.AnnotationClaimTemplates], "50Gi", "20Gi"))
	},
	"metadata edit":     func(_ *rapid.T, vm build.VMBuilder) { vm.Label("team", "shop").Annotate("note", "edited") },
	"finalizer removal": func(_ *rapid.T, vm build.VMBuilder) { vm.Finalizers = nil },
	"deletion":          func(_ *rapid.T, vm build.VMBuilder) { vm.DeletionTimestamp = new(metav1.Unix(1, 0)) },
	"Harvester fills the grace period": func(_ *rapid.T, vm build.VMBuilder) {
		if vm.Instance().TerminationGracePeriodSeconds == nil {
			vm.Grace(120)
		}
	},
}

// detach removes a volume, and perhaps the templates that no volume uses any more, as the UI does.
func detach(t *rapid.T, vm build.VMBuilder) {
	if volumes := vm.Instance().Volumes; len(volumes) > 0 {
		vm.Detach(volumes[rapid.IntRange(0, len(volumes)-1).Draw(t, "volume")].Name)
	}
	var templates []*corev1.PersistentVolumeClaim
	if rapid.Bool().Draw(t, "with its template") && json.Unmarshal([]byte(vm.Annotations[object.AnnotationClaimTemplates]), &templates) == nil {
		vm.Templates(slices.DeleteFunc(templates, func(template *corev1.PersistentVolumeClaim) bool {
			return !slices.ContainsFunc(vm.Instance().Volumes, func(v kubevirtv1.Volume) bool {
				return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == template.Name
			})
		})...)
	}
}

func TestAViolatingVMIsNeverTrapped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vm := drawViolatingVM(t)
		update := drawUpdater(t, slim(vm))
		for range 6 {
			harmless[keyOf(t, "update", harmless)](t, vm)
			update.mustAdmit(t, slim(vm))
		}
	})
}

func TestAViolatingInstanceIsNeverTrapped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vm := drawViolatingVM(t)
		vmi := vm.VMI()
		update := drawUpdater(t, build.Slim(vmi))
		for range 4 {
			switch name := oneOf(t, "update", "force stop", "migration", "status write", "metadata edit", "deletion", "detach", "fewer CPUs", "less memory"); name {
			case "force stop":
				vm.Grace(oneOf[int64](t, "seconds", 0, 1, 9999))
			case "migration":
				vm.Instance().NodeSelector = map[string]string{"kubernetes.io/hostname": "node-2"}
			case "status write":
				vmi.Status.Phase = oneOf(t, "phase", kubevirtv1.Running, kubevirtv1.Failed)
			case "metadata edit":
				vmi.Labels = map[string]string{"team": "shop"}
			case "deletion":
				vmi.DeletionTimestamp = new(metav1.Unix(1, 0))
			default:
				harmless[name](t, vm)
			}
			vmi.Spec = *vm.Instance()
			update.mustAdmit(t, build.Slim(vmi))
		}
	})
}

func TestAViolatingImageIsNeverTrapped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stored := drawViolatingImage(t)
		update, image := drawUpdater(t, stored), *stored
		switch oneOf(t, "update", "metadata edit", "status write", "deletion", "defaults filled in") {
		case "metadata edit":
			image.Labels = map[string]string{"team": "shop"}
		case "status write":
			image.Status.StorageClassName = "longhorn-image"
		case "deletion":
			image.DeletionTimestamp = "2026-01-01T00:00:00Z"
		default:
			class, _ := stored.Class()
			image.Spec.Backend, image.Spec.TargetStorageClassName = stored.Backend(), class
			image.Annotations = map[string]string{object.AnnotationImageClass: class}
		}
		update.mustAdmit(t, &image)
	})
}

// The twins show that the properties above do not hold merely because updates go unjudged.

func TestWorseningAMachineIsDenied(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vm, as := drawViolatingVM(t), slim
		worse := faults[keyOf(t, "worse", faults)]
		if oneOf(t, "grow instead", false, false, true) {
			worse = fault{"vm-quota", func(vm build.VMBuilder) { vm.Size(32, "16Gi").Strategy(kubevirtv1.RunStrategyAlways) }}
		}
		// On an instance, a new grace period is a force stop.
		if worse.rule != "vm-grace-period" && rapid.Bool().Draw(t, "instance") {
			as = func(vm build.VMBuilder) object.Object { return build.Slim(vm.VMI()) }
		}
		update := drawUpdater(t, as(vm))
		worse.apply(vm)
		update.mustDeny(t, as(vm), worse.rule)
	})
}

func TestWorseningAnImageIsDenied(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stored := drawViolatingImage(t)
		update, image := drawUpdater(t, stored), *stored
		if rapid.Bool().Draw(t, "change the backend") {
			image.Spec.Backend = cmp.Or(map[string]string{object.BackendCDI: object.BackendBackingImage}[stored.Backend()], object.BackendCDI)
		} else {
			image.Spec.TargetStorageClassName = "never-existed"
		}
		update.mustDeny(t, &image, "image-backend")
	})
}
