{{/*
The CEL that decides which requests reach the server. docs/failure-modes.md has it as a table.

An update that could break a rule goes to exactly one of two webhooks. The one that fails closed gets those that
take something new. The one that fails open gets the rest, so that they pass while no replica answers.
A condition that errs refuses the request, so every field that may be absent is read as an optional.
*/}}

{{/* True if the value at a path differs between the two versions. */}}
{{- define "guardrails.changed" -}}
object.{{ . }} != oldObject.{{ . }}
{{- end }}

{{/* True if the list at a path has an item that it did not have. */}}
{{- define "guardrails.gained" -}}
({{ include "guardrails.changed" . }} && object.{{ . }}.orValue([]).exists(item, !(item in oldObject.{{ . }}.orValue([]))))
{{- end }}

{{/* True if the quantity or number at a path is new, gone or larger. Odd spellings count as larger: they can be slow to parse. */}}
{{- define "guardrails.raised" -}}
({{ include "guardrails.changed" . }} && !(
  [object.{{ . }}, oldObject.{{ . }}].all(q, string(q.orValue('')).matches('^[0-9]{1,18}([.][0-9]{1,9})?([mkMGT]|[KMGT]i)?$')) &&
  quantity(string(object.{{ . }}.value())).compareTo(quantity(string(oldObject.{{ . }}.value()))) <= 0))
{{- end }}

{{- define "guardrails.annotation" -}}
metadata.?annotations[?'{{ . }}']
{{- end }}

{{/* Objects on their way out and Harvester's own upgrade are never judged. */}}
{{- define "guardrails.judged" -}}
!has(object.metadata.deletionTimestamp) && !(request.namespace == 'harvester-system' && (
  object.{{ include "guardrails.annotation" "harvesterhci.io/os-upgrade-image" }}.orValue('') != '' ||
  object.metadata.?labels[?'harvesterhci.io/upgrade'].orValue('') != ''))
{{- end }}

{{/* These take "object" or "oldObject". */}}
{{- define "guardrails.strategy" -}}
(has({{ . }}.spec.running) ? ({{ . }}.spec.running ? 'Always' : 'Halted') : {{ . }}.spec.?runStrategy.orValue('Halted'))
{{- end }}

{{- define "guardrails.parked" -}}
({{ . }}.{{ include "guardrails.annotation" "harvesterhci.io/maintain-mode-strategy-node-name" }}.orValue('') != '' &&
  {{ . }}.metadata.?labels[?'harvesterhci.io/maintain-mode-strategy'].orValue('').startsWith('ShutdownAndRestart'))
{{- end }}

{{- define "guardrails.startQueued" -}}
{{ . }}.?status.?stateChangeRequests.orValue([]).exists(r, r.action == 'Start')
{{- end }}

{{/* True only where the server also counts the stored VM as running. */}}
{{- define "guardrails.wasRunning" -}}
({{ include "guardrails.strategy" "oldObject" }} == 'Always' || {{ include "guardrails.parked" "oldObject" }} ||
  {{ include "guardrails.startQueued" "oldObject" }} ||
  {{ include "guardrails.strategy" "oldObject" }} != 'Halted' &&
    oldObject.?status.?created.orValue(false) && oldObject.?status.?printableStatus.orValue('') != 'Stopped')
{{- end }}

{{- define "guardrails.vm.started" -}}
({{ include "guardrails.strategy" "object" }} != {{ include "guardrails.strategy" "oldObject" }} &&
  {{ include "guardrails.strategy" "object" }} != 'Halted' && !{{ include "guardrails.wasRunning" . }})
{{- end }}

{{/* True if a VM's annotation has a claim template that it did not have. Dropping the last or the first entry leaves the rest as text. */}}
{{- define "guardrails.vm.templatesGained" -}}
{{- $path := include "guardrails.annotation" "harvesterhci.io/volumeClaimTemplates" -}}
({{ include "guardrails.changed" $path }} &&
  object.{{ $path }}.orValue('').split('{"metadata":').exists(entry,
    !(entry in ['', '[', '[]']) &&
    !oldObject.{{ $path }}.orValue('').contains(entry.substring(0, entry.size() - 1))))
{{- end }}

{{/* Takes the path of an instance's spec. True if it takes a volume, or takes one in another way. */}}
{{- define "guardrails.volumesGained" -}}
{{- $disks := printf "%s.?domain.?devices.?disks" . -}}
{{- $filesystems := printf "%s.?domain.?devices.?filesystems" . -}}
{{ include "guardrails.gained" (printf "%s.?volumes" .) }}
{{- range list $disks $filesystems }} ||
{{ include "guardrails.gained" . }}
{{- end }}
{{- $spec := . }}
{{- range list $disks $filesystems }} ||
({{ include "guardrails.changed" . }} && oldObject.{{ . }}.orValue([]).exists(device,
  !(device in object.{{ . }}.orValue([])) && object.{{ $spec }}.?volumes.orValue([]).exists(volume, volume.name == device.name)))
{{- end }}
{{- end }}

{{/* Takes the path of an instance's spec. True if it asks for more of the node. */}}
{{- define "guardrails.sizeRaised" -}}
({{ include "guardrails.changed" (printf "%s.?domain" .) }} && (
{{- range list "resources.?limits.?cpu" "resources.?limits.?memory" "resources.?requests.?cpu" "resources.?requests.?memory" "memory.?guest" }}
  {{ include "guardrails.raised" (printf "%s.?domain.?%s" $ .) }} ||
{{- end }}
{{- range list "cores" "sockets" "threads" }}
  object.{{ $ }}.?domain.?cpu.?{{ . }}.orValue(1) > oldObject.{{ $ }}.?domain.?cpu.?{{ . }}.orValue(1) ||
{{- end }}
  {{ include "guardrails.gained" (printf "%s.?domain.?devices.?gpus" .) }} ||
  {{ include "guardrails.gained" (printf "%s.?domain.?devices.?hostDevices" .) }})) ||
{{ include "guardrails.gained" (printf "%s.?networks" .) }}
{{- end }}

{{/* Takes the path of the metadata that reaches the launcher pod. */}}
{{- define "guardrails.podAnnotationsSet" -}}
{{- range $i, $name := list "hooks.kubevirt.io/hookSidecars" "k8s.v1.cni.cncf.io/networks" "v1.multus-cni.io/default-network" }}
{{- $path := printf "%s.?annotations[?'%s']" $ $name }}
{{- if $i }} ||{{ end }}
(object.{{ $path }}.hasValue() && {{ include "guardrails.changed" $path }})
{{- end }}
{{- end }}

{{- define "guardrails.vm.takes" -}}
({{ include "guardrails.vm.templatesGained" . }} ||
object.spec != oldObject.spec && (
  {{ include "guardrails.vm.started" . }} ||
  {{ include "guardrails.gained" "spec.?dataVolumeTemplates" }} ||
  {{ include "guardrails.changed" "spec.?instancetype.?name" }} || {{ include "guardrails.changed" "spec.?instancetype.?kind" }} ||
  {{ include "guardrails.volumesGained" "spec.?template.?spec" }} ||
  {{ include "guardrails.sizeRaised" "spec.?template.?spec" }} ||
  {{ include "guardrails.podAnnotationsSet" "spec.?template.?metadata" }}))
{{- end }}

{{- define "guardrails.vm.edited" -}}
({{ include "guardrails.changed" "spec.?template" }} || {{ include "guardrails.changed" "spec.?dataVolumeTemplates" }} ||
{{ include "guardrails.changed" "spec.?instancetype" }} || {{ include "guardrails.changed" "spec.?preference" }} ||
{{ include "guardrails.changed" (include "guardrails.annotation" "harvesterhci.io/volumeClaimTemplates") }} ||
{{ include "guardrails.changed" (include "guardrails.annotation" "harvesterhci.io/reservedMemory") }} ||
{{ include "guardrails.parked" "object" }} && !{{ include "guardrails.wasRunning" . }})
{{- end }}

{{- define "guardrails.status.starts" -}}
({{ include "guardrails.startQueued" "object" }} && !{{ include "guardrails.wasRunning" . }})
{{- end }}

{{/* A stop and a start together are a restart, even if the VM's status does not show it running. */}}
{{- define "guardrails.status.takes" -}}
(has(object.status) && (
  has(object.status.stateChangeRequests) && {{ include "guardrails.status.starts" . }} &&
    !object.status.stateChangeRequests.exists(r, r.action == 'Stop') ||
  has(object.status.volumeRequests) && object.status.volumeRequests.exists(r,
    has(r.addVolumeOptions) && !(r in oldObject.?status.?volumeRequests.orValue([]))) ||
  has(object.status.memoryDumpRequest) && !object.status.memoryDumpRequest.?remove.orValue(false) && (
    {{ include "guardrails.changed" "?status.?memoryDumpRequest.?claimName" }} || oldObject.?status.?memoryDumpRequest.?remove.orValue(false))))
{{- end }}

{{/* Anyone can forge the owner, and the controller also makes the VMIs of replica sets, so it takes both. */}}
{{- define "guardrails.vmi.madeForVM" -}}
(request.userInfo.username == {{ printf "system:serviceaccount:%s:kubevirt-controller" .Values.kubevirtNamespace | toJson }} &&
  object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'VirtualMachine'))
{{- end }}

{{- define "guardrails.vmi.takes" -}}
({{ include "guardrails.podAnnotationsSet" "metadata" }} ||
object.spec != oldObject.spec && ({{ include "guardrails.volumesGained" "spec" }} || {{ include "guardrails.sizeRaised" "spec" }}))
{{- end }}

{{- define "guardrails.vmi.edited" -}}
(object.spec != oldObject.spec ||
{{ include "guardrails.changed" (include "guardrails.annotation" "alpha.kubevirt.io/EmulatorThreadCompleteToEvenParity") }})
{{- end }}

{{/* The class that an image names, or '' for the default. Takes "object" or "oldObject". */}}
{{- define "guardrails.image.class" -}}
({{ . }}.spec.?targetStorageClassName.orValue('') != '' ? {{ . }}.spec.targetStorageClassName :
  {{ . }}.{{ include "guardrails.annotation" "harvesterhci.io/storageClassName" }}.orValue(''))
{{- end }}

{{- define "guardrails.image.classChanged" -}}
{{ include "guardrails.image.class" "object" }} != {{ include "guardrails.image.class" "oldObject" }}
{{- end }}

{{/* Harvester fills in the class of an older image on any update, the removal of its finalizer included. */}}
{{- define "guardrails.image.takes" -}}
({{ include "guardrails.changed" "spec.?backend" }} || {{ include "guardrails.changed" "spec.?sourceType" }} ||
{{ include "guardrails.image.classChanged" . }} && {{ include "guardrails.image.class" "oldObject" }} != '')
{{- end }}
