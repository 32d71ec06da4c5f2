{{- /* Renders nothing. It refuses combinations of values that cannot work. */}}
{{- with .Values }}
{{- if not (has .certificates.provider (list "self" "cert-manager" "openshift")) }}
  {{- fail (printf "certificates.provider is %q; use self, cert-manager or openshift" (toString .certificates.provider)) }}
{{- end }}
{{- if and .certificates.issuerRef (ne .certificates.provider "cert-manager") }}
  {{- fail (printf "certificates.issuerRef is set, but provider %s uses no issuer; set certificates.provider to cert-manager or remove issuerRef" .certificates.provider) }}
{{- end }}
{{- if and .certificates.issuerRef (not .certificates.issuerRef.name) }}
  {{- fail "certificates.issuerRef has no name; name an issuer, or remove issuerRef to use the chart's own" }}
{{- end }}
{{- if and (lt (int .replicas) 1) (eq .webhook.failurePolicy "Fail") }}
  {{- fail "replicas is 0 and webhook.failurePolicy is Fail, so no VM could be created or enlarged; run a replica, set the policy to Ignore, or disable the add-on" }}
{{- end }}
{{- end }}
