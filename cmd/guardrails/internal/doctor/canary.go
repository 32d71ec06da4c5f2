package doctor

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/access"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// The canary attaches one PVC twice. Harvester's own webhook lets that pass, so a denial can only be ours.
// Its mutator fails on a memory limit without domain.cpu.
const (
	canaryRule = rules.PVCSingleWriterID
	canaryVM   = `{"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "metadata": {"name": "guardrails-canary"},
"spec": {"runStrategy": "Halted", "template": {"spec": {
  "domain": {"cpu": {"cores": 1, "sockets": 1, "threads": 1}, "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
    "devices": {"disks": [{"name": "a", "disk": {"bus": "virtio"}}, {"name": "b", "disk": {"bus": "virtio"}}]}},
  "volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "guardrails-canary"}},
    {"name": "b", "persistentVolumeClaim": {"claimName": "guardrails-canary"}}]}}}}`
)

func (e *examination) canary(ctx context.Context) error {
	const elsewhere = "choose another namespace with --namespace"
	vm := &unstructured.Unstructured{}
	if err := vm.UnmarshalJSON([]byte(canaryVM)); err != nil {
		return err
	}
	namespace, err := e.cluster.Typed.CoreV1().Namespaces().Get(ctx, e.CanaryNamespace, metav1.GetOptions{})
	if err != nil {
		return err
	}
	mode := rules.Deny
	if e.config != nil {
		profile := e.config.For(namespace.Name, namespace.Labels)
		mode = profile.Rule(canaryRule).Mode
		if profile.Excepting(canaryRule, namespace.Name, vm.GetName(), e.Now).For(vm.GetName()) != nil {
			mode = finding.Excepted
		}
	}

	e.cluster.Warnings()
	_, err = e.cluster.Dynamic.Resource(object.KindVM.Type().Resource).Namespace(namespace.Name).
		Create(ctx, vm, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	ours := func(message string) bool { return strings.Contains(message, "["+canaryRule+"]") }
	warned := slices.ContainsFunc(e.cluster.Warnings(), ours)
	refusal, refused := access.Explain(err)
	denied := refusal.Stage == access.Webhook && ours(refusal.Message)
	e.answered = denied || warned
	switch {
	case denied && mode == rules.Deny:
		e.report(OK, "", "a VM that breaks %s is denied in namespace %s", canaryRule, namespace.Name)
	case warned && mode == rules.Warn:
		e.report(Warn, "set its mode to deny once the audit is clean", "a VM that breaks %s is admitted with a warning in namespace %s, as configured", canaryRule, namespace.Name)
	case e.answered:
		e.report(Fail, "see why the server has not loaded the ConfigMap: "+e.logs(), "the server does not apply %s in the configured mode, %s", canaryRule, mode)
	case refusal.Unreachable && slices.ContainsFunc(e.hooks, func(h hook) bool { return h.name == refusal.By }):
		e.callFailure = refusal.Message
		e.report(Fail, "see the checks below, then any network policy or firewall between the API server and the pods", "%s", refusal)
	case refused:
		e.report(Unknown, elsewhere, "the canary was stopped before it had our verdict: %s", refusal)
	case err != nil:
		return err
	case mode == rules.Deny || mode == rules.Warn:
		e.report(Fail, "check that the replicas run, and that the rules and selectors of the webhook configuration are the chart's; "+reinstall,
			"a VM that breaks %s was admitted in namespace %s", canaryRule, namespace.Name)
	default:
		e.report(Unknown, elsewhere, "%s is silent in namespace %s (%s), so the canary proves nothing", canaryRule, namespace.Name, mode)
	}
	return nil
}
