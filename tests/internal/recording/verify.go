package recording

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Usage has millicores, bytes and counts, under the names that a quota uses.
type Usage map[string]int64

// A Checkpoint is a moment at which a namespace with one quota is at rest.
type Checkpoint struct {
	After string `json:"after"`
	// Used is the quota's real status.used.
	Used Usage `json:"used"`
	// Instead has the amounts that the add-on counts differently on purpose, and Because says why.
	Instead Usage  `json:"instead,omitempty"`
	Because string `json:"because,omitempty"`
}

// Verify compares the checkpoint with what the add-on counts for the objects that the namespace has now.
func (c *Checkpoint) Verify(ctx context.Context, in *sandbox.Cluster, namespace string) error {
	store := state.New()
	for _, t := range object.Types() {
		scope := namespace
		if t.Kind == object.KindKubeVirt {
			scope = ""
		}
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(t.Resource.GroupVersion().WithKind(string(t.Kind) + "List"))
		if err := in.Client.List(ctx, &list, client.InNamespace(scope)); err != nil {
			return err
		}
		store.Declare(t.Kind)
		for _, item := range list.Items {
			store.Put(state.Summarize(build.Slim(&item)))
		}
	}
	counted, want := Usage{}, maps.Clone(c.Used)
	maps.Copy(want, c.Instead)
	store.Read(namespace, func(view *state.View) {
		for _, line := range view.Usage() {
			counted[line.Resource] = line.Used
		}
	})
	var faults []error
	for _, resource := range slices.Sorted(maps.Keys(want)) {
		if amount, found := counted[resource]; !found || amount != want[resource] {
			faults = append(faults, fmt.Errorf("after %q the add-on counts %d of %s, not %d; the quota's status has %d",
				c.After, amount, resource, want[resource], c.Used[resource]))
		}
	}
	return errors.Join(faults...)
}

var cli = sync.OnceValues(func() (string, error) {
	root, err := sandbox.RepositoryRoot()
	if err != nil {
		return "", err
	}
	return tools.Build(context.Background(), root, "guardrails")
})

// Run runs the CLI, built from this checkout, as the administrator.
func Run(ctx context.Context, in *sandbox.Cluster, stdin []byte, args ...string) (output string, code int, err error) {
	program, err := cli()
	if err != nil {
		return "", 0, err
	}
	cmd := exec.CommandContext(ctx, program, append(args, "--kubeconfig", in.Kubeconfig)...)
	cmd.Stdin = bytes.NewReader(stdin)
	combined, err := cmd.CombinedOutput()
	if errors.As(err, new(*exec.ExitError)) {
		err = nil
	}
	return string(combined), cmd.ProcessState.ExitCode(), err
}

// Verify runs the check, and compares its verdict.
func (c *Check) Verify(ctx context.Context, in *sandbox.Cluster) error {
	output, code, err := Run(ctx, in, c.Manifest, "check", "-", "--cluster")
	if want := min(len(c.Refusal), 1); err == nil && (code != want || !Says(output, c.Refusal)) {
		err = fmt.Errorf("check --cluster: want exit status %d and %q, got %d:\n%s", want, c.Refusal, code, output)
	}
	return err
}

// Says reports whether a message has every part, however its lines are broken.
func Says(message string, parts []string) bool {
	message = strings.Join(strings.Fields(message), " ")
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(message, part) })
}
