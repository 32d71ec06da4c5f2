package launcher

import (
	"cmp"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// DefaultRatio is Harvester's default for the additional overhead ratio.
const DefaultRatio = 1.5

// newestMinor is the KubeVirt 1.x assumed when the cluster does not say.
const newestMinor = 8

// Cluster is what KubeVirt's version and configuration contribute.
type Cluster struct {
	// Ratio multiplies the overhead; 1 means off.
	Ratio float64

	minor                                uint
	arch                                 string
	cpuAllocationRatio, memoryOvercommit int64
	defaultCPURequest                    int64
	consoleLog, imageVolumes             bool
	autoCPULimit                         labels.Selector
	support                              map[string]container
}

// NewCluster takes the zero KubeVirt for a cluster that is not known.
func NewCluster(kubevirt *object.KubeVirt, ratio float64) *Cluster {
	config := &kubevirt.Spec.Configuration
	c := &Cluster{
		Ratio:              ratio,
		minor:              newestMinor,
		arch:               kubevirt.Status.DefaultArchitecture,
		cpuAllocationRatio: cmp.Or(max(config.Developer.CPUAllocationRatio, 0), 10),
		memoryOvercommit:   cmp.Or(max(config.Developer.MemoryOvercommit, 0), 100),
		consoleLog:         config.VirtualMachineOptions.DisableSerialConsoleLog == nil,
		imageVolumes:       slices.Contains(config.Developer.FeatureGates, "ImageVolume"),
		autoCPULimit:       autoCPULimitSelector(config),
		support:            supportContainers(config),
	}
	// KubeVirt ignores this option while it has its default value.
	if request := config.CPURequest.MilliOrZero(); request != 100 {
		c.defaultCPURequest = request
	}
	if v, err := version.ParseGeneric(cmp.Or(kubevirt.Status.ObservedVersion, kubevirt.Status.TargetVersion)); err == nil && v.Major() == 1 {
		c.minor = v.Minor()
	}
	return c
}

// ParseRatio reads an overhead ratio as Harvester does. It returns 0 for off.
func ParseRatio(text string) (ratio float64, ok bool) {
	ratio, err := strconv.ParseFloat(cmp.Or(text, "0"), 64)
	if err != nil || ratio != 0 && !(ratio >= 1 && ratio <= 100) {
		return 0, false
	}
	return ratio, true
}

func autoCPULimitSelector(config *object.KubeVirtConfiguration) labels.Selector {
	if config.AutoCPULimitSelector == nil {
		return labels.Nothing()
	}
	written := metav1.LabelSelector{MatchLabels: config.AutoCPULimitSelector.MatchLabels}
	for _, e := range config.AutoCPULimitSelector.MatchExpressions {
		written.MatchExpressions = append(written.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator), Values: e.Values})
	}
	selector, err := metav1.LabelSelectorAsSelector(&written)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// Namespace is what a namespace contributes: KubeVirt derives the limits that
// its quotas demand and a VM lacks.
type Namespace struct {
	Labels                  map[string]string
	LimitsCPU, LimitsMemory bool
}

func (n Namespace) memoryLimitFactor() float64 {
	factor, err := strconv.ParseFloat(n.Labels["alpha.kubevirt.io/auto-memory-limits-ratio"], 64)
	if err != nil || !(factor >= 1) {
		return 2
	}
	return factor
}
