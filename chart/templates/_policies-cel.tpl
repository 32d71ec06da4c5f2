{{/*
Turns values into CEL. Every piece of a user's text goes through toJson, whose strings are CEL literals too.
*/}}

{{/*
Adds variables that together hold some entries, each variable below the limit on an expression, and prints their
names with spaces between. Takes: into (a dict with variables), name, entries, separator, format.
*/}}
{{- define "guardrails.policies.split" }}
  {{- $parts := list }}
  {{- $part := "" }}
  {{- range .entries }}
    {{- if and $part (gt (add (len $part) (len .)) 19000) }}{{ $parts = append $parts $part }}{{ $part = "" }}{{ end }}
    {{- $part = print $part (ternary "" $.separator (empty $part)) . }}
  {{- end }}
  {{- range $i, $_ := append $parts $part | compact }}
    {{- $_ := set $.into "variables" (append $.into.variables (dict "name" (print $.name $i) "expression" (printf $.format .))) }}
    {{- printf " variables.%s%d" $.name $i }}
  {{- end }}
{{- end }}

{{/*
Adds a constant map to the variables, and prints the expression that reads it. The API server builds a constant once,
whereas the time to compile a chain of comparisons grows with the square of its length.
Takes: into, name, and as CEL: table (a dict), key, default.
*/}}
{{- define "guardrails.policies.lookup" }}
  {{- $entries := dict }}
  {{- range $key, $value := .table }}{{ $_ := set $entries $key (printf "%s:%s" $key $value) }}{{ end }}
  {{- $parts := include "guardrails.policies.split" (dict "into" .into "name" .name "entries" $entries "separator" "," "format" "{%s}") }}
  {{- range $i, $part := splitList " " $parts | compact }}
    {{- printf (ternary "%s[?%s]" ".or(%s[?%s])" (eq $i 0)) $part $.key }}
  {{- end }}
  {{- printf (ternary ".orValue(%s)" "%s" (ne $parts "")) .default }}
{{- end }}

{{/* True for a request that has an exception; empty if the rule has none. Takes: into, config, rule. */}}
{{- define "guardrails.policies.exceptions" }}
  {{- $patterns := list }}
  {{- range .config.exceptions }}
    {{- if and (not .tenant) (eq (toString .rule) $.rule) }}
      {{- $pattern := printf "%v/%v" .namespace (.name | default "*") | regexQuoteMeta | replace `\*` ".*" }}
      {{- $patterns = append $patterns (toJson $pattern | trimPrefix `"` | trimSuffix `"`) }}
    {{- end }}
  {{- end }}
  {{- /* request.name is empty when a whole collection is deleted. */}}
  {{- $format := `(request.?namespace.orValue("") + "/" + (object != null ? object : oldObject).metadata.?name.orValue("")).matches("^(?:%s)$")` }}
  {{- include "guardrails.policies.split" (dict "into" .into "name" "excepted" "entries" $patterns "separator" "|" "format" $format) | trim | replace " " " || " }}
{{- end }}

{{/* A setting, which is a list of text if its default is one, else a quantity. Null clears it, as in pkg/config. Takes: value, default, path. */}}
{{- define "guardrails.policies.setting" }}
  {{- if kindIs "invalid" .value }}
    {{- ternary "[]" `""` (kindIs "slice" .default) }}
  {{- else if kindIs "slice" .default }}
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
