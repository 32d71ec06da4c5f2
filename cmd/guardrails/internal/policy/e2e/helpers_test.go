// Package policies_test sends the CEL rules' requests through a real API server.
package policies_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const policiesDir = "../../../../../policies"

var dryRun = []string{metav1.DryRunAll}

func manifest(format string, args ...any) *unstructured.Unstructured {
	return must.Value(sandbox.Decode("---\n" + fmt.Sprintf(format, args...)))[0]
}

// install runs no server: the policies need none, and the webhooks are told to fail open.
func install(t *testing.T, cluster *sandbox.Cluster, values string) {
	t.Helper()
	must.Succeed(t, cluster.HelmInstall(t.Context(), sandbox.Release{Values: "webhook: {failurePolicy: Ignore}\n" + values}))
}

func resourceOf(c dynamic.Interface, object *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return c.Resource(resource).Namespace(object.GetNamespace())
}

var serverPrefix = regexp.MustCompile(`^.*?ValidatingAdmissionPolicy '[^']+' with binding '[^']+'(?: denied request)?: `)

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) {
	if serverPrefix.MatchString(text) {
		*w = append(*w, serverPrefix.ReplaceAllString(text, ""))
	}
}

// observe makes one write and reports what the policies said. Any other refusal is an error.
func observe(config *rest.Config, write func(dynamic.Interface) error) (policy.Outcome, error) {
	var warned warnings
	config = rest.CopyConfig(config)
	config.WarningHandler, config.WarningHandlerWithContext = &warned, nil
	err := write(dynamic.NewForConfigOrDie(config))
	status, refused := errors.AsType[*apierrors.StatusError](err)
	switch {
	case refused && status.ErrStatus.Code == http.StatusUnprocessableEntity && serverPrefix.MatchString(status.ErrStatus.Message):
		return policy.Outcome{Verdict: rules.Deny, Message: serverPrefix.ReplaceAllString(status.ErrStatus.Message, "")}, nil
	case err != nil:
		return policy.Outcome{}, err
	case len(warned) > 0:
		slices.Sort(warned)
		return policy.Outcome{Verdict: rules.Warn, Message: strings.Join(warned, "\n")}, nil
	default:
		return policy.Outcome{Verdict: policy.Allow}, nil
	}
}

// agree allows for the API server reporting only one of several policies' denials.
func agree(got, want policy.Outcome) error {
	if got == want || got.Verdict == rules.Deny && want.Verdict == rules.Deny && slices.Contains(strings.Split(want.Message, "\n"), got.Message) {
		return nil
	}
	return fmt.Errorf("\n got %v\nwant %v", got, want)
}

func tryCreate(ctx context.Context, config *rest.Config, object *unstructured.Unstructured, want policy.Outcome) error {
	got, err := observe(config, func(c dynamic.Interface) error {
		_, err := resourceOf(c, object).Create(ctx, object, metav1.CreateOptions{DryRun: dryRun})
		return err
	})
	return errors.Join(err, agree(got, want))
}

func tryDelete(ctx context.Context, config *rest.Config, object *unstructured.Unstructured, want policy.Outcome) error {
	got, err := observe(config, func(c dynamic.Interface) error {
		return resourceOf(c, object).Delete(ctx, object.GetName(), metav1.DeleteOptions{DryRun: dryRun})
	})
	return errors.Join(err, agree(got, want))
}

var allowed = policy.Outcome{Verdict: policy.Allow}

func denied(message string) policy.Outcome {
	return policy.Outcome{Verdict: rules.Deny, Message: message}
}

func checkTypes(t *testing.T, cluster *sandbox.Cluster, count int) {
	t.Helper()
	var list admissionv1.ValidatingAdmissionPolicyList
	sandbox.Await(t, func(ctx context.Context) error {
		err := cluster.Client.List(ctx, &list, client.HasLabels{policy.RuleLabel})
		for _, p := range list.Items {
			if p.Status.ObservedGeneration != p.Generation {
				return fmt.Errorf("%s is not type-checked yet", p.Name)
			}
		}
		return err
	})

	if len(list.Items) != count {
		t.Errorf("%d policies are installed, want %d", len(list.Items), count)
	}
	for _, p := range list.Items {
		if checking := p.Status.TypeChecking; checking != nil && len(checking.ExpressionWarnings) > 0 {
			t.Errorf("%s: %v", p.Name, checking.ExpressionWarnings)
		}
	}
}

// failedChecks reads from the API server's metrics how often a policy failed with this action.
func failedChecks(ctx context.Context, cluster *sandbox.Cluster, name, action string) int {
	metrics := must.Value(cluster.Clientset.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx))
	series := regexp.MustCompile(`admission_policy_check_total\{enforcement_action="` + action + `".*,policy="` + name + `".*\} (\d+)`).FindSubmatch(metrics)
	if series == nil {
		return 0
	}
	return must.Value(strconv.Atoi(string(series[1])))
}
