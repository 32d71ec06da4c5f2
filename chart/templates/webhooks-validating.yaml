apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: harvester-guardrails
  labels:
    {{- include "guardrails.labels" . | nindent 4 }}
  {{- with include "guardrails.caInjection" . }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
webhooks:
  {{- $kubevirt := toJson .Values.kubevirtNamespace | trimPrefix `"` | trimSuffix `"` }}
  {{- range (.Files.Get "rules.yaml" | fromYaml).webhooks }}
  {{- $_ := set . "condition" (replace "$KUBEVIRT" $kubevirt .condition) }}
  {{- include "guardrails.webhook" (merge . (dict "root" $ "sideEffects" "NoneOnDryRun" "failurePolicy" $.Values.webhook.failurePolicy)) | nindent 2 }}
  {{- end }}
