{{- /*
Renders nothing. It refuses what the schema cannot and the server would, so that a first install, which has no server
to ask, does not apply half of a configuration. It mirrors pkg/config and the rules' Validate methods.
*/}}
{{- $config := .Values.config | default dict }}
{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
{{- $isCEL := $rules.isCEL }}
{{- /* Every rule's ID, and whether its findings have a value. */}}
{{- $known := $rules.hasValues }}
{{- if gt (len ($config.customRules | default list)) 200 }}{{ fail "config.customRules: has more than the limit of 200 entries" }}{{ end }}
{{- range $i, $_ := $config.customRules }}
  {{- if or (hasKey $known .name) (has .name (list "configuration" "malformed" "tenants" "too-large")) }}
    {{- fail (printf "config.customRules[%d].name: %q is taken; choose another name" $i .name) }}
  {{- end }}
  {{- if not (or .message .messageExpression) }}
    {{- fail (printf "config.customRules[%d].message: is required unless there is a messageExpression" $i) }}
  {{- end }}
  {{- $_ := set $known .name false }}
{{- end }}

{{- $tenants := dict }}
{{- $layers := dict "config" $config }}
{{- range $i, $tenant := $config.tenants }}
  {{- $at := printf "config.tenants[%d]" $i }}
  {{- if or (not .name) (hasKey $tenants (toString .name)) }}{{ fail (printf "%s.name: %s is empty or used twice" $at (toJson .name)) }}{{ end }}
  {{- if not (or .namespaces .projects (kindIs "map" .namespaceSelector)) }}
    {{- fail (printf "%s.namespaces: is required unless there is a namespaceSelector or there are projects" $at) }}
  {{- end }}
  {{- range $j, $_ := (.namespaceSelector | default dict).matchExpressions }}
    {{- if eq (empty .values) (has .operator (list "In" "NotIn")) }}
      {{- fail (printf "%s.namespaceSelector.matchExpressions[%d].values: In and NotIn need some, and the other operators take none" $at $j) }}
    {{- end }}
  {{- end }}
  {{- if not (or (kindIs "invalid" .cpuRequestOverride) (regexMatch `^$|^\s*[+0.]*[1-9]` (toString .cpuRequestOverride))) }}
    {{- fail (printf "%s.cpuRequestOverride: %v is not a positive quantity such as 10m" $at .cpuRequestOverride) }}
  {{- end }}
  {{- $_ := set $tenants (toString .name) true }}
  {{- $_ := set $layers $at $tenant }}
{{- end }}

{{- /* What each item of a list must look like, and the words for that. */}}
{{- $qualified := list `^\*$|/` "has no namespace; write namespace/name" }}
{{- $forms := dict
  "vm-network.networks" $qualified
  "vm-storage-class.images" $qualified
  "image-source.images" $qualified
  "image-source.urls" (list `^[A-Za-z][-+.A-Za-z0-9]*://(\*\.)?[^*/@?#:][^*/@?#]*(/[^*?#]*)?[?#]*$` "must be scheme://host[:port][/path]")
  "image-source.registries" (list `^(\*\.)?[^*/@?#]*[^*/@?#:](/[^*:@?#]*)?[?#]*$` "must be host[:port][/path] without a tag")
  "vm-hardening.allow" (list `^(errorPolicy|overcommitGuestOverhead|downwardMetrics|scsiReservation)$` "is an unknown check")
  "vm-host-access.hostDiskPaths" (list `^\*$|^/` "is not an absolute path")
  "image-backend.backends" (list `^(backingimage|cdi)$` "is no backend; use backingimage or cdi")
  "workload-labels.labels" (list `^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?$` "is not a label key") }}
{{- $topGrace := get ($config.rules | default dict) "vm-grace-period" | default dict }}
{{- range $at, $layer := $layers }}
  {{- range $id, $section := .rules }}
    {{- $path := printf "%s.rules.%s" $at $id }}
    {{- if not (hasKey $known $id) }}{{ fail (printf "%s: is neither a built-in rule nor one of config.customRules" $path) }}{{ end }}
    {{- range $key, $value := $section }}
      {{- with $form := get $forms (printf "%s.%s" $id $key) }}
        {{- range $i, $item := $value }}
          {{- if not (regexMatch (first $form) (toString $item)) }}{{ fail (printf "%s.%s[%d]: %s %s" $path $key $i (toJson $item) (last $form)) }}{{ end }}
        {{- end }}
      {{- end }}
      {{- if and (or (kindIs "float64" $value) (kindIs "int64" $value) (kindIs "string" $value)) (regexMatch `^\s*-[0.]*[1-9]` (toString $value)) }}
        {{- fail (printf "%s.%s: must not be negative" $path $key) }}
      {{- else if and (eq $id "vm-size") (has $key (list "maxMemory" "maxDiskSize")) (not (kindIs "invalid" $value)) (not (regexMatch `^$|^\s*[+0.]*[1-9]` (toString $value))) }}
        {{- fail (printf "%s.%s: %v is not a positive quantity such as 64Gi" $path $key $value) }}
      {{- end }}
    {{- end }}
    {{- if and $section (eq $id "vm-grace-period") }}
      {{- $min := ternary $section.minSeconds $topGrace.minSeconds (hasKey $section "minSeconds") }}
      {{- $max := ternary $section.maxSeconds $topGrace.maxSeconds (hasKey $section "maxSeconds") }}
      {{- if and (not (kindIs "invalid" $max)) (lt (int64 $max) (int64 $min)) }}
        {{- fail (printf "%s.maxSeconds: %d is below minSeconds, %d" $path (int64 $max) (int64 $min)) }}
      {{- end }}
    {{- else if and $section (eq $id "vm-reserved-memory") (ge (float64 $section.minPercent) 100.0) }}
      {{- fail (printf "%s.minPercent: must be at least 0 and below 100" $path) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $i, $_ := $config.exceptions }}
  {{- $at := printf "config.exceptions[%d]" $i }}
  {{- $rule := toString .rule }}
  {{- if not (hasKey $known $rule) }}
    {{- fail (printf "%s.rule: %q is neither a built-in rule nor one of config.customRules" $at $rule) }}
  {{- else if eq (empty .namespace) (empty .tenant) }}
    {{- fail (printf "%s.namespace: give either that, in which \"*\" is every namespace, or a tenant" $at) }}
  {{- else if not (trim (.reason | default "")) }}
    {{- fail (printf "%s.reason: is required" $at) }}
  {{- else if and .tenant (get $isCEL $rule) (not (hasKey $tenants .tenant)) }}
    {{- fail (printf "%s.tenant: %s is a CEL policy and knows only the tenants of config, of which %q is none" $at $rule .tenant) }}
  {{- else if and (kindIs "slice" .values) (not (get $known $rule)) }}
    {{- fail (printf "%s.values: the findings of %s are about no single value; narrow the exception by name instead" $at $rule) }}
  {{- else if and (kindIs "slice" .values) (or (not .values) (has "" .values)) }}
    {{- fail (printf "%s.values: must have at least one value, and no empty one; to lift the whole rule, leave the key out" $at) }}
  {{- end }}
{{- end }}
