package cli

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	estate         = "testdata/estate.yaml"
	storageNetwork = "harvester-system/storagenetwork-x7k2p"
	migrationLAN   = "harvester-system/moving"
	kubeVirtConfig = `{"apiVersion": "kubevirt.io/v1", "kind": "KubeVirt", "metadata": {"namespace": "harvester-system", "name": "kubevirt"},
"spec": {"configuration": {"migrations": {"network": "moving"}}}}`
)

func jsonList(items ...string) string {
	return `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(items, ",\n") + "]}"
}

// listFindings are those of the rules that adopt configures.
func listFindings(t *testing.T, r result) []audit.Finding {
	t.Helper()
	return slices.DeleteFunc(decoded[audit.Report](t, r).Findings, func(f audit.Finding) bool {
		return !slices.Contains([]string{"vm-network", "vm-storage-class", "vm-host-access", "vm-size"}, f.Rule)
	})
}

func TestAdoptDescribesTheSampleEstate(t *testing.T) {
	t.Parallel()
	proposed := guardrails(t, "adopt", estate).expect(t, 0, "projects: [p-bank]", "maxMode: audit", "maxMemory: 24Gi",
		`# Second look: network "bank-prod/vlan200" belongs to tenant p-bank (lab/toy-3)`, `device "nvidia.com/A100" ties a VM to its node`).stdout
	under := func(tenants string) []audit.Finding {
		return listFindings(t, guardrails(t, "audit", estate, "--config", file(t, tenants), "-o", "json"))
	}
	for _, tenants := range []string{proposed, guardrails(t, "adopt", estate, "-o", "json").expect(t, 0).stdout} {
		if found := under(tenants); len(found) > 0 {
			t.Errorf("findings remain: %+v", found)
		}
	}
	// The rules are on: without one entry, its user is found.
	found := under(edit(t, proposed, "- bank-prod/vlan200", "- bank-prod/vlan201"))
	if len(found) != 1 || found[0].Name != "toy-3" || found[0].Value != "bank-prod/vlan200" || found[0].Mode != "audit" || !found[0].AfterRollout {
		t.Errorf("findings = %+v", found)
	}
	guardrails(t, "adopt", estate, "--config", file(t, proposed)).expect(t, 0, "they have a tenant already").lacks(t, "kind: GuardrailTenant")
}

// estate makes six namespaces, some in projects, whose VMs use each other's networks and images.
func (g generator) estate() string {
	items, namespaces := []string{kubeVirtConfig}, []string{"a", "b", "c", "d", "123", "no"}
	for _, namespace := range namespaces {
		labels := pick(g, "", `"field.cattle.io/projectId": "p-1"`, `"field.cattle.io/projectId": "p-2"`, `"field.cattle.io/projectId": "a"`)
		items = append(items, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q, "labels": {%s}}}`, namespace, labels))
		for i := range 1 + g.IntN(5) {
			claim := g.claim(fmt.Sprint("root-", i))
			if g.oneIn(2) {
				claim.Annotations = map[string]string{"harvesterhci.io/imageId": pick(g, append(namespaces, "harvester-public")...) + "/image"}
			}
			vm := build.VM(namespace, fmt.Sprint("vm-", i)).Size(1+g.Uint32N(16), pick(g, "700Mi", "4Gi", "33000M")).Disk(claim.Name)
			if g.oneIn(2) {
				vm = vm.Templates(claim)
			} else {
				claim.TypeMeta, claim.Namespace = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}, namespace
				items = append(items, string(build.JSON(claim)))
			}
			for range g.IntN(3) {
				vm = vm.Card(pick(g, "lan", "a/lan", "b/dmz", "default/lan", "harvester-public/lan", pick(g, storageNetwork, migrationLAN)), "")
			}
			vm = vm.With(func(spec *kubevirtv1.VirtualMachineInstanceSpec) {
				if g.oneIn(4) {
					spec.Domain.Devices.HostDevices = []kubevirtv1.HostDevice{{Name: "d", DeviceName: pick(g, "example.com/nic", "example.com/gpu")}}
				}
				if g.oneIn(8) {
					spec.Volumes = append(spec.Volumes, kubevirtv1.Volume{Name: "host", VolumeSource: kubevirtv1.VolumeSource{HostDisk: &kubevirtv1.HostDisk{Path: "/var/a.img"}}})
				}
			})
			if items = append(items, string(build.JSON(vm.Obj()))); g.oneIn(2) {
				items = append(items, string(build.JSON(vm.OwnedVMI())))
			}
		}
	}
	return jsonList(items...)
}

func TestAdoptLeavesOnlyWhatItRefusesOnRandomEstates(t *testing.T) {
	t.Parallel()
	refused := map[string]bool{}
	for seed := range uint64(15) {
		dump := file(t, generator{rand.New(rand.NewPCG(seed, 15))}.estate())
		proposed := guardrails(t, "adopt", dump, "--complete").expect(t, 0)
		for _, network := range []string{storageNetwork, migrationLAN} {
			proposed.lacks(t, "- "+network)
		}
		for _, f := range listFindings(t, guardrails(t, "audit", dump, "--complete", "--config", file(t, proposed.stdout), "-o", "json")) {
			if refused[f.Value] = true; f.Value != storageNetwork && f.Value != migrationLAN {
				t.Errorf("seed %d: %s/%s: %s", seed, f.Namespace, f.Name, f.Message)
			}
			proposed.expect(t, 0, fmt.Sprintf("network %q carries the cluster's storage or migration traffic", f.Value))
		}
	}
	if len(refused) != 2 {
		t.Errorf("the estates should use both of the cluster's own networks: %v", refused)
	}
}

// applyForTest applies objects, and deletes them when the test ends.
func (s *site) applyForTest(t *testing.T, manifests string) {
	t.Helper()
	must.Succeed(t, s.Apply(t.Context(), manifests))
	t.Cleanup(func() {
		for _, obj := range must.Value(sandbox.Decode(manifests)) {
			must.Succeed(t, client.IgnoreNotFound(s.Client.Delete(context.WithoutCancel(t.Context()), obj)))
		}
	})
}

func TestAClusterAcceptsWhatAdoptProposes(t *testing.T) {
	s := sharedSite(t)
	must.Succeed(t, s.Client.Create(t.Context(), &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: "adopted", Labels: map[string]string{"field.cattle.io/projectId": "p-adopted"}},
	}))
	s.applyForTest(t, string(build.JSON(build.VM("adopted", "web").Size(2, "4Gi").Card("default/lan", "").Obj())))
	for document := range strings.SplitSeq(s.run(t, "adopt").expect(t, 0, "name: p-adopted").stdout, "\n---\n") {
		if strings.Contains(document, "name: p-adopted") {
			s.applyForTest(t, document)
		}
	}
	if found := listFindings(t, s.run(t, "audit", "-n", "adopted", "-o", "json")); len(found) > 0 {
		t.Errorf("findings remain: %+v", found)
	}
	s.applyForTest(t, string(build.JSON(build.VM("adopted", "new").Size(2, "4Gi").Card("default/dmz", "").Obj())))
	s.run(t, "audit", "-n", "adopted").expect(t, 0, "p-adopted, vm-network", "default/dmz")
	s.run(t, "adopt", "--as", "nobody").expect(t, 2, `cannot list resource "virtualmachines"`)
}
