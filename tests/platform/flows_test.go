package platform_test

import (
	"context"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/kubevirt"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/recording"
)

// A flow is what a tenant does in the namespace of that name. The add-on must admit every write that follows from
// it, but for those that the flow expects to be refused.
type flow struct {
	name      string
	run       func(*scene)
	harvester harvesterUse
}

// harvesterUse says whether a flow passes through Harvester's webhook. By default it does if that is given.
type harvesterUse int

const (
	// never is for VMs of an instancetype, which Harvester refuses because they state no memory.
	never harvesterUse = iota + 1
	// needed is for flows about Harvester's mutation, which do not exist without it.
	needed
)

var flows = slices.Concat(lifecycleFlows, liveFlows, copyFlows, quotaFlows)

const tenantBinding = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: User, name: tenant}]
`

func TestFlows(t *testing.T) {
	ctx := t.Context()
	must.Succeed(t, platform.Configure(ctx, platform.HarvesterConfiguration()))
	must.Succeed(t, platform.Apply(ctx, tenantBinding))
	nodes, err := platform.StartNodes(ctx)
	must.Succeed(t, err)
	defer nodes.Stop()
	addon, err := platform.Install(ctx, sandbox.AddonOptions{Release: sandbox.Release{Values: recording.Values()}})
	must.Succeed(t, err)
	defer func() {
		must.Succeed(t, addon.Uninstall(ctx))
		addon.Close()
	}()
	if harvesterProgram != "" {
		startHarvester(t)
		t.Run("documented VMs pass Harvester", documentedVMsPassHarvester)
		t.Run("doctor's canary passes Harvester", canaryPassesHarvester)
	}

	chosen := slices.DeleteFunc(slices.Clone(flows), func(f flow) bool { return f.harvester == needed && harvesterProgram == "" })
	recorded := make([]recording.Flow, len(chosen))
	t.Run("flow", func(t *testing.T) {
		for i, f := range chosen {
			t.Run(f.name, func(t *testing.T) {
				t.Parallel()
				s := newScene(t, f, nodes)
				f.run(s)
				recorded[i] = recording.Flow{Name: f.name, Steps: s.steps()}
			})
		}
	})
	if *record {
		if t.Failed() || slices.ContainsFunc(recorded, func(f recording.Flow) bool { return f.Name == "" }) {
			t.Fatal("nothing was recorded, because not every flow ran and passed")
		}
		r := recording.Recording{
			KubeVirt: platform.Version, Configuration: must.Value(yaml.YAMLToJSON([]byte(platform.HarvesterConfiguration()))),
			Harvester: harvesterProgram != "", Flows: recorded,
		}
		must.Succeed(t, r.Save(filepath.Join("..", "e2e", "replay", "testdata", "kubevirt-"+platform.Version+".json.gz")))
	}
}

// steps merges the scene's checkpoints into what the API server logged. It fails if the add-on refused a write
// unexpectedly, which for one of KubeVirt's own would otherwise go unseen.
func (s *scene) steps() (steps []recording.Step) {
	entries, err := auditLog.Entries(s.namespace)
	must.Succeed(s.t, err)
	marks, refusals := s.marks, s.refusals
	for _, entry := range entries {
		for len(marks) > 0 && marks[0].at.Before(entry.At.Time) {
			steps, marks = append(steps, marks[0].Step), marks[1:]
		}
		if entry.Message != "" {
			if len(refusals) == 0 || !recording.Says(entry.Message, refusals[0]) {
				s.t.Fatalf("%s %s by %s was refused: %s", entry.Method, entry.Path, entry.User, entry.Message)
			}
			entry.Refusal, refusals = refusals[0], refusals[1:]
		}
		steps = append(steps, recording.Step{Write: &entry.Write})
	}
	if len(refusals) > 0 {
		s.t.Fatalf("the audit log lacks the refusals %q", refusals)
	}
	for _, m := range marks {
		steps = append(steps, m.Step)
	}
	return steps
}

func newScene(t *testing.T, f flow, nodes *kubevirt.Nodes) *scene {
	s := &scene{t: t, namespace: f.name, nodes: nodes, tenant: must.Value(sandbox.NewClient(platform.AsUser(tenant)))}
	labels := map[string]string{}
	if f.harvester == never {
		labels[withoutHarvester] = "true"
	}
	must.Succeed(t, platform.CreateNamespace(t.Context(), f.name, labels))
	t.Cleanup(func() {
		if t.Failed() {
			s.dump()
		}
	})
	return s
}

// dump shows the namespace's objects.
func (s *scene) dump() {
	for _, kind := range []string{"VirtualMachine", "VirtualMachineInstance", "VirtualMachineInstanceMigration"} {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "kubevirt.io/v1", "kind": kind + "List"}}
		must.Succeed(s.t, platform.Client.List(context.Background(), list, client.InNamespace(s.namespace)))
		for _, item := range list.Items {
			item.SetManagedFields(nil)
			s.t.Logf("%s", must.Value(item.MarshalJSON()))
		}
	}
	var events corev1.EventList
	must.Succeed(s.t, platform.Client.List(context.Background(), &events, client.InNamespace(s.namespace), client.MatchingFields{"type": corev1.EventTypeWarning}))
	for _, event := range events.Items {
		s.t.Logf("%s %s: %s", event.InvolvedObject.Kind, event.InvolvedObject.Name, event.Message)
	}
}
