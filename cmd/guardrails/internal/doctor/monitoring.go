package doctor

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func (e *examination) monitoring(ctx context.Context) error {
	operator := schema.GroupVersion{Group: "monitoring.coreos.com", Version: "v1"}
	for _, part := range []struct {
		resource        schema.GroupVersionResource
		selector, value string
		absent          string
	}{
		{operator.WithResource("servicemonitors"), ourLabel, "serviceMonitor", "no ServiceMonitor exists, so the metrics are not scraped"},
		{operator.WithResource("prometheusrules"), ourLabel, "alerts", "no PrometheusRule exists, so nothing alerts when the webhook is down"},
		{schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, ourLabel + ",grafana_dashboard", "dashboards", "no dashboard is installed"},
	} {
		list, err := e.cluster.Dynamic.Resource(part.resource).List(ctx, metav1.ListOptions{LabelSelector: part.selector})
		switch {
		case apierrors.IsNotFound(err):
			e.report(Warn, "install it and upgrade the release, or scrape the Service's metrics port yourself", "the cluster has no Prometheus Operator")
			return nil
		case err != nil:
			return err
		case len(list.Items) == 0:
			e.report(Warn, "set monitoring."+part.value+" to true", "%s", part.absent)
		}
	}
	monitoring, err := e.cluster.Dynamic.Resource(addons).Namespace("cattle-monitoring-system").Get(ctx, "rancher-monitoring", metav1.GetOptions{})
	if err == nil {
		if enabled, _, _ := unstructured.NestedBool(monitoring.Object, "spec", "enabled"); !enabled {
			e.report(Warn, "enable it", "the add-on rancher-monitoring is disabled, so no Prometheus runs")
		}
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	e.otherwise("the ServiceMonitor, the alerts and the dashboards are installed")
	return nil
}
