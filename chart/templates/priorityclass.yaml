{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: harvester-guardrails
  labels: {{- include "guardrails.labels" . | nindent 4 }}
description: The guardrail webhook, without which no VM can be created or started.
{{- /* The highest value outside the system classes. A preempted pod could be a running VM. */}}
value: 1000000000
preemptionPolicy: Never
{{- end }}
