{{/*
Turns values into CEL. Every piece of a user's text goes through toJson, whose strings are CEL literals too.
*/}}

{{/* Variables that find the first tenant to match: scope is its position from 1, or 0 for none. Takes the tenants. */}}
{{- define "guardrails.policies.scope" }}
  {{- $variables := list }}
  {{- $matches := list }}
  {{- range $i, $tenant := . }}
    {{- $either := list }}
    {{- with .namespaces }}{{ $either = append $either (printf "request.namespace in %s" (toStrings . | toJson)) }}{{ end }}
    {{- if kindIs "map" .namespaceSelector }}
      {{- $either = append $either (include "guardrails.policies.selector" (dict "selector" .namespaceSelector "tenant" $i)) }}
      {{- /* A request on a Namespace has no namespaceObject. */}}
      {{- $variables = list (dict "name" "namespaceLabels" "expression"
        "(request.kind.kind != 'Namespace' ? dyn(namespaceObject) : object != null ? dyn(object) : dyn(oldObject)).metadata.?labels.orValue({})") }}
    {{- end }}
    {{- $matches = append $matches (join " || " $either | default "false") }}
  {{- end }}
  {{- $scope := dict "name" "scope" "expression" (printf "[%s].indexOf(true) + 1" (join ", " $matches)) }}
  {{- toYaml (dict "variables" (append $variables $scope)) }}
{{- end }}

{{/* A label selector over variables.namespaceLabels. Takes: selector, tenant (its index). */}}
{{- define "guardrails.policies.selector" }}
  {{- $requirements := .selector.matchExpressions | default list }}
  {{- range $key, $value := .selector.matchLabels }}
    {{- $requirements = append $requirements (dict "key" $key "operator" "In" "values" (list $value)) }}
  {{- end }}
  {{- $all := list }}
  {{- range $i, $_ := $requirements }}
    {{- $key := toString .key | toJson }}
    {{- $operator := toString .operator }}
    {{- $test := printf "%s in variables.namespaceLabels" $key }}
    {{- if has $operator (list "In" "NotIn") }}
      {{- $test = printf "%s && variables.namespaceLabels[%s] in %s" $test $key (.values | default list | toStrings | toJson) }}
    {{- else if not (has $operator (list "Exists" "DoesNotExist")) }}
      {{- fail (printf "config.tenants[%d].namespaceSelector.matchExpressions[%d].operator: unknown operator %q; use In, NotIn, Exists or DoesNotExist" $.tenant $i $operator) }}
    {{- end }}
    {{- $all = append $all (printf "%s(%s)" (ternary "!" "" (has $operator (list "NotIn" "DoesNotExist"))) $test) }}
  {{- end }}
  {{- join " && " $all | default "true" }}
{{- end }}

{{/* True for a request that has an exception; empty if the rule has none. Takes: config, rule. */}}
{{- define "guardrails.policies.exceptions" }}
  {{- $any := list }}
  {{- range .config.exceptions }}
    {{- if eq (toString .rule) $.rule }}
      {{- $test := printf "request.namespace.matches(%s)" (include "guardrails.policies.pattern" .namespace) }}
      {{- with .name }}
        {{- /* request.name is empty when a whole collection is deleted. */}}
        {{- $test = printf "%s && (object != null ? object : oldObject).metadata.?name.orValue(\"\").matches(%s)" $test (include "guardrails.policies.pattern" .) }}
      {{- end }}
      {{- $any = append $any $test }}
    {{- end }}
  {{- end }}
  {{- join " || " $any }}
{{- end }}

{{/* A regular expression for a name in which only * is special. */}}
{{- define "guardrails.policies.pattern" }}
  {{- $parts := list }}
  {{- range splitList "*" (toString .) }}{{ $parts = append $parts (regexQuoteMeta .) }}{{ end }}
  {{- printf "^%s$" (join ".*" $parts) | toJson }}
{{- end }}

{{/* A setting, which is a list of text if its default is one, else a quantity. Takes: value, default, path. */}}
{{- define "guardrails.policies.setting" }}
  {{- if kindIs "slice" .default }}
    {{- if not (kindIs "slice" .value) }}{{ fail (printf "%s: must be a list, not %s" .path (toJson .value)) }}{{ end }}
    {{- range .value }}
      {{- if not (and (kindIs "string" .) .) }}{{ fail (printf "%s: %s is not a name" $.path (toJson .)) }}{{ end }}
    {{- end }}
    {{- uniq .value | toJson }}
  {{- else }}
    {{- $text := ternary .value (toJson .value) (kindIs "string" .value) }}
    {{- $quantity := regexMatch "^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$" $text }}
    {{- if and $text (not (and $quantity (regexMatch "^[+0.]*[1-9]" $text))) }}
      {{- fail (printf "%s: %q is not a quantity above zero, such as 500m or 4Gi" .path $text) }}
    {{- end }}
    {{- toJson $text }}
  {{- end }}
{{- end }}

{{/*
The accounts that create KubeVirt's and CDI's pods. Takes KubeVirt's namespace. Upstream's manifests put CDI
in "cdi" beside "kubevirt"; anywhere else that name may be free for a tenant to take.
*/}}
{{- define "guardrails.policies.accounts" }}
  {{- $accounts := list (printf "system:serviceaccount:%s:kubevirt-controller" .) (printf "system:serviceaccount:%s:cdi-sa" .) }}
  {{- if eq . "kubevirt" }}{{ $accounts = append $accounts "system:serviceaccount:cdi:cdi-sa" }}{{ end }}
  {{- toJson $accounts }}
{{- end }}

{{/* The namespaces of the add-on, KubeVirt and CDI, with spaces between. Takes: namespace, kubevirtNamespace. */}}
{{- define "guardrails.policies.installedIn" }}
  {{- list .namespace .kubevirtNamespace (ternary "cdi" "" (eq .kubevirtNamespace "kubevirt")) | compact | join " " }}
{{- end }}
