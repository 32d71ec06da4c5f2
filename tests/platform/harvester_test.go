package platform_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/harvester"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/recording"
)

// harvesterProgram serves Harvester's mutator and validator for VMs. It is optional.
var harvesterProgram = os.Getenv("GUARDRAILS_HARVESTER")

// withoutHarvester labels a namespace that Harvester's webhook skips.
const withoutHarvester = "without-harvester"

// startHarvester registers the program until the test ends, and waits until it both mutates and validates.
func startHarvester(t *testing.T) {
	program, err := platform.StartWebhookProgram(t.Context(), harvesterProgram)
	must.Succeed(t, err)
	t.Cleanup(program.Kill)
	selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: withoutHarvester, Operator: metav1.LabelSelectorOpDoesNotExist},
	}}
	for _, configuration := range program.Configurations(selector) {
		must.Succeed(t, platform.Client.Create(t.Context(), configuration))
		t.Cleanup(func() { must.Succeed(t, platform.Client.Delete(context.Background(), configuration)) })
	}
	sandbox.Await(t, func(ctx context.Context) error {
		vm := build.VM("default", "probe").Obj()
		vm.Spec.Template.Spec.Domain.Resources.Requests = nil
		if err := platform.Client.Create(ctx, vm, client.DryRunAll); err != nil {
			return err
		}
		if len(vm.Spec.Template.Spec.Domain.Resources.Requests) == 0 {
			return fmt.Errorf("%s did not fill in the requests", harvesterProgram)
		}
		vm = build.VM("default", "probe").Obj()
		vm.Labels = map[string]string{"harvesterhci.io/maintain-mode-strategy": "Unknown"}
		if err := platform.Client.Create(ctx, vm, client.DryRunAll); !strings.Contains(fmt.Sprint(err), `"validator.harvesterhci.io" denied`) {
			return fmt.Errorf("%s did not refuse an unknown maintenance strategy: %w", harvesterProgram, err)
		}
		return nil
	})
}

// Mutators come first, so a VM that fails in one never reaches the add-on. The validator's verdict depends on the
// networks and claims that each page assumes.
func documentedVMsPassHarvester(t *testing.T) {
	root, found := os.DirFS("../.."), 0
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/rules/*.md", "examples/*.yaml"} {
		for _, file := range must.Value(fs.Glob(root, pattern)) {
			for i, manifest := range harvester.VMsIn(file, string(must.Value(fs.ReadFile(root, file)))) {
				if harvester.Admit([]byte(manifest)) != nil {
					continue // tests/docs allows this only where it is the example's point
				}
				found++
				vm := must.Value(sandbox.Decode(manifest))[0]
				vm.SetNamespace("default")
				createNetworksOf(t, vm)
				sandbox.Await(t, func(ctx context.Context) error {
					err := platform.Client.Create(ctx, vm.DeepCopy(), client.DryRunAll)
					if text := fmt.Sprint(err); strings.Contains(text, "mutator.harvesterhci.io") || strings.Contains(text, "Internal error") {
						return fmt.Errorf("%s, VM %d: %w", file, i+1, err)
					}
					return nil
				})
			}
		}
	}
	if found == 0 {
		t.Error("found no VM")
	}
}

// createNetworksOf supplies the networks that a page assumes, since the mutator looks them up.
func createNetworksOf(t *testing.T, vm client.Object) {
	for _, network := range object.NewMachine(build.Slim(vm)).Spec.Networks {
		if network.Multus == nil {
			continue
		}
		namespace, name, qualified := strings.Cut(network.Multus.NetworkName, "/")
		if !qualified {
			namespace, name = vm.GetNamespace(), namespace
		}
		must.Succeed(t, platform.Apply(t.Context(), document("v1", "Namespace", "{name: "+namespace+"}", "")))
		must.Succeed(t, platform.Apply(t.Context(),
			document("k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", mapping("namespace: "+namespace, "name: "+name), "spec: {config: '{}'}")))
	}
}

func canaryPassesHarvester(t *testing.T) {
	output, _, err := recording.Run(t.Context(), platform.Cluster, nil, "doctor", "--namespace", "default")
	must.Succeed(t, err)
	if want := "a VM that breaks pvc-single-writer is denied in namespace default"; !recording.Says(output, []string{want}) {
		t.Errorf("want %q, got:\n%s", want, output)
	}
}
