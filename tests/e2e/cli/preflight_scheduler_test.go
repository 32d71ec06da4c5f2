package cli

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

// A drainLayout is a pool of nodes, and the VMs on one more node. Sizes are in GiB.
type drainLayout struct {
	name  string
	hosts []drainHost
	vms   []drainGuest
	// check is the one blocker of a layout that is not random, which leaves one pod pending.
	check  string
	random bool
}

type drainHost struct {
	memory, taken int
	tainted       bool
}

type drainGuest struct {
	memory          int
	tolerant, apart bool
}

func drainRandomLayout(seed uint64) drainLayout {
	r := rand.New(rand.NewPCG(seed, 0))
	l := drainLayout{name: fmt.Sprint("seed", seed), random: true}
	for range 2 + r.IntN(2) {
		l.hosts = append(l.hosts, drainHost{16 + r.IntN(16), r.IntN(10), r.IntN(4) == 0})
	}
	for range 3 + r.IntN(2) {
		l.vms = append(l.vms, drainGuest{2 + r.IntN(9), r.IntN(2) == 0, r.IntN(3) == 0})
	}
	return l
}

func (l drainLayout) source() string { return "drain-" + l.name }

// store makes the nodes and what runs on them. It returns the pods that the migrations would make.
func (l drainLayout) store(t *testing.T, s *site) (targets string) {
	pool := "pool: " + l.name
	pod := func(metadata string, memory int, spec string) string {
		return drainObject("v1", "Pod", "namespace: drain-a, "+metadata,
			fmt.Sprintf("spec: {containers: [{name: compute, image: launcher, resources: {requests: {cpu: 500m, memory: %dGi}}}], %s}", memory, spec))
	}
	// The source is cordoned, as it is in a drain.
	objects := edit(t, drainNode(l.source(), "64Gi", pool), "taints: []", "taints: [], unschedulable: true")
	for i, host := range l.hosts {
		name := fmt.Sprint(l.source(), "-", i)
		node := drainNode(name, fmt.Sprint(host.memory, "Gi"), pool)
		if host.tainted {
			node = edit(t, node, "[]", "[{key: gpu, effect: NoSchedule}]")
		}
		objects += node + pod("name: "+name, host.taken, "nodeName: "+name)
	}
	drainApply(t, s, objects)
	for i, vm := range l.vms {
		name, labels, spec := fmt.Sprint(l.name, "-", i), "", "nodeSelector: {"+pool+"}"
		if vm.tolerant {
			spec += ", tolerations: [{key: gpu, operator: Exists}]"
		}
		if vm.apart {
			labels, spec = "app: "+l.name, spec+", "+drainPodTerm("podAntiAffinity", l.name, corev1.LabelHostname)
		}
		// The pod has a gibibyte for the overhead.
		drainApply(t, s, edit(t, drainVM(name, fmt.Sprint(vm.memory-1, "Gi"), spec), "drain-1", l.source()))
		var instance kubevirtv1.VirtualMachineInstance
		must.Succeed(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: "drain-a", Name: name}, &instance))
		drainApply(t, s, pod(fmt.Sprintf("name: %s, labels: {%s}, ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, name: %[1]s, uid: %[3]s, controller: true}]",
			name, labels, instance.UID), vm.memory, spec+", nodeName: "+l.source()))
		targets += pod(fmt.Sprintf("name: %s-target, labels: {target: %s, %s}", name, l.name, labels), vm.memory, spec+", schedulerName: drain")
	}
	return targets
}

// drainScheduler has a name of its own, so that it leaves the pods of other tests alone.
func drainScheduler(t *testing.T, s *site) *sandbox.Process {
	config := file(t, fmt.Sprintf("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nleaderElection: {leaderElect: false}\n"+
		"clientConnection: {kubeconfig: %q, qps: 500, burst: 1000}\nprofiles: [{schedulerName: drain}]\n", s.Kubeconfig))
	program := must.Value(must.Value(tools.Kubernetes("")).Path(t.Context(), "kube-scheduler"))
	scheduler := must.Value(sandbox.StartProcess(filepath.Join(t.TempDir(), "scheduler.log"), program, "--config="+config, "--secure-port=0"))
	t.Cleanup(scheduler.Kill)
	return scheduler
}

func TestSchedulerPlacesTheVMsThatPreflightSaysFit(t *testing.T) {
	s := drainSite(t)
	plain, apart := []drainGuest{{memory: 8}, {memory: 6}}, []drainGuest{{memory: 2, apart: true}, {memory: 2, apart: true}}
	layouts := []drainLayout{
		{name: "exact", hosts: []drainHost{{memory: 16, taken: 2}}, vms: plain},
		{name: "short", hosts: []drainHost{{memory: 16, taken: 3}}, vms: plain, check: "no-room"},
		{name: "apart", hosts: []drainHost{{memory: 16}, {memory: 16}}, vms: apart},
		{name: "together", hosts: []drainHost{{memory: 16}}, vms: apart, check: "no-room"},
		{name: "tolerant", hosts: []drainHost{{memory: 16, tainted: true}}, vms: []drainGuest{{memory: 2, tolerant: true}}},
		{name: "tainted", hosts: []drainHost{{memory: 16, tainted: true}}, vms: []drainGuest{{memory: 2}}, check: "no-matching-node"},
	}
	for seed := range uint64(4) {
		layouts = append(layouts, drainRandomLayout(seed))
	}
	reports := map[string]drainReport{}
	for _, l := range layouts {
		targets := l.store(t, s)
		reports[l.name] = decoded[drainReport](t, s.run(t, "preflight", "--node", l.source(), "-o", "json"))
		drainApply(t, s, targets)
	}
	// It starts last and nothing leaves a node, so its first word on each pod is final.
	scheduler, randomFits := drainScheduler(t, s), 0
	for _, l := range layouts {
		var pending []string
		must.Succeed(t, scheduler.Await(t.Context(), func(ctx context.Context) error {
			pods, err := s.Clientset.CoreV1().Pods("drain-a").List(ctx, metav1.ListOptions{LabelSelector: "target=" + l.name})
			if err != nil {
				return err
			} else if len(pods.Items) != len(l.vms) {
				return fmt.Errorf("%s has %d pods for %d VMs", l.name, len(pods.Items), len(l.vms))
			}
			pending = nil
			for _, pod := range pods.Items {
				if pod.Spec.NodeName != "" {
					continue
				} else if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
					return fmt.Errorf("pod %s has not been tried", pod.Name)
				}
				pending = append(pending, pod.Name)
			}
			return nil
		}))
		report := reports[l.name]
		fits := report.Verdict == "none-found" && len(report.Moves) == len(l.vms)
		t.Logf("%s: %s, pending: %q", l.name, report.Verdict, pending)
		switch {
		case l.check != "":
			if len(report.Blockers) != 1 || report.Blockers[0].Check != l.check || len(pending) != 1 {
				t.Errorf("%s: want one %s and one pending pod, got %+v and %q", l.name, l.check, report.Blockers, pending)
			}
		case l.random && report.Verdict == "blocked":
			// preflight errs towards no, and the scheduler may be lucky.
		case !fits || len(pending) > 0:
			t.Errorf("%s: want every VM to fit and be placed, got %+v with %q pending", l.name, report, pending)
		case l.random:
			randomFits++
		}
	}
	if randomFits < 2 {
		t.Errorf("only %d random layouts fit, which proves little", randomFits)
	}
}
