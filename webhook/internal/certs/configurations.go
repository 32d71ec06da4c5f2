package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

const (
	validatingName = "harvester-guardrails"
	mutatingName   = "zz-harvester-guardrails"
)

// configuration is what we need of either kind of webhook configuration.
type configuration struct {
	meta     metav1.ObjectMeta
	webhooks []webhook
	patch    func(ctx context.Context, patch []byte) error
}

type webhook struct {
	Name         string       `json:"name"`
	ClientConfig clientConfig `json:"clientConfig"`
}

type clientConfig struct {
	CABundle []byte `json:"caBundle"`
}

// readConfigurations returns those of our two configurations that exist and
// whose caBundle is ours to write.
func readConfigurations(ctx context.Context, client kubernetes.Interface) ([]configuration, error) {
	var found []configuration

	validators := client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	validating, err := validators.Get(ctx, validatingName, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read ValidatingWebhookConfiguration %s: %w", validatingName, err)
	}
	if err == nil && !injectedByOthers(validating.Annotations) {
		config := configuration{meta: validating.ObjectMeta, patch: patcher(validators.Patch, validatingName)}
		for _, hook := range validating.Webhooks {
			config.webhooks = append(config.webhooks, webhook{hook.Name, clientConfig{hook.ClientConfig.CABundle}})
		}
		found = append(found, config)
	}

	mutators := client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	mutating, err := mutators.Get(ctx, mutatingName, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read MutatingWebhookConfiguration %s: %w", mutatingName, err)
	}
	if err == nil && !injectedByOthers(mutating.Annotations) {
		config := configuration{meta: mutating.ObjectMeta, patch: patcher(mutators.Patch, mutatingName)}
		for _, hook := range mutating.Webhooks {
			config.webhooks = append(config.webhooks, webhook{hook.Name, clientConfig{hook.ClientConfig.CABundle}})
		}
		found = append(found, config)
	}
	return found, nil
}

// injectedByOthers keeps outgoing replicas from fighting the new injector
// while an upgrade changes the certificate provider.
func injectedByOthers(annotations map[string]string) bool {
	return annotations["cert-manager.io/inject-ca-from"] != "" ||
		annotations["service.beta.openshift.io/inject-cabundle"] == "true"
}

func patcher[T any](
	patch func(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error), name string,
) func(context.Context, []byte) error {
	return func(ctx context.Context, body []byte) error {
		_, err := patch(ctx, name, types.StrategicMergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
		return err
	}
}

// publish sets every webhook's caBundle, provided that the configuration has
// not changed since it was read. A patch cannot bring back a deleted one.
func (c *configuration) publish(ctx context.Context, bundle []byte) (changed bool, err error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		Webhooks []webhook `json:"webhooks"`
	}
	patch.Metadata.ResourceVersion = c.meta.ResourceVersion
	for _, hook := range c.webhooks {
		changed = changed || !bytes.Equal(hook.ClientConfig.CABundle, bundle)
		patch.Webhooks = append(patch.Webhooks, webhook{hook.Name, clientConfig{bundle}})
	}
	if !changed {
		return false, nil
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return false, err
	}
	if err := c.patch(ctx, body); err != nil {
		if apierrors.IsNotFound(err) {
			return false, nil
		}
		return false, fmt.Errorf("patch the caBundle of %s: %w", c.meta.Name, err)
	}
	return true, nil
}

// publishedCAs lists every certificate in any caBundle, with repeats.
func publishedCAs(configs []configuration) []*x509.Certificate {
	var certs []*x509.Certificate
	for _, config := range configs {
		for _, hook := range config.webhooks {
			certs = append(certs, decodeCertificates(hook.ClientConfig.CABundle)...)
		}
	}
	return certs
}
