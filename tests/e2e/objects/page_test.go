package objects_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

// page returns one of the manifests of docs/tenants.md.
func page(t *testing.T, index int) string {
	return regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, "docs/tenants.md"), -1)[index][1]
}

func (s *site) testOnboarding(t *testing.T) {
	for name, project := range map[string]string{"shop-web": "p-x7k2p", "shop-db": "p-x7k2p", "rival-ns": "p-other", "listed": "p-x7k2p"} {
		must.Value(s.Tenant(t.Context(), name, map[string]string{config.ProjectLabel: project}))
	}
	must.Succeed(t, s.Client.Create(t.Context(), build.VM("shop-web", "old").Size(20, "4Gi").Running().Obj()))
	s.save(t, config.KindTenant, "rival", "{projects: [p-other], extendLists: true, rules: {vm-network: {mode: deny, networks: [default/vlan30]}}}")
	foreign := onNetworks("shop-web", "rival-ns/lan")
	s.await(t, foreign, "admitted")

	must.Succeed(t, s.Apply(t.Context(), page(t, 0)))
	s.await(t, foreign, "warned: [vm-network]", `network "rival-ns/lan" belongs to another namespace; use a network of this tenant or one of "default/vlan10"`)
	s.awaitStatus(t, config.KindTenant, "shop", "Active: ", "; [shop-db shop-web];")

	must.Succeed(t, s.Apply(t.Context(), strings.Replace(page(t, 0), "  maxMode: warn\n", "", 1)))
	s.await(t, foreign, "refused: ", "[vm-network]")
	s.await(t, onNetworks("shop-web", "shop-db/lan", "default/vlan10"), "admitted")
	// That namespace is in the project, but a tenant of the chart's config takes it first.
	s.await(t, onNetworks("shop-web", "listed/lan"), "refused: ", "[vm-network]")
	s.await(t, onNetworks("shop-web", "default/shared"), "refused: ", "[vm-network]")
	s.await(t, onNetworks("rival-ns", "default/shared", "default/vlan30"), "admitted")
}

func (s *site) testException(t *testing.T) {
	until := func(end time.Time) string {
		return strings.Replace(page(t, 1), "2027-01-31T00:00:00Z", end.Format(time.RFC3339), 1)
	}
	old := onNetworks("shop-db", "default/vlan20")
	must.Succeed(t, s.Apply(t.Context(), until(time.Now().Add(2*time.Second))))
	s.awaitStatus(t, config.KindException, "ops-1412", "Expired: ended at ")
	s.await(t, old, "refused: ", "[vm-network]")

	must.Succeed(t, s.Apply(t.Context(), until(time.Now().AddDate(0, 0, 7))))
	s.await(t, old, "admitted")
	s.await(t, onNetworks("shop-db", "default/vlan20", "harvester-system/storagenetwork-a"), "refused: ", "carries the cluster's storage or migration traffic")
	s.await(t, onNetworks("rival-ns", "default/vlan20"), "refused: ", "[vm-network]")
	s.awaitStatus(t, config.KindException, "ops-1412", "Active: in force until ", "; [shop-db shop-web];")
}

func sizedBy(namespace, instancetype string) *kubevirtv1.VirtualMachine {
	vm := build.VM(namespace, "typed")
	vm.Spec.Instancetype, vm.Instance().Domain = &kubevirtv1.InstancetypeMatcher{Name: instancetype}, kubevirtv1.DomainSpec{}
	return vm.Obj()
}

func (s *site) testOwnRule(t *testing.T) {
	must.Succeed(t, s.Apply(t.Context(), page(t, 2)+`---
{apiVersion: instancetype.kubevirt.io/v1beta1, kind: VirtualMachineClusterInstancetype, metadata: {name: huge}, spec: {cpu: {guest: 64}, memory: {guest: 4Gi}}}
---
{apiVersion: instancetype.kubevirt.io/v1beta1, kind: VirtualMachineClusterInstancetype, metadata: {name: fair}, spec: {cpu: {guest: 16}, memory: {guest: 4Gi}}}`))
	shown := regexp.MustCompile(`(?m)^    (\[.*)$`).FindStringSubmatch(read(t, "docs/tenants.md"))[1]
	s.await(t, build.VM("shop-web", "vm").Size(17, "4Gi").Obj(), "refused: ", shown)
	s.await(t, build.VM("shop-web", "vm").Size(17, "4Gi").VMI(), "refused: ", "[at-most-16-cpus] spec.domain.cpu: ")
	s.await(t, build.VM("shop-web", "vm").Size(16, "4Gi").Obj(), "admitted")
	s.await(t, sizedBy("shop-web", "huge"), "refused: ", "[at-most-16-cpus] spec.instancetype: ")
	s.await(t, sizedBy("shop-web", "fair"), "admitted")
}
