{{- $scoped := eq .Values.certificates.provider "self" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: harvester-guardrails
  labels:
    {{- include "guardrails.labels" . | nindent 4 }}
    {{- if $scoped }}
    guardrails.harvesterhci.io/scoped-by: server
    {{- end }}
  {{- with include "guardrails.caInjection" . }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
webhooks:
  {{- $kubevirt := toJson .Values.kubevirtNamespace | trimPrefix `"` | trimSuffix `"` }}
  {{- $rules := .Files.Get "rules.yaml" | fromYaml }}
  {{- range $rules.ownRuleWebhooks }}{{ $_ := set . "dormant" $scoped }}{{ end }}
  {{- range concat $rules.webhooks $rules.ownRuleWebhooks }}
  {{- $_ := set . "condition" (replace "$KUBEVIRT" $kubevirt .condition) }}
  {{- include "guardrails.webhook" (merge . (dict "root" $ "sideEffects" "NoneOnDryRun" "failurePolicy" $.Values.webhook.failurePolicy)) | nindent 2 }}
  {{- end }}

  {{- /* The add-on's own settings. These fail open, so that they can be changed while no replica runs. */}}
  {{- $settings := dict "root" . "sideEffects" "None" "failurePolicy" "Ignore" "version" "v1beta1" "operations" (list "CREATE" "UPDATE") }}
  {{- range list "guardrailtenants" "guardrailexceptions" "guardrailrules" }}
  {{- include "guardrails.webhook" (merge (dict
    "name" . "path" (print "/validate/" .) "group" "guardrails.harvesterhci.io" "resources" (list .) "scope" "Cluster" "maxSeconds" 5
    "condition" "oldObject == null || object.?spec != oldObject.?spec"
  ) $settings) | nindent 2 }}
  {{- end }}
  {{- /* Disabling passes, and so does a change of release, whose keys only that release knows. */}}
  {{- include "guardrails.webhook" (merge (dict
    "name" "own-addon" "path" "/validate/own-addon" "group" "harvesterhci.io" "resources" (list "addons") "scope" "Namespaced" "operations" (list "UPDATE")
    "condition" (printf `request.namespace == %s && request.name == %s && !has(object.metadata.deletionTimestamp) &&
object.?spec.?enabled.orValue(false) && object.spec.?valuesContent != oldObject.?spec.?valuesContent &&
['repo', 'chart', 'version'].all(key, object.spec[?key] == oldObject.?spec[?key])` (toJson .Release.Namespace) (toJson .Release.Name))
  ) $settings) | nindent 2 }}
  {{- include "guardrails.webhook" (merge (dict
    "name" "proposed-config" "path" "/validate/proposed-config" "group" "" "version" "v1" "resources" (list "configmaps") "scope" "Namespaced"
    "condition" (printf "request.namespace == %s && object.?data.?release.orValue('') == %s" (toJson .Release.Namespace) (toJson .Chart.Version))
  ) $settings) | nindent 2 }}
    objectSelector:
      matchLabels:
        {{- include "guardrails.selectorLabels" . | nindent 8 }}
        app.kubernetes.io/component: proposed-config
