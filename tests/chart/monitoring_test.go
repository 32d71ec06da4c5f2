package chart_test

import (
	"slices"
	"testing"
)

func TestMonitoringSwitches(t *testing.T) {
	crds := []string{"--api-versions=monitoring.coreos.com/v1/ServiceMonitor", "--api-versions=monitoring.coreos.com/v1/PrometheusRule"}
	const monitor, alerts, dashboards = "ServiceMonitor/harvester-guardrails", "PrometheusRule/harvester-guardrails", "ConfigMap/harvester-guardrails-dashboards"
	for _, tc := range []struct {
		values      string
		flags, want []string
	}{
		{"{}", nil, nil},
		{"{}", crds, []string{monitor, alerts}},
		{"{serviceMonitor: true, alerts: 'true', dashboards: true}", nil, []string{monitor, alerts, dashboards}},
		{"{alerts: false}", crds, []string{monitor}},
		{"{serviceMonitor: false}", crds, nil},
		{"{dashboardNamespace: harvester-guardrails}", nil, []string{dashboards}},
		{"{dashboardNamespace: harvester-guardrails, dashboards: 'false'}", nil, nil},
	} {
		objects := render(t, "monitoring: "+tc.values, tc.flags...)
		for _, object := range []string{monitor, alerts, dashboards} {
			equal(t, tc.values+": "+object, objects[object] != nil, slices.Contains(tc.want, object))
		}
	}
	for _, object := range []string{monitor, alerts} {
		equal(t, "label of "+object, render(t, "monitoring: {labels: {release: mine}}", crds...)[object].GetLabels()["release"], "mine")
	}
}
