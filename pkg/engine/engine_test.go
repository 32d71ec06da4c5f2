package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const namespace = "tenant"

func parse(document string) *config.Config {
	parsed, err := config.Parse([]byte(document))
	if err != nil {
		panic(err)
	}
	return parsed
}

// clusterOf is a cluster in which nothing else exists.
func clusterOf(objects ...object.Object) *state.Store {
	store := state.New()
	for _, t := range object.Types() {
		store.Declare(t.Kind)
	}
	for _, obj := range objects {
		store.Put(state.Summarize(obj))
	}
	return store
}

func judge(cfg *config.Config, store *state.Store, obj, old object.Object) (verdict engine.Verdict) {
	store.Read(obj.Metadata().Namespace, func(view *state.View) {
		verdict = engine.Judge(cfg, view, engine.NewRequest(obj, old), time.Time{})
	})
	return verdict
}

func newVM() build.VMBuilder { return build.VM(namespace, "vm") }

func slim(vm build.VMBuilder) object.Object { return build.Slim(vm.Obj()) }

func summary(verdict engine.Verdict) (lines []string) {
	for _, violation := range verdict.Violations {
		line := violation.Rule + " " + string(violation.Mode)
		if violation.Exception != nil {
			line += " excepted"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestJudge(t *testing.T) {
	terminating := newVM().Grace(-2)
	terminating.DeletionTimestamp = new(metav1.Now())
	upgrade := func(namespace string) object.Object {
		return slim(build.VM(namespace, "vm").Grace(-1).Label(object.LabelUpgrade, "u"))
	}
	pinned := newVM().With(func(spec *kubevirtv1.VirtualMachineInstanceSpec) {
		spec.NodeSelector = map[string]string{"kubernetes.io/hostname": "node-1"}
	})
	const minimum, grace = "rules: {vm-grace-period: {minSeconds: 30}}", "vm-grace-period deny"
	for name, c := range map[string]struct {
		config   string
		obj, old object.Object
		want     []string
		allowed  bool
	}{
		"every fault":                  {"", slim(newVM().Disk("d").Disk("d").Grace(-1)), nil, []string{grace, "pvc-single-writer deny"}, false},
		"advice only warns":            {"", slim(newVM().Grace(0)), nil, []string{"vm-grace-period warn"}, true},
		"advice under audit":           {"mode: audit", slim(newVM().Grace(0)), nil, []string{"vm-grace-period audit"}, true},
		"disabled":                     {"mode: disabled", slim(newVM().Grace(-1)), nil, nil, true},
		"an exception is recorded":     {"exceptions: [{rule: vm-grace-period, namespace: tenant, reason: r}]", slim(newVM().Grace(-1)), nil, []string{grace + " excepted"}, true},
		"an old fault, eased":          {minimum, slim(newVM().Grace(11)), slim(newVM().Grace(10)), nil, true},
		"an old fault, worse":          {minimum, slim(newVM().Grace(9)), slim(newVM().Grace(10)), []string{grace}, false},
		"only the new fault is named":  {"", slim(newVM().Grace(-1).Disk("d").Disk("d")), slim(newVM().Grace(-1)), []string{"pvc-single-writer deny"}, false},
		"old advice excuses no fault":  {"", slim(newVM().Grace(-1)), slim(newVM().Grace(0)), []string{grace}, false},
		"terminating":                  {"", slim(terminating), slim(newVM()), nil, true},
		"Harvester's upgrade":          {"", upgrade(object.SystemNamespace), nil, nil, true},
		"a tenant's copy of its marks": {"", upgrade(namespace), nil, []string{grace}, false},
		"a force stop":                 {minimum, build.Slim(newVM().Grace(0).VMI()), build.Slim(newVM().VMI()), nil, true},
		"a new instance without grace": {minimum, build.Slim(newVM().Grace(0).VMI()), nil, []string{grace}, false},
		"a migration to a chosen node": {"", build.Slim(pinned.VMI()), build.Slim(newVM().VMI()), nil, true},
		"a new instance on one node":   {"", build.Slim(pinned.VMI()), nil, []string{"vm-migratable audit"}, true},
	} {
		verdict := judge(parse(c.config), clusterOf(), c.obj, c.old)
		if diff := cmp.Diff(c.want, summary(verdict)); diff != "" || verdict.Allowed() != c.allowed {
			t.Errorf("%s: allowed %t %s", name, verdict.Allowed(), diff)
		}
	}
}

func TestKubeVirtsReportThatAVMRunsIsNoStart(t *testing.T) {
	store := clusterOf(build.Slim(build.Quota(namespace, "q", "limits.cpu", "1")))
	stopped := newVM().Strategy(kubevirtv1.RunStrategyManual)
	reported := build.Edit(stopped.Obj())
	reported.Status.Created = true
	if verdict := judge(config.Default(), store, slim(reported), slim(stopped)); !verdict.Allowed() {
		t.Error(verdict.Message())
	}
	started := build.Edit(stopped.Obj()).Request(kubevirtv1.StartRequest)
	if message := judge(config.Default(), store, slim(started), slim(stopped)).Message(); !strings.Contains(message, "exceeds limits.cpu") {
		t.Errorf("a start got %q", message)
	}
}

func TestOnlyARequestThatTakesMoreHasGrown(t *testing.T) {
	old := newVM().Running().Disk("d")
	edit := func() build.VMBuilder { return build.Edit(old.Obj()) }
	clusterOf(build.Slim(build.Quota(namespace, "q", "limits.cpu", "9"))).Read(namespace, func(view *state.View) {
		for name, c := range map[string]struct {
			vm   build.VMBuilder
			want bool
		}{
			"label": {edit().Label("a", "b"), false}, "shrink": {edit().Size(1, "4Gi"), false}, "detach": {edit().Detach("d"), false},
			"grow": {edit().Size(3, "4Gi"), true}, "attach": {edit().Disk("e"), true},
		} {
			if _, grown := engine.NewRequest(slim(c.vm), slim(old)).Claims(view); grown != c.want {
				t.Errorf("%s: grown = %t", name, grown)
			}
		}
	})
}

func TestWhatLacksStateIsNotEvaluated(t *testing.T) {
	verdict := judge(config.Default(), state.New(), slim(newVM().Running()), nil)
	if got := fmt.Sprint(verdict.Unevaluated); !verdict.Allowed() || !strings.Contains(got, "[vm-quota] not evaluated: the namespace's quotas are unknown") {
		t.Errorf("allowed %t, %s", verdict.Allowed(), got)
	}
}

func TestAMessageIsOneBoundedLine(t *testing.T) {
	vm := newVM()
	for range 41 {
		vm.Disk("line\nbreak")
	}
	verdict := judge(config.Default(), clusterOf(), slim(vm), nil)
	if message := verdict.Message(); len(verdict.Lines(rules.Deny)) != 33 || !strings.HasSuffix(message, " | and 8 more") || strings.Contains(message, "\n") {
		t.Error(message)
	}
}

func TestOnlyPassingConflictsAreWorthARetry(t *testing.T) {
	clusterOf().Read(namespace, func(view *state.View) {
		view.Assume(object.KindVM, "rival", state.Claims{Uses: []object.Use{{Claim: "d", Write: true}}})
		for grace, want := range map[int64]bool{120: true, -1: false} {
			verdict := engine.Judge(config.Default(), view, engine.NewRequest(slim(newVM().Disk("d").Grace(grace)), nil), time.Time{})
			if verdict.Allowed() || verdict.Retryable() != want {
				t.Errorf("retryable %t: %s", verdict.Retryable(), verdict.Message())
			}
		}
	})
}

func TestTheTenantOfAnObjectWithoutANamespace(t *testing.T) {
	cfg := parse("tenants: [{name: lab, namespaceSelector: {matchLabels: {lab: 'true'}}}, {name: rest, namespaceSelector: {}}]")
	for want, obj := range map[string]object.Object{
		"lab":  &object.Namespace{Meta: object.Meta{Name: "new", Labels: map[string]string{"lab": "true"}}},
		"rest": &object.Namespace{Meta: object.Meta{Name: "new"}},
		"":     &object.StorageClass{Meta: object.Meta{Name: "fast"}},
	} {
		request := engine.NewRequest(obj, nil)
		clusterOf().Read(request.Namespace(), func(view *state.View) {
			if got := engine.Judge(cfg, view, request, time.Time{}).Tenant; got != want {
				t.Errorf("%s belongs to %q, want %q", obj.Kind(), got, want)
			}
		})
	}
}
