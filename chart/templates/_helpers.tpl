{{/* Object names are fixed, so a cluster has one release and its name appears in no selector. */}}
{{- define "guardrails.selectorLabels" -}}
app.kubernetes.io/name: harvester-guardrails
{{- end }}

{{- define "guardrails.labels" -}}
{{ include "guardrails.selectorLabels" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{- define "guardrails.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The annotations that make the provider fill a webhook configuration's caBundle. Empty for provider self. */}}
{{- define "guardrails.caInjection" -}}
{{- if eq .Values.certificates.provider "cert-manager" -}}
cert-manager.io/inject-ca-from: {{ printf "%s/harvester-guardrails" .Release.Namespace | quote }}
{{- else if eq .Values.certificates.provider "openshift" -}}
service.beta.openshift.io/inject-cabundle: "true"
{{- end }}
{{- end }}

{{/* Takes a list of a switch (auto, true or false) and what auto means. Empty for off. */}}
{{- define "guardrails.switchedOn" -}}
{{- $switch := toString (first .) }}
{{- if or (eq $switch "true") (and (eq $switch "auto") (last .)) }}on{{ end }}
{{- end }}
