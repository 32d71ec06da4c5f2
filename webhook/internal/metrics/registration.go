package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
)

const registrationPoll = 10 * time.Second

// Registration exports whether API servers are told to call the webhooks. A replica that nobody calls looks healthy otherwise.
type Registration struct {
	client admissionclient.ValidatingWebhookConfigurationInterface
	// gauge has no series until the first answer.
	gauge *prometheus.GaugeVec
}

// NewRegistration reads nothing until it is started.
func NewRegistration(registry prometheus.Registerer, client admissionclient.ValidatingWebhookConfigurationInterface) *Registration {
	return &Registration{client, promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "guardrails_webhooks_registered", Help: "Whether the ValidatingWebhookConfiguration exists and has webhooks.",
	}, nil)}
}

// Start looks at intervals until the context ends. A failed read leaves the last answer standing.
func (r *Registration) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		switch found, err := r.client.Get(ctx, "harvester-guardrails", metav1.GetOptions{}); {
		case err == nil:
			r.gauge.WithLabelValues().Set(float64(min(len(found.Webhooks), 1)))
		case apierrors.IsNotFound(err):
			r.gauge.WithLabelValues().Set(0)
		}
	}, registrationPoll)
	return nil
}
