{{- $common := dict "root" . "sideEffects" "None" "failurePolicy" "Ignore" "version" "v1" "timeoutSeconds" (min 3 .Values.webhook.timeoutSeconds) }}
{{- $grace := "spec.?template.?spec.?terminationGracePeriodSeconds.hasValue()" }}
{{- $system := include "guardrails.policies.installedIn" (dict "namespace" .Release.Namespace "kubevirtNamespace" .Values.kubevirtNamespace) | splitList " " }}
{{- $system = concat $system (list "harvester-system" "longhorn-system" "forklift" "rancher-vcluster" "suse-observability") | uniq }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations run in the order of their names, and this one must follow Harvester's and KubeVirt's.
  name: zz-harvester-guardrails
  labels:
    {{- include "guardrails.labels" . | nindent 4 }}
  {{- with include "guardrails.caInjection" . }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
webhooks:
  {{- include "guardrails.webhook" (merge (dict
    "name" "grace-period" "path" "/mutate/grace-period" "group" "kubevirt.io" "resource" "virtualmachines" "operations" (list "CREATE" "UPDATE")
    "condition" (printf "!object.?%s && !object.?spec.?preference.hasValue() &&\n(oldObject == null || oldObject.?%s) && !object.?metadata.?deletionTimestamp.hasValue()" $grace $grace)
  ) $common) | nindent 2 }}
  {{- range $index, $tenant := (.Values.config | default dict).tenants }}
  {{- if $tenant.cpuRequestOverride }}
  {{- $selectors := dict }}
  {{- with $tenant.namespaces }}
  {{- $_ := set $selectors "names" (dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .))) }}
  {{- end }}
  {{- if kindIs "map" $tenant.namespaceSelector }}
  {{- $_ := set $selectors "labels" $tenant.namespaceSelector }}
  {{- end }}
  {{- range $by, $selector := $selectors }}
  {{- include "guardrails.webhook" (merge (dict
    "name" (printf "cpu-request-%d-%s" $index $by) "path" "/mutate/cpu-request" "group" "" "resource" "pods" "operations" (list "CREATE")
    "condition" (printf "!(request.namespace in %s) && !request.namespace.matches('^(kube|cattle|fleet)-') &&\nobject.?metadata.?labels[?'kubevirt.io'].orValue('') != 'virt-launcher'"
      (toJson $system))
  ) $common) | nindent 2 }}
    # Another webhook may add a sidecar after this one has run.
    reinvocationPolicy: IfNeeded
    namespaceSelector: {{ toJson $selector }}
  {{- end }}
  {{- end }}
  {{- end }}
