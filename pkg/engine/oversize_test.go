package engine_test

import (
	"fmt"
	"testing"
	"time"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Storing and judging hold the store's lock, so their time must grow no faster than what a tenant can write.
func BenchmarkOversizedVM(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			vm := build.VM("ns", "huge").Running()
			for i := range n {
				name := fmt.Sprint("d", i)
				template := kubevirtv1.DataVolumeTemplateSpec{}
				template.Name = name
				vm.Spec.DataVolumeTemplates = append(vm.Spec.DataVolumeTemplates, template)
				vm.Instance().Volumes = append(vm.Instance().Volumes, kubevirtv1.Volume{Name: name, VolumeSource: kubevirtv1.VolumeSource{DataVolume: &kubevirtv1.DataVolumeSource{Name: name}}})
				vm.Instance().Domain.Devices.HostDevices = append(vm.Instance().Domain.Devices.HostDevices, kubevirtv1.HostDevice{DeviceName: name})
			}
			obj, store := build.Slim(vm.Obj()), state.New()
			store.Put(state.Summarize(build.Slim(build.Quota("ns", "q", "limits.cpu", "1", "requests.storage", "1Gi"))))
			for b.Loop() {
				store.Put(state.Summarize(obj))
				store.Read("ns", func(view *state.View) {
					request := engine.NewRequest(obj, obj)
					engine.Judge(config.Default(), view, request, time.Time{})
					request.Claims(view)
				})
			}
		})
	}
}
