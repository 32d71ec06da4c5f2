package cli

import (
	"context"
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const askSetup = `
{apiVersion: v1, kind: Namespace, metadata: {name: ask, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: ask}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: creator, namespace: ask}
rules: [{apiGroups: [kubevirt.io, ""], resources: [virtualmachines, pods], verbs: [create, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: creator, namespace: ask}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: creator}
subjects: [{kind: Group, name: developers}]
`

func TestCanI(t *testing.T) {
	s := sharedSite(t)
	vm := edit(t, read(t, web), "namespace: shop", "namespace: ask")
	stored := edit(t, vm, "web", "stored", "  labels:\n    harvesterhci.io/creator", "  labels:\n    guardrails.harvesterhci.io/protected: \"true\"\n    harvesterhci.io/creator")
	must.Succeed(t, s.Apply(t.Context(), askSetup+"---\n"+stored))
	developer := []string{"--as", "alice", "--as-group", "developers"}
	sandbox.Await(t, func(context.Context) error {
		if r := s.run(t, append([]string{"can-i", "-f", file(t, vm)}, developer...)...); r.code != 0 {
			return errors.New(r.stdout + r.stderr)
		}
		return nil
	})

	for name, c := range map[string]struct {
		manifest string
		flags    []string
		stage    string
		want     string
	}{
		"RBAC allows":        {vm, developer, "", "yes: create VirtualMachine ask/web\n  authorizer: RBAC: allowed by RoleBinding"},
		"nobody allows":      {vm, []string{"--as", "alice"}, "authorization", "no authorizer allows create on virtualmachines.kubevirt.io"},
		"authorizer allows":  {vm, []string{"--as", "oncall"}, "", "authorizer: on call this week"},
		"authorizer forbids": {vm, []string{"--as", "leaver", "--as-group", "developers"}, "authorization", "forbids create on virtualmachines.kubevirt.io\n  authorizer: the account is suspended"},
		"may not update":     {stored, developer, "authorization", "no authorizer allows patch"},
		"may update":         {stored, []string{"--as", "oncall"}, "", "yes: patch VirtualMachine ask/stored"},
		"webhook denies":     {edit(t, vm, "Seconds: 120", "Seconds: -1"), developer, "webhook", `refused by webhook "vms.guardrails.harvesterhci.io": [vm-grace-period]`},
		"webhook warns":      {edit(t, vm, "Seconds: 120", "Seconds: 0"), developer, "", "warning: [vm-grace-period]"},
		"policy denies":      {stored, append([]string{"--operation", "delete"}, developer...), "policy", `refused by policy "harvester-guardrails-deletion-protection" with binding`},
		"built-in admission": {"{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: ask}, spec: {containers: [{name: c, image: i}]}}", developer, "admission", "violates PodSecurity"},
		"schema":             {edit(t, vm, "hostname:", "hostnam:"), developer, "validation", `unknown field "spec.template.spec.hostnam"`},
		"schema of an edit":  {edit(t, stored, "hostname:", "hostnam:"), nil, "validation", "hostnam"},
	} {
		t.Run(name, func(t *testing.T) {
			args, code := append([]string{"can-i", "-f", file(t, c.manifest)}, c.flags...), 0
			if c.stage != "" {
				code = 1
			}
			s.run(t, args...).expect(t, code, c.want)
			if got := decoded[[]canIAnswer](t, s.run(t, append(args, "-o", "json")...)); len(got) != 1 || got[0].Stage != c.stage {
				t.Errorf("got %+v, want stage %q", got, c.stage)
			}
		})
	}

	alice := kubeconfigOf(t, s.AsUser("alice", "developers"))
	piped(t, stored, "can-i", "-f", "-", "--kubeconfig", alice).expect(t, 1, "no: patch")
	account := kubeconfigOf(t, must.Value(s.Token(t.Context(), sandbox.Account{Namespace: "ask", Name: "default"})))
	piped(t, vm, "can-i", "-f", "-", "--as", "oncall", "--kubeconfig", account).expect(t, 2, "cannot impersonate")
	s.run(t, "can-i", "-f", file(t, strings.Replace(vm, "kubevirt.io/v1", "example.com/v1", 1))).expect(t, 2, "the cluster does not serve")

	vms := s.Dynamic.Resource(object.KindVM.Type().Resource).Namespace("ask")
	if _, err := vms.Get(t.Context(), "web", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a dry run stored its VM: %v", err)
	}
}
