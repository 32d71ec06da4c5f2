package webhook

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
)

// configMapFeed follows the configuration and the ledgers with one watch.
func (c *components) configMapFeed(ledgers *ledger.Manager) cache.Feed {
	configMaps := c.clientset.CoreV1().ConfigMaps(c.options.Namespace)
	return func(ctx context.Context, watching func()) error {
		list, err := configMaps.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		ledgers.Replace(list.Items)
		c.config.Reload()
		events, err := configMaps.Watch(ctx, metav1.ListOptions{
			ResourceVersion: list.ResourceVersion, AllowWatchBookmarks: true, TimeoutSeconds: new(cache.WatchSeconds()),
		})
		if err != nil {
			return err
		}
		defer events.Stop()
		watching()
		for event := range events.ResultChan() {
			configMap, ok := event.Object.(*corev1.ConfigMap)
			if !ok {
				return apierrors.FromObject(event.Object)
			}
			if watching(); event.Type != watch.Bookmark {
				c.config.Observe(configMap)
				ledgers.Observe(configMap, event.Type == watch.Deleted)
			}
		}
		return nil
	}
}
