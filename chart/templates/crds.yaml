{{- /* They are templates, because Helm never adds or updates what is in a crds/ folder on an upgrade. */}}
{{- range $name, $spec := .Files.Get "crds.yaml" | fromYaml }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $name }}
  labels: {{- include "guardrails.labels" $ | nindent 4 }}
  {{- /* What administrators wrote outlives the release. Profiles go with it, since nothing is in force then. */}}
  {{- if eq $spec.scope "Cluster" }}
  annotations:
    helm.sh/resource-policy: keep
  {{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
