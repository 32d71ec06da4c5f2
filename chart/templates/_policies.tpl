{{/*
Renders the configuration into the plain policies under policies/. The CLI executes these templates too,
so they may use only their argument, Sprig, include, toYaml and fromYaml.
Takes: files, config, extraPolicies, namespace, kubevirtNamespace, labels.
*/}}
{{- define "guardrails.policies" }}
  {{- $root := set . "config" (.config | default dict) }}
  {{- if not (hasKey .files "kustomization.yaml") }}
    {{- fail "the chart's policies/ folder is missing: use a packaged chart, or a checkout that keeps symbolic links" }}
  {{- end }}
  {{- include "guardrails.policies.checkCounts" .config }}
  {{- include "guardrails.policies.selectors" $root }}
  {{- $onByDefault := (get .files "kustomization.yaml" | fromYaml).resources }}
  {{- $manifests := "" }}
  {{- range $path, $text := .files }}
    {{- if hasSuffix "policy.yaml" $path }}
      {{- $rule := dir $path }}
      {{- include "guardrails.policies.check" (dict "config" $root.config "rule" $rule) }}
      {{- $manifests = print $manifests (include "guardrails.policies.rule" (dict
        "root" $root
        "rule" $rule
        "optIn" (not (has $rule $onByDefault))
        "policy" $text
        "binding" (get $root.files (replace "policy.yaml" "binding.yaml" $path)))) }}
      {{- if gt (len $manifests) 1048576 }}
        {{- fail (printf "config: with %s the CEL policies pass their limit of 1 MiB; let fewer tenants differ in these rules, or use fewer modes" $rule) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $manifests }}
  {{- include "guardrails.policies.extra" $root }}
{{- end }}

{{/*
One policy and binding for each mode in use. A binding's selector cannot say "first match" or name an object,
so each policy works out in CEL whether the request is its own.
Takes: root, rule, optIn, and the text of policy and binding.
*/}}
{{- define "guardrails.policies.rule" }}
  {{- $config := .root.config }}
  {{- $annotations := (fromYaml .policy).metadata.annotations | default dict }}
  {{- $defaults := get $annotations "guardrails.harvesterhci.io/settings" | default "{}" | fromJson }}
  {{- $settingsRule := get $annotations "guardrails.harvesterhci.io/settings-from" | default .rule }}
  {{- $strictest := first (fromYaml .binding).spec.validationActions | lower }}

  {{- /* An exception for a tenant is one more of its settings: a pattern for each of the names that it lifts. */}}
  {{- $namesByTenant := dict }}
  {{- range $config.exceptions }}
    {{- if and .tenant (eq (toString .rule) $.rule) }}
      {{- $pattern := printf "^%s$" (.name | default "*" | toString | regexQuoteMeta | replace `\*` ".*") }}
      {{- $_ := set $namesByTenant (toString .tenant) (append (get $namesByTenant (toString .tenant) | default list) $pattern) }}
    {{- end }}
  {{- end }}

  {{- /* The mode and settings of the top level, then of each tenant. */}}
  {{- $profiles := list }}
  {{- $inUse := dict }}
  {{- range $i, $layer := prepend ($config.tenants | default list) $config }}
    {{- $mode := include "guardrails.policies.mode" (dict "config" $config "tenant" (ternary dict . (eq $i 0)) "rule" $.rule "optIn" $.optIn) }}
    {{- $mode = include "guardrails.policies.looser" (list $mode $strictest $config.maxMode .maxMode) }}
    {{- $_ := set $inUse $mode true }}
    {{- $own := get (.rules | default dict) $settingsRule | default dict }}
    {{- $settings := dict }}
    {{- range $key, $default := $defaults }}
      {{- if or (hasKey $own $key) (eq $i 0) }}
        {{- $at := ternary "config" (printf "config.tenants[%d]" (sub $i 1)) (eq $i 0) }}
        {{- $value := include "guardrails.policies.setting"
          (dict "value" (ternary (get $own $key) $default (hasKey $own $key)) "default" $default "path" (printf "%s.rules.%s.%s" $at $settingsRule $key)) }}
        {{- if and $i $layer.extendLists (kindIs "slice" $default) }}
          {{- $value = concat (get (first $profiles).settings $key | fromJson) (fromJson $value) | uniq | toJson }}
        {{- end }}
        {{- $_ := set $settings $key $value }}
      {{- end }}
    {{- end }}
    {{- if $namesByTenant }}
      {{- $_ := set $settings "exceptedNames" (get $namesByTenant (ternary "" (toString .name) (eq $i 0)) | default list | toJson) }}
    {{- end }}
    {{- $profiles = append $profiles (dict "mode" $mode "settings" $settings) }}
  {{- end }}

  {{- range $mode := list "deny" "warn" "audit" }}
    {{- if hasKey $inUse $mode }}
      {{- $values := list }}
      {{- range $i, $_ := $profiles }}
        {{- $applies := eq .mode $mode }}
        {{- $values = append $values (ternary (set .settings "applies" (toString $applies)) (dict "applies" "false") (or $applies (eq $i 0))) }}
      {{- end }}
      {{- $cel := dict "variables" list "expressions" (dict "kubevirtAccounts" (include "guardrails.policies.accounts" $.root.kubevirtNamespace)) }}
      {{- include "guardrails.policies.byTenant" (dict "into" $cel "selectors" $.root.selectors "top" (first $values) "tenants" (rest $values)) }}
      {{- if $namesByTenant }}
        {{- $_ := set $cel.expressions "applies" (printf `%s && !%s.exists(pattern, (object != null ? object : oldObject).metadata.?name.orValue("").matches(pattern))`
          $cel.expressions.applies $cel.expressions.exceptedNames) }}
      {{- end }}
      {{- with include "guardrails.policies.exceptions" (dict "into" $cel "config" $config "rule" $.rule) }}
        {{- $_ := set $cel.expressions "applies" (printf "%s && !(%s)" $cel.expressions.applies .) }}
      {{- end }}

      {{- $policy := fromYaml $.policy }}
      {{- $name := ternary $policy.metadata.name (printf "%s-%s" $policy.metadata.name $mode) (eq $mode $strictest) }}
      {{- $_ := set $policy "metadata" (dict "name" $name "labels" (merge $policy.metadata.labels $.root.labels)) }}
      {{- $_ := unset $policy.spec "paramKind" }}
      {{- $_ := set $policy.spec "variables" (concat $cel.variables $policy.spec.variables) }}
      {{- range $policy.spec.variables }}
        {{- if hasKey $cel.expressions .name }}{{ $_ := set . "expression" (get $cel.expressions .name) }}{{ end }}
        {{- if gt (len .expression) 20000 }}
          {{- fail (printf "config: one list or selector for %s takes %d characters of CEL; the limit is 20000, so shorten it" $.rule (len .expression)) }}
        {{- end }}
      {{- end }}
      {{- /* A policy that skips system namespaces also skips ours, KubeVirt's and CDI's, wherever they are. */}}
      {{- range dig "namespaceSelector" "matchExpressions" list $policy.spec.matchConstraints }}
        {{- if and (eq .key "kubernetes.io/metadata.name") (eq .operator "NotIn") }}
          {{- $_ := set . "values" (concat .values (include "guardrails.policies.installedIn" $.root | splitList " ") | uniq) }}
        {{- end }}
      {{- end }}

      {{- $binding := fromYaml $.binding }}
      {{- $_ := set $binding "metadata" $policy.metadata }}
      {{- $_ := set $binding "spec" (dict "policyName" $name "validationActions" (list (title $mode))) }}
      {{- printf "\n---\n%s\n---\n%s" (toYaml $policy) (toYaml $binding) }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* The mode of a rule for one tenant. Takes: config, tenant, rule, optIn. */}}
{{- define "guardrails.policies.mode" }}
  {{- $top := (get (.config.rules | default dict) .rule | default dict).mode }}
  {{- $own := (get (.tenant.rules | default dict) .rule | default dict).mode }}
  {{- if $own }}
    {{- $own }}
  {{- else if and .optIn .tenant.mode }}
    {{- include "guardrails.policies.looser" (list .tenant.mode ($top | default "disabled")) }}
  {{- else if .optIn }}
    {{- $top | default "disabled" }}
  {{- else }}
    {{- coalesce .tenant.mode $top .config.mode "deny" }}
  {{- end }}
{{- end }}

{{/* The loosest of a list of modes. */}}
{{- define "guardrails.policies.looser" }}
  {{- if has "disabled" . }}disabled{{ else if has "audit" . }}audit{{ else if has "warn" . }}warn{{ else }}deny{{ end }}
{{- end }}

{{/* Administrators' own policies and bindings, unchanged but for our labels. */}}
{{- define "guardrails.policies.extra" }}
  {{- range $i, $manifest := .extraPolicies }}
    {{- if not (and (kindIs "map" .) (has .kind (list "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding"))) }}
      {{- fail (printf "extraPolicies[%d]: must be a ValidatingAdmissionPolicy or ValidatingAdmissionPolicyBinding manifest" $i) }}
    {{- end }}
    {{- $name := (.metadata | default dict).name | default "" | toString }}
    {{- if not $name }}{{ fail (printf "extraPolicies[%d].metadata.name: is required" $i) }}{{ end }}
    {{- if hasPrefix "harvester-guardrails-" $name }}
      {{- fail (printf "extraPolicies[%d].metadata.name: the prefix harvester-guardrails- is kept for the shipped rules; rename %q" $i $name) }}
    {{- end }}
    {{- $copy := deepCopy . }}
    {{- $_ := set $copy.metadata "labels" (merge (deepCopy $.labels) ($copy.metadata.labels | default dict)) }}
    {{- printf "\n---\n%s" (toYaml $copy) }}
  {{- end }}
{{- end }}
