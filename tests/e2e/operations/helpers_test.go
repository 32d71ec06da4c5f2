// Package operations_test puts real server processes through outages, emergencies and the life of their certificates.
package operations_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// A site is a cluster with the add-on in it.
type site struct {
	*sandbox.Cluster
	addon *sandbox.Addon
}

func newSite(t *testing.T, options sandbox.AddonOptions) site {
	cluster := sandbox.New(t, sandbox.Options{})
	return site{cluster, sandbox.NewAddon(t, cluster, options)}
}

func (s site) killReplicas() {
	for _, replica := range s.addon.Replicas {
		replica.Kill()
	}
}

// tryBadVM returns nil if the server itself denies a VM.
func (s site) tryBadVM(ctx context.Context) error {
	return refusedWith(s.Client.Create(ctx, build.VM("default", "bad").Grace(-1).Obj(), client.DryRunAll), "[vm-grace-period]")
}

func (s site) awaitGone(t *testing.T, obj client.Object) {
	t.Helper()
	sandbox.Await(t, func(ctx context.Context) error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is still there (error: %w)", obj.GetName(), err)
		}
		return nil
	})

}

// steps runs subtests that build on each other, and stops at the first that fails.
func steps(t *testing.T) func(name string, step func(*testing.T)) {
	return func(name string, step func(*testing.T)) {
		if !t.Run(name, step) {
			t.FailNow()
		}
	}
}

func refusedWith(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), text) {
		return fmt.Errorf("want a refusal with %q, got: %w", text, err)
	}
	return nil
}

func manifest(format string, args ...any) *unstructured.Unstructured {
	return must.Value(sandbox.Decode("---\n" + fmt.Sprintf(format, args...)))[0]
}
