package concurrency

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// restoredLedger is a ledger and the resourceVersion that it had before a restore.
type restoredLedger struct {
	namespace string
	version   uint64
}

// raiseRevision writes at least once, and until etcd's revision is above a number. It returns the revision.
func (h *harness) raiseRevision(t *testing.T, above uint64) uint64 {
	t.Helper()
	for {
		filler := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "filler-"}}
		must.Succeed(t, h.Client.Create(t.Context(), filler))
		if revision := object.ParseVersion(filler.ResourceVersion); revision > above {
			return revision
		}
	}
}

// testRestore deletes VM "a", gives another disk to VM "undone", and has a restore undo both.
// Each replica has a namespace of its own, so that none learns of the restore from another.
func (h *harness) testRestore(t *testing.T, passOldRevision bool) (restored restoredLedger) {
	paused, watchOnly, probeOnly, neither := h.Replicas[0], h.Replicas[1], h.Replicas[2], h.Replicas[3]
	namespaces := map[*sandbox.Replica]string{}
	for _, replica := range h.Replicas {
		namespaces[replica] = h.namespace(t)
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespaces[replica], "a").Disk("d").Obj()))
	}
	for _, namespace := range namespaces {
		h.awaitEntries(t, namespace, 0)
	}
	snapshot := must.Value(h.SnapshotEtcd())
	h.raiseRevision(t, h.raiseRevision(t, 0)+400)
	for _, namespace := range namespaces {
		must.Succeed(t, h.Client.Delete(t.Context(), build.VM(namespace, "a").Obj()))
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespace, "undone").Disk("e").Obj()))
	}
	for replica, namespace := range namespaces {
		h.awaitEntries(t, namespace, 0)
		h.pin(t, replica)
		sandbox.Await(t, func(ctx context.Context) error {
			return denied(h.Client.Create(ctx, build.VM(namespace, "b").Disk("e").Obj(), client.DryRunAll), `VM "undone"`)
		})
	}
	restored.namespace = namespaces[paused]
	restored.version = object.ParseVersion(must.Value(h.ledger(t.Context(), restored.namespace)).ResourceVersion)
	oldRevision := h.raiseRevision(t, 0)

	// No replica reaches the new API server before it is ready. A frozen watch does not even end.
	t.Cleanup(probeOnly.Faults.FreezeWatches(sandbox.AllResources))
	t.Cleanup(neither.Faults.FreezeWatches(sandbox.AllResources))
	releases := []func(){paused.Pause(), hideOutage(t, watchOnly), probeOnly.Faults.Partition(), hideOutage(t, neither)}
	for _, release := range releases {
		t.Cleanup(release)
	}
	must.Succeed(t, h.RestoreEtcd(t.Context(), snapshot))
	if passOldRevision {
		h.raiseRevision(t, oldRevision)
	} else if revision := h.raiseRevision(t, 0); revision >= restored.version {
		t.Fatalf("the revision is %d, not below %d", revision, restored.version)
	}
	awaitUnready(t, probeOnly)
	for _, release := range releases {
		release()
	}

	for name, replica := range map[string]*sandbox.Replica{
		"after a pause": paused, "by the end of its watches": watchOnly, "by its probes": probeOnly,
	} {
		t.Run("a replica notices "+name, func(t *testing.T) {
			h.pin(t, replica)
			sandbox.Await(t, func(ctx context.Context) error {
				err := h.impatient.Create(ctx, build.VM(namespaces[replica], "b").Disk("d").Obj())
				if err == nil {
					t.Fatal("a second writer was admitted")
				}
				return denied(err, `PVC "d" is already attached for writing to VM "a"`)
			})
			must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespaces[replica], "b").Disk("e").Obj()))
		})
	}
	t.Run("with neither it admits a second writer", func(t *testing.T) {
		h.pin(t, neither)
		must.Succeed(t, h.Client.Create(t.Context(), build.VM(namespaces[neither], "b").Disk("d").Obj()))
		h.pin(t, paused)
		if len(h.history(t, namespaces[neither]).twoWriters) == 0 {
			t.Error("the stored history does not show the two writers")
		}
	})
	return restored
}

// A replica that kept its copy from before the restore would see no entry to expire.
func (h *harness) testExpiryAfterRestore(t *testing.T, restored restoredLedger) {
	h.refuseElsewhere(t, restored.namespace, "refused")
	must.Succeed(t, refusedElsewhere(h.Client.Create(t.Context(), build.VM(restored.namespace, "refused").Disk("f").Obj())))
	stored, err := h.ledger(t.Context(), restored.namespace)
	if err == nil && object.ParseVersion(stored.ResourceVersion) >= restored.version {
		err = fmt.Errorf("its version %s is not below %d", stored.ResourceVersion, restored.version)
	}
	if err != nil {
		t.Fatal(errors.Join(errors.New("the ledger proves nothing"), err))
	}
	h.awaitEntries(t, restored.namespace, 0)
}
