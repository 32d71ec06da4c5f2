apiVersion: v1
kind: Service
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
  {{- if eq .Values.certificates.provider "openshift" }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: harvester-guardrails-tls
  {{- end }}
spec:
  selector: {{- include "guardrails.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: 9443, targetPort: webhook}
    - {name: metrics, port: 8080, targetPort: metrics}
