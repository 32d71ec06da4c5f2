{{/*
Finds a namespace's tenant in CEL, as Config.For does in pkg/config, by a few lookups however many tenants there are.

A namespace is described by terms: "@name", "key" and "key=value" for each label, and "", which every namespace has.
A selector needs one term from each of some sets, and forbids others. An index leads from the terms of its rarest set to
its number. Of the selectors found that way, the lowest whose other demands are met wins.
*/}}

{{/* Adds selectors to the root: one each for a tenant's names, projects and labels, in the tenants' order. */}}
{{- define "guardrails.policies.selectors" }}
  {{- $selectors := list }}
  {{- range $i, $tenant := .config.tenants }}
    {{- with .namespaces }}
      {{- $terms := dict }}
      {{- range . }}{{ $_ := set $terms (printf "@%v" .) true }}{{ end }}
      {{- $selectors = append $selectors (dict "tenant" $i "needs" (list (dict "key" "@" "terms" $terms))) }}
    {{- end }}
    {{- with .projects }}
      {{- $terms := dict }}
      {{- range . }}{{ $_ := set $terms (printf "field.cattle.io/projectId=%v" .) true }}{{ end }}
      {{- $selectors = append $selectors (dict "tenant" $i "byLabel" true "needs" (list (dict "key" "Infield.cattle.io/projectId" "terms" $terms))) }}
    {{- end }}
    {{- if kindIs "map" .namespaceSelector }}
      {{- $selector := dict "tenant" $i "byLabel" true "needs" list "forbids" list }}
      {{- $requirements := .namespaceSelector.matchExpressions | default list }}
      {{- range $key, $value := .namespaceSelector.matchLabels }}
        {{- $requirements = append $requirements (dict "key" $key "operator" "In" "values" (list $value)) }}
      {{- end }}
      {{- range $j, $requirement := $requirements }}
        {{- $operator := toString .operator }}
        {{- $terms := dict }}
        {{- if has $operator (list "In" "NotIn") }}
          {{- range .values }}{{ $_ := set $terms (printf "%v=%v" $requirement.key (. | default "")) true }}{{ end }}
        {{- else if has $operator (list "Exists" "DoesNotExist") }}
          {{- $_ := set $terms (toString .key) true }}
        {{- else }}
          {{- fail (printf "config.tenants[%d].namespaceSelector.matchExpressions[%d].operator: unknown operator %q; use In, NotIn, Exists or DoesNotExist" $i $j $operator) }}
        {{- end }}
        {{- if has $operator (list "In" "Exists") }}
          {{- /* A namespace has at most one of the terms that share a key. */}}
          {{- $_ := set $selector "needs" (append $selector.needs (dict "key" (print $operator .key) "terms" $terms)) }}
        {{- else }}
          {{- $_ := set $selector "forbids" (concat $selector.forbids (keys $terms | sortAlpha)) }}
        {{- end }}
      {{- end }}
      {{- $selectors = append $selectors $selector }}
    {{- end }}
  {{- end }}

  {{- $uses := dict }}
  {{- range $selectors }}{{ range .needs }}{{ range $term, $_ := .terms }}{{ $_ := set $uses $term (add1 (get $uses $term)) }}{{ end }}{{ end }}{{ end }}
  {{- range $number, $selector := $selectors }}
    {{- $rarest := first .needs | default (dict "key" "" "terms" (dict "" true)) }}
    {{- $fewest := 0 }}
    {{- range .needs }}
      {{- $most := 0 }}
      {{- range $term, $_ := .terms }}{{ $most = max $most (get $uses $term) }}{{ end }}
      {{- if or (not $fewest) (lt $most $fewest) }}{{ $rarest = . }}{{ $fewest = $most }}{{ end }}
    {{- end }}
    {{- $others := list }}
    {{- range without .needs $rarest }}{{ $others = append $others (keys .terms | sortAlpha) }}{{ end }}
    {{- $_ := set (set (set $selector "number" (toString $number)) "indexedBy" $rarest) "needs" $others }}
  {{- end }}
  {{- $_ := set . "selectors" $selectors }}
{{- end }}

{{/*
Sets each of a policy's expressions to its value for the request's tenant. Only what differs from the top level is written.
Takes: into (a dict with variables and expressions), selectors, and the values as CEL by name: top, and tenants (a list).
*/}}
{{- define "guardrails.policies.byTenant" }}
  {{- $tables := dict }}
  {{- range $name, $_ := .top }}{{ $_ := set $tables $name dict }}{{ end }}
  {{- $kept := list }}
  {{- $later := dict "keys" dict "terms" dict }}
  {{- range reverse .selectors }}
    {{- $selector := . }}
    {{- $differs := false }}
    {{- range $name, $value := index $.tenants .tenant }}
      {{- if ne $value (get $.top $name) }}{{ $differs = true }}{{ $_ := set (get $tables $name) $selector.number $value }}{{ end }}
    {{- end }}
    {{- /* One that does not differ still matters if it could take a namespace from a later one that does. */}}
    {{- $overlaps := gt (len $later.keys) (ternary 1 0 (hasKey $later.keys .indexedBy.key)) }}
    {{- range $term, $_ := .indexedBy.terms }}
      {{- if hasKey $later.terms $term }}{{ $overlaps = true }}{{ end }}
      {{- if $differs }}{{ $_ := set $later.terms $term true }}{{ end }}
    {{- end }}
    {{- if $differs }}{{ $_ := set $later.keys .indexedBy.key true }}{{ end }}
    {{- if or $differs $overlaps }}{{ $kept = prepend $kept . }}{{ end }}
  {{- end }}
  {{- if $kept }}{{ include "guardrails.policies.firstMatch" (dict "into" .into "selectors" $kept) }}{{ end }}
  {{- range $name, $table := $tables }}
    {{- $_ := set $.into.expressions $name (include "guardrails.policies.lookup"
      (dict "into" $.into "name" (print $name "BySelector") "table" $table "key" "variables.selector" "default" (get $.top $name))) }}
  {{- end }}
{{- end }}

{{/* Adds the variable selector: the number of the first that matches, or one that none has. Takes: into, selectors. */}}
{{- define "guardrails.policies.firstMatch" }}
  {{- $terms := `["", "@" + request.?namespace.orValue("")]` }}
  {{- $index := dict }}{{ $needs := dict }}{{ $forbids := dict }}{{ $byLabel := false }}
  {{- range $selector := .selectors }}
    {{- $byLabel = or $byLabel .byLabel }}
    {{- range $term, $_ := .indexedBy.terms }}
      {{- $earlier := get $index (toJson $term) | default "[" | replace "]" "," }}
      {{- $_ := set $index (toJson $term) (printf "%s%s]" $earlier $selector.number) }}
    {{- end }}
    {{- with .needs }}{{ $_ := set $needs $selector.number (toJson .) }}{{ end }}
    {{- with .forbids }}{{ $_ := set $forbids $selector.number (toJson .) }}{{ end }}
  {{- end }}
  {{- if $byLabel }}
    {{- /* A request on a Namespace has no namespaceObject, and one on another cluster-scoped kind no namespace. */}}
    {{- $labels := "!has(request.namespace) ? {} : (request.kind.kind != 'Namespace' ? dyn(namespaceObject) : object != null ? dyn(object) : dyn(oldObject)).metadata.?labels.orValue({})" }}
    {{- $_ := set .into "variables" (append .into.variables (dict "name" "namespaceLabels" "expression" $labels)) }}
    {{- $terms = print $terms ` + variables.namespaceLabels.map(key, string(key)) +
      variables.namespaceLabels.map(key, string(key) + "=" + string(variables.namespaceLabels[key]))` }}
  {{- end }}
  {{- $_ := set .into "variables" (append .into.variables (dict "name" "terms" "expression" $terms)) }}

  {{- $found := include "guardrails.policies.lookup" (dict "into" .into "name" "selectorsByTerm" "table" $index "key" "term" "default" "[]") }}
  {{- with $needs }}
    {{- $found = printf "%s.filter(n, %s.all(some, sets.intersects(some, variables.terms)))" $found
      (include "guardrails.policies.lookup" (dict "into" $.into "name" "needsBySelector" "table" . "key" "n" "default" "[]")) }}
  {{- end }}
  {{- with $forbids }}
    {{- $found = printf "%s.filter(n, !sets.intersects(%s, variables.terms))" $found
      (include "guardrails.policies.lookup" (dict "into" $.into "name" "forbidsBySelector" "table" . "key" "n" "default" "[]")) }}
  {{- end }}
  {{- $first := printf "variables.terms.map(term, (%s + [%d]).min()).min()" $found (add1 (last .selectors).number) }}
  {{- $_ := set .into "variables" (append .into.variables (dict "name" "selector" "expression" $first)) }}
{{- end }}
