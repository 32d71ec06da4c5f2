{{- if eq .Values.certificates.provider "cert-manager" }}
{{- if not .Values.certificates.issuerRef }}
{{- /* A long-lived CA keeps the caBundle unchanged when the serving certificate is renewed. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: harvester-guardrails-root
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: harvester-guardrails-root
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: harvester-guardrails
  secretName: harvester-guardrails-root
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: harvester-guardrails-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
spec:
  ca: {secretName: harvester-guardrails-root}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
spec:
  secretName: harvester-guardrails-tls
  dnsNames:
    - {{ printf "harvester-guardrails.%s.svc" .Release.Namespace | quote }}
  issuerRef: {{- .Values.certificates.issuerRef | default (dict "name" "harvester-guardrails") | toYaml | nindent 4 }}
{{- end }}
