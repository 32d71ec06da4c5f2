{{/*
One entry of a webhook configuration. Takes a dict of root, name, path, failurePolicy, sideEffects,
group, version, resources, scope, operations, condition, and optionally maxSeconds and dormant.
A dormant webhook has no rules until the server, which knows the API objects, gives it some.
caBundle is left out: the server or the certificate provider fills it, and Helm keeps what it did not write.
*/}}
{{- define "guardrails.webhook" -}}
- name: {{ .name }}.guardrails.harvesterhci.io
  admissionReviewVersions: [v1]
  failurePolicy: {{ .failurePolicy }}
  sideEffects: {{ .sideEffects }}
  timeoutSeconds: {{ min (.maxSeconds | default 30) .root.Values.webhook.timeoutSeconds }}
  clientConfig:
    service:
      namespace: {{ .root.Release.Namespace | quote }}
      name: harvester-guardrails
      port: 9443
      path: {{ .path }}
  {{- if not .dormant }}
  rules:
    - apiGroups: [{{ .group | quote }}]
      apiVersions: [{{ .version }}]
      resources: {{ toJson .resources }}
      operations: {{ toJson .operations }}
      scope: {{ .scope }}
  {{- end }}
  matchConditions:
    - name: relevant
      expression: |-
        {{- .condition | nindent 8 }}
{{- end }}
