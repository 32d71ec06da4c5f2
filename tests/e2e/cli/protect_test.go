package cli

import (
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

// Each folder has a change that harmed someone, reduced from a public report.
const protectInputs = "testdata/protect/"

func TestHarmfulChanges(t *testing.T) {
	for _, c := range []struct {
		folder, rule        string
		hasState, hasConfig bool
		code                int
		says                []string
		// mended edits the input so that it passes.
		mended []string
	}{
		{"oversized-vm", "vm-size", false, true, 1, []string{"asks for 9000 CPUs", "asks for 90000Gi of memory", `PVC "huge-root" would have 90000Gi`},
			[]string{"90000Gi", "64Gi", "9000", "16"}},
		{"foreign-registry", "image-source", false, true, 1, []string{`"unknown.example.test/os" is not an allowed source`}, []string{"unknown.", "registry."}},
		{"risky-devices", "vm-hardening", false, true, 1, []string{"overcommitGuestOverhead: ", "downwardMetrics: ", "errorPolicy: ", "lun.reservation: "},
			[]string{"true", "false", "downwardMetrics: {}", "", "ignore", "report"}},
		{"duplicate-mac", "vm-mac-address", true, true, 1, []string{`MAC address 02:00:00:aa:00:01 on network "shop/vlan10" is in use by VM "a"`}, []string{"AA", "AB"}},
		{"disk-takeover", "vm-disk-takeover", true, false, 0, []string{"warn: ", `PVC "ledger-data" exists already`}, []string{"ledger-data", "scratch-root"}},
		{"ratio-raise", "quota-impact", true, false, 0, []string{"warn: ", `namespace "shop" would use`}, []string{"'8'", "'2'"}},
	} {
		t.Run(c.folder, func(t *testing.T) {
			folder, args := protectInputs+c.folder+"/", []string{"--complete"}
			if c.hasState {
				args = append(args, "--state", folder+"state.yaml")
			}
			if c.hasConfig {
				args = append(args, "--config", folder+"config.yaml")
			}
			check := func(input string) result { return guardrails(t, append([]string{"check", input}, args...)...) }
			check(folder+"input.yaml").expect(t, c.code, append(c.says, "["+c.rule+"] ")...)
			check(file(t, edit(t, read(t, folder+"input.yaml"), c.mended...))).expect(t, 0).lacks(t, c.rule)
		})
	}
}

func TestANewOverheadRatio(t *testing.T) {
	const input, state = protectInputs + "ratio-raise/input.yaml", protectInputs + "ratio-raise/state.yaml"
	guardrails(t, "check", input).expect(t, 0, "[quota-impact] not evaluated")

	t.Run("the same change raises the quota", func(t *testing.T) {
		raised := file(t, string(build.JSON(build.Quota("shop", "limits", "limits.memory", "16Gi"))))
		guardrails(t, "check", input, raised, "--state", state, "--complete").expect(t, 0).lacks(t, "quota-impact")
	})
	t.Run("the audit afterwards", func(t *testing.T) {
		guardrails(t, "audit", state, "--complete").expect(t, 0).lacks(t, "exceeded")
		guardrails(t, "audit", file(t, edit(t, read(t, state), "'1.5'", "'8'")), "--complete").expect(t, 1, "exceeded")
	})
}

func TestWhatOtherNamespacesBearOn(t *testing.T) {
	s := sharedSite(t)
	online := func(args ...string) result { return guardrails(t, append(args, "--kubeconfig", s.Kubeconfig)...) }
	for _, namespace := range []string{"mac-first", "mac-second"} {
		must.Value(s.Tenant(t.Context(), namespace, nil))
	}
	withAddress := func(namespace string) build.VMBuilder {
		return build.VM(namespace, "web").Running().Card("default/lan", "02:00:00:cc:00:01")
	}
	must.Succeed(t, s.Client.Create(t.Context(), withAddress("mac-first").Obj()))
	must.Succeed(t, s.Client.Create(t.Context(), build.Quota("mac-first", "q", "limits.memory", "5Gi")))
	const inUse = "is in use by a VM in another namespace"

	online("check", protectInputs+"ratio-raise/input.yaml", "--cluster").expect(t, 0, `[quota-impact] value: namespace "mac-first"`)
	online("check", file(t, string(build.JSON(withAddress("mac-second")))), "--cluster").expect(t, 0, inUse).lacks(t, "mac-first")

	must.Succeed(t, s.Client.Create(t.Context(), withAddress("mac-second").Obj()))
	must.Succeed(t, s.Apply(t.Context(), `
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata: {namespace: mac-second, name: os}
spec: {source: {http: {url: "https://other.test/os"}}, storage: {}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: mac-second, name: member}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: User, name: mac-member}]`))
	listed := file(t, `rules: {image-source: {mode: deny, urls: ["https://images.example.test"]}}`)
	online("audit", "-n", "mac-second", "--config", listed).expect(t, 1, inUse, "DataVolume mac-second/os").lacks(t, "mac-first")
	online("audit", "-n", "mac-second", "--config", listed, "--as", "mac-member").
		expect(t, 2, "[vm-mac-address] not evaluated: the VMs of other namespaces may not be read").lacks(t, inUse)
}
