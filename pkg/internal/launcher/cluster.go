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

// newest is the KubeVirt assumed when the cluster does not say.
var newest = version.MustParseGeneric("1.8.4")

// Cluster is what KubeVirt's version and configuration contribute.
type Cluster struct {
	// Ratio multiplies the overhead; 1 means off.
	Ratio float64
	// RuntimeOverhead is that of the RuntimeClass which KubeVirt gives its launchers.
	RuntimeOverhead Amounts
	// NetworkResources has the device that an attachment takes, by the network's namespace/name.
	NetworkResources map[string]string

	minor, patch                          uint
	arch                                  string
	cpuAllocationRatio, memoryOvercommit  int64
	defaultCPURequest                     int64
	consoleLog, imageVolumes, emulation   bool
	derivesLimits, evenParity, liveUpdate bool
	autoCPULimit                          labels.Selector
	supportSizes                          map[string]container
	bindings                              map[string]object.BindingPlugin
}

// NewCluster takes the zero KubeVirt for a cluster that is not known.
func NewCluster(kubevirt *object.KubeVirt, ratio float64) *Cluster {
	config := &kubevirt.Spec.Configuration
	gate := func(name string) bool { return slices.Contains(config.Developer.FeatureGates, name) }
	release := cmp.Or(Release(kubevirt), newest)
	_, evenParity := kubevirt.Annotations[object.AnnotationEvenParity]
	c := &Cluster{
		Ratio:              ratio,
		minor:              release.Minor(),
		patch:              release.Patch(),
		arch:               kubevirt.Status.DefaultArchitecture,
		cpuAllocationRatio: cmp.Or(max(config.Developer.CPUAllocationRatio, 0), 10),
		memoryOvercommit:   cmp.Or(max(config.Developer.MemoryOvercommit, 0), 100),
		consoleLog:         config.VirtualMachineOptions.DisableSerialConsoleLog == nil,
		emulation:          config.Developer.UseEmulation,
		evenParity:         evenParity && gate("AlignCPUs"),
		autoCPULimit:       autoCPULimitSelector(config),
		supportSizes:       map[string]container{},
		bindings:           config.Network.Bindings,
	}
	c.imageVolumes = c.Since(6, 0) && gate("ImageVolume")
	c.derivesLimits = c.Since(5, 0) || gate("AutoResourceLimitsGate")
	c.liveUpdate = config.RolloutStrategy == "LiveUpdate" && (c.Since(5, 0) || gate("VMLiveUpdateFeatures")) ||
		config.RolloutStrategy == "" && c.Since(6, 0)
	// KubeVirt ignores this option while it has its default value.
	if request := config.CPURequest.MilliOrZero(); request != 100 {
		c.defaultCPURequest = request
	}
	for _, support := range config.SupportContainers {
		requests, limits, earlier := AmountsOf(support.Resources.Requests), AmountsOf(support.Resources.Limits), c.supportSizes[support.Type]
		requests[Ephemeral], limits[Ephemeral] = 0, 0
		c.supportSizes[support.Type] = container{requests: earlier.requests.or(requests), limits: earlier.limits.or(limits)}
	}
	return c
}

// Release returns the version of KubeVirt 1 that the resource reports, or nil.
func Release(kubevirt *object.KubeVirt) *version.Version {
	if v, err := version.ParseGeneric(cmp.Or(kubevirt.Status.ObservedVersion, kubevirt.Status.TargetVersion)); err == nil && v.Major() == 1 {
		return v
	}
	return nil
}

// Since reports whether KubeVirt is 1.minor.patch or later.
func (c *Cluster) Since(minor, patch uint) bool {
	return c.minor > minor || c.minor == minor && c.patch >= patch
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
// its quotas demand and a VM lacks, and Kubernetes applies its LimitRanges.
type Namespace struct {
	Labels                  map[string]string
	LimitsCPU, LimitsMemory bool
	Ranges                  []Range
}

func (n *Namespace) memoryLimitFactor() float64 {
	factor, err := strconv.ParseFloat(n.Labels["alpha.kubevirt.io/auto-memory-limits-ratio"], 64)
	if err != nil || !(factor >= 1) {
		return 2
	}
	return factor
}
