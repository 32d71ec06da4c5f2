// Package objects_test proves tenants, exceptions and own rules as API objects, through a real API server.
package objects_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

const values = `
auditIntervalSeconds: 2
config:
  rules:
    vm-network: {networks: [default/shared]}
  tenants:
    - {name: listed, namespaces: [listed], rules: {workload-labels: {mode: deny}}}
`

type site struct {
	*sandbox.Cluster
	addon *sandbox.Addon
	cli   string
}

// The steps share one cluster, and each builds on those before it.
func TestObjects(t *testing.T) {
	s := &site{Cluster: sandbox.New(t, sandbox.Options{}), cli: must.Value(tools.Build(t.Context(), must.Value(sandbox.RepositoryRoot()), "guardrails"))}
	s.addon = sandbox.NewAddon(t, s.Cluster, sandbox.AddonOptions{Release: sandbox.Release{Values: values}, Args: []string{"--shutdown-delay=0s"}})
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"the page's tenant", s.testOnboarding},
		{"the page's exception", s.testException},
		{"the page's own rule", s.testOwnRule},
		{"an own rule traps nothing", s.testNeverTrapped},
		{"an edit of a label is judged", s.testLabelEdits},
		{"a tenant's CLI agrees with the server", s.testTenantsCLI},
		{"the audit and the metrics", s.testAuditAndMetrics},
		{"a mistake is refused on saving", s.testMistakes},
		{"only administrators may write", s.testRights},
		{"status and doctor warn", s.testWarnings},
		{"an object's CPU request override", s.testCPURequestOverride},
		{"the Addon's values", s.testAddon},
		{"Helm applies nothing that the server rejects", s.testUpgrade},
		{"with no replica", s.testNoReplica},
		{"disabling and enabling", s.testDisabling},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func manifest(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: %s}\n", config.APIVersion, kind, name, spec)
}

func (s *site) save(t *testing.T, kind, name, spec string) {
	t.Helper()
	must.Succeed(t, s.Apply(t.Context(), "---\n"+manifest(kind, name, spec)))
}

func (s *site) remove(t *testing.T, kind, name string) {
	t.Helper()
	must.Succeed(t, s.Dynamic.Resource(api.Resource(kind)).Delete(t.Context(), name, metav1.DeleteOptions{}))
}

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// verdictOn is "admitted", or "warned: " or "refused: " and the message, for the dry run of a create.
func (s *site) verdictOn(ctx context.Context, obj client.Object) string {
	var warned warnings
	cfg := rest.CopyConfig(s.Config)
	cfg.WarningHandler = &warned
	// Were the wait's end to cut the request short, that would hide the verdict from the failure's message.
	if err := must.Value(sandbox.NewClient(cfg)).Create(context.WithoutCancel(ctx), obj.DeepCopyObject().(client.Object), client.DryRunAll); err != nil {
		return "refused: " + err.Error()
	} else if len(warned) > 0 {
		return "warned: " + strings.Join(warned, " | ")
	}
	return "admitted"
}

func holds(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from: %.3000s", part, text)
		}
	}
	return nil
}

// await waits until each replica gives a verdict with these parts.
func (s *site) await(t *testing.T, obj client.Object, parts ...string) {
	t.Helper()
	must.Succeed(t, s.addon.AwaitEach(t.Context(), func(ctx context.Context) error { return holds(s.verdictOn(ctx, obj), parts...) }))
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	must.Succeed(t, holds(fmt.Sprint("error: ", err), parts...))
}

// awaitStatus waits for a status of the present spec, as "reason: message; namespaces; warnings".
func (s *site) awaitStatus(t *testing.T, kind, name string, parts ...string) {
	t.Helper()
	sandbox.Await(t, func(ctx context.Context) error {
		var o api.Object[json.RawMessage]
		must.Succeed(t, json.Unmarshal(build.JSON(must.Value(s.Dynamic.Resource(api.Resource(kind)).Get(t.Context(), name, metav1.GetOptions{}))), &o))
		ready := cmp.Or(meta.FindStatusCondition(o.Status.Conditions, api.Ready), &metav1.Condition{})
		if ready.ObservedGeneration != o.Generation {
			return fmt.Errorf("%s has no status yet", name)
		}
		return cmp.Or(holds(fmt.Sprintf("%s: %s; %v; %v", ready.Reason, ready.Message, o.Status.Namespaces, o.Status.Warnings), parts...), ctx.Err())
	})
}

// run returns the CLI's output, and "exit N" at its end.
func (s *site) run(t *testing.T, user *rest.Config, stdin []byte, args ...string) string {
	t.Helper()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must.Succeed(t, sandbox.WriteKubeconfig(user, kubeconfig))
	cmd := exec.CommandContext(t.Context(), s.cli, append(args, "--kubeconfig", kubeconfig)...)
	cmd.Stdin = strings.NewReader(string(stdin))
	output, _ := cmd.CombinedOutput()
	return fmt.Sprint(string(output), "exit ", cmd.ProcessState.ExitCode())
}

func (s *site) awaitCLI(t *testing.T, user *rest.Config, args []string, parts ...string) {
	t.Helper()
	sandbox.Await(t, func(context.Context) error { return holds(s.run(t, user, nil, args...), parts...) })
}

func read(t testing.TB, path string) string {
	t.Helper()
	return string(must.Value(os.ReadFile(filepath.Join(must.Value(sandbox.RepositoryRoot()), path))))
}

func onNetworks(namespace string, names ...string) *kubevirtv1.VirtualMachine {
	vm := build.VM(namespace, "vm")
	for i, name := range names {
		vm.Instance().Networks = append(vm.Instance().Networks, kubevirtv1.Network{
			Name: fmt.Sprint("nic-", i), NetworkSource: kubevirtv1.NetworkSource{Multus: &kubevirtv1.MultusNetwork{NetworkName: name}},
		})
	}
	return vm.Obj()
}
