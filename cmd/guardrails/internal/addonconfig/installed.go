package addonconfig

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

// Installed reads the configuration of the add-on in a cluster, without the objects. A missing ConfigMap is a NotFound error.
func Installed(ctx context.Context, cluster *kubeclient.Client) (*Config, error) {
	configMap, err := installedConfigMap(ctx, cluster)
	if err != nil {
		return nil, err
	}
	source := "ConfigMap " + configMap.Namespace + "/" + Name
	text, present := configMap.Data[Key]
	if !present {
		return nil, fmt.Errorf("%s has no key %s", source, Key)
	}
	c, err := Parse(source, []byte(text))
	if err != nil {
		return nil, err
	}
	c.InstalledIn(configMap.Namespace, configMap.Data)
	return c, nil
}

// AdoptNamespaces takes the namespaces that c does not name from the add-on in a cluster, if that can be read.
func (c *Config) AdoptNamespaces(ctx context.Context, cluster *kubeclient.Client) error {
	configMap, err := installedConfigMap(ctx, cluster)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the cluster: %w", err)
	}
	c.InstalledIn(configMap.Namespace, configMap.Data)
	return nil
}

// AddObjects adds the tenants, exceptions and own rules of a cluster, and returns their manifests.
func (c *Config) AddObjects(ctx context.Context, cluster *kubeclient.Client) (documents []*manifest.Document, err error) {
	for _, kind := range config.Kinds() {
		err := cluster.List(ctx, api.Resource(kind), "", func(page manifest.Set) { documents = append(documents, page.Documents...) })
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	objects := make([]*config.Object, len(documents))
	for i, d := range documents {
		if objects[i], err = objectOf(d); err != nil {
			return nil, err
		}
	}
	c.Config = c.With(objects...)
	return documents, nil
}

func installedConfigMap(ctx context.Context, cluster *kubeclient.Client) (*corev1.ConfigMap, error) {
	namespace := Name
	hooks, err := cluster.Typed.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, Name, metav1.GetOptions{})
	if err == nil && len(hooks.Webhooks) > 0 && hooks.Webhooks[0].ClientConfig.Service != nil {
		namespace = hooks.Webhooks[0].ClientConfig.Service.Namespace
	}
	return cluster.Typed.CoreV1().ConfigMaps(namespace).Get(ctx, Name, metav1.GetOptions{})
}
