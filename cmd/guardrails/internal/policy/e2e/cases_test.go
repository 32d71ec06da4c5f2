package policies_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// harvestersPolicy stands in for the policy that Harvester 1.6 and later ship, which ours must leave alone.
const harvestersPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: harvester-immutable-promote-cidr}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [management.cattle.io], apiVersions: [v3], operations: [UPDATE], resources: [managedcharts]}]
  validations: [{expression: "true"}]
`

// TestCases sends every case under policies/ to the plain policies, and then to the chart's.
func TestCases(t *testing.T) {
	// Kubernetes 1.32 has the resize subresource only behind this gate.
	cluster := sandbox.New(t, sandbox.Options{APIServerArgs: []string{"--feature-gates=InPlacePodVerticalScaling=true"}})
	must.Succeed(t, cluster.Apply(t.Context(), harvestersPolicy))
	var plain []liveCase
	configured := map[string][]liveCase{}
	for i, path := range must.Value(policy.FindSuites(policiesDir)) {
		suite := must.Value(policy.LoadSuite(path))
		cases := seed(t, cluster, suite, i)
		if suite.Values == "" {
			plain = append(plain, cases...)
		} else {
			configured[suite.Resolve(suite.Values)] = cases
		}
	}
	var optIn []string
	switchedOn := "\n  rules:\n"
	for _, rule := range rules.All() {
		if rule.IsCEL() && rule.Default == rules.Disabled {
			// The example's values switch this one on.
			if optIn = append(optIn, rule.ID); rule.ID != "vmimage-provisioners" {
				switchedOn += "    " + rule.ID + ": {mode: deny}\n"
			}
		}
	}
	all := len(must.Value(filepath.Glob(policiesDir + "/*/*policy.yaml")))
	kustomize := func(t *testing.T, verb string, folders ...string) {
		for _, folder := range folders {
			kubectl(t, cluster, verb, "-k", filepath.Join(policiesDir, folder))
		}
	}

	t.Run("plain", func(t *testing.T) {
		kustomize(t, "apply", ".")
		checkTypes(t, cluster, len(shipped("").Policies))
		kustomize(t, "apply", append(optIn, "vmimage-provisioners/example")...)
		checkTypes(t, cluster, all)
		run(t, cluster, plain)

		// A tenant's images do not hang on its ConfigMap being there.
		kustomize(t, "delete", "vmimage-provisioners/example")
		awaitAllowed(t, cluster, plain, "vmimage-provisioners")
		kustomize(t, "delete", append(optIn, ".")...)
		awaitAllowed(t, cluster, plain, "")
	})
	t.Run("chart", func(t *testing.T) {
		example := string(must.Value(os.ReadFile(policiesDir + "/vmimage-provisioners/example/values.yaml")))
		install(t, cluster, strings.Replace(example, "\n  rules:\n", switchedOn, 1))
		checkTypes(t, cluster, all)
		run(t, cluster, plain)
	})
	for values, cases := range configured {
		t.Run(filepath.Base(values), func(t *testing.T) {
			install(t, cluster, string(must.Value(os.ReadFile(values))))
			run(t, cluster, cases)
		})
	}
	upstream := must.Value(cluster.Clientset.AdmissionregistrationV1().ValidatingAdmissionPolicies().Get(t.Context(), "harvester-immutable-promote-cidr", metav1.GetOptions{}))
	if upstream.Generation != 1 {
		t.Error("Harvester's own policy was changed")
	}
}

func kubectl(t *testing.T, cluster *sandbox.Cluster, args ...string) {
	t.Helper()
	path := must.Value(must.Value(tools.Kubernetes("")).Path(t.Context(), "kubectl"))
	cmd := exec.CommandContext(t.Context(), path, append(args, "--kubeconfig="+cluster.Kubeconfig, "--cache-dir="+t.TempDir())...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
}

// liveCase is a case with its stored object in the cluster.
type liveCase struct {
	policy.Case
	suite  string
	stored *unstructured.Unstructured
	// singleton marks an object that is matched by name, so that cases take turns to store it.
	singleton bool
}

// seed stores the old objects while no policy is there to refuse them, each under a name of its own.
func seed(t *testing.T, cluster *sandbox.Cluster, suite *policy.Suite, number int) []liveCase {
	ctx := t.Context()
	ensure := func(namespace *corev1.Namespace) {
		must.Succeed(t, client.IgnoreAlreadyExists(cluster.Client.Create(ctx, namespace.DeepCopy())))
	}
	for _, namespace := range suite.Set.Namespaces {
		ensure(namespace)
	}
	var cases []liveCase
	for i, c := range suite.Cases {
		live := liveCase{Case: c, suite: must.Value(filepath.Rel(policiesDir, suite.Path)), singleton: strings.Contains(suite.Path, "promote-cidr")}
		subject := c.Request.Object
		if c.Request.OldObject != nil {
			live.stored = c.Request.OldObject.DeepCopy()
			subject = live.stored
		}
		if strings.Contains(suite.Path, "platform-namespaces") {
			// These are matched by name, and only ever deleted in a dry run.
			ensure(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: subject.GetName()}})
			cases = append(cases, live)
			continue
		}
		if name := subject.GetNamespace(); name != "" {
			ensure(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
		if live.stored != nil && !live.singleton {
			name := fmt.Sprintf("%s-%d-%d", subject.GetName(), number, i)
			live.Message = strings.ReplaceAll(live.Message, `"`+subject.GetName()+`"`, `"`+name+`"`)
			live.stored.SetName(name)
			if subject.GetKind() == "Deployment" { // or its controller would make pods for every case
				must.Succeed(t, unstructured.SetNestedField(live.stored.Object, true, "spec", "paused"))
			}
			must.Value(resourceOf(cluster.Dynamic, subject).Create(ctx, live.stored, metav1.CreateOptions{}))
			if subject.GetDeletionTimestamp() != nil {
				must.Succeed(t, resourceOf(cluster.Dynamic, subject).Delete(ctx, name, metav1.DeleteOptions{}))
			}
		}
		cases = append(cases, live)
	}
	return cases
}

// run first waits until every refusal is seen, since the API server takes a moment to load policies.
func run(t *testing.T, cluster *sandbox.Cluster, cases []liveCase) {
	ready := map[string]bool{}
	for _, c := range cases {
		if key := c.suite + string(c.Verdict); c.Verdict != policy.Allow && !ready[key] {
			ready[key] = true
			sandbox.Await(t, func(ctx context.Context) error { return c.try(ctx, cluster, c.Want()) })
		}
	}
	for _, c := range cases {
		if err := c.try(t.Context(), cluster, c.Want()); err != nil {
			t.Errorf("%s: %s: %v", c.suite, c.Name, err)
		}
	}
}

func awaitAllowed(t *testing.T, cluster *sandbox.Cluster, cases []liveCase, suitePrefix string) {
	for _, c := range cases {
		if c.Verdict != policy.Allow && strings.HasPrefix(c.suite, suitePrefix) {
			sandbox.Await(t, func(ctx context.Context) error { return c.try(ctx, cluster, allowed) })
		}
	}
}

// try sends the request as a dry run.
func (c liveCase) try(ctx context.Context, cluster *sandbox.Cluster, want policy.Outcome) error {
	config := cluster.Config
	if strings.HasPrefix(c.User, "system:serviceaccount:kube-system:") {
		// With only Kubernetes' own roles, which shows that the account's name is right.
		config = cluster.AsUser(c.User)
	} else if c.User != "" {
		config = cluster.AsUser(c.User, "system:masters")
	}
	if c.singleton {
		if err := c.takeTurn(ctx, cluster); err != nil {
			return err
		}
	}
	if c.Operation == admission.Create {
		return tryCreate(ctx, config, c.Request.Object, want)
	}
	if c.Operation == admission.Delete {
		return tryDelete(ctx, config, c.stored, want)
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := resourceOf(cluster.Dynamic, c.stored).Get(ctx, c.stored.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		got, err := observe(config, func(client dynamic.Interface) error {
			_, err := resourceOf(client, current).Update(ctx, must.Value(c.Edits.Apply(current)), metav1.UpdateOptions{DryRun: dryRun}, strings.Fields(c.Subresource)...)
			return err
		})
		if err != nil {
			return err
		}
		return agree(got, want)
	})
}

func (c liveCase) takeTurn(ctx context.Context, cluster *sandbox.Cluster) error {
	subject := cmp.Or(c.stored, c.Request.Object)
	objects := resourceOf(cluster.Dynamic, subject)
	err := client.IgnoreNotFound(objects.Delete(ctx, subject.GetName(), metav1.DeleteOptions{}))
	if c.stored == nil {
		return err
	}
	_, createErr := objects.Create(ctx, c.stored, metav1.CreateOptions{})
	return errors.Join(err, createErr)
}
