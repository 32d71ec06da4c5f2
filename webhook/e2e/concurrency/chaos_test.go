package concurrency

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	chaosNames    = 24
	chaosClaims   = 24
	chaosMilliCPU = 12000
)

// chaosStep is how many requests each fault stays in force for.
var chaosStep = int64(scaled(80, 150))

// dice is a seeded source that several goroutines can share.
type dice struct {
	mu     sync.Mutex
	source *rand.Rand
}

func newDice(seed, stream int) *dice {
	return &dice{source: rand.New(rand.NewPCG(uint64(seed), uint64(stream)))}
}

func (d *dice) roll(sides int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source.IntN(sides)
}

type tally struct{ requests, disks, quotas, rivals, lostReplies atomic.Int64 }

func (c *tally) count(err error) {
	c.requests.Add(1)
	switch {
	case err == nil:
	case strings.Contains(err.Error(), "[pvc-single-writer]"):
		c.disks.Add(1)
	case strings.Contains(err.Error(), "[vm-quota]"):
		c.quotas.Add(1)
	case strings.Contains(err.Error(), rivalMessage):
		c.rivals.Add(1)
	default:
		// Something is down. Do not spin.
		time.Sleep(5 * time.Millisecond)
	}
}

func TestChaos(t *testing.T) {
	h := newCluster(t, 3).withAddon(t)
	// A start that no replica answers passes by design, and only Kubernetes' quota bounds its pod. That would hide the ledger's faults.
	must.Value(h.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Patch(t.Context(), sandbox.Name, types.StrategicMergePatchType,
		[]byte(`{"webhooks": [{"name": "vm-edits.guardrails.harvesterhci.io", "failurePolicy": "Fail"},
			{"name": "vm-start-requests.guardrails.harvesterhci.io", "failurePolicy": "Fail"}]}`), metav1.PatchOptions{}))
	for seed := range scaled(1, 3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { h.testChaos(t, seed) })
	}
}

func (h *harness) testChaos(t *testing.T, seed int) {
	namespace, shared, counts := h.namespace(t), newDice(seed, 0), &tally{}
	h.limitCPU(t, namespace, fmt.Sprint(chaosMilliCPU, "m"))
	h.addRival(t, namespace, func(*admissionv1.AdmissionRequest) bool {
		// The delay widens the gap between our answer and the write.
		time.Sleep(time.Duration(shared.roll(30)) * time.Millisecond)
		return shared.roll(25) > 0
	})
	h.expectBothReplicas(t)
	for _, replica := range h.Replicas {
		replica.Faults.Use(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if isLedgerWrite(r) && shared.roll(10) == 0 {
					counts.lostReplies.Add(1)
					sandbox.LoseReply(next, r)
				}
				next.ServeHTTP(w, r)
			})
		})
		t.Cleanup(func() { replica.Faults.Use(nil) })
	}

	var clients []client.Client
	for _, config := range h.Configs() {
		c := h.impatientClient(config, rest.NoWarnings{})
		clients = append(clients, c)
		// Each API server learns of our webhook by itself.
		sandbox.Await(t, func(ctx context.Context) error {
			return denied(c.Create(ctx, build.VM(namespace, "huge").Size(1000, "4Gi").Running().Obj(), client.DryRunAll), "[vm-quota]")
		})
	}
	checkHistory := func() history {
		stored := h.history(t, namespace)
		if len(stored.twoWriters) > 0 || stored.peakCPU > chaosMilliCPU {
			t.Errorf("stored history: %+v", stored)
		}
		return stored
	}

	ctx, stop := context.WithTimeout(t.Context(), 10*time.Minute)
	var tenants sync.WaitGroup
	defer tenants.Wait()
	defer stop()
	for i := range 8 {
		tenants.Go(func() {
			for d := newDice(seed, 1+i); ctx.Err() == nil; {
				counts.count(randomRequest(ctx, clients[d.roll(len(clients))], namespace, d))
			}
		})
	}
	h.injectFaults(t, newDice(seed, 100), func() { checkHistory() }, func() {
		for until := counts.requests.Load() + chaosStep; counts.requests.Load() < until; time.Sleep(10 * time.Millisecond) {
			must.Succeed(t, ctx.Err())
		}
	})
	stop()
	tenants.Wait()

	h.awaitEntries(t, namespace, 0)
	stored := checkHistory()
	t.Logf("%d requests, %d stored versions, peak %dm of %dm; refused: %d for a disk, %d for the quota, %d by the second webhook; %d ledger replies lost",
		counts.requests.Load(), stored.revisions, stored.peakCPU, chaosMilliCPU, counts.disks.Load(), counts.quotas.Load(), counts.rivals.Load(), counts.lostReplies.Load())
	if stored.revisions < 100 || min(counts.disks.Load(), counts.quotas.Load(), counts.rivals.Load(), counts.lostReplies.Load()) == 0 {
		t.Error("the history is too tame to prove anything")
	}
}

// injectFaults goes through every fault, in a seeded order, letting requests pass during and after each.
func (h *harness) injectFaults(t *testing.T, d *dice, checkHistory, someRequests func()) {
	kill := func(replica *sandbox.Replica) {
		replica.Kill()
		someRequests()
		must.Succeed(t, replica.Start(t.Context()))
	}
	delay := func(resource string) func(*sandbox.Replica) {
		return func(replica *sandbox.Replica) {
			replica.Faults.DelayWatches(resource, time.Duration(100+d.roll(1400))*time.Millisecond)
			someRequests()
			replica.Faults.DelayWatches(resource, 0)
		}
	}
	restartAPIServer := func(*sandbox.Replica) {
		must.Succeed(t, h.RestartAPIServerAt(t.Context(), d.roll(len(h.Configs()))))
	}
	partition := func(replica *sandbox.Replica) {
		defer replica.Faults.Partition()()
		awaitUnready(t, replica)
		someRequests()
	}
	restore := func(replica *sandbox.Replica) {
		snapshot := must.Value(h.SnapshotEtcd())
		someRequests()
		// The restore is about to erase this part of the history.
		checkHistory()
		defer replica.Pause()()
		must.Succeed(t, h.RestoreEtcd(t.Context(), snapshot))
	}
	// The slow faults come once for each seed.
	faults := []func(*sandbox.Replica){restartAPIServer, partition, restore}
	for range scaled(1, 3) {
		faults = append(faults, kill, kill,
			delay("virtualmachines"), delay("virtualmachineinstances"), delay("configmaps"), delay(sandbox.AllResources))
		d.source.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		for _, fault := range faults {
			someRequests()
			fault(h.Replicas[d.roll(len(h.Replicas))])
			must.Succeed(t, h.AwaitEnforcing(t.Context()))
		}
		faults = nil
	}
	someRequests()
}

func randomRequest(ctx context.Context, c client.Client, namespace string, d *dice) error {
	claim, cpus := fmt.Sprint("disk-", d.roll(chaosClaims)), uint32(1+d.roll(3))
	vm := build.VM(namespace, fmt.Sprint("vm-", d.roll(chaosNames))).Size(cpus, "1Gi").Disk(claim)
	action := d.roll(12)
	if action == 0 {
		vm.Name = fmt.Sprint("bare-", d.roll(4))
		if err := c.Delete(ctx, vm.VMI()); err == nil {
			return nil
		}
		return c.Create(ctx, vm.VMI())
	}
	stored := &kubevirtv1.VirtualMachine{}
	if c.Get(ctx, client.ObjectKeyFromObject(vm.Obj()), stored) != nil {
		return c.Create(ctx, vm.Strategy([]kubevirtv1.VirtualMachineRunStrategy{"Always", "Halted", "Manual"}[action%3]).Obj())
	}
	// A patch, unlike an update, makes the API server repeat admission when it loses to another write.
	edited, patch := build.Edit(stored), client.MergeFrom(stored)
	switch action {
	case 1, 2:
		return c.Delete(ctx, stored)
	case 3, 4:
		edited.Strategy(kubevirtv1.RunStrategyAlways)
	case 5:
		edited.Strategy(kubevirtv1.RunStrategyHalted)
	case 6:
		edited.Size(cpus, "1Gi")
	case 7:
		edited.Instance().Volumes, edited.Instance().Domain.Devices.Disks = nil, nil
	case 8:
		edited.Disk(claim)
	case 9:
		return c.Status().Patch(ctx, edited.RequestHotplug(claim).Obj(), patch)
	case 10:
		return c.Status().Patch(ctx, edited.Request(kubevirtv1.StartRequest).Obj(), patch)
	default:
		edited.Status = kubevirtv1.VirtualMachineStatus{}
		return c.Status().Patch(ctx, edited.Obj(), patch)
	}
	return c.Patch(ctx, edited.Obj(), patch)
}
