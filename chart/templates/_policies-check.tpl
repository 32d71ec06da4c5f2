{{/* Fails the render past the limits that docs/policies.md states. Takes the config. */}}
{{- define "guardrails.policies.checkCounts" }}
  {{- if and (kindIs "slice" .tenants) (gt (len .tenants) 1000) }}
    {{- fail (printf "config.tenants: %d tenants are above the limit of 1000; let tenants with the same settings share one entry" (len .tenants)) }}
  {{- end }}
  {{- $size := toYaml . | len }}
  {{- if ge $size 1048000 }}{{ fail (printf "config: %d bytes do not fit a ConfigMap, which holds 1 MiB" $size) }}{{ end }}
{{- end }}

{{/* Fails the render on a configuration that a CEL rule cannot honour. Takes: config, rule. */}}
{{- define "guardrails.policies.check" }}
  {{- $scopes := dict "config" .config }}
  {{- range $i, $tenant := .config.tenants }}{{ $_ := set $scopes (printf "config.tenants[%d]" $i) $tenant }}{{ end }}
  {{- range $at, $scope := $scopes }}
    {{- $own := get (.rules | default dict) $.rule | default dict }}
    {{- if not (kindIs "map" $own) }}
      {{- fail (printf "%s.rules.%s: must be a map such as {mode: deny}, not %s" $at $.rule (toJson $own)) }}
    {{- end }}
    {{- range $path, $mode := dict $at .mode (printf "%s.rules.%s" $at $.rule) $own.mode }}
      {{- if not (or (kindIs "invalid" $mode) (has $mode (list "" "deny" "warn" "audit" "disabled"))) }}
        {{- fail (printf "%s.mode: unknown mode %s; use deny, warn, audit or disabled" $path (toJson $mode)) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $count := 0 }}
  {{- range $i, $_ := .config.exceptions }}
    {{- if eq (toString .rule) $.rule }}
      {{- $count = add1 $count }}
      {{- if gt $count 1000 }}{{ fail (printf "config.exceptions: %s has more than the limit of 1000; use * to cover several with one" $.rule) }}{{ end }}
      {{- if .expires }}
        {{- fail (printf "config.exceptions[%d].expires: %s is a CEL rule and CEL has no clock, so its exceptions cannot expire; remove expires" $i $.rule) }}
      {{- end }}
      {{- if not (or .namespace .tenant) }}
        {{- fail (printf "config.exceptions[%d].namespace: is required; use \"*\" for every namespace" $i) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
