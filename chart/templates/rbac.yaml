{{- $selfManaged := eq .Values.certificates.provider "self" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: harvester-guardrails
  labels: {{- include "guardrails.labels" . | nindent 4 }}
rules:
  {{- range $group, $resources := (.Files.Get "rules.yaml" | fromYaml).reads }}
  - apiGroups: [{{ quote $group }}]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch]
  {{- end }}
  - apiGroups: [guardrails.harvesterhci.io]
    resources: [guardrailexceptions, guardrailrules, guardrailtenants]
    verbs: [list, watch]
  - apiGroups: [guardrails.harvesterhci.io]
    resources: [guardrailexceptions/status, guardrailrules/status, guardrailtenants/status]
    verbs: [patch]
  - apiGroups: [guardrails.harvesterhci.io]
    resources: [guardrailprofiles]
    verbs: [list, create, patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [openreports.io]
    resources: [reports]
    verbs: [get, list, create, update, delete]
  {{- /* This role owns the reports, so that they go when the add-on does. */}}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [harvester-guardrails]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [harvester-guardrails]
    verbs: [get{{ if $selfManaged }}, list, watch, patch, update{{ end }}]
  {{- if $selfManaged }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [zz-harvester-guardrails]
    verbs: [get, list, watch, patch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: harvester-guardrails
  labels: {{- include "guardrails.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: harvester-guardrails}
subjects:
  - kind: ServiceAccount
    name: harvester-guardrails
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update]
  {{- /* RBAC cannot limit create by name. */}}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [harvester-guardrails]
    verbs: [get, update]
  {{- if $selfManaged }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [harvester-guardrails-ca]
    verbs: [get, list, watch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: harvester-guardrails}
subjects:
  - kind: ServiceAccount
    name: harvester-guardrails
    namespace: {{ .Release.Namespace | quote }}
---
# Whoever may view a namespace may read what is in force there. No role grants anything on the other kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: harvester-guardrails-view-profiles
  labels:
    {{- include "guardrails.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [guardrails.harvesterhci.io]
    resources: [guardrailprofiles]
    verbs: [get, list, watch]
