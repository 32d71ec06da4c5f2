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
  {{- $onByDefault := (get .files "kustomization.yaml" | fromYaml).resources }}
  {{- range $path, $text := .files }}
    {{- if hasSuffix "policy.yaml" $path }}
      {{- $rule := dir $path }}
      {{- include "guardrails.policies.check" (dict "config" $root.config "rule" $rule) }}
      {{- include "guardrails.policies.rule" (dict
        "root" $root
        "rule" $rule
        "optIn" (not (has $rule $onByDefault))
        "policy" $text
        "binding" (get $root.files (replace "policy.yaml" "binding.yaml" $path))) }}
    {{- end }}
  {{- end }}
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

  {{- /* Scope 0 is the top level, and scope i+1 is tenant i. */}}
  {{- $scopes := prepend ($config.tenants | default list) dict }}
  {{- $modes := list }}
  {{- range $scopes }}
    {{- $mode := include "guardrails.policies.mode" (dict "config" $config "tenant" . "rule" $.rule "optIn" $.optIn) }}
    {{- $modes = append $modes (include "guardrails.policies.looser" (list $mode $strictest)) }}
  {{- end }}

  {{- $expressions := dict "kubevirtAccounts" (include "guardrails.policies.accounts" .root.kubevirtNamespace) }}
  {{- $byTenant := gt (len (uniq $modes)) 1 }}
  {{- range $key, $default := $defaults }}
    {{- $values := list }}
    {{- range $i, $scope := $scopes }}
      {{- $value := $default }}
      {{- range list $config $scope }}
        {{- $own := index (get (.rules | default dict) $settingsRule | default dict) $key }}
        {{- if not (kindIs "invalid" $own) }}{{ $value = $own }}{{ end }}
      {{- end }}
      {{- $at := ternary "config" (printf "config.tenants[%d]" (sub $i 1)) (eq $i 0) }}
      {{- $values = append $values (include "guardrails.policies.setting"
        (dict "value" $value "default" $default "path" (printf "%s.rules.%s.%s" $at $settingsRule $key))) }}
    {{- end }}
    {{- if eq (len (uniq $values)) 1 }}
      {{- $_ := set $expressions $key (first $values) }}
    {{- else }}
      {{- $byTenant = true }}
      {{- $_ := set $expressions $key (printf "[dyn(%s)][variables.scope]" (join "), dyn(" $values)) }}
    {{- end }}
  {{- end }}

  {{- $exceptions := include "guardrails.policies.exceptions" (dict "config" $config "rule" .rule) }}
  {{- range $mode := list "deny" "warn" "audit" }}
    {{- if has $mode $modes }}
      {{- $applies := list }}
      {{- if gt (len (uniq $modes)) 1 }}
        {{- $applies = append $applies (printf "%s[variables.scope] == %s" (toJson $modes) (toJson $mode)) }}
      {{- end }}
      {{- with $exceptions }}{{ $applies = append $applies (printf "!(%s)" .) }}{{ end }}
      {{- $_ := set $expressions "applies" (join " && " $applies | default "true") }}

      {{- $policy := fromYaml $.policy }}
      {{- $name := ternary $policy.metadata.name (printf "%s-%s" $policy.metadata.name $mode) (eq $mode $strictest) }}
      {{- $_ := set $policy "metadata" (dict "name" $name "labels" (merge $policy.metadata.labels $.root.labels)) }}
      {{- $_ := unset $policy.spec "paramKind" }}
      {{- range $policy.spec.variables }}
        {{- if hasKey $expressions .name }}{{ $_ := set . "expression" (get $expressions .name) }}{{ end }}
      {{- end }}
      {{- if $byTenant }}
        {{- $scope := (include "guardrails.policies.scope" $config.tenants | fromYaml).variables }}
        {{- $_ := set $policy.spec "variables" (concat $scope $policy.spec.variables) }}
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
