package audit_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Without a network a VM gets a bridge on the pod network, which cannot migrate.
const onVMNetwork = "networks: [{name: lan, multus: {networkName: lan}}], "

func vm(name, strategy, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {namespace: a, name: %s},"+
		" spec: {runStrategy: %s, template: {spec: {%s%s}}}}\n", name, strategy, onVMNetwork, spec)
}

func vmi(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, metadata: {namespace: a, name: %s}, spec: {%s%s}}\n", name, onVMNetwork, spec)
}

func pod(name, owners, readOnly, phase string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {namespace: a, name: %s, ownerReferences: [%s]},"+
		" spec: {volumes: [{persistentVolumeClaim: {claimName: d, readOnly: %s}}]}, status: {phase: %s}}\n", name, owners, readOnly, phase)
}

func run(t *testing.T, configuration, manifests string, maxFindings int) *audit.Report {
	t.Helper()
	cfg, err := config.Parse([]byte(configuration))
	if err != nil {
		t.Fatal(err)
	}
	store, objects := state.New(), map[object.Kind][]object.Object{}
	for _, known := range object.Types() {
		store.Declare(known.Kind)
	}
	var site audit.Site
	for document := range strings.SplitSeq(manifests, "---\n") {
		data := must.Value(yaml.YAMLToJSON([]byte(document)))
		var d metav1.TypeMeta
		must.Succeed(t, object.Unmarshal(data, &d))
		must.Succeed(t, site.Add(d.GroupVersionKind().GroupKind(), data))
		if _, known := object.TypeFor(d.APIVersion, d.Kind); !known {
			continue
		}
		obj, err := object.Kind(d.Kind).Type().Decode(data)
		if err != nil {
			t.Fatal(err)
		}
		store.Put(state.Summarize(obj))
		objects[obj.Kind()] = append(objects[obj.Kind()], obj)
	}
	auditor := audit.New(cfg, store, time.Now())
	auditor.MaxFindings, auditor.Site = maxFindings, site
	for _, pvc := range objects[object.KindPVC] {
		auditor.Add(pvc)
	}
	report, err := auditor.Run(t.Context(), func(_ context.Context, t object.Type, visit func(object.Object)) error {
		for _, obj := range objects[t.Kind] {
			visit(obj)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestPodOnADisk(t *testing.T) {
	const message = `[pvc-single-writer] spec.volumes[0]: the pod mounts PVC "d", which is a disk of VM "db"; delete the pod, or give it a clone of the disk`
	writer := vm("db", "Always", "volumes: [{name: d, persistentVolumeClaim: {claimName: d}}], domain: {devices: {disks: [{name: d}]}}")
	reader := vm("db", "Always", "volumes: [{name: d, persistentVolumeClaim: {claimName: d, readOnly: true}}], domain: {devices: {disks: [{name: d}]}}")
	share := vm("db", "Always", "volumes: [{name: d, persistentVolumeClaim: {claimName: d}}], domain: {devices: {filesystems: [{name: d, virtiofs: {}}]}}")
	for name, c := range map[string]struct {
		manifests string
		found     bool
	}{
		"two writers":         {writer + pod("p", "", "false", "Running"), true},
		"reads a moving disk": {writer + pod("p", "", "true", "Running"), true},
		"writes under a VM":   {reader + pod("p", "", "false", "Running"), true},
		"two readers":         {reader + pod("p", "", "true", "Running"), false},
		"virtiofs share":      {share + pod("p", "", "false", "Running"), false},
		"finished":            {writer + pod("p", "", "false", "Succeeded"), false},
		"launcher":            {writer + pod("p", "{kind: VirtualMachineInstance, name: db}", "false", "Running"), false},
		"hotplug":             {writer + pod("p", "{kind: Pod, name: virt-launcher-db-x}", "false", "Running"), false},
		"no VM":               {pod("p", "", "false", "Running"), false},
	} {
		findings := run(t, "", c.manifests, 0).Findings
		if c.found && (len(findings) != 1 || findings[0].Message != message) || !c.found && len(findings) > 0 {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
	for claim, want := range map[string]bool{"d": true, "other": false} {
		configuration := "{tenants: [{name: t, namespaces: [a]}], exceptions: [{rule: pvc-single-writer, tenant: t, reason: r, values: [" + claim + "]}]}"
		if findings := run(t, configuration, writer+pod("p", "", "false", "Running"), 0).Findings; len(findings) != 1 || findings[0].Excepted != want {
			t.Errorf("with an exception for PVC %s: got %+v", claim, findings)
		}
	}
}

func TestUpgradeGoesByWhatRuns(t *testing.T) {
	const pinned = "nodeSelector: {kubernetes.io/hostname: n1}"
	manifests := vm("free", "Always", "") + vm("stopped", "Halted", pinned) + vm("starting", "Always", pinned) +
		vm("fixed-not-restarted", "Always", "") + vmi("fixed-not-restarted", pinned) +
		vm("pinned-not-restarted", "Always", pinned) + vmi("pinned-not-restarted", "")
	upgrade := run(t, "rules: {vm-migratable: {mode: disabled}}", manifests, 0).Upgrade
	var names []string
	for _, blocker := range upgrade.Blockers {
		names = append(names, blocker.Name)
	}
	if diff := cmp.Diff([]string{"fixed-not-restarted", "starting"}, names); diff != "" || upgrade.Running != 4 || upgrade.Blocked != 2 {
		t.Errorf("%+v\n%s", upgrade, diff)
	}
}

func TestCountsStayCompletePastTheCap(t *testing.T) {
	const negative = "terminationGracePeriodSeconds: -1"
	report := run(t, "{tenants: [{name: t, namespaces: [a]}], exceptions: [{rule: vm-grace-period, namespace: a, name: z, reason: r}]}",
		vm("v", "Always", negative)+vmi("v", negative)+vmi("bare", negative)+vm("z", "Halted", negative), 1)
	want := []audit.Count{
		{Tenant: "t", Rule: "vm-grace-period", Mode: "deny", Objects: 2, AfterRollout: 2},
		{Tenant: "t", Rule: "vm-grace-period", Mode: "deny", Excepted: true, Objects: 1},
	}
	if diff := cmp.Diff(want, report.Counts); diff != "" || len(report.Findings) != 1 || report.Omitted != 2 || !report.Denied() {
		t.Errorf("%+v\n%s", report, diff)
	}
}
