{{/*
One entry of a webhook configuration. Takes a dict of root, name, path, failurePolicy, sideEffects,
group, version, resource, operations, and optionally condition and timeoutSeconds.
caBundle is left out: the server or the certificate provider fills it, and Helm keeps what it did not write.
*/}}
{{- define "guardrails.webhook" -}}
- name: {{ .name }}.guardrails.harvesterhci.io
  admissionReviewVersions: [v1]
  failurePolicy: {{ .failurePolicy }}
  sideEffects: {{ .sideEffects }}
  timeoutSeconds: {{ .timeoutSeconds | default .root.Values.webhook.timeoutSeconds | int }}
  clientConfig:
    service:
      namespace: {{ .root.Release.Namespace | quote }}
      name: harvester-guardrails
      port: 9443
      path: {{ .path }}
  rules:
    - apiGroups: [{{ .group | quote }}]
      apiVersions: [{{ .version }}]
      resources: [{{ .resource }}]
      operations: {{ toJson .operations }}
      scope: Namespaced
  {{- with .condition }}
  matchConditions:
    - name: relevant
      expression: |-
        {{- . | nindent 8 }}
  {{- end }}
{{- end }}
