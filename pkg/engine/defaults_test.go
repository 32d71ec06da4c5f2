package engine_test

import (
	"fmt"
	"testing"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

func setting(name, value string) object.Object {
	return &object.Setting{Meta: object.Meta{Name: name}, Value: value}
}

// form has only limits, of 2 CPUs and 4Gi.
func form() build.VMBuilder {
	return newVM().With(func(spec *kubevirtv1.VirtualMachineInstanceSpec) {
		spec.TerminationGracePeriodSeconds, spec.Domain.Memory, spec.Domain.Resources.Requests = nil, nil, nil
	})
}

func withGPU(spec *kubevirtv1.VirtualMachineInstanceSpec) {
	spec.Domain.Devices.GPUs = append(spec.Domain.Devices.GPUs, kubevirtv1.GPU{Name: "gpu", DeviceName: "example.com/gpu"})
}

func TestApplyDefaultsDoesWhatTheMutatorsWould(t *testing.T) {
	dedicated := func(spec *kubevirtv1.VirtualMachineInstanceSpec) { spec.Domain.CPU.DedicatedCPUPlacement = true }
	smallGuest := func(spec *kubevirtv1.VirtualMachineInstanceSpec) {
		spec.Domain.Memory = newVM().Size(1, "1Gi").Instance().Domain.Memory
	}
	reserving := func(amount string) build.VMBuilder { return form().Annotate(object.AnnotationReservedMemory, amount) }
	hotpluggable := func(vm build.VMBuilder) build.VMBuilder {
		return vm.With(smallGuest).Annotate(object.AnnotationHotplug, "TRUE")
	}
	guestless := newVM().With(withGPU).With(func(spec *kubevirtv1.VirtualMachineInstanceSpec) { spec.Domain.Memory = nil })
	older := newVM().With(smallGuest)
	plain := &object.KubeVirt{Meta: object.Meta{Namespace: "kubevirt", Name: "kubevirt"}}
	preferring := form()
	preferring.Spec.Preference = &kubevirtv1.PreferenceMatcher{Name: "windows"}

	for name, c := range map[string]struct {
		vm           build.VMBuilder
		old, cluster object.Object
		config       string
		// want is the guest's memory, the requests of CPU and memory, and the grace period.
		want string
	}{
		"ordinary":             {vm: form(), want: "4Gi 125m 2730Mi 120"},
		"Harvester 1.8":        {vm: form(), cluster: setting(object.SettingOvercommit, `{"cpu":1000,"memory":150}`), want: "4Gi 200m 2730Mi 120"},
		"reserved":             {vm: reserving("256Mi"), want: "3840Mi 125m 2730Mi 120"},
		"ratio off":            {vm: form(), cluster: setting(object.SettingOverheadRatio, "0"), want: "3996Mi 125m 2730Mi 120"},
		"dedicated":            {vm: reserving("256Mi").With(dedicated), want: "3840Mi 2 4Gi 120"},
		"GPU":                  {vm: reserving("256Mi").With(withGPU), want: "3840Mi 125m 3840Mi 120"},
		"guest overwritten":    {vm: form().With(smallGuest), want: "4Gi 125m 2730Mi 120"},
		"hotplug keeps guest":  {vm: hotpluggable(form()), want: "1Gi 125m 2730Mi 120"},
		"hotplug and a GPU":    {vm: hotpluggable(reserving("256Mi")).With(withGPU), want: "1Gi 125m 768Mi 120"},
		"malformed annotation": {vm: reserving("lots"), want: "0 125m 0 120"},
		"reserved too large":   {vm: reserving("4Gi"), want: "0 125m 0 120"},
		"no limits":            {vm: form().With(func(s *kubevirtv1.VirtualMachineInstanceSpec) { s.Domain.Resources.Limits = nil }), want: "0 0 0 120"},
		"grace setting":        {vm: form(), cluster: setting(object.SettingGracePeriod, "45"), want: "4Gi 125m 2730Mi 45"},
		"grace given":          {vm: form().Grace(0), want: "4Gi 125m 2730Mi 0"},

		"update of something else":      {vm: older, old: slim(older), want: "1Gi 125m 2730Mi 120"},
		"update of a limit":             {vm: older, old: slim(newVM().Size(1, "4Gi")), want: "4Gi 125m 2730Mi 120"},
		"update of an older VM's GPU":   {vm: newVM().With(withGPU), old: slim(newVM().With(withGPU)), want: "4Gi 125m 4Gi 120"},
		"the same without guest memory": {vm: guestless, old: slim(guestless), want: "0 125m 2730Mi 120"},
		"plain KubeVirt":                {vm: form(), cluster: plain, want: "0 0 0 120"},
		"plain KubeVirt, with a range":  {vm: form(), cluster: plain, config: "rules: {vm-grace-period: {maxSeconds: 60}}", want: "0 0 0 60"},
		"plain KubeVirt, a preference":  {vm: preferring, cluster: plain, want: "0 0 0 unset"},
		"plain KubeVirt, an older VM":   {vm: form(), old: slim(form()), cluster: plain, want: "0 0 0 unset"},
		"plain KubeVirt, rule disabled": {vm: form(), cluster: plain, config: "mode: disabled", want: "0 0 0 unset"},
	} {
		store, vm := clusterOf(), slim(c.vm)
		if c.cluster != nil {
			store = clusterOf(c.cluster)
		}
		store.Read(namespace, func(view *state.View) { engine.ApplyDefaults(parse(c.config), view, vm, c.old) })
		spec, grace := object.NewMachine(vm).Spec, "unset"
		if seconds := spec.TerminationGracePeriodSeconds; seconds != nil {
			grace = fmt.Sprint(*seconds)
		}
		requests := spec.Domain.Resources.Requests
		got := fmt.Sprintf("%s %s %s %s", object.FormatBytes(spec.Domain.GuestMemory().Guest.OrZero()),
			object.FormatMilli(requests["cpu"].MilliOrZero()), object.FormatBytes(requests["memory"].OrZero()), grace)
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestHarvestersMutationByVersion(t *testing.T) {
	noTopology := func() build.VMBuilder {
		return form().With(func(spec *kubevirtv1.VirtualMachineInstanceSpec) { spec.Domain.CPU = &kubevirtv1.CPU{} })
	}
	imported := func() build.VMBuilder {
		return newVM().Label("migration", "m").Label("plan", "p").Label("vmID", "1").
			With(func(spec *kubevirtv1.VirtualMachineInstanceSpec) {
				spec.Domain.Resources = kubevirtv1.ResourceRequirements{}
			})
	}
	manual := func() build.VMBuilder { return newVM().Strategy(kubevirtv1.RunStrategyManual) }
	halted := slim(newVM().Strategy(kubevirtv1.RunStrategyHalted))
	cores := func(vm *object.VM) string { return fmt.Sprint(vm.Spec.Template.Spec.Domain.CPU.Cores) }
	limit := func(vm *object.VM) string { return string(vm.Spec.Template.Spec.Domain.Resources.Limits["cpu"]) }
	strategy := func(vm *object.VM) string { return vm.Spec.RunStrategy }
	for name, c := range map[string]struct {
		version string
		vm      build.VMBuilder
		old     object.Object
		read    func(*object.VM) string
		want    string
	}{
		"1.7 fills in the topology":          {"v1.7.0", noTopology(), nil, cores, "1"},
		"1.6 does not":                       {"v1.6.1", noTopology(), nil, cores, "0"},
		"1.8 limits Forklift's VMs":          {"v1.8.0", imported(), nil, limit, "2"},
		"1.7 does not":                       {"v1.7.3", imported(), nil, limit, ""},
		"a halted VM is made to run":         {"v1.7.3", manual(), halted, strategy, "RerunOnFailure"},
		"or to do what it did when it ran":   {"v1.7.3", manual().Annotate("harvesterhci.io/vmRunStrategy", "Always"), halted, strategy, "Always"},
		"a new VM keeps the strategy it has": {"v1.7.3", manual(), nil, strategy, "Manual"},
	} {
		vm := slim(c.vm)
		clusterOf(setting("server-version", c.version)).Read(namespace, func(view *state.View) { engine.ApplyDefaults(parse(""), view, vm, c.old) })
		if got := c.read(vm.(*object.VM)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
