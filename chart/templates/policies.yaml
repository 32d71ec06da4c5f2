{{- $files := dict }}
{{- range $path, $_ := .Files.Glob "policies/{kustomization,*/*policy,*/*binding}.yaml" }}
  {{- $_ := set $files (trimPrefix "policies/" $path) ($.Files.Get $path) }}
{{- end }}
{{- include "guardrails.policies" (dict
  "files" $files
  "config" .Values.config
  "extraPolicies" .Values.extraPolicies
  "namespace" .Release.Namespace
  "kubevirtNamespace" .Values.kubevirtNamespace
  "labels" (include "guardrails.labels" . | fromYaml)) }}
