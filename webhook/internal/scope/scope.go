// Package scope switches on the webhooks that only API objects can call for, which the chart cannot know of.
// The chart leaves them without rules, so that they match nothing until they are needed.
package scope

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const (
	validatingName = "harvester-guardrails"
	mutatingName   = "zz-" + validatingName
	suffix         = "." + config.Group

	interval = 250 * time.Millisecond
	// resync is how soon a webhook configuration that was replaced, or a write that failed, is put right.
	resync = 10 * time.Second
)

// Controller runs on every replica, since each writes only what differs. All fields are required.
type Controller struct {
	Client admissionclient.AdmissionregistrationV1Interface
	Config func() *config.Config
	// Available returns nil while Config and Namespaces are current.
	Available  func() error
	Namespaces func() map[string]map[string]string
	Log        logr.Logger
}

// webhook is the part of a webhook that is written here. As a patch, a nil field clears the stored one.
type webhook struct {
	Name              string                           `json:"name"`
	Rules             []admissionv1.RuleWithOperations `json:"rules"`
	NamespaceSelector *metav1.LabelSelector            `json:"namespaceSelector"`
}

// Start keeps the webhooks in step with the configuration until the context ends.
func (c *Controller) Start(ctx context.Context) error {
	var last []webhook
	var next time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if c.Available() != nil {
			return
		}
		cfg := c.Config()
		wanted := append(ownRuleWebhooks(cfg), c.cpuRequestWebhook(cfg))
		if time.Now().Before(next) && equality.Semantic.DeepEqual(wanted, last) {
			return
		}
		last, next = wanted, time.Now().Add(resync)
		for _, err := range []error{c.syncValidating(ctx, wanted), c.syncMutating(ctx, wanted)} {
			if apierrors.IsConflict(err) {
				next = time.Now()
			} else if err != nil && !apierrors.IsNotFound(err) && !errors.Is(err, context.Canceled) {
				c.Log.Error(err, "Could not set the scope of the webhooks; trying again")
			}
		}
	}, interval)
	return nil
}

func ruleFor(t object.Type, operation admissionv1.OperationType) []admissionv1.RuleWithOperations {
	return []admissionv1.RuleWithOperations{{Operations: []admissionv1.OperationType{operation}, Rule: admissionv1.Rule{
		APIGroups: []string{t.Resource.Group}, APIVersions: []string{t.Resource.Version}, Resources: []string{t.Resource.Resource},
		Scope: new(admissionv1.NamespacedScope),
	}}}
}

// ownRuleWebhooks get the edits that no built-in rule reads, such as a label's.
func ownRuleWebhooks(cfg *config.Config) (webhooks []webhook) {
	for _, hook := range []struct {
		name string
		kind object.Kind
	}{{"vm-own-rules", object.KindVM}, {"vmi-own-rules", object.KindVMI}, {"image-own-rules", object.KindImage}} {
		w := webhook{Name: hook.name + suffix}
		if slices.ContainsFunc(cfg.TopLevel().Rules, func(r config.Rule) bool { return r.IsOwn() && r.Applies(hook.kind, rules.Update) }) {
			w.Rules = ruleFor(hook.kind.Type(), admissionv1.Update)
		}
		webhooks = append(webhooks, w)
	}
	return webhooks
}

// cpuRequestWebhook gets the new pods in the namespaces of each GuardrailTenant that has a cpuRequestOverride.
func (c *Controller) cpuRequestWebhook(cfg *config.Config) webhook {
	w, tenants := webhook{Name: "cpu-request-objects" + suffix}, map[string]bool{}
	for _, o := range cfg.Objects() {
		if o.Err == nil && o.Tenant.CPURequestOverride != "" {
			tenants[o.Name] = true
		}
	}
	if len(tenants) == 0 {
		return w
	}
	var names []string
	for name, labels := range c.Namespaces() {
		if tenants[cfg.For(name, labels).Tenant] {
			names = append(names, name)
		}
	}
	if slices.Sort(names); len(names) > 0 {
		w.Rules = ruleFor(object.KindPod.Type(), admissionv1.Create)
		w.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: names},
		}}
	}
	return w
}

func (c *Controller) syncValidating(ctx context.Context, wanted []webhook) error {
	client := c.Client.ValidatingWebhookConfigurations()
	found, err := client.Get(ctx, validatingName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var stored []webhook
	for _, w := range found.Webhooks {
		stored = append(stored, webhook{w.Name, w.Rules, w.NamespaceSelector})
	}
	return patch(ctx, client.Patch, &found.ObjectMeta, stored, wanted)
}

func (c *Controller) syncMutating(ctx context.Context, wanted []webhook) error {
	client := c.Client.MutatingWebhookConfigurations()
	found, err := client.Get(ctx, mutatingName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var stored []webhook
	for _, w := range found.Webhooks {
		stored = append(stored, webhook{w.Name, w.Rules, w.NamespaceSelector})
	}
	return patch(ctx, client.Patch, &found.ObjectMeta, stored, wanted)
}

// patch never adds a webhook, and does nothing unless the chart has left this job to the server.
func patch[T any](
	ctx context.Context, send func(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error),
	meta *metav1.ObjectMeta, stored, wanted []webhook,
) error {
	var body struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		// The order has to be given, or the patched webhooks move to the front.
		Order    []map[string]string `json:"$setElementOrder/webhooks"`
		Webhooks []webhook           `json:"webhooks"`
	}
	body.Metadata.ResourceVersion = meta.ResourceVersion
	for _, w := range stored {
		body.Order = append(body.Order, map[string]string{"name": w.Name})
		if w.NamespaceSelector.Size() == 0 {
			w.NamespaceSelector = nil
		}
		if i := slices.IndexFunc(wanted, func(want webhook) bool { return want.Name == w.Name }); i >= 0 && !equality.Semantic.DeepEqual(w, wanted[i]) {
			body.Webhooks = append(body.Webhooks, wanted[i])
		}
	}
	if len(body.Webhooks) == 0 || meta.Labels[config.Group+"/scoped-by"] != "server" {
		return nil
	}
	data, err := json.Marshal(body)
	if err == nil {
		_, err = send(ctx, meta.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{FieldManager: validatingName})
	}
	return err
}
