package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func document(format string, args ...any) string {
	return "---\n" + fmt.Sprintf(format, args...) + "\n"
}

func node(name, labels, spec string) string {
	return document("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, spec: {%s}}", name, labels, spec)
}

func setting(name, value string) string {
	return document("{apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: %s}, value: '%s'}", name, value)
}

// running is an instance on node n1.
func running(spec, status string) string {
	return document("{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, metadata: {namespace: a, name: web}, spec: {%s%s}, status: {nodeName: n1, %s}}",
		onVMNetwork, spec, status)
}

func volumeOf(replicas int) string {
	return document("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: c}, provisioner: driver.longhorn.io, parameters: {numberOfReplicas: '%d'}}", replicas) +
		document("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: a, name: d}, spec: {storageClassName: c, accessModes: [ReadWriteMany]}}")
}

func longhornHas(replicas int) string {
	return document("{apiVersion: longhorn.io/v1beta2, kind: Volume, metadata: {namespace: longhorn-system, name: pvc-1},"+
		" spec: {numberOfReplicas: %d}, status: {kubernetesStatus: {namespace: a, pvcName: d}}}", replicas)
}

const (
	inEast   = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [east]}]}]}}}"
	withDisk = "volumes: [{name: d, persistentVolumeClaim: {claimName: d}}], domain: {devices: {disks: [{name: d}]}}"
)

func TestWhatIsInTheWayOfAnUpgrade(t *testing.T) {
	const (
		cdrom    = "domain: {devices: {disks: [{name: iso, cdrom: {}}]}}"
		selector = "nodeSelector: {zone: east}"
		noTarget = "no other schedulable node"
	)
	home := node("n1", "zone: east", "")
	plain := document("{apiVersion: kubevirt.io/v1, kind: KubeVirt, metadata: {namespace: kubevirt, name: kubevirt}}")
	for name, c := range map[string]struct{ manifests, reason string }{
		"nothing":                        {running("", ""), ""},
		"any node selector":              {running(selector, "") + home + node("n2", "zone: east", ""), "it has a node selector"},
		"a selector on plain KubeVirt":   {plain + running(selector, "") + home + node("n2", "zone: east", ""), ""},
		"one that only its node matches": {plain + running(selector, "") + home + node("n2", "", ""), noTarget},
		"a CD-ROM on 1.7":                {setting("server-version", "v1.7.3") + running(cdrom, ""), `CD-ROM "iso"`},
		"a CD-ROM on 1.8":                {setting("server-version", "v1.8.0") + running(cdrom, ""), ""},
		"KubeVirt's condition":           {running("", "conditions: [{type: LiveMigratable, status: 'False', reason: Why}]"), `for reason "Why"`},
		"an affinity with a target":      {running(inEast, "") + home + node("n2", "zone: east", ""), ""},
		"an affinity without one":        {running(inEast, "") + home + node("n2", "zone: west", ""), noTarget},
		"a cordoned target":              {running(inEast, "") + home + node("n2", "zone: east", "unschedulable: true"), noTarget},
		"a witness as the target":        {running(inEast, "") + home + node("n2", "", "") + node("w", "zone: east, node-role.harvesterhci.io/witness: 'true'", ""), noTarget},
		"one replica":                    {running(withDisk, "") + volumeOf(1), `PVC "d" has one replica`},
		"three replicas":                 {running(withDisk, "") + volumeOf(3), ""},
		"replicas that were raised":      {running(withDisk, "") + volumeOf(1) + longhornHas(2), ""},
		"replicas that were lowered":     {running(withDisk, "") + volumeOf(3) + longhornHas(1), `PVC "d" has one replica`},
	} {
		upgrade := run(t, "", c.manifests, 0).Upgrade
		var reasons []string
		for _, blocker := range upgrade.Blockers {
			reasons = append(reasons, blocker.Reasons...)
		}
		if len(reasons) != min(len(c.reason), 1) || !strings.Contains(strings.Join(reasons, ""), c.reason) || upgrade.Unknown > 0 ||
			len(upgrade.Volumes) != strings.Count(c.reason, "one replica") {
			t.Errorf("%s: got %+v, want the reason %q", name, upgrade, c.reason)
		}
	}
}

func TestAnAffinityWithoutNodesIsNoAllClear(t *testing.T) {
	if upgrade := run(t, "", running(inEast, ""), 0).Upgrade; upgrade.Unknown != 1 || !slices.Equal(upgrade.Lacking, []string{"the nodes"}) {
		t.Errorf("%+v", upgrade)
	}
}

func TestADetachedVolumeWithOneReplica(t *testing.T) {
	for manifests, want := range map[string][]string{
		volumeOf(1):                      {"a/d"},
		longhornHas(1):                   {"a/d"},
		volumeOf(1) + longhornHas(3):     nil,
		volumeOf(1) + node("n1", "", ""): nil,
	} {
		if got := run(t, "", manifests, 0).Upgrade.Volumes; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q for:\n%s", got, want, manifests)
		}
	}
}

func TestWhenHarvesterStopsVMsInstead(t *testing.T) {
	pinned := running("nodeSelector: {zone: east}", "") + setting("upgrade-config", `{"restoreVM": true}`)
	if upgrade := run(t, "", pinned+setting("server-version", "v1.6.0"), 0).Upgrade; !upgrade.Stops || upgrade.Blocked != 1 {
		t.Errorf("with restoreVM: %+v", upgrade)
	}
	if upgrade := run(t, "", pinned+setting("server-version", "v1.5.2"), 0).Upgrade; upgrade.Stops {
		t.Errorf("on a release that is refused all the same: %+v", upgrade)
	}
	if upgrade := run(t, "", pinned+node("n1", "", ""), 0).Upgrade; !upgrade.SingleNode || upgrade.Blocked != 0 {
		t.Errorf("on one node: %+v", upgrade)
	}
}
