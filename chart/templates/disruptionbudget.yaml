{{- /*
On a one-node cluster the first evicted replica has nowhere to go, and a budget would hold the second, and the drain,
for ever. A renderer that cannot see the nodes keeps the budget; with one replica it never blocks.
*/}}
{{- if ne 1 (lookup "v1" "Node" "" "" | dig "items" list | len) }}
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
{{- end }}
