package harvester

import (
	"fmt"
	"strings"
	"testing"
)

func TestAdmit(t *testing.T) {
	const (
		limited = "resources: {limits: {memory: 1Gi}}"
		sized   = "cpu: {cores: 1}, " + limited
		hotplug = "harvesterhci.io/enableCPUAndMemoryHotplug: 'True'"
		reserve = "harvesterhci.io/reservedMemory: "
		claims  = "harvesterhci.io/volumeClaimTemplates: "
		volumes = "volumes: [{name: a, persistentVolumeClaim: {claimName: a}}, {name: b, persistentVolumeClaim: {claimName: b}}]"
	)
	for _, c := range []struct{ annotations, domain, spec, want string }{
		{domain: sized},
		{domain: "memory: {guest: 1Gi}"},
		{domain: limited, want: "no domain.cpu"},
		{domain: limited, annotations: hotplug},
		{domain: "cpu: {cores: 1}", want: "neither guest memory nor a memory limit"},
		{domain: sized, annotations: reserve + "1014Mi"},
		{domain: sized, annotations: reserve + "1015Mi", want: "less than 10Mi"},
		{domain: sized, annotations: reserve + "much", want: "no amount"},
		{domain: sized + ", memory: {guest: 1Gi}", annotations: reserve + "1Mi"},
		{domain: sized + ", memory: {guest: 1Gi}", annotations: reserve + "1Mi, " + hotplug, want: "exceed the limit"},
		{domain: sized, annotations: claims + `'[{"metadata":{"name":"a"}}]'`},
		{domain: sized, annotations: claims + "'[{}]'", want: "has no name"},
		{domain: sized, annotations: claims + "'['", want: "do not parse"},
		{domain: sized, spec: "terminationGracePeriodSeconds: 0"},
		{domain: sized, spec: "terminationGracePeriodSeconds: -1", want: "negative"},
		{domain: sized + ", devices: {disks: [{name: a}, {name: b, shareable: true}]}", spec: volumes},
		{domain: sized + ", devices: {disks: [{name: a, shareable: true}, {name: b}]}", spec: volumes, want: `shareable disk "a"`},
		{domain: sized + ", devices: {disks: [{name: c, cdrom: {bus: sata}}]}"},
		{domain: sized + ", devices: {disks: [{name: c, cdrom: {bus: scsi}}]}", want: "not on the SATA bus"},
	} {
		manifest := fmt.Sprintf("{metadata: {annotations: {%s}}, spec: {template: {spec: {domain: {%s}, %s}}}}", c.annotations, c.domain, c.spec)
		if err := Admit([]byte(manifest)); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", manifest, err, c.want)
		}
	}
}
