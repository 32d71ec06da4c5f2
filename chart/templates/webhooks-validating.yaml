{{- $judged := include "guardrails.judged" . }}
{{- $common := dict "root" . "sideEffects" "NoneOnDryRun" }}
{{- $closed := dict "failurePolicy" .Values.webhook.failurePolicy "operations" (list "CREATE" "UPDATE") }}
{{- $open := dict "failurePolicy" "Ignore" "operations" (list "UPDATE") }}

{{- $vms := dict "group" "kubevirt.io" "version" "v1" "resource" "virtualmachines" "path" "/validate/virtualmachines" }}
{{- $status := merge (dict "resource" "virtualmachines/status" "operations" (list "UPDATE")) $vms }}
{{- $vmis := dict "group" "kubevirt.io" "version" "v1" "resource" "virtualmachineinstances" "path" "/validate/virtualmachineinstances" }}
{{- $images := dict "group" "harvesterhci.io" "version" "v1beta1" "resource" "virtualmachineimages" "path" "/validate/virtualmachineimages" }}

{{- $vmTakes := include "guardrails.vm.takes" . }}
{{- $statusTakes := include "guardrails.status.takes" . }}
{{- $vmiTakes := include "guardrails.vmi.takes" . }}
{{- $imageTakes := include "guardrails.image.takes" . }}
{{- $byUser := printf "!%s &&\n" (include "guardrails.vmi.byKubeVirt" .) }}
{{- $takes := "(oldObject == null || %s) &&\n%s" }}
{{- $edits := "%s &&\n!%s &&\n%s" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: harvester-guardrails
  labels:
    {{- include "guardrails.labels" . | nindent 4 }}
  {{- with include "guardrails.caInjection" . }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
webhooks:
  {{- range list
    (list "vms" $vms $closed (printf $takes $vmTakes $judged))
    (list "vm-edits" $vms $open (printf $edits (include "guardrails.vm.edited" .) $vmTakes $judged))
    (list "vm-status" $status $closed (printf "%s &&\n%s" $statusTakes $judged))
    (list "vm-start-requests" $status $open (printf $edits (include "guardrails.status.starts" .) $statusTakes $judged))
    (list "vmis" $vmis $closed (print $byUser (printf $takes $vmiTakes $judged)))
    (list "vmi-edits" $vmis $open (print $byUser (printf $edits (include "guardrails.vmi.edited" .) $vmiTakes $judged)))
    (list "images" $images $closed (printf "!%s &&\n%s" (include "guardrails.image.fromBackupTarget" .) (printf $takes $imageTakes $judged)))
    (list "image-edits" $images $open (printf $edits (include "guardrails.image.edited" .) $imageTakes $judged))
  }}
  {{- include "guardrails.webhook" (merge (dict "name" (index . 0) "condition" (index . 3)) (index . 1) (index . 2) $common) | nindent 2 }}
  {{- end }}
