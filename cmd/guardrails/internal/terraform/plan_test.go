package terraform

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// The plans in testdata are OpenTofu 1.11.5's for testdata/config, with the provider v1.8.1.
// The YAML files are what an API server held after each was applied.
func recorded(t *testing.T, name string) Plan {
	t.Helper()
	text := must.Value(os.ReadFile("testdata/" + name))
	plan := Read(name, text)
	if !Is(text) || len(plan.Problems)+len(plan.Skipped)+len(plan.Destroyed) > 0 {
		t.Fatalf("%s is no plan, or has %v, %v and %v", name, plan.Problems, plan.Skipped, plan.Destroyed)
	}
	return plan
}

func stored(name string) []*manifest.Document {
	return manifest.Parse(name, must.Value(os.ReadFile("testdata/"+name))).Documents
}

// A view is what the rules can read of an object, with the JSON in its annotation decoded.
type view struct {
	Object object.Object
	Claims []object.PVC
}

var randomSuffix = regexp.MustCompile(`\b(web-root|worker-\d-[ab])-\w{5}\b`)

// views goes by name, and leaves out what the server or chance adds, and what no verdict depends on.
func views(t *testing.T, documents []*manifest.Document, oldNew ...string) map[string]view {
	t.Helper()
	all := map[string]view{}
	for _, d := range documents {
		kind, _ := object.TypeFor(d.APIVersion, d.Kind)
		text := randomSuffix.ReplaceAllString(strings.NewReplacer(oldNew...).Replace(string(d.JSON)), "$1-xxxxx")
		v := view{Object: must.Value(kind.Decode([]byte(text)))}
		meta := v.Object.Metadata()
		if claims := meta.Annotations[object.AnnotationClaimTemplates]; claims != "" {
			must.Succeed(t, json.Unmarshal([]byte(claims), &v.Claims))
			delete(meta.Annotations, object.AnnotationClaimTemplates)
		}
		meta.UID, meta.ResourceVersion, meta.CreationTimestamp = "", "", ""
		switch typed := v.Object.(type) {
		case *object.Image:
			typed.Status.StorageClassName = ""
		case *object.VM:
			template := typed.Spec.Template
			// Admission adds the grace period. No verdict depends on the others.
			template.Spec.TerminationGracePeriodSeconds, template.Spec.Affinity.PodAntiAffinity.Preferred = nil, nil
			delete(template.Metadata.Annotations, "harvesterhci.io/sshNames")
			delete(template.Metadata.Annotations, "harvesterhci.io/waitForLeaseInterfaceNames")
		}
		all[d.Name] = v
	}
	return all
}

func expectSame[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestCreatedObjectsAreWhatTheProviderStored(t *testing.T) {
	plan := recorded(t, "create.json")
	// The image is made by the same plan, so its ID and its class are not known yet.
	got := views(t, plan.Documents, `"storageClassName\":\"${disk[0].image}`, `"storageClassName\":\"longhorn-leap`, "${disk[0].image}", "shop/leap")
	expectSame(t, views(t, stored("created.yaml")), got)
	var addresses []string
	for _, d := range plan.Documents {
		addresses = append(addresses, d.Origin.Via)
		if line := strings.Split(string(must.Value(os.ReadFile("testdata/create.json"))), "\n")[d.Line("")-1]; !strings.Contains(line, d.Origin.Via) {
			t.Errorf("%s points at %q", d.Origin.Via, line)
		}
	}
	expectSame(t, []string{
		"harvester_image.leap", "harvester_virtualmachine.web", "harvester_volume.copy", "harvester_volume.data",
		"module.worker[0].harvester_virtualmachine.this", "module.worker[1].harvester_virtualmachine.this",
	}, addresses)
	expectSame(t, 0, len(plan.Prior))
}

func TestUpdatedObjectIsWhatTheProviderStored(t *testing.T) {
	expectSame(t, views(t, stored("updated.yaml"))["web"], views(t, recorded(t, "update.json").Documents)["web"])
}

func TestPriorStateIsWhatTheProviderStored(t *testing.T) {
	expectSame(t, views(t, stored("created.yaml")), views(t, recorded(t, "update.json").Prior))
}

const header = `{"format_version": "1.2", "terraform_version": "1.11.5", `

// planOf has one change, to a resource whose block sets the given arguments.
func planOf(kind, change, arguments string) string {
	return header + fmt.Sprintf(`"resource_changes": [{"address": "%[1]s.a[0]", "mode": "managed", "type": %[1]q, "change": {%s}}],
		"configuration": {"root_module": {"resources": [{"address": "%[1]s.a", "expressions": {%[3]s}}]}}}`, kind, change, arguments)
}

const vmType = "harvester_virtualmachine"

func TestActions(t *testing.T) {
	type counts struct{ Written, Prior, Destroyed, Problems int }
	for actions, want := range map[string]counts{
		`"create"`:           {Written: 1},
		`"update"`:           {Written: 1, Prior: 1},
		`"no-op"`:            {Prior: 1},
		`"delete"`:           {Destroyed: 1},
		`"delete", "create"`: {Written: 1, Destroyed: 1},
	} {
		t.Run(actions, func(t *testing.T) {
			plan := Read("plan", []byte(planOf(vmType, `"actions": [`+actions+`], "before": {"name": "a"}, "after": {"name": "a"}`, "")))
			expectSame(t, want, counts{len(plan.Documents), len(plan.Prior), len(plan.Destroyed), len(plan.Problems)})
		})
	}
}

func TestUnknownValuesBecomeVariables(t *testing.T) {
	const disk = `"after": {"name": "a", "disk": [{"name": "d", "size": "1Gi"}]}, "after_unknown": {"disk": [{"storage_class_name": true}]}`
	for name, c := range map[string]struct {
		change, arguments string
		want              []string
	}{
		"memory":                        {`"after": {"name": "a"}, "after_unknown": {"memory": true}`, "", []string{"${memory}"}},
		"a number":                      {`"after": {"name": "a"}, "after_unknown": {"cpu": true}`, "", []string{"${cpu}"}},
		"a tag":                         {`"after": {"name": "a", "tags": {}}, "after_unknown": {"tags": {"team": true}}`, "", []string{"${tags.team}"}},
		"what only the provider sets":   {`"after": {"name": "a"}, "after_unknown": {"id": true, "hostname": true}`, "", nil},
		"a class that is set":           {disk, `"disk": [{"storage_class_name": {}}]`, []string{"${disk[0].storage_class_name}"}},
		"a class that is left out":      {disk, `"disk": [{"size": {}}]`, nil},
		"a class in some dynamic block": {disk, "", []string{"${disk[0].storage_class_name}"}},
	} {
		t.Run(name, func(t *testing.T) {
			plan := Read("plan", []byte(planOf(vmType, `"actions": ["create"], `+c.change, c.arguments)))
			if len(plan.Documents) != 1 {
				t.Fatalf("got %+v", plan)
			}
			expectSame(t, c.want, slices.Compact(regexp.MustCompile(`\$\{.*?\}`).FindAllString(string(plan.Documents[0].JSON), -1)))
		})
	}
}

func TestWhatCannotBeJudgedIsReported(t *testing.T) {
	const create = `"actions": ["create"], `
	for want, text := range map[string]string{
		"problem: this is a state, not a plan":                                   header + `"values": {}}`,
		"problem: planning failed":                                               header + `"planned_values": {}, "errored": true}`,
		"problem: not a plan that can be read":                                   header + `"resource_changes": 1}`,
		`problem: the plan's format is "2.0"`:                                    strings.Replace(header, "1.2", "2.0", 1) + `"planned_values": {}}`,
		"problem: harvester_virtualmachine.a[0]: json:":                          planOf(vmType, create+`"after": {"disk": 1}`, ""),
		"skipped: harvester_virtualmachine.a[0]: disk is known only after apply": planOf(vmType, create+`"after": {"name": "a"}, "after_unknown": {"disk": true}`, ""),
		"skipped: kubernetes_manifest.a[0] holds a VM":                           planOf("kubernetes_manifest", create+`"after": {"manifest": {"kind": "VirtualMachine"}}`, ""),
		"skipped: rancher2_machine_config_v2.a[0] holds a VM":                    planOf("rancher2_machine_config_v2", create+`"after": {"harvester_config": [{}]}`, ""),
		"skipped: harvester_image.a is deferred":                                 header + `"planned_values": {}, "deferred_changes": [{"resource_change": {"address": "harvester_image.a", "type": "harvester_image"}}]}`,
	} {
		t.Run(want, func(t *testing.T) {
			plan := Read("plan", []byte(text))
			var got []string
			for _, p := range plan.Problems {
				got = append(got, "problem: "+p.Message)
			}
			for _, p := range plan.Skipped {
				got = append(got, "skipped: "+p.Message)
			}
			if len(plan.Documents) > 0 || len(got) != 1 || !strings.HasPrefix(got[0], want) {
				t.Errorf("got %d objects and %q", len(plan.Documents), got)
			}
		})
	}
}
