{{- $monitoring := .Values.monitoring }}
{{- $serves := .Capabilities.APIVersions }}
{{- if include "guardrails.switchedOn" (list $monitoring.serviceMonitor ($serves.Has "monitoring.coreos.com/v1/ServiceMonitor")) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "guardrails.labels" . | fromYaml) ($monitoring.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "guardrails.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: 30s
      {{- /* Otherwise the pod's namespace would replace the tenant's in the label namespace. */}}
      honorLabels: true
{{- end }}
{{- if include "guardrails.switchedOn" (list $monitoring.alerts (and (ne (toString $monitoring.serviceMonitor) "false") ($serves.Has "monitoring.coreos.com/v1/PrometheusRule"))) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "guardrails.labels" . | fromYaml) ($monitoring.labels | default dict) | toYaml | nindent 4 }}
{{- $alerts := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- range $alert := (first $alerts.groups).rules }}
{{- /* A receiver that was set up in Harvester's UI gets only the alerts of its own namespace. */}}
{{- $_ := set $alert.labels "namespace" ($monitoring.alertNamespace | default $.Release.Namespace) }}
{{- with $monitoring.runbookBaseURL }}
{{- $_ := set $alert.annotations "runbook_url" (printf "%s/%s" (trimSuffix "/" .) $alert.annotations.runbook) }}
{{- end }}
{{- end }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- /*
The chart's only lookup. No CRD proves that a namespace exists, and a missing one would fail the whole release.
A renderer without a cluster, such as Argo CD's, finds nothing, so there the switch has to be true.
*/}}
{{- $namespace := $monitoring.dashboardNamespace }}
{{- $found := and (eq (toString $monitoring.dashboards) "auto") (or (eq $namespace .Release.Namespace) (lookup "v1" "Namespace" "" $namespace)) }}
{{- if include "guardrails.switchedOn" (list $monitoring.dashboards $found) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: harvester-guardrails-dashboards
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "guardrails.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data: {{- (.Files.Glob "monitoring/*.json").AsConfig | nindent 2 }}
{{- end }}
