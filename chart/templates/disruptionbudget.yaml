{{- /* With one replica this never blocks a drain, which is why a one-node cluster should run one. */ -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "guardrails.selectorLabels" . | nindent 6 }}
