// Package doctor examines an installation from outside, through the API server. It changes nothing.
package doctor

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/addonconfig"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

const (
	name         = addonconfig.Name
	mutatingName = "zz-" + name
	ourLabel     = "app.kubernetes.io/name=" + name
	reinstall    = "disable and enable the add-on, or run helm upgrade"
)

// A Status is the outcome of a check.
type Status string

// The statuses. Unknown is for a check that could not be made.
const (
	OK      Status = "ok"
	Warn    Status = "warn"
	Fail    Status = "fail"
	Unknown Status = "unknown"
)

// A Finding is one line of the diagnosis. Its JSON form is an element of the output of `guardrails doctor -o json`.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// Options shape an examination.
type Options struct {
	// CanaryNamespace is where the canary is tried.
	CanaryNamespace string
	// Address, if set, is a host:port at which the webhook's certificate can be fetched.
	Address string
	Now     time.Time
}

// A hook is one of our webhooks, validating or mutating.
type hook struct {
	name   string
	client admissionv1.WebhookClientConfig
}

type examination struct {
	Options
	cluster  *kubeclient.Client
	findings []Finding
	current  string

	namespace string
	hooks     []hook
	config    *addonconfig.Config
	// answered says that the webhook gave a verdict on the canary.
	answered bool
	// callFailure is why the API server could not call it.
	callFailure string
	// served is the chain that was fetched from Address.
	served []*x509.Certificate
}

// Examine runs every check. It returns an error only if not even the webhook configuration can be read.
func Examine(ctx context.Context, cluster *kubeclient.Client, options Options) ([]Finding, error) {
	hooks, err := cluster.Typed.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return []Finding{{"installation", Fail, "ValidatingWebhookConfiguration " + name + " does not exist, so no webhook rule is enforced",
			"enable the add-on or install the chart; if it is enabled, read the log of its helm-install job"}}, nil
	} else if err != nil {
		return nil, err
	}
	e := &examination{Options: options, cluster: cluster, namespace: name}
	for _, step := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"installation", func(ctx context.Context) error { return e.installation(ctx, hooks) }},
		{"configuration", e.configuration},
		{"objects", e.objects},
		{"addon", e.addon},
		{"canary", e.canary},
		{"endpoints", e.endpoints},
		{"ca-bundle", e.caBundle},
		{"expiry", e.expiry},
		{"bindings", e.bindings},
		{"type-checking", e.typeChecking},
		{"monitoring", e.monitoring},
	} {
		e.current = step.name
		if err := step.run(ctx); err != nil {
			e.report(Unknown, "run doctor again as an administrator, once the API server answers this request", "%v", err)
		}
	}
	return e.findings, ctx.Err()
}

func (e *examination) report(status Status, remedy, format string, args ...any) {
	e.findings = append(e.findings, Finding{e.current, status, fmt.Sprintf(format, args...), remedy})
}

// otherwise reports that all is well, unless the current check has said anything.
func (e *examination) otherwise(format string, args ...any) {
	if !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Check == e.current }) {
		e.report(OK, "", format, args...)
	}
}

func (e *examination) logs() string {
	return fmt.Sprintf("kubectl -n %s logs deployment/%s", e.namespace, name)
}

func (e *examination) installation(ctx context.Context, validating *admissionv1.ValidatingWebhookConfiguration) error {
	for _, w := range validating.Webhooks {
		e.hooks = append(e.hooks, hook{w.Name, w.ClientConfig})
		if w.ClientConfig.Service != nil {
			e.namespace = w.ClientConfig.Service.Namespace
		}
	}
	// The webhooks for harmless edits fail open by design.
	failsClosed := func(w admissionv1.ValidatingWebhook) bool {
		return w.FailurePolicy == nil || *w.FailurePolicy == admissionv1.Fail
	}
	if len(validating.Webhooks) == 0 {
		e.report(Fail, reinstall, "ValidatingWebhookConfiguration %s has no webhooks", name)
	} else if !slices.ContainsFunc(validating.Webhooks, failsClosed) {
		e.report(Warn, "set webhook.failurePolicy to Fail", "the webhooks fail open: while no replica answers, everything is admitted")
	}
	mutating, err := e.cluster.Typed.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, mutatingName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		e.report(Warn, reinstall, "MutatingWebhookConfiguration %s does not exist, so no default is filled in", mutatingName)
	case err != nil:
		return err
	default:
		for _, w := range mutating.Webhooks {
			e.hooks = append(e.hooks, hook{w.Name, w.ClientConfig})
		}
	}
	e.otherwise("%d webhooks are registered, served from namespace %s", len(e.hooks), e.namespace)
	return nil
}

func (e *examination) configuration(ctx context.Context) error {
	const fix = "correct the config value of the add-on; the server keeps its last good configuration until then"
	configMap, err := e.cluster.Typed.CoreV1().ConfigMaps(e.namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		e.report(Fail, reinstall, "ConfigMap %s/%s does not exist", e.namespace, name)
		return nil
	} else if err != nil {
		return err
	}
	text, present := configMap.Data[addonconfig.Key]
	if !present {
		e.report(Fail, reinstall, "ConfigMap %s/%s has no key %s", e.namespace, name, addonconfig.Key)
		return nil
	}
	// The server takes only the bare document, which addonconfig.Parse does not insist on.
	if _, err = config.Parse([]byte(text)); err == nil {
		e.config, err = addonconfig.Parse(addonconfig.Key, []byte(text))
	}
	if err != nil {
		e.report(Fail, fix, "%v", err)
		return nil
	}
	e.config.InstalledIn(e.namespace, configMap.Data)
	for i, exception := range e.config.Exceptions() {
		if exception.Expired(e.Now) {
			e.report(Warn, "remove it, or move its date", "exceptions[%d], for %s in namespace %s, expired on %s",
				i, exception.Rule, cmp.Or(exception.Namespace, "of tenant "+exception.Tenant), exception.Expires.Format(time.DateOnly))
		}
	}
	e.otherwise("ConfigMap %s/%s is valid", e.namespace, name)
	return nil
}
