package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// What the API server puts in front of a message.
var (
	policyWarning = regexp.MustCompile(`^Validation failed for ValidatingAdmissionPolicy '[^']+' with binding '[^']+': `)
	policyDenial  = regexp.MustCompile(`^.*? is forbidden: ValidatingAdmissionPolicy '[^']+' with binding '[^']+' denied request: `)
	webhookDenial = regexp.MustCompile(`^admission webhook "[^"]+" denied the request: `)
)

type warningLog []string

func (w *warningLog) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// disagreement compares check's result with the API server's answer, word for word.
func disagreement(offline checkResult, refusal error, warnings []string) error {
	// The API server stops at the first policy that denies, and then does not call the webhook.
	var policyDenials, webhookDenials, wantWarnings []string
	for _, f := range offline.Findings {
		switch {
		case f.Level == "not-evaluated":
			return fmt.Errorf("check lacked state: %s", f.Message)
		case f.Level == "warn":
			wantWarnings = append(wantWarnings, f.Message)
		case f.Level == "deny" && rules.Find(f.Rule).IsCEL():
			policyDenials = append(policyDenials, f.Message)
		case f.Level == "deny":
			webhookDenials = append(webhookDenials, f.Message)
		}
	}
	var want, got string
	if len(policyDenials) > 0 {
		want = "policy: " + strings.Join(policyDenials, " | ")
	} else if len(webhookDenials) > 0 {
		want = "webhook: " + strings.Join(webhookDenials, " | ")
	}
	if refusal != nil {
		got = webhookDenial.ReplaceAllString(policyDenial.ReplaceAllString(refusal.Error(), "policy: "), "webhook: ")
	}
	if offline.Allowed != (refusal == nil) || got != want {
		return fmt.Errorf("check:   %s\ncluster: %s", want, got)
	}
	var gotWarnings []string
	for _, warning := range warnings {
		gotWarnings = append(gotWarnings, strings.Split(policyWarning.ReplaceAllString(warning, ""), " | ")...)
	}
	slices.Sort(gotWarnings)
	slices.Sort(wantWarnings)
	if len(policyDenials) == 0 && !slices.Equal(gotWarnings, wantWarnings) {
		return fmt.Errorf("check warns:   %q\ncluster warns: %q", wantWarnings, gotWarnings)
	}
	return nil
}

// submit makes a write and reports whether it was admitted. The test fails unless the answer is that of check.
func (s *site) submit(t *testing.T, obj *unstructured.Unstructured, offline checkResult) bool {
	t.Helper()
	var warnings warningLog
	config := rest.CopyConfig(s.Config)
	config.WarningHandler, config.WarningHandlerWithContext = &warnings, nil
	plural, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	resource := dynamic.NewForConfigOrDie(config).Resource(plural).Namespace(obj.GetNamespace())
	if offline.Operation == "update" {
		obj.SetResourceVersion(must.Value(resource.Get(t.Context(), obj.GetName(), metav1.GetOptions{})).GetResourceVersion())
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var refusal, mismatch error
	// A denial words a holder differently until the server has seen it stored, and it is harmless to repeat.
	_ = sandbox.Eventually(ctx, func(context.Context) error {
		warnings = nil
		if offline.Operation == "update" {
			_, refusal = resource.Update(t.Context(), obj, metav1.UpdateOptions{})
		} else {
			_, refusal = resource.Create(t.Context(), obj, metav1.CreateOptions{})
		}
		if mismatch = disagreement(offline, refusal, warnings); refusal != nil {
			return mismatch
		}
		return nil
	})
	if mismatch != nil {
		t.Fatalf("%s of %s\n%v", offline.Operation, must.Value(obj.MarshalJSON()), mismatch)
	}
	return refusal == nil
}

// dump is what an administrator would save for --state.
func (s *site) dump(t *testing.T) string {
	t.Helper()
	const kinds = "namespaces,settings.harvesterhci.io,kubevirts,storageclasses,storageprofiles,virtualmachineimages," +
		"resourcequotas,persistentvolumeclaims,virtualmachines,virtualmachineinstances"
	return file(t, execute(t, exec.CommandContext(t.Context(), kubectl(t), "--kubeconfig", s.Kubeconfig, "get", kinds, "-A", "-o", "yaml")).expect(t, 0).stdout)
}

func TestRandomWritesGetOneVerdict(t *testing.T) {
	const namespaces, perRound = 25, 10
	s, g := sharedSite(t), generator{rand.New(rand.NewPCG(2026, 5))}
	for n := range namespaces {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("random-", n), Labels: map[string]string{"profile": []string{"none", "strict", "trial", "cel", "strict"}[n%5]}}
		must.Succeed(t, s.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: meta}))
		for i := range 5 {
			must.Value(s.Clientset.CoreV1().PersistentVolumeClaims(meta.Name).Create(t.Context(), g.claim(fmt.Sprint("disk-", i)), metav1.CreateOptions{}))
		}
		if hard := pick(g, nil, resources("limits.cpu", "6", "requests.storage", "80Gi"), resources("limits.memory", "12Gi"), resources("requests.memory", "8Gi", "requests.cpu", "500m")); hard != nil {
			must.Succeed(t, s.Client.Create(t.Context(), &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: meta.Name, Name: "budget"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}))
		}
	}
	s.restart(t)

	// The first round creates. The second also edits the VMs that the first got in.
	written, stored, seen := map[string]*kubevirtv1.VirtualMachine{}, map[string]*kubevirtv1.VirtualMachine{}, map[string]int{}
	id := func(obj metav1.Object) string { return obj.GetNamespace() + "/" + obj.GetName() }
	for round := range 2 {
		var manifests []metav1.Object
		var text strings.Builder
		for i := range namespaces * perRound {
			namespace := fmt.Sprint("random-", i%namespaces)
			obj := g.manifest(namespace, fmt.Sprintf("r%d-%d", round, i/namespaces))
			if vm := written[fmt.Sprintf("%s/r0-%d", namespace, i/namespaces)]; vm != nil {
				obj = g.edited(vm)
			}
			manifests = append(manifests, obj)
			fmt.Fprintf(&text, "---\n%s", must.Value(yaml.Marshal(obj)))
		}
		path := file(t, text.String())
		fromCluster := s.run(t, "check", path, "--cluster", "-o", "json").expect(t, 1)
		if fromDump := guardrails(t, "check", path, "--state", s.dump(t), "--complete", "--config", file(t, siteValues), "-o", "json"); fromDump.stdout != fromCluster.stdout {
			t.Errorf("--state differs from --cluster:\n%s%s", fromDump.stderr, cmp.Diff(fromCluster.stdout, fromDump.stdout))
		}
		results := decoded[checkReport](t, fromCluster).Results
		if len(results) != len(manifests) {
			t.Fatalf("%d results for %d manifests", len(results), len(manifests))
		}
		for i, obj := range manifests {
			vm, isVM := obj.(*kubevirtv1.VirtualMachine)
			if isVM {
				obj = asHarvesterMutates(vm, stored[id(vm)])
			}
			sent := &unstructured.Unstructured{}
			must.Succeed(t, sent.UnmarshalJSON(must.Value(json.Marshal(obj))))
			admitted := s.submit(t, sent, results[i])
			if admitted && isVM {
				written[id(vm)], stored[id(vm)] = vm, obj.(*kubevirtv1.VirtualMachine)
			}
			seen[fmt.Sprint(results[i].Operation, " admitted ", admitted)]++
			for _, f := range results[i].Findings {
				seen[f.Rule+" "+f.Level]++
			}
		}
	}
	t.Log(seen)
	for _, outcome := range []string{
		"create admitted true", "create admitted false", "update admitted true", "update admitted false",
		"vm-grace-period deny", "vm-reserved-memory deny", "pvc-single-writer deny", "pvc-single-writer warn", "vm-quota deny", "vm-quota excepted",
		"image-backend deny", "vm-storage-class deny", "vm-network deny", "vm-host-access deny", "vm-migratable warn",
		"vmimage-provisioners deny", "workload-limits deny", "workload-labels warn", "workload-seccomp warn",
	} {
		if seen[outcome] == 0 {
			t.Errorf("no case had the outcome %q", outcome)
		}
	}
}
