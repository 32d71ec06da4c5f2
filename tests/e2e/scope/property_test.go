package scope_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const (
	randomUpdates = 4000
	// One update in so many also goes through the real API server.
	sampleEvery = 40
)

const strictest = `rules:
  vm-grace-period: {minSeconds: 30, maxSeconds: 300}
  vm-reserved-memory: {min: 128Mi, requireAnnotation: true}
  image-backend: {backends: [backingimage], storageClasses: [harvester-longhorn]}
  vm-storage-class: {mode: deny, storageClasses: [harvester-longhorn]}
  vm-network: {mode: deny}
  vm-host-access: {mode: deny}
  vm-migratable: {mode: deny}
  vm-cloud-init-password: {mode: deny}
  vm-mac-address: {mode: deny}
  vm-disk-takeover: {mode: deny}
  vm-size: {mode: deny, maxCPUs: 2, maxMemory: 4Gi, maxDiskSize: 1Gi, maxDisks: 2}
  image-source: {mode: deny, registries: [registry.example.test], images: [own/image]}
  vm-hardening: {mode: deny, forbidSharedDisks: true}
`

// securityRules must hold during an outage too.
var securityRules = []string{"vm-host-access", "vm-network", "vm-storage-class", "image-source"}

// triedRules are those that the generator is written to break. For the others, see the denied updates among their cases.
var triedRules = append([]string{
	"vm-grace-period", "vm-reserved-memory", "pvc-single-writer", "vm-quota", "image-backend", "vm-migratable", "vm-cloud-init-password",
	"vm-mac-address", "vm-disk-takeover", "vm-size", "vm-hardening",
}, securityRules...)

var triedResources = []string{"virtualmachines", "virtualmachines/status", "virtualmachineinstances", "virtualmachineimages"}

func testRandomUpdates(t *testing.T, r *recorder) {
	cfg, hooks := must.Value(config.Parse([]byte(strictest))), compile(r.validating)
	random := generator{rand.New(rand.NewPCG(1, 2))}
	reached, denials := map[string]int{}, map[string]int{}
	plainStarts, forOwnRules := 0, ownRuleHooks(t)
	for i := range randomUpdates {
		req := random.update()
		fail := func(format string, args ...any) {
			t.Fatalf("update %d %s\nold: %s\nnew: %s", i, fmt.Sprintf(format, args...), req.old, req.object)
		}
		called, closed, err := hooks.match(t.Context(), req)
		if err != nil || len(called) > 1 {
			fail("reaches %q, error %v", called, err)
		}
		name := strings.Join(called, "")
		reached[name]++
		if i%sampleEvery == 0 {
			really, err := r.send(t.Context(), req)
			if really = strings.TrimSpace(strings.TrimPrefix(really, "grace-period")); err != nil || really != name {
				fail("reaches %q here and %q through the API server, error %v", name, really, err)
			}
		}

		extra, _, err := forOwnRules.match(t.Context(), req)
		if err != nil || len(called)+len(extra) > 1 {
			fail("reaches %q and, with own rules, %q; error %v", called, extra, err)
		}
		reached["own rules"] += len(extra)

		o := judge(cfg, req)
		for _, denial := range o.verdict.In(rules.Deny) {
			denials[denial.Rule]++
			if !closed && slices.Contains(securityRules, denial.Rule) {
				fail("would pass in an outage: %s", denial)
			}
		}
		if o.starts && !closed {
			plainStarts++
		}
		switch {
		case !closed && o.takesDisk:
			fail("would pass in an outage: %+v", o)
		case closed && onlyStartsOrStops(req):
			fail("would be refused in an outage")
		case name == nobody && (o.grown || !o.verdict.Allowed()):
			fail("is never judged: %+v", o)
		}
	}

	// The run must have tried what it claims to.
	t.Log(reached, denials, plainStarts)
	if reached["own rules"] < 5 {
		t.Errorf("only %d updates reached a webhook for own rules", reached["own rules"])
	}
	if plainStarts < 20 {
		t.Errorf("only %d updates started a VM and failed open", plainStarts)
	}
	for _, hook := range hooks {
		if hook.updates && slices.Contains(triedResources, hook.resource) && reached[hook.name] < 5 {
			t.Errorf("only %d updates reached %s", reached[hook.name], hook.name)
		}
	}
	for _, rule := range triedRules {
		if denials[rule] < 5 {
			t.Errorf("only %d updates broke %s", denials[rule], rule)
		}
	}
}

// onlyStartsOrStops reports whether the two versions differ in nothing but the means of starting a VM.
func onlyStartsOrStops(req request) bool {
	rest := func(obj json.RawMessage) *unstructured.Unstructured {
		return decode(patch(obj, inSpec("running: null, runStrategy: null"), inStatus("stateChangeRequests: null"),
			labelled(object.LabelMaintenanceStrategy+": null"), annotated(object.AnnotationMaintenanceNode+": null")))
	}
	return reflect.DeepEqual(rest(req.old), rest(req.object))
}

type outcome struct {
	verdict                  engine.Verdict
	grown, takesDisk, starts bool
}

// judge is the engine's view of an update, in a namespace whose quota is spent and where a rival holds half the claims.
func judge(cfg *config.Config, req request) (o outcome) {
	old, obj := build.Slim(req.old), build.Slim(req.object)
	store := state.New()
	store.Declare(object.KindVM, object.KindVMI, object.KindPVC, object.KindPod, object.KindQuota, object.KindImage,
		object.KindStorageClass, object.KindInstancetype, object.KindClusterInstancetype)
	store.Put(surroundings...)
	store.Put(state.Summarize(old))
	store.Read("default", func(view *state.View) {
		request := engine.NewRequest(obj, old)
		o.verdict = engine.Judge(cfg, view, request, time.Time{})
		claims, grown := request.Claims(view)
		if o.grown = grown; !grown {
			return
		}
		held := view.Claims(object.NewMachine(old))
		o.starts = len(claims.Pods) > 0 && len(held.Pods) == 0
		claims.Pods, claims.Exclusive = nil, nil
		o.takesDisk = claims.Exceeds(held)
	})
	return o
}

var surroundings = func() (records []state.Record) {
	class := func(name, provisioner string) json.RawMessage {
		return json.RawMessage(fmt.Sprintf(`{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": %q}, "provisioner": %q}`, name, provisioner))
	}
	for _, obj := range []object.Object{
		build.Slim(class(sandbox.LonghornClass, object.LonghornProvisioner)),
		build.Slim(class(sandbox.BlockClass, "rbd.csi.ceph.com")),
		build.Slim(build.Quota("default", "spent", "limits.cpu", "1", "limits.memory", "1Gi", "requests.cpu", "1m", "requests.memory", "1Mi", "requests.storage", "1Gi")),
		build.Slim(build.VM("default", "talker").Running().Card("own", "02:00:00:00:00:01")),
		build.Slim(claim("free")),
		build.Slim(claim("held")),
		build.Slim(build.PVC("default", "shared", sandbox.BlockClass, "1Gi")),
		build.Slim(build.VM("default", "rival").Disk("held").Disk("read", build.ReadOnly).Disk("shared", build.Shareable).Disk("held-plug").Disk("held-dump")),
	} {
		records = append(records, state.Summarize(obj))
	}
	return records
}()

// A hook is a webhook's condition, compiled by the API server's own packages.
type hook struct {
	name, resource  string
	closed, updates bool
	matcher         matchconditions.Matcher
}

type hooks []hook

// ownRuleHooks come from a provider under which the chart, and not the server, switches them on.
func ownRuleHooks(t *testing.T) hooks {
	var validating registrationv1.ValidatingWebhookConfiguration
	for _, manifest := range must.Value(sandbox.Decode(must.Value(sandbox.Release{Values: "certificates: {provider: openshift}"}.Render(t.Context())))) {
		if manifest.GetKind() == "ValidatingWebhookConfiguration" {
			must.Succeed(t, runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, &validating))
		}
	}
	return slices.DeleteFunc(compile(validating.Webhooks), func(h hook) bool { return !strings.HasSuffix(h.name, "-own-rules") })
}

func compile(webhooks []registrationv1.ValidatingWebhook) (compiled hooks) {
	compiler := plugincel.NewConditionCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	for _, webhook := range webhooks {
		if len(webhook.Rules) == 0 {
			continue
		}
		var conditions []plugincel.ExpressionAccessor
		for _, condition := range webhook.MatchConditions {
			conditions = append(conditions, new(matchconditions.MatchCondition(condition)))
		}
		evaluator := compiler.CompileCondition(conditions, plugincel.OptionalVariableDeclarations{}, environment.StoredExpressions)
		compiled = append(compiled, hook{
			name: shortName(webhook.Name), resource: webhook.Rules[0].Resources[0], closed: *webhook.FailurePolicy == registrationv1.Fail,
			updates: slices.Contains(webhook.Rules[0].Operations, registrationv1.Update),
			matcher: matchconditions.NewMatcher(evaluator, new(registrationv1.Fail), "webhook", "validating", webhook.Name),
		})
	}
	return compiled
}

func (h hooks) match(ctx context.Context, req request) (called []string, closed bool, err error) {
	old, obj := decode(req.old), decode(req.object)
	old.SetGeneration(1)
	obj.SetGeneration(1)
	if !reflect.DeepEqual(old.Object["spec"], obj.Object["spec"]) {
		obj.SetGeneration(2)
	}
	kind := obj.GroupVersionKind()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	attributes := must.Value(admission.NewVersionedAttributes(admission.NewAttributesRecord(obj, old, kind, obj.GetNamespace(), obj.GetName(),
		resource, req.subresource, admission.Update, &metav1.UpdateOptions{}, false, &user.DefaultInfo{Name: "someone"}), kind, nil))
	for _, hook := range h {
		if !hook.updates || hook.resource != strings.TrimSuffix(resource.Resource+"/"+req.subresource, "/") {
			continue
		}
		result := hook.matcher.Match(ctx, attributes, nil, nil)
		if err = cmp.Or(err, result.Error); result.Matches {
			called, closed = append(called, hook.name), hook.closed
		}
	}
	return called, closed, err
}
