package platform_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	podresources "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/kubevirt"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/launchers"
)

var (
	seed     = flag.Uint64("seed", uint64(time.Now().Unix()), "the seed of the random VMs")
	podCount = flag.Int("pods", 300, "how many pods of random VMs are compared")
)

// vmsPerRound share a namespace and a configuration of KubeVirt.
const vmsPerRound = 16

func TestRandomVMs(t *testing.T) {
	t.Logf("-seed %d", *seed)
	var records []launchers.Record
	pods := 0
	for round := 0; pods < *podCount; round++ {
		if round > *podCount {
			t.Fatal("hardly any VM gets a pod")
		}
		for _, record := range playRound(t, dice{rand.New(rand.NewPCG(*seed, uint64(round)))}, fmt.Sprint("random-", round)) {
			if err := record.Check(); err != nil {
				t.Errorf("%v\n%s\n%s\n%s", err, record.Configuration, record.Objects, record.VM)
			}
			records, pods = append(records, record), pods+len(record.Pods)
		}
	}
	t.Logf("compared %d pods, and %d refusals by Kubernetes", pods, len(records)-pods)
	if *record {
		must.Succeed(t, launchers.Write("../internal/launchers/testdata/random-"+platform.Version+".jsonl.gz", records))
	}
}

func playRound(t *testing.T, d dice, namespace string) []launchers.Record {
	ctx := t.Context()
	must.Succeed(t, platform.Configure(ctx, platform.HarvesterConfiguration(), d.configuration()))
	labels := d.namespaceLabels()
	must.Succeed(t, platform.CreateNamespace(ctx, namespace, labels))
	surroundings := []json.RawMessage{must.Value(json.Marshal(corev1.Namespace{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: labels},
	}))}
	for _, manifest := range d.surroundings(namespace) {
		must.Succeed(t, platform.Apply(ctx, manifest))
		surroundings = append(surroundings, asJSON(must.Value(sandbox.Decode(manifest))[0]))
	}
	awaitQuotas(t, namespace)

	var records []launchers.Record
	configuration := storedConfiguration(t)
	for i := range vmsPerRound {
		record := launchers.Record{Name: fmt.Sprint("vm-", i), KubeVirt: platform.Version, Configuration: configuration}
		record.Objects = append(record.Objects, surroundings...)
		for _, manifest := range d.vm(namespace, record.Name) {
			created := must.Value(sandbox.Decode(manifest))[0]
			switch err := platform.Client.Create(ctx, created); {
			case err != nil:
				t.Logf("%s/%s is left out: %v", namespace, record.Name, err)
			case created.GetKind() == "VirtualMachine":
				record.VM = asJSON(created)
				records = append(records, record)
			default:
				record.Objects = append(record.Objects, asJSON(created))
			}
		}
	}
	var observed []launchers.Record
	for _, record := range records {
		if observe(t, namespace, &record) {
			observed = append(observed, record)
		}
	}
	// KubeVirt would go on retrying the refused pods.
	must.Succeed(t, platform.Client.DeleteAllOf(ctx, unstructuredOf("VirtualMachine"), client.InNamespace(namespace)))
	return observed
}

func unstructuredOf(kind string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("kubevirt.io/v1")
	object.SetKind(kind)
	return object
}

func asJSON(object *unstructured.Unstructured) json.RawMessage {
	object.SetManagedFields(nil)
	return must.Value(object.MarshalJSON())
}

func storedConfiguration(t *testing.T) json.RawMessage {
	resource := unstructuredOf("KubeVirt")
	must.Succeed(t, platform.Client.Get(t.Context(), client.ObjectKey{Namespace: kubevirt.Namespace, Name: "kubevirt"}, resource))
	var stored struct {
		Spec struct{ Configuration json.RawMessage }
	}
	must.Succeed(t, json.Unmarshal(asJSON(resource), &stored))
	return stored.Spec.Configuration
}

// awaitQuotas waits for the status, without which Kubernetes refuses every pod.
func awaitQuotas(t *testing.T, namespace string) {
	sandbox.Await(t, func(ctx context.Context) error {
		var quotas corev1.ResourceQuotaList
		err := platform.Client.List(ctx, &quotas, client.InNamespace(namespace))
		for _, quota := range quotas.Items {
			if len(quota.Status.Used) == 0 {
				return fmt.Errorf("quota %s has no status", quota.Name)
			}
		}
		return err
	})
}

var (
	podRefused      = regexp.MustCompile(`(?i)pods? \\?"virt-launcher[^ ]* is (forbidden|invalid).{0,300}`)
	instanceRefused = regexp.MustCompile(`admission webhook .* denied the request|failed to render launch manifest`)
)

// observe adds the VM's real pod to the record, or none if Kubernetes refused it.
// It reports false if KubeVirt itself would not run the VM.
func observe(t *testing.T, namespace string, record *launchers.Record) (usable bool) {
	sandbox.Await(t, func(ctx context.Context) error {
		pod, err := platform.LauncherPod(ctx, namespace, record.Name)
		if err != nil {
			// KubeVirt 1.4 cannot write the conditions of an instance that has a filesystem.
			err = fmt.Errorf("%w; %s", err, warningsAbout(t, namespace, record.Name))
		}
		switch {
		case err == nil:
			record.Pods, record.Charge = []launchers.Pod{launchers.PodOf(pod)}, charge(pod)
		case instanceRefused.MatchString(err.Error()):
			t.Logf("%s/%s is left out: %v", namespace, record.Name, err)
			return nil
		case podRefused.MatchString(err.Error()):
			record.Refusal = podRefused.FindString(err.Error())
		default:
			return err
		}
		usable = true
		return nil
	})
	record.Name = namespace + "/" + record.Name
	return usable
}

func warningsAbout(t *testing.T, namespace, name string) (messages []string) {
	var events corev1.EventList
	must.Succeed(t, platform.Client.List(t.Context(), &events, client.InNamespace(namespace),
		client.MatchingFields{"type": corev1.EventTypeWarning, "involvedObject.name": name}))
	for _, event := range events.Items {
		messages = append(messages, event.Message)
	}
	return messages
}

// charge adds a pod up with Kubernetes' own code, under the names that quotas use.
func charge(pod *corev1.Pod) map[string]int64 {
	charge := map[string]int64{"pods": 1}
	add := func(prefix string, list corev1.ResourceList) {
		for name, quantity := range list {
			amount := quantity.Value()
			if name == corev1.ResourceCPU {
				amount = quantity.MilliValue()
			}
			limitable := name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
			if amount != 0 && (limitable || prefix == "requests.") {
				charge[prefix+string(name)] = amount
			}
		}
	}
	add("requests.", podresources.PodRequests(pod, podresources.PodResourcesOptions{}))
	add("limits.", podresources.PodLimits(pod, podresources.PodResourcesOptions{}))
	return charge
}
