package launcher_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

type spec = kubevirtv1.VirtualMachineInstanceSpec

const (
	mi, gi = object.Mi, object.Gi
	// The overhead of the ordinary VM, 2 CPUs and 4Gi, at ratio 1.5 and with the ratio off.
	ordinaryOverhead = 442497017
	ordinaryBase     = 276*mi + 5591041
)

func cluster(t *testing.T, version, configuration string, ratio float64) *launcher.Cluster {
	t.Helper()
	kubevirt, err := object.KindKubeVirt.Type().Decode([]byte(
		`{"spec": {"configuration": {` + configuration + `}}, "status": {"observedKubeVirtVersion": "` + version + `"}}`))
	if err != nil {
		t.Fatal(err)
	}
	return launcher.NewCluster(kubevirt.(*object.KubeVirt), ratio)
}

func ordinary() build.VMBuilder { return build.VM("ns", "vm") }

func shape(vm build.VMBuilder) launcher.Shape {
	return launcher.ShapeOf(object.NewMachine(build.Slim(vm.Obj())))
}

func dedicated(cpus uint32, memory string) build.VMBuilder {
	return ordinary().Size(cpus, memory).With(func(s *spec) {
		s.Domain.CPU.DedicatedCPUPlacement = true
		s.Domain.Resources.Requests = s.Domain.Resources.Limits
	})
}

// topologyOnly is what Harvester's own estimate passes to KubeVirt's formula.
func topologyOnly(cpus uint32) build.VMBuilder {
	return ordinary().With(func(s *spec) { s.Domain = kubevirtv1.DomainSpec{CPU: &kubevirtv1.CPU{Cores: cpus}} })
}

func TestWorkedExamples(t *testing.T) {
	gpu := ordinary().Size(8, "16Gi").Reserve("256Mi").With(func(s *spec) {
		s.Domain.Devices.GPUs = []kubevirtv1.GPU{{Name: "gpu", DeviceName: "nvidia.com/A10"}}
		s.Domain.Resources.Requests["memory"] = *s.Domain.Memory.Guest
	})
	for _, tc := range []struct {
		name, version           string
		vm                      build.VMBuilder
		overhead, memory, milli int64
	}{
		{"estimate", "v1.6.0", topologyOnly(2), 434109976, 0, 0},
		{"estimate on KubeVirt 1.5", "1.5.2-150700.3.5.2", topologyOnly(2), 408944760, 0, 0},
		{"estimate on KubeVirt 1.4", "v1.4.0", topologyOnly(2), 393216000, 0, 0},
		{"estimate for 4 CPUs", "v1.8.4", topologyOnly(4), 9049210784 - 8*gi, 0, 0},
		{"estimate for 8 CPUs", "v1.8.4", topologyOnly(8), 17689476808 - 16*gi, 0, 0},
		{"ordinary", "v1.6.0", ordinary(), ordinaryOverhead, 4797464313, 2015},
		{"ordinary on an unknown version", "", ordinary(), ordinaryOverhead, 4797464313, 2015},
		{"dedicated", "v1.7.0", dedicated(4, "8Gi"), 641729008, 9291663600, 4015},
		// 292Mi, half as much again, and then the 100Mi for pinning.
		{"dedicated on KubeVirt 1.5", "v1.5.0", dedicated(4, "8Gi"), 392*mi + 153092000, 8*gi + 392*mi + 153092000 + 60e6, 4015},
		{"GPU", "v1.8.4", gpu, 2169765592, 19409634776, 8015},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := cluster(t, tc.version, "", 1.5)
			if got := c.Overhead(shape(tc.vm), 1.5); got != tc.overhead {
				t.Errorf("overhead = %d, want %d", got, tc.overhead)
			}
			pod := new(c.Launcher(shape(tc.vm), &launcher.Namespace{})).Charge()
			if tc.memory != 0 && (pod["limits.memory"] != tc.memory || pod["limits.cpu"] != tc.milli) {
				t.Errorf("limits = %d bytes and %dm, want %d and %dm", pod["limits.memory"], pod["limits.cpu"], tc.memory, tc.milli)
			}
		})
	}
}

func TestOverheadOfFeatures(t *testing.T) {
	probe := &kubevirtv1.Probe{Handler: kubevirtv1.Handler{Exec: &corev1.ExecAction{}}}
	c := cluster(t, "v1.8.4", "", 1)
	for name, tc := range map[string]struct {
		change func(*spec)
		adds   int64
	}{
		"nothing":      {func(*spec) {}, 0},
		"no graphics":  {func(s *spec) { s.Domain.Devices.AutoattachGraphicsDevice = new(false) }, -32 * mi},
		"arm64":        {func(s *spec) { s.Architecture = "arm64" }, 128 * mi},
		"TPM":          {func(s *spec) { s.Domain.Devices.TPM = &kubevirtv1.TPMDevice{} }, 53 * mi},
		"disabled TPM": {func(s *spec) { s.Domain.Devices.TPM = &kubevirtv1.TPMDevice{Enabled: new(false)} }, 0},
		"SEV":          {func(s *spec) { s.Domain.LaunchSecurity = &kubevirtv1.LaunchSecurity{SEV: &kubevirtv1.SEV{}} }, 256 * mi},
		"exec probes":  {func(s *spec) { s.LivenessProbe, s.ReadinessProbe = probe, probe }, 120 * mi},
		"topology":     {func(s *spec) { s.Domain.CPU.Sockets, s.Domain.CPU.Threads = 2, 2 }, 6 * 8 * mi},
		"SR-IOV": {func(s *spec) {
			s.Domain.Devices.Interfaces = []kubevirtv1.Interface{{InterfaceBindingMethod: kubevirtv1.InterfaceBindingMethod{SRIOV: &kubevirtv1.InterfaceSRIOV{}}}}
		}, gi},
		"downward metrics": {func(s *spec) {
			s.Volumes = []kubevirtv1.Volume{{VolumeSource: kubevirtv1.VolumeSource{DownwardMetrics: &kubevirtv1.DownwardMetricsVolumeSource{}}}}
		}, mi},
	} {
		if got := c.Overhead(shape(ordinary().With(tc.change)), 1) - ordinaryBase; got != tc.adds {
			t.Errorf("%s adds %d, want %d", name, got, tc.adds)
		}
	}
}

func TestPods(t *testing.T) {
	const request, limit = 2730*mi + ordinaryBase, 4*gi + ordinaryBase
	guestOnly := ordinary().With(func(s *spec) { s.Domain.Resources = kubevirtv1.ResourceRequirements{} })
	const overcommitted = `"developerConfiguration": {"memoryOvercommit": 200}`
	hooked := ordinary()
	hooked.Spec.Template.ObjectMeta.Annotations = map[string]string{object.AnnotationHookSidecars: `[{}, {}]`}
	for name, tc := range map[string]struct {
		vm                     build.VMBuilder
		version, configuration string
		namespace              launcher.Namespace
		want                   map[string]int64
	}{
		"ordinary": {vm: ordinary(), want: map[string]int64{
			"pods": 1, "requests.cpu": 130, "requests.memory": request + 35e6, "limits.memory": limit + 60e6, "requests.ephemeral-storage": 50e6,
		}},
		"console log off in the cluster": {vm: ordinary(), configuration: `"virtualMachineOptions": {"disableSerialConsoleLog": {}}`,
			want: map[string]int64{"limits.cpu": 2000, "limits.memory": limit}},
		"console off in the VM": {vm: ordinary().With(func(s *spec) { s.Domain.Devices.AutoattachSerialConsole = new(false) }),
			want: map[string]int64{"limits.cpu": 2000}},
		"console log resized": {vm: ordinary(), configuration: `"supportContainerResources": [{"type": "guest-console-log", "resources": {"limits": {"cpu": "50m"}}}]`,
			want: map[string]int64{"limits.cpu": 2050, "limits.memory": limit + 60e6}},
		"container disk": {vm: ordinary().With(func(s *spec) {
			s.Volumes = []kubevirtv1.Volume{{VolumeSource: kubevirtv1.VolumeSource{ContainerDisk: &kubevirtv1.ContainerDiskSource{}}}}
		}), want: map[string]int64{"requests.cpu": 131, "limits.cpu": 2025, "limits.memory": limit + 100e6}},
		"virtiofs":            {vm: ordinary().Virtiofs("share"), want: map[string]int64{"requests.cpu": 140, "limits.cpu": 2115, "limits.memory": limit + 140e6}},
		"hooks have no limit": {vm: hooked, want: map[string]int64{"limits.cpu": 2015}},
		"hooks of a pinned VM": {vm: build.Edit(hooked.Obj()).With(func(s *spec) { s.Domain.CPU.DedicatedCPUPlacement = true }),
			want: map[string]int64{"requests.cpu": 2415, "limits.cpu": 2415}},
		"isolated emulator and IO threads": {vm: dedicated(4, "8Gi").With(func(s *spec) {
			s.Domain.CPU.IsolateEmulatorThread = true
			s.Domain.IOThreads = &kubevirtv1.DiskIOThreads{SupplementalPoolThreadCount: new(uint32(2))}
		}), want: map[string]int64{"limits.cpu": 7015}},
		"overcommitted overhead": {vm: ordinary().With(func(s *spec) { s.Domain.Resources.OvercommitGuestOverhead = true }),
			want: map[string]int64{"requests.memory": 2730*mi + 35e6, "limits.memory": limit + 60e6}},
		"huge pages": {vm: ordinary().With(func(s *spec) {
			s.Domain.Memory = &kubevirtv1.Memory{Guest: new(resource.MustParse("2Gi")), Hugepages: &kubevirtv1.Hugepages{PageSize: "2Mi"}}
		}), want: map[string]int64{"requests.hugepages-2Mi": 2 * gi, "requests.memory": 682*mi + ordinaryBase + 35e6, "limits.memory": 2*gi + ordinaryBase + 60e6}},
		"no resources": {vm: guestOnly, want: map[string]int64{"requests.cpu": 205, "requests.memory": 4*gi + 276*mi + 35e6, "limits.cpu": 15}},
		"no resources on 1.6, whose page tables follow the default request": {vm: guestOnly, version: "v1.6.0",
			want: map[string]int64{"requests.memory": 4*gi + 276*mi + 8388609 + 35e6}},
		"no resources on 1.6.3, as on 1.6.0": {vm: guestOnly, version: "v1.6.3", configuration: overcommitted,
			want: map[string]int64{"requests.memory": 2*gi + 276*mi + 4194304 + 35e6}},
		"no resources on 1.6.2, whose page tables follow the guest": {vm: guestOnly, version: "v1.6.2", configuration: overcommitted,
			want: map[string]int64{"requests.memory": 2*gi + 276*mi + 8388609 + 35e6}},
		"no resources on 1.6.4, which has no page tables for them": {vm: guestOnly, version: "v1.6.4", configuration: overcommitted,
			want: map[string]int64{"requests.memory": 2*gi + 276*mi + 35e6}},
		"limits derived for a quota": {vm: guestOnly, namespace: launcher.Namespace{LimitsCPU: true, LimitsMemory: true},
			want: map[string]int64{"limits.cpu": 2015, "limits.memory": 2*(4*gi+276*mi) + 60e6}},
		"limit factor of the namespace": {vm: guestOnly,
			namespace: launcher.Namespace{LimitsMemory: true, Labels: map[string]string{"alpha.kubevirt.io/auto-memory-limits-ratio": "1.5"}},
			want:      map[string]int64{"limits.memory": (4*gi+276*mi)*3/2 + 60e6}},
		"no limits derived on 1.4": {vm: guestOnly, version: "v1.4.0", namespace: launcher.Namespace{LimitsCPU: true}, want: map[string]int64{"limits.cpu": 15}},
		"CPU limit by selector": {vm: guestOnly, configuration: `"autoCPULimitNamespaceLabelSelector": {"matchLabels": {"a": "b"}}`,
			namespace: launcher.Namespace{Labels: map[string]string{"a": "b"}}, want: map[string]int64{"limits.cpu": 2015}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := new(cluster(t, tc.version, tc.configuration, 1).Launcher(shape(tc.vm), &tc.namespace)).Charge()
			got := map[string]int64{}
			for resource := range tc.want {
				got[resource] = pod[resource]
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
