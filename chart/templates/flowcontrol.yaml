{{- /*
A request holds an API server seat while the webhook writes its reservation. If both drew on one priority level,
a burst of requests could take every seat and then wait for writes that cannot start.
*/}}
{{- if .Values.flowControl.enabled }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: harvester-guardrails
  labels: {{- include "guardrails.labels" . | nindent 4 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 20
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 100}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: harvester-guardrails
  labels: {{- include "guardrails.labels" . | nindent 4 }}
spec:
  {{- /* After Kubernetes' own components, and before the schema for all other service accounts at 9000. */}}
  matchingPrecedence: 1000
  priorityLevelConfiguration: {name: harvester-guardrails}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: harvester-guardrails
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {verbs: ["*"], nonResourceURLs: ["*"]}
{{- end }}
