package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

func repoPiped(stdin string, code int, want ...string) repoCase {
	return repoCase{args: "check -", stdin: stdin, code: code, want: want}
}

func TestVariablesAreNotTakenForValues(t *testing.T) {
	memory := func(vm, value string) string { return edit(t, vm, "4Gi", `"`+value+`"`) }
	const part, whole = "part of the verdict depends on what is not substituted: ", "the whole object depends on what is not substituted: "
	repoRun(t, map[string]repoCase{
		"envsubst":                  repoPiped(memory(repoGood("web"), "$MEMORY"), 0, part+"$MEMORY"),
		"kustomize":                 repoPiped(memory(repoGood("web"), "$(MEMORY)"), 0, part+"$(MEMORY)"),
		"a template engine":         repoPiped(memory(repoGood("web"), "{{ memory }}"), 0, part+"{{ memory }}"),
		"SOPS":                      repoPiped(memory(repoGood("web"), "ENC[AES256_GCM,data:eA==]"), 0, part+"ENC[AES256_GCM"),
		"a typo is no variable":     repoPiped(memory(repoGood("web"), "4GB"), 1, "deny", "4GB"),
		"in place of a number":      repoPiped(repoVM("web", "web", `"${GRACE}"`), 0, whole+"${GRACE}"),
		"where it breaks the YAML":  repoPiped(repoVM("web", "web", "${GRACE}"), 0, "${GRACE} is not substituted, and the document cannot be read without it"),
		"other faults still count":  repoPiped(memory(repoBad("web"), "${MEMORY}"), 1, repoNegative, part+"${MEMORY}"),
		"two disks may well differ": repoPiped(repoJoin(repoVM("a", "${DISK}", "120"), repoVM("b", "${DISK}", "120")), 0, part+"${DISK}", "2 objects checked: 0 denied"),
		"in a quota":                repoPiped(repoJoin(quota(`limits.cpu: "${CPUS}"`), repoGood("web")), 0, "ResourceQuota shop/budget: [variables]", "${CPUS}"),
		"a guest's script has none": {args: "check -", want: []string{repoOnePass}, not: []string{"[variables]"},
			stdin: edit(t, repoGood("web"), "volumes: [", `volumes: [{name: init, cloudInitNoCloud: {userData: "echo ${HOME}"}}, `)},
	})
}

func TestObjectCountQuotas(t *testing.T) {
	vms, instances := quota(`count/virtualmachines.kubevirt.io: "1"`), quota(`count/virtualmachineinstances.kubevirt.io: "1"`)
	against := func(state, vm string, code int, want ...string) repoCase {
		return repoCase{files: repoFiles{"state.yaml": repoJoin(state, repoGood("db"))}, args: "check - --state state.yaml --complete", stdin: vm, code: code, want: want}
	}
	const full = `exceeds count/virtualmachines.kubevirt.io of quota "budget": requested 1, used 1, limit 1`
	halted := edit(t, repoGood("web"), "Always", "Halted")
	repoRun(t, map[string]repoCase{
		"one too many":                   against(vms, repoGood("web"), 1, full),
		"room for one more":              against(edit(t, vms, `"1"`, `"2"`), repoGood("web"), 0, repoOnePass),
		"a stopped VM counts":            against(vms, halted, 1, full),
		"an update adds none":            against(vms, repoGood("db"), 0, repoOnePass),
		"another namespace":              against(vms, edit(t, repoGood("web"), "shop", "lab"), 0, repoOnePass),
		"an instance too many":           against(instances, repoGood("web"), 0, "warn: ", "count/virtualmachineinstances.kubevirt.io", "the VM will not start"),
		"a stopped VM has no instance":   against(instances, halted, 0, repoOnePass),
		"manifests count for each other": repoPiped(repoJoin(repoGood("db"), repoGood("web"), vms), 1, "shop/web: [vm-quota] metadata.name: "+full, "1 denied"),
		"unknown VMs are no pass":        repoPiped(repoJoin(vms, repoGood("web")), 0, "not evaluated: the namespace's other objects are unknown"),
	})
}

// repoPolicy denies only the objects that have the label try: own.
func repoPolicy(group, resource, expression string) string {
	return fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: own}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [%q], apiVersions: [v1], operations: [CREATE], resources: [%s]}]
  validations: [{expression: %q, message: our policy says no}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: own}
spec: {policyName: own, validationActions: [Deny], matchResources: {objectSelector: {matchLabels: {try: own}}}}
`, group, resource, expression)
}

func TestOwnPoliciesSeeWhatAServerWouldGiveThem(t *testing.T) {
	under := func(policy, manifest string, code int, want ...string) repoCase {
		c := repoCase{files: repoFiles{"policy.yaml": policy}, args: "check - --policy policy.yaml", stdin: manifest, code: code, want: want}
		if want == nil {
			c.want, c.not = []string{repoOnePass}, []string{"[own]"}
		}
		return c
	}
	vm := func(cpu string) string {
		return edit(t, repoGood("web"), `cpu: "2"`, "cpu: "+cpu, "namespace: shop", "namespace: shop, labels: {try: own}")
	}
	pod := func(fields string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {try: own}}, spec: {containers: [{name: c, image: i, " + fields + "}]}}"
	}
	fewCPUs := repoPolicy("kubevirt.io", "virtualmachines", "quantity(object.spec.template.spec.domain.resources.limits.cpu).isLessThan(quantity('4'))")
	halfCPU := repoPolicy("", "pods", "object.spec.containers.all(c, c.resources.limits.cpu == '500m')")
	pulls := repoPolicy("", "pods", "object.spec.containers.all(c, c.imagePullPolicy == 'Always')")
	const denied = "our policy says no"
	repoRun(t, map[string]repoCase{
		"an integer is a quantity":     under(fewCPUs, vm("2"), 0),
		"an integer that is too large": under(fewCPUs, vm("8"), 1, denied),
		"a fraction is made canonical": under(halfCPU, pod("resources: {limits: {cpu: 0.5}}"), 0),
		"another fraction":             under(halfCPU, pod("resources: {limits: {cpu: 0.6}}"), 1, denied),
		"a default that is not known":  under(pulls, pod(""), 0, "[own] not evaluated", "imagePullPolicy"),
		"the field is given":           under(pulls, pod("imagePullPolicy: Always"), 0),
		"the field is given and wrong": under(pulls, pod("imagePullPolicy: Never"), 1, denied),
		"the user is not known":        under(repoPolicy("", "pods", "request.userInfo.username == 'ci'"), pod(""), 0, "[own] not evaluated", "userInfo"),
	})
}

func TestInstalledPoliciesAndDiscoveredKinds(t *testing.T) {
	s := sharedSite(t)
	// Only the cluster knows that these have no namespace, and the plural of the second.
	for kind, plural := range map[string]string{"Fern": "ferns", "Cactus": "cacti"} {
		t.Run(kind, func(t *testing.T) {
			s.add(t, repoJoin(fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.garden.example.com}
spec:
  group: garden.example.com
  scope: Cluster
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, kind, plural), repoPolicy("garden.example.com", plural, "object.metadata.name != 'tall'")))
			plant := func(name string) string {
				return "apiVersion: garden.example.com/v1\nkind: " + kind + "\nmetadata: {name: " + name + ", labels: {try: own}}\n"
			}
			sandbox.Await(t, func(ctx context.Context) error {
				if err := s.Client.Create(ctx, must.Value(sandbox.Decode(plant("tall")))[0], client.DryRunAll); !strings.Contains(fmt.Sprint(err), "our policy says no") {
					return errors.Join(errors.New("the server does not enforce the policy yet"), err)
				}
				return nil
			})
			s.run(t, "check", file(t, plant("tall")), "--cluster").expect(t, 1, "deny: "+kind+" tall: ", "our policy says no")
			s.run(t, "check", file(t, plant("short")), "--cluster").expect(t, 0, repoOnePass)
			lenient := file(t, repoPolicy("garden.example.com", plural, "true"))
			s.run(t, "check", file(t, plant("tall")), "--cluster", "--policy", lenient).expect(t, 0, repoOnePass)
		})
	}
}

func TestMachineWithoutASpecIsUnusable(t *testing.T) {
	cases := map[string]repoCase{}
	for kind, field := range map[string]string{"VirtualMachine": "spec.template.spec", "VirtualMachineInstance": "spec"} {
		cases[kind] = repoCase{args: "check - --complete", stdin: repoJoin(repoHolder("kubevirt.io/v1", kind, ""), quota("limits.memory: 8Gi")), code: 2,
			want: []string{"error: <stdin>:1: " + field + " is missing from this " + kind}, not: []string{"vm-quota"}}
	}
	repoRun(t, cases)
}

func TestNotesAreSummedUp(t *testing.T) {
	t.Parallel()
	files := repoFiles{}
	for i := range 50 {
		files[fmt.Sprintf("vm-%02d.yaml", i)], files[fmt.Sprintf("values-%02d.yaml", i)] = repoGood("web"), "replicas: 1\n"
	}
	r := repoCase{files: files, want: []string{"already given", "values-00.yaml and 49 more", "quotas are unknown (50 objects)"}}.run(t)
	if output := r.stdout + r.stderr; strings.Count(output, "\n") > 10 {
		t.Errorf("more than ten lines:\n%s", output)
	}
}
