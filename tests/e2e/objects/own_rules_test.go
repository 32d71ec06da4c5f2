package objects_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

func (s *site) patch(ctx context.Context, obj client.Object, patch string, options ...client.PatchOption) error {
	return s.Client.Patch(ctx, obj.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(patch)), options...)
}

func (s *site) testNeverTrapped(t *testing.T) {
	ctx := t.Context()
	must.Value(s.Tenant(ctx, "trap", nil))
	vm := build.VM("trap", "vm").Running()
	vmi := build.VM("trap", "bare").VMI()
	vm.Finalizers, vmi.Finalizers = []string{"example.com/a", "example.com/b"}, []string{"example.com/a"}
	must.Succeed(t, cmp.Or(s.Client.Create(ctx, vm.Obj()), s.Client.Create(ctx, vmi)))
	traps := map[string]string{
		"broken":  "vm.cpus < 2",
		"erring":  "vm.labels.absent == 'a'",
		"running": "vm.running && object.spec.?runStrategy.orValue('') != 'Halted'",
		"still":   "size(vm.annotations) == 0 && !has(object.spec.nodeSelector) && object.spec.?terminationGracePeriodSeconds.orValue(9) > 0",
	}
	for name, require := range traps {
		s.save(t, config.KindRule, name, fmt.Sprintf(`{subject: vm, when: "vm.namespace == 'trap'", require: %q, message: m}`, require))
		defer s.remove(t, config.KindRule, name)
	}
	s.await(t, build.VM("trap", "new").Annotate("a", "b").Obj(), "[broken] ", "[erring] metadata.labels: the rule's require expression failed: no such key: absent", "[running] ", "[still] ")
	sandbox.Await(t, func(ctx context.Context) error {
		return holds(fmt.Sprint(s.patch(ctx, vmi, `{"metadata": {"annotations": {"mine": "a"}}}`, client.DryRunAll)), "[still] ")
	})
	for _, step := range []struct {
		obj   client.Object
		patch string
	}{
		{vmi, `{"metadata": {"annotations": {"harvesterhci.io/migrationUID": "1", "harvesterhci.io/migrationState": "Migrating"}}}`},
		{vmi, `{"metadata": {"annotations": {"harvesterhci.io/migrationTargetNodeName": "b"}}, "spec": {"nodeSelector": {"kubernetes.io/hostname": "b"}}}`},
		{vmi, `{"spec": {"terminationGracePeriodSeconds": 0}}`},
		{vmi, `{"metadata": {"finalizers": null}}`},
		{vm.Obj(), `{"metadata": {"annotations": {"harvesterhci.io/vmRunStrategy": "RerunOnFailure"}}, "spec": {"runStrategy": "Halted"}}`},
		{vm.Obj(), `{"metadata": {"finalizers": ["example.com/a"]}}`},
	} {
		if err := s.patch(ctx, step.obj, step.patch); err != nil {
			t.Errorf("%s: %v", step.patch, err)
		}
	}
	must.Succeed(t, cmp.Or(s.Client.Delete(ctx, vmi), s.Client.Delete(ctx, vm.Obj()), s.patch(ctx, vm.Obj(), `{"metadata": {"finalizers": null}}`)))

	old := build.VM("shop-web", "old").Obj()
	cores := func(n int) string {
		return fmt.Sprintf(`{"spec": {"template": {"spec": {"domain": {"cpu": {"cores": %d}}}}}}`, n)
	}
	refused(t, s.patch(ctx, old, cores(21)), "[at-most-16-cpus]")
	must.Succeed(t, s.patch(ctx, old, cores(19)))
}

func (s *site) testLabelEdits(t *testing.T) {
	vm, vmi := build.VM("default", "owned").Label("owner", "me").Obj(), build.VM("default", "bare").VMI()
	vmi.Labels = vm.Labels
	image := must.Value(sandbox.Decode(`---
{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineImage, metadata: {namespace: default, name: i, labels: {owner: me}},
  spec: {displayName: i, sourceType: download, url: "https://images.example.com/a"}}`))[0]
	must.Succeed(t, s.Apply(t.Context(), read(t, "examples/own-rules/owner-label/rule.yaml")))
	s.save(t, config.KindRule, "image-owner", `{subject: image, require: "'owner' in image.labels && object.spec.displayName == 'i'", message: m}`)
	for obj, rule := range map[client.Object]string{vm: "[owner-label] ", vmi: "[owner-label] ", image: "[image-owner] "} {
		must.Succeed(t, s.Client.Create(t.Context(), obj))
		must.Succeed(t, s.addon.AwaitEach(t.Context(), func(ctx context.Context) error {
			return holds(fmt.Sprint(s.patch(ctx, obj, `{"metadata": {"labels": {"owner": null}}}`, client.DryRunAll)), rule+"metadata.labels: ")
		}))
		must.Succeed(t, s.patch(t.Context(), obj, `{"metadata": {"labels": {"owner": "you"}}}`))
	}
	refused(t, s.patch(t.Context(), image, `{"spec": {"displayName": "other"}}`), "[image-owner] ")

	calls := func(obj client.Object, route, patch string) (count int) {
		s.addon.Balancer.ResetCounts()
		must.Succeed(t, s.patch(t.Context(), obj, patch, client.DryRunAll))
		for _, r := range s.addon.Replicas {
			count += s.addon.Balancer.Requests(r, route)
		}
		return count
	}
	for _, spec := range []string{`{"runStrategy": "Always"}`, `{"template": {"spec": {"domain": {"cpu": {"cores": 3}}}}}`} {
		if n := calls(vm, "/validate/virtualmachines", `{"metadata": {"labels": {"a": "b"}}, "spec": `+spec+"}"); n != 1 {
			t.Errorf("a label and %s: %d calls, want one", spec, n)
		}
	}
	s.remove(t, config.KindRule, "owner-label")
	s.remove(t, config.KindRule, "image-owner")
	sandbox.Await(t, func(context.Context) error {
		if n := calls(image, "/validate/virtualmachineimages", `{"metadata": {"labels": {"a": "b"}}}`); n != 0 {
			return fmt.Errorf("%d calls for a label, with no own rule on images", n)
		}
		return nil
	})
}
