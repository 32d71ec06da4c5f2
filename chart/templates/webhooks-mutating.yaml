{{- $common := dict "root" . "sideEffects" "None" "failurePolicy" "Ignore" "version" "v1" "scope" "Namespaced" "maxSeconds" 3 }}
{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
{{- $system := include "guardrails.policies.installedIn" (dict "namespace" .Release.Namespace "kubevirtNamespace" .Values.kubevirtNamespace) | splitList " " }}
{{- $system = concat $system $rules.platformNamespaces | uniq }}
{{- $scoped := eq .Values.certificates.provider "self" }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations run in the order of their names, and this one must follow Harvester's and KubeVirt's.
  name: zz-harvester-guardrails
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
  {{- include "guardrails.webhook" (merge (dict
    "name" "grace-period" "path" "/mutate/grace-period" "group" "kubevirt.io" "resources" (list "virtualmachines") "operations" (list "CREATE" "UPDATE")
    "condition" $rules.mutations.gracePeriod
  ) $common) | nindent 2 }}
  {{- /* The API server tries every webhook on every write, so tenants that are told by one label share one. */}}
  {{- $webhooks := dict }}
  {{- range $index, $tenant := (.Values.config | default dict).tenants }}
    {{- $selectors := dict }}
    {{- if and .cpuRequestOverride .namespaces }}
      {{- $_ := set $selectors "names" (dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .namespaces))) }}
    {{- end }}
    {{- if and .cpuRequestOverride .projects }}
      {{- $_ := set $selectors "projects" (dict "matchExpressions" (list (dict "key" "field.cattle.io/projectId" "operator" "In" "values" .projects))) }}
    {{- end }}
    {{- if and .cpuRequestOverride (kindIs "map" .namespaceSelector) }}{{ $_ := set $selectors "labels" .namespaceSelector }}{{ end }}
    {{- range $by, $selector := $selectors }}
      {{- $name := printf "cpu-request-%d-%s" $index $by }}
      {{- $all := deepCopy (.matchExpressions | default list) }}
      {{- range $key, $value := .matchLabels }}{{ $all = append $all (dict "key" $key "operator" "In" "values" (list $value)) }}{{ end }}
      {{- $id := ternary (print "label " (first $all | default dict).key) $name (and (eq (len $all) 1) (eq (first $all).operator "In")) }}
      {{- with get $webhooks $id }}
        {{- $_ := set (first .all) "values" (concat (first .all).values (first $all).values) }}
      {{- else }}
        {{- $_ := set $webhooks $id (dict "name" $name "all" $all) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- /* Past a few, one for every namespace costs less. The server finds the tenant anyway. */}}
  {{- if gt (len $webhooks) 8 }}{{ $webhooks = dict "all" (dict "name" "cpu-request" "all" (list)) }}{{ end }}
  {{- /* The server gives this one the namespaces of the GuardrailTenants that have an override. */}}
  {{- if $scoped }}{{ $_ := set $webhooks "objects" (dict "name" "cpu-request-objects" "dormant" true) }}{{ end }}
  {{- range $webhooks }}
  {{- include "guardrails.webhook" (merge (dict
    "name" .name "path" "/mutate/cpu-request" "group" "" "resources" (list "pods") "operations" (list "CREATE") "dormant" .dormant
    "condition" (replace "$SYSTEM_NAMESPACES" (toJson $system) $rules.mutations.cpuRequest)
  ) $common) | nindent 2 }}
    # Another webhook may add a sidecar after this one has run.
    reinvocationPolicy: IfNeeded
    {{- if not .dormant }}
    namespaceSelector: {matchExpressions: {{ toJson .all }}}
    {{- end }}
  {{- end }}
