package addonconfig

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
)

// Installed reads the configuration of the add-on in a cluster. A missing ConfigMap is a NotFound error.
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

func installedConfigMap(ctx context.Context, cluster *kubeclient.Client) (*corev1.ConfigMap, error) {
	namespace := Name
	hooks, err := cluster.Typed.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, Name, metav1.GetOptions{})
	if err == nil && len(hooks.Webhooks) > 0 && hooks.Webhooks[0].ClientConfig.Service != nil {
		namespace = hooks.Webhooks[0].ClientConfig.Service.Namespace
	}
	return cluster.Typed.CoreV1().ConfigMaps(namespace).Get(ctx, Name, metav1.GetOptions{})
}
