{{- /* The running server refuses this copy of an invalid configuration, and Helm then changes nothing. */}}
{{- if .Release.IsUpgrade }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: harvester-guardrails-proposed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "guardrails.labels" . | nindent 4 }}
    app.kubernetes.io/component: proposed-config
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  release: {{ .Chart.Version | quote }}
  config.yaml: | {{- .Values.config | default dict | toYaml | nindent 4 }}
{{- end }}
