package metrics

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const (
	// freeDenials are not counted: tenants' UI actions arrive under platform accounts too, but people soon stop trying.
	freeDenials = 2
	// attemptMemory is longer than a controller's longest back-off.
	attemptMemory = 30 * time.Minute
	maxAttempts   = 256
	otherAccounts = "other"
)

var (
	platformNamespaces = []string{"harvester-system", "kube-system", "longhorn-system", "fleet-local", "cdi"}
	namedAccounts      = []string{"harvester", "kubevirt-apiserver", "kubevirt-controller", "kubevirt-handler", "fleet-agent", "rancher", otherAccounts}
)

// platformDenials notices a controller that is stuck against a rule.
type platformDenials struct {
	kubevirtNamespace string
	counter           *prometheus.CounterVec

	mu       sync.Mutex
	attempts *cache.LRUExpireCache
}

type attempt struct {
	user   string
	object object.Ref
}

func newPlatformDenials(kubevirtNamespace string, counter *prometheus.CounterVec) *platformDenials {
	for _, account := range namedAccounts {
		counter.WithLabelValues(account)
	}
	return &platformDenials{kubevirtNamespace: kubevirtNamespace, counter: counter, attempts: cache.NewLRUExpireCache(maxAttempts)}
}

func (p *platformDenials) add(user string, ref object.Ref) {
	qualified, isAccount := strings.CutPrefix(user, "system:serviceaccount:")
	namespace, account, _ := strings.Cut(qualified, ":")
	platform := namespace == p.kubevirtNamespace || strings.HasPrefix(namespace, "cattle-") || slices.Contains(platformNamespaces, namespace)
	if !isAccount || !platform || p.remember(attempt{user, ref}) <= freeDenials {
		return
	}
	if !slices.Contains(namedAccounts, account) {
		account = otherAccounts
	}
	p.counter.WithLabelValues(account).Inc()
}

func (p *platformDenials) remember(a attempt) (times int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier, found := p.attempts.Get(a); found {
		times = earlier.(int)
	}
	p.attempts.Add(a, times+1, attemptMemory)
	return times + 1
}
