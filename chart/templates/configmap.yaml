apiVersion: v1
kind: ConfigMap
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
data:
  config.yaml: | {{- .Values.config | default dict | toYaml | nindent 4 }}
  {{- /* For the CLI, which renders the policies as this release did. */}}
  kubevirtNamespace: {{ .Values.kubevirtNamespace | quote }}
