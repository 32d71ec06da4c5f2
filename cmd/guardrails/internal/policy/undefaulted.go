package policy

import (
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func under(prefix string, paths ...string) (joined []string) {
	for _, path := range paths {
		joined = append(joined, prefix+"."+path)
	}
	return joined
}

func podDefaults(spec string) []string {
	container := []string{"imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy", "ports.protocol"}
	return slices.Concat(under(spec, "restartPolicy", "dnsPolicy", "schedulerName", "terminationGracePeriodSeconds"),
		under(spec+".containers", container...), under(spec+".initContainers", container...))
}

func workloadDefaults(paths ...string) []string {
	return append(podDefaults("spec.template.spec"), under("spec", paths...)...)
}

// serverDefaults has, by kind, the fields that the API server, its plugins, KubeVirt or Harvester fill in and that we do not.
// A path goes through every item of a list.
var serverDefaults = map[string][]string{
	"Pod": append(podDefaults("spec"), under("spec", "serviceAccountName", "enableServiceLinks", "priority", "preemptionPolicy", "tolerations",
		"containers.resources.requests")...),
	"Deployment":            workloadDefaults("replicas", "strategy", "revisionHistoryLimit", "progressDeadlineSeconds"),
	"ReplicaSet":            workloadDefaults("replicas"),
	"ReplicationController": workloadDefaults("replicas"),
	"StatefulSet":           workloadDefaults("replicas", "updateStrategy", "podManagementPolicy", "revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy"),
	"DaemonSet":             workloadDefaults("updateStrategy", "revisionHistoryLimit"),
	"Job":                   workloadDefaults("backoffLimit", "completions", "parallelism", "completionMode", "suspend"),
	"CronJob": append(podDefaults("spec.jobTemplate.spec.template.spec"),
		under("spec", "concurrencyPolicy", "suspend", "successfulJobsHistoryLimit", "failedJobsHistoryLimit")...),
	"Service":               under("spec", "type", "sessionAffinity", "clusterIP", "ipFamilies", "internalTrafficPolicy", "ports.protocol", "ports.targetPort"),
	"PersistentVolumeClaim": under("spec", "volumeMode", "storageClassName"),
	"NetworkPolicy":         {"spec.policyTypes"},
	"Ingress":               {"spec.ingressClassName"},
	"Secret":                {"type"},
	"StorageClass":          {"reclaimPolicy", "volumeBindingMode"},
	"VirtualMachineImage":   under("spec", "targetStorageClassName", "retry", "storageClassParameters"),
	"VirtualMachine": under("spec.template.spec", "architecture", "affinity.nodeAffinity", "domain.machine", "domain.firmware.uuid", "domain.firmware.serial",
		"domain.devices.interfaces.macAddress"),
	"VirtualMachineInstance": under("spec", "architecture", "evictionStrategy", "networks", "terminationGracePeriodSeconds", "domain.machine", "domain.features",
		"domain.firmware", "domain.memory", "domain.cpu.sockets", "domain.cpu.cores", "domain.cpu.threads", "domain.cpu.model", "domain.resources.requests",
		"domain.devices.interfaces", "domain.devices.disks.disk.bus"),
}

// Undefaulted names the fields that a manifest lacks and that a server would fill in before a policy sees it.
func Undefaulted(object *unstructured.Unstructured) (names []string) {
	if object.GetUID() != "" {
		return nil
	}
	for _, path := range serverDefaults[object.GetKind()] {
		steps := strings.Split(path, ".")
		if lacks(object.Object, steps) {
			names = append(names, steps[len(steps)-1])
		}
	}
	return names
}

// lacks takes a missing list to have no item that could lack anything.
func lacks(node any, steps []string) bool {
	if items, isList := node.([]any); isList && len(steps) > 0 {
		return slices.ContainsFunc(items, func(item any) bool { return lacks(item, steps) })
	} else if len(steps) == 0 {
		return node == nil
	}
	fields, _ := node.(map[string]any)
	if fields[steps[0]] == nil && len(steps) > 1 && slices.Contains([]string{"initContainers", "ports", "interfaces", "disks", "disk"}, steps[0]) {
		return false
	}
	return lacks(fields[steps[0]], steps[1:])
}

var word = regexp.MustCompile(`\w+`)

// wordsOf lists the words in the expressions that decide a policy's verdict.
func wordsOf(policy *admissionv1.ValidatingAdmissionPolicy) (words []string) {
	add := func(expression string) { words = append(words, word.FindAllString(expression, -1)...) }
	for _, c := range policy.Spec.MatchConditions {
		add(c.Expression)
	}
	for _, v := range policy.Spec.Variables {
		add(v.Expression)
	}
	for _, v := range policy.Spec.Validations {
		add(v.Expression)
	}
	return words
}

func (p *boundPolicy) names(field string) bool { return slices.Contains(p.words(), field) }
