package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// whole is slim with the manifest that own rules can read.
func whole[T any](full T) object.Object {
	obj := build.Slim(full)
	obj.Metadata().RawSpec = object.RawSpecOf(build.JSON(full))
	return obj
}

func fromYAML(manifest string) object.Object {
	return whole(json.RawMessage(must.Value(config.ToJSON([]byte(manifest)))))
}

// onlyOwn has no built-in rule on.
func onlyOwn(definitions ...rules.Definition) *config.Config {
	var objects []*config.Object
	for i, d := range definitions {
		d.Mode, d.Subject, d.Message = rules.Deny, cmp.Or(d.Subject, "vm"), "broken"
		objects = append(objects, config.NewObject(config.KindRule, fmt.Sprint("own-", i), build.JSON(d)))
	}
	cfg := parse("{mode: disabled, tenants: [{name: shop, namespaces: [" + namespace + "]}]}").With(objects...)
	for _, result := range cfg.Objects() {
		if result.Err != nil {
			panic(result.Err)
		}
	}
	return cfg
}

func TestWhatAnOwnRuleSees(t *testing.T) {
	store := clusterOf(
		&object.Namespace{Meta: object.Meta{Name: namespace, Labels: map[string]string{"env": "prod"}}},
		class("longhorn", object.LonghornProvisioner, map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}),
		build.Slim(build.PVC(namespace, "data", "ceph", "50Gi")),
		fromYAML(`{apiVersion: instancetype.kubevirt.io/v1beta1, kind: VirtualMachineClusterInstancetype, metadata: {name: huge},
  spec: {cpu: {guest: 64}, memory: {guest: 1Ti}, nodeSelector: {pool: big}, gpus: [{name: g, deviceName: nvidia.com/a}]}}`))
	root := build.PVC(namespace, "root", "", "10Gi")
	root.Annotations = map[string]string{object.AnnotationImageID: "harvester-public/leap"}
	plain := newVM().Running().Label("owner", "me").Disk("root").Disk("data").Templates(root).With(func(s *kubevirtv1.VirtualMachineInstanceSpec) {
		s.Domain.CPU.Sockets, s.Hostname = 3, "web"
		s.Networks = []kubevirtv1.Network{{NetworkSource: kubevirtv1.NetworkSource{Multus: &kubevirtv1.MultusNetwork{NetworkName: "lan"}}}}
	})
	typed := newVM()
	typed.Spec.Instancetype, typed.Instance().Domain = &kubevirtv1.InstancetypeMatcher{Name: "huge"}, kubevirtv1.DomainSpec{}
	image := fromYAML("{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineImage, metadata: {namespace: tenant, name: i}, spec: {sourceType: download, url: 'https://a/b', retry: 3}}")
	for _, c := range []struct {
		subject string
		obj     object.Object
		facts   []string
	}{
		{"vm", whole(plain.Obj()), []string{
			"vm.name == 'vm' && vm.namespace == 'tenant'", "vm.labels == {'owner': 'me'}", "vm.running", "vm.cpus == 6", "vm.memory == 4 * Gi", "vm.memory == quantity('4Gi')",
			"vm.networks == ['tenant/lan']", "vm.devices == []", "!vm.secureBoot", "vm.instancetype == ''", "tenant == 'shop'", "namespaceLabels.env == 'prod'",
			"vm.disks.map(d, [d.claim, string(d.size / Gi), d.class, d.image]) == [['root', '10', 'longhorn', 'harvester-public/leap'], ['data', '50', 'ceph', '']]",
			"object.spec.template.spec.hostname == 'web' && object.kind == 'VirtualMachine'",
		}},
		{"vm", whole(plain.VMI()), []string{"vm.cpus == 6", "object.spec.hostname == 'web'"}},
		{"vm", whole(typed.Obj()), []string{"!vm.running", "vm.cpus == 64", "vm.memory == Ti", "vm.nodeSelector == {'pool': 'big'}", "vm.devices == ['nvidia.com/a']"}},
		{"image", image, []string{"image.backend == 'backingimage'", "image.class == 'longhorn'", "image.url == 'https://a/b' && image.sourceType == 'download'", "object.spec.retry == 3"}},
	} {
		for _, fact := range c.facts {
			cfg := onlyOwn(rules.Definition{Subject: c.subject, Require: fact}, rules.Definition{Subject: c.subject, Require: "!(" + fact + ")"})
			if lines := judge(cfg, store, c.obj, nil).Lines(rules.Deny); len(lines) != 1 || !strings.HasPrefix(lines[0], "[own-1] ") || !strings.Contains(lines[0], ": broken;") {
				t.Errorf("%s: got %q, want only its negation broken", fact, lines)
			}
		}
	}
}

func TestAnOwnRuleThatCannotTell(t *testing.T) {
	many := newVM()
	for i := range 400 {
		many.Label(fmt.Sprint("l", i), "x")
	}
	typed := newVM()
	typed.Spec.Instancetype = &kubevirtv1.InstancetypeMatcher{Name: "gone"}
	for _, c := range []struct {
		require string
		vm      build.VMBuilder
		want    string
	}{
		{"vm.labels.owner != ''", newVM(), "[own-0] metadata.labels: the rule's require expression failed: no such key: owner"},
		{"object.spec.runStrategy", newVM(), "[own-0] spec: the rule's require expression failed: it yields string, not bool"},
		{"vm.labels.all(a, vm.labels.all(b, a != '' || b != ''))", many, "it passed the cost limit of 100000"},
		{"vm.cpus < 4", typed, `VirtualMachineClusterInstancetype "gone" does not exist, so the rule cannot be checked`},
	} {
		cfg := onlyOwn(rules.Definition{Require: c.require})
		if message := judge(cfg, clusterOf(), whole(c.vm.Obj()), nil).Message(); !strings.Contains(message, c.want) {
			t.Errorf("got %q, want %q", message, c.want)
		}
		if verdict := judge(cfg, clusterOf(), whole(build.Edit(c.vm.Obj()).Annotate("a", "b").Obj()), whole(c.vm.Obj())); !verdict.Allowed() {
			t.Errorf("trapped: %s", verdict.Message())
		}
	}
	offline := judge(onlyOwn(rules.Definition{Require: "vm.cpus < 4"}), state.New(), whole(typed.Obj()), nil)
	if len(offline.Violations) != 0 || len(offline.Unevaluated) != 1 {
		t.Errorf("with no state: %+v", offline)
	}
}

func TestAnOldViolatorMayNotRaiseTheExcess(t *testing.T) {
	cfg, sized := onlyOwn(rules.Definition{Require: "vm.cpus <= 16", Excess: "vm.cpus - 16"}), func(cpus uint32) object.Object { return whole(newVM().Size(cpus, "4Gi").Obj()) }
	for _, c := range []struct {
		old, cpus uint32
		want      bool
	}{{20, 20, true}, {20, 18, true}, {20, 21, false}, {16, 17, false}, {8, 16, true}} {
		if got := judge(cfg, clusterOf(), sized(c.cpus), sized(c.old)).Allowed(); got != c.want {
			t.Errorf("%+v: allowed = %t", c, got)
		}
	}
}

// Many of these read just what an operation writes, and some fail on most machines.
var (
	conditions = []string{
		"vm.running", "vm.cpus <= 4", "vm.memory > 8 * Gi", "'owner' in vm.labels", "vm.labels.owner == 'me'", "size(vm.annotations) < 3", "size(vm.labels) == 0",
		"size(vm.nodeSelector) == 0", "vm.nodeSelector['kubernetes.io/hostname'] == 'node-2'", "vm.disks.all(d, d.size < 20 * Gi)", "vm.disks.exists(d, d.class == 'lvm')",
		"vm.secureBoot", "tenant == 'shop'", "'harvesterhci.io/migrationUID' in vm.annotations", "vm.annotations[?'harvesterhci.io/vmRunStrategy'].hasValue()",
		"object.spec.runStrategy == 'Halted'", "object.spec.terminationGracePeriodSeconds > 30", "has(object.spec.nodeSelector)",
		"has(object.spec.template.spec.terminationGracePeriodSeconds)", "has(object.spec.template.spec.affinity)", "1 / (vm.running ? 1 : 0) == 1",
	}
	excesses = []string{"", "", "vm.cpus", "-vm.cpus", "vm.running ? 0 : 9", "size(vm.annotations)", "size(vm.nodeSelector)", "int(vm.labels.rank)", "1 / (vm.running ? 1 : 0)"}
)

func drawCondition(t *rapid.T, depth int) string {
	switch oneOf(t, "form", "plain", "not", "&&", "||", "==") {
	case "not":
		return "!(" + oneOf(t, "condition", conditions...) + ")"
	case "&&", "||", "==":
		if depth > 0 {
			return "(" + drawCondition(t, depth-1) + ") " + oneOf(t, "operator", "&&", "||", "==") + " (" + drawCondition(t, depth-1) + ")"
		}
	}
	return oneOf(t, "condition", conditions...)
}

func drawOwnRules(t *rapid.T) *config.Config {
	definitions := make([]rules.Definition, 3)
	for i := range definitions {
		definitions[i] = rules.Definition{Require: drawCondition(t, 2), Excess: oneOf(t, "excess", excesses...)}
		if rapid.Bool().Draw(t, "conditional") {
			definitions[i].When = drawCondition(t, 1)
		}
	}
	return onlyOwn(definitions...)
}

// ownUpdater is drawUpdater under random own rules, which the stored object may or may not break.
func ownUpdater(t *rapid.T, stored object.Object, broken *int) updater {
	cfg, store := drawOwnRules(t), clusterOf(append(drawSurroundings(t), stored)...)
	if !judge(cfg, store, stored, nil).Allowed() {
		*broken++
	}
	return func(obj object.Object) engine.Verdict {
		verdict := judge(cfg, store, obj, stored)
		stored = obj
		store.Put(state.Summarize(obj))
		return verdict
	}
}

func TestNoOwnRuleTrapsAVM(t *testing.T) {
	broken := 0
	rapid.Check(t, func(t *rapid.T) {
		vm := drawViolatingVM(t)
		update := ownUpdater(t, whole(vm.Obj()), &broken)
		for range 5 {
			switch name := oneOf(t, "update", "stop in the UI", "stop", "stop by request", "restart", "status write", "finalizer removal", "deletion", "Harvester fills the grace period"); {
			case name != "stop in the UI":
				harmless[name](t, vm)
			case *vm.Spec.RunStrategy != kubevirtv1.RunStrategyHalted:
				vm.Annotate("harvesterhci.io/vmRunStrategy", string(*vm.Spec.RunStrategy)).Strategy(kubevirtv1.RunStrategyHalted)
				vm.Instance().Affinity = &corev1.Affinity{}
			}
			update.mustAdmit(t, whole(vm.Obj()))
		}
	})
	if broken < 100 {
		t.Errorf("only %d VMs broke a rule", broken)
	}
}

func TestNoOwnRuleTrapsAnInstance(t *testing.T) {
	broken := 0
	rapid.Check(t, func(t *rapid.T) {
		vmi := drawViolatingVM(t).VMI()
		vmi.Finalizers = []string{"example.com/cleanup"}
		update := ownUpdater(t, whole(vmi), &broken)
		for range 5 {
			switch oneOf(t, "update", "force stop", "migration", "migration ends", "status write", "finalizer removal", "deletion") {
			case "force stop":
				vmi.Spec.TerminationGracePeriodSeconds = new(oneOf[int64](t, "seconds", 0, 1))
			case "migration":
				vmi.Spec.NodeSelector = map[string]string{"kubernetes.io/hostname": "node-2"}
				vmi.Annotations = map[string]string{"harvesterhci.io/migrationUID": "1", "harvesterhci.io/migrationState": "Migrating", "harvesterhci.io/migrationTargetNodeName": "node-2"}
			case "migration ends":
				vmi.Spec.NodeSelector, vmi.Annotations = nil, nil
			case "status write":
				vmi.Status.Phase = kubevirtv1.Failed
			case "finalizer removal":
				vmi.Finalizers = nil
			case "deletion":
				vmi.DeletionTimestamp = new(metav1.Unix(1, 0))
			}
			update.mustAdmit(t, whole(vmi))
		}
	})
	if broken < 100 {
		t.Errorf("only %d instances broke a rule", broken)
	}
}

func TestAStopHidesNoOtherEdit(t *testing.T) {
	stored := newVM().Running().Label("owner", "me")
	stopped := build.Edit(stored.Obj()).Strategy(kubevirtv1.RunStrategyHalted).Label("owner", "")
	stopped.Instance().Hostname = "other"
	cfg := onlyOwn(rules.Definition{Require: "vm.labels.owner != ''"}, rules.Definition{Require: "!has(object.spec.template.spec.hostname)"})
	if lines := judge(cfg, clusterOf(), whole(stopped.Obj()), whole(stored.Obj())).Lines(rules.Deny); len(lines) != 2 {
		t.Errorf("got %q, want both rules", lines)
	}
}

func TestAStorageMigrationIsOneDiskToAnOwnRule(t *testing.T) {
	store := clusterOf(build.Slim(build.PVC(namespace, "old", "lvm", "1Gi")), build.Slim(build.PVC(namespace, "new", "ceph", "1Gi")))
	on := func(claim string) object.Object { return whole(newVM().Disk(claim).Obj()) }
	moving := func(attached, from, to string) object.Object {
		return whole(newVM().Disk(attached).Annotate(object.AnnotationClaimTemplates, fmt.Sprintf(`[{"metadata":{"name":%q},"targetVolume":%q}]`, from, to)).Obj())
	}
	cfg := onlyOwn(rules.Definition{Require: "size(vm.disks) == 1"}, rules.Definition{Require: "vm.disks.all(d, d.class == 'ceph')"})
	started, swapped := moving("old", "old", "new"), moving("new", "old", "new")
	for step, versions := range map[string][2]object.Object{
		"start": {on("old"), started}, "swap": {started, swapped}, "end": {swapped, on("new")},
		"cancel": {started, on("old")}, "cancel after the swap": {swapped, on("old")},
	} {
		if verdict := judge(cfg, store, versions[1], versions[0]); !verdict.Allowed() {
			t.Errorf("%s: %s", step, verdict.Message())
		}
	}
	if lines := judge(cfg, store, moving("new", "new", "old"), on("new")).Lines(rules.Deny); len(lines) != 1 || !strings.HasPrefix(lines[0], "[own-1] ") {
		t.Errorf("a move to another class: got %q, want it refused at its start", lines)
	}
}

func TestOwnRulesLeaveAVMsInstanceToItsVM(t *testing.T) {
	cfg, vm := onlyOwn(rules.Definition{Require: "'owner' in vm.labels"}), newVM().Running()
	instance := func(labels map[string]string) object.Object {
		vmi := vm.VMI()
		vmi.Labels, vmi.OwnerReferences = labels, []metav1.OwnerReference{{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachine", Name: vmi.Name}}
		return whole(vmi)
	}
	stored, unlabelled := instance(map[string]string{"owner": "me"}), instance(nil)
	if verdict := judge(cfg, clusterOf(whole(vm.Obj())), unlabelled, stored); !verdict.Allowed() {
		t.Errorf("with its VM: %s", verdict.Message())
	}
	if judge(cfg, clusterOf(), unlabelled, stored).Allowed() {
		t.Error("an owner that does not exist got it past the rule")
	}
}
