{{/*
The CEL that decides which requests reach the server. docs/failure-modes.md has it as a table.

An update that could break a rule goes to exactly one of two webhooks. The one that fails closed gets what "takes"
something new. The one that fails open gets what is otherwise "edited", so that it passes while no replica answers.
A start is only an edit: it takes no new disk, and Kubernetes' own quota still bounds its pod.

A condition that errs or runs over its cost limit refuses the request. So whatever may be absent is read as an
optional, and a change to something too large to compare counts as taking. Each condition starts with its cheapest test.
*/}}

{{/* True if the value at a path differs between the two versions. */}}
{{- define "guardrails.changed" -}}
object.{{ . }} != oldObject.{{ . }}
{{- end }}

{{- define "guardrails.annotation" -}}
metadata.?annotations[?'{{ . }}']
{{- end }}

{{/* Takes "object" or "oldObject", then paths. Joins the lists at those paths. */}}
{{- define "guardrails.items" -}}
({{ range $i, $path := rest . }}{{ if $i }} + {{ end }}{{ first $ }}.{{ $path }}.orValue([]){{ end }})
{{- end }}

{{/* Takes two lists. True if the second has an item that the first lacks. KubeVirt allows 256 volumes. */}}
{{- define "guardrails.exceeds" -}}
[[{{ first . }}, {{ last . }}]].exists(lists, lists[0] != lists[1] &&
  (size(lists[1]) > size(lists[0]) || size(lists[0]) > 257 || !sets.contains(lists[0], lists[1])))
{{- end }}

{{/* Takes paths. True if the lists there have an item that they did not have. */}}
{{- define "guardrails.gained" -}}
{{ include "guardrails.exceeds" (list (include "guardrails.items" (prepend . "oldObject")) (include "guardrails.items" (prepend . "object"))) }}
{{- end }}

{{/* Objects on their way out and Harvester's own upgrade are never judged. */}}
{{- define "guardrails.judged" -}}
!has(object.metadata.deletionTimestamp) && !(request.namespace == 'harvester-system' && (
  object.{{ include "guardrails.annotation" "harvesterhci.io/os-upgrade-image" }}.orValue('') != '' ||
  object.metadata.?labels[?'harvesterhci.io/upgrade'].orValue('') != ''))
{{- end }}

{{/* Takes the path of an instance's spec. True if it takes a volume, a device or a network, or more CPU or memory. */}}
{{- define "guardrails.instance.takes" -}}
{{- $volumes := printf "%s.?volumes" . -}}
{{- $in := printf "%s.?domain.?devices.?" . -}}
{{- $disks := list (print $in "disks") (print $in "filesystems") -}}
{{ include "guardrails.gained" (list $volumes) }} ||
{{ include "guardrails.gained" (list (printf "%s.?networks" .)) }} ||
{{ include "guardrails.changed" (printf "%s.?domain" .) }} && (
  {{ include "guardrails.gained" $disks }} ||
  {{ include "guardrails.gained" (list (print $in "gpus") (print $in "hostDevices")) }} ||
  {{ include "guardrails.volumeUncovered" (dict "volumes" $volumes "disks" $disks) }} ||
  {{ include "guardrails.sizeRaised" (printf "%s.?domain" .) }})
{{- end }}

{{/* A volume that loses its device gets a writable disk from KubeVirt, even if it was read-only. Follows "gained", which bounds the lists. */}}
{{- define "guardrails.volumeUncovered" -}}
{{- $now := include "guardrails.items" (prepend .disks "object") -}}
{{- $before := include "guardrails.items" (prepend .disks "oldObject") -}}
{{- $volumes := include "guardrails.items" (list "object" .volumes) -}}
{{ $now }} != {{ $before }} &&
  [[dyn({{ $now }}), dyn({{ $volumes }}.map(volume, volume.name))]].exists(kept,
    {{ $before }}.exists(device, device.name in kept[1] && !(device in kept[0])))
{{- end }}

{{/*
Takes the path of a domain. An amount that comes, goes or falls to zero counts as raised, since KubeVirt derives
it from the others. So does one with an exponent, which can take minutes to parse.
*/}}
{{- define "guardrails.sizeRaised" -}}
[{{ range $i, $path := list "resources.?limits.?cpu" "resources.?limits.?memory" "resources.?requests.?cpu" "resources.?requests.?memory" "memory.?guest" }}
  {{- if $i }},{{ end }}
  [string(oldObject.{{ $ }}.?{{ $path }}.orValue('')), string(object.{{ $ }}.?{{ $path }}.orValue(''))]
{{- end }}].exists(amounts, amounts[0] != amounts[1] && !(
  amounts.all(amount, size(amount) < 24 && amount.matches('^[0-9]+([.][0-9]+)?([mkMGT]|[KMGT]i)?$')) &&
  quantity(amounts[1]).isGreaterThan(quantity('0')) && !quantity(amounts[1]).isGreaterThan(quantity(amounts[0])))) &&
  !{{ include "guardrails.forcedResize" . }} ||
['cores', 'sockets', 'threads'].exists(count, object.{{ . }}.?cpu[?count].orValue(1) > 1 &&
  object.{{ . }}.?cpu[?count].value() > oldObject.{{ . }}.?cpu[?count].orValue(1))
{{- end }}

{{/*
Takes the path of a domain. On any update, a stop included, Harvester raises the requests and the guest memory of an
older VM with devices. It derives them from the limits, which stay and bound them; without a CPU limit that request stays too.
With hotplug it asks for the guest memory less what is reserved, which is neither of the two amounts at hand.
*/}}
{{- define "guardrails.forcedResize" -}}
{{- $devices := include "guardrails.items" (list "oldObject" (print . ".?devices.?gpus") (print . ".?devices.?hostDevices")) -}}
{{- $request := print . ".?resources.?requests.?memory" -}}
{{- $limit := print . ".?resources.?limits.?memory" -}}
{{- $guest := print . ".?memory.?guest" -}}
(size({{ $devices }}) > 0 && oldObject.{{ $guest }}.hasValue() && oldObject.{{ $request }} != oldObject.{{ $guest }} &&
  object.{{ $limit }}.hasValue() && !({{ include "guardrails.changed" (print . ".?resources.?limits") }}) &&
  (object.{{ . }}.?resources.?limits.?cpu.hasValue() || !({{ include "guardrails.changed" (print . ".?resources.?requests.?cpu") }})) &&
  (object.{{ $request }} == object.{{ $guest }} || object.{{ $request }} == object.{{ $limit }} ||
    object.{{ include "guardrails.annotation" "harvesterhci.io/enableCPUAndMemoryHotplug" }}.orValue('').matches('^(?i)true$')))
{{- end }}

{{/* Takes the path of the metadata that reaches the launcher pod. In a template it has no schema, and a list cannot be indexed by name. */}}
{{- define "guardrails.podAnnotationsSet" -}}
{{- $path := printf "%s.?annotations" . -}}
{{ include "guardrails.changed" $path }} && (
  type(object.{{ $path }}.orValue({})) == list || type(oldObject.{{ $path }}.orValue({})) == list ||
  ['hooks.kubevirt.io/hookSidecars', 'k8s.v1.cni.cncf.io/networks', 'v1.multus-cni.io/default-network'].exists(name,
    object.{{ $path }}[?name].hasValue() && {{ include "guardrails.changed" (printf "%s[?name]" $path) }}))
{{- end }}

{{/*
True unless Harvester's claim templates only lost entries. CEL cannot parse JSON, so the text is cut where an entry
starts. The pattern allows no inner list of objects, in which an entry could hide until the text around it is dropped.
*/}}
{{- define "guardrails.vm.templatesGained" -}}
{{- $path := include "guardrails.annotation" "harvesterhci.io/volumeClaimTemplates" -}}
{{- $entries := `(',' + %[1]s.substring(1, size(%[1]s) - 1)).split(',{"metadata":')` -}}
{{ include "guardrails.changed" $path }} &&
[[oldObject.{{ $path }}.orValue(''), object.{{ $path }}.orValue('')]].exists(texts, !(texts[1] in ['', '[]']) && (
  size(texts[1]) >= size(texts[0]) || size(texts[0]) > 131072 || !texts.all(text, text.startsWith('[') && text.endsWith(']')) ||
  !texts[0].matches(r'^.([^[]|\[("\w+",?)*])*$') ||
  {{ include "guardrails.exceeds" (list (printf $entries "texts[0]") (printf $entries "texts[1]")) }}))
{{- end }}

{{/* KubeVirt rewrites the spec in every update, and its releases differ in whether a template gets a null creationTimestamp. */}}
{{- define "guardrails.vm.dataVolumesGained" -}}
{{- $path := "spec.?dataVolumeTemplates" -}}
{{- $before := include "guardrails.items" (list "oldObject" $path) -}}
{{- $now := include "guardrails.items" (list "object" $path) -}}
{{- $meaning := "%s.map(it, [dyn(it.?spec.orValue(null))] + ['name', 'namespace', 'labels', 'annotations'].map(field, dyn(it.?metadata[?field].orValue(null))))" -}}
{{ include "guardrails.changed" $path }} && (size({{ $before }}) > 257 || size({{ $now }}) > 257 ||
  {{ include "guardrails.exceeds" (list (printf $meaning $before) (printf $meaning $now)) }})
{{- end }}

{{/* The API server has raised the generation by now if, and only if, the spec has changed. */}}
{{- define "guardrails.vm.takes" -}}
({{ include "guardrails.vm.templatesGained" . }} ||
{{ include "guardrails.changed" "metadata.generation" }} && (
  {{ include "guardrails.vm.dataVolumesGained" . }} ||
  {{ include "guardrails.changed" "spec.?instancetype.?name" }} || {{ include "guardrails.changed" "spec.?instancetype.?kind" }} ||
  {{ include "guardrails.podAnnotationsSet" "spec.?template.?metadata" }} ||
  {{ include "guardrails.instance.takes" "spec.?template.?spec" }}))
{{- end }}

{{/* The whole spec, the annotations that size a VM, and the two marks by which Harvester starts it after maintenance. */}}
{{- define "guardrails.vm.edited" -}}
{{- $node := include "guardrails.annotation" "harvesterhci.io/maintain-mode-strategy-node-name" -}}
({{ include "guardrails.changed" "metadata.generation" }} ||
{{- range list "volumeClaimTemplates" "reservedMemory" "enableCPUAndMemoryHotplug" }}
{{ include "guardrails.changed" (include "guardrails.annotation" (print "harvesterhci.io/" .)) }} ||
{{- end }}
object.{{ $node }}.hasValue() && ({{ include "guardrails.changed" $node }} ||
  {{ include "guardrails.changed" "metadata.?labels[?'harvesterhci.io/maintain-mode-strategy']" }}))
{{- end }}

{{/* Takes the root and the name of one of KubeVirt's accounts. */}}
{{- define "guardrails.kubevirtAccount" -}}
{{ printf "system:serviceaccount:%s:%s" (first .).Values.kubevirtNamespace (last .) | toJson }}
{{- end }}

{{/*
True if a Start is newly queued. KubeVirt queues two requests at most. Its controller queues a Start only to bring back
a VM that crashed, and only once, so that one is never judged; users' requests come from its API server.
*/}}
{{- define "guardrails.status.starts" -}}
object.?status.?stateChangeRequests.hasValue() && {{ include "guardrails.changed" "?status.?stateChangeRequests" }} &&
request.userInfo.username != {{ include "guardrails.kubevirtAccount" (list . "kubevirt-controller") }} &&
[[dyn(oldObject.?status.?stateChangeRequests.orValue([])), object.status.stateChangeRequests]].exists(queues,
  queues.exists(queue, size(queue) > 16) ||
  queues[1].exists(queued, queued.action == 'Start') && !queues[0].exists(queued, queued.action == 'Start'))
{{- end }}

{{- define "guardrails.status.takes" -}}
(has(object.status) && (
  has(object.status.volumeRequests) && {{ include "guardrails.changed" "?status.?volumeRequests" }} &&
    [[dyn(oldObject.?status.?volumeRequests.orValue([])), object.status.volumeRequests]].exists(queues, queues.exists(queue, size(queue) > 257) ||
      queues[1].exists(queued, has(queued.addVolumeOptions) && !(queued in queues[0]))) ||
  has(object.status.memoryDumpRequest) && !object.status.memoryDumpRequest.?remove.orValue(false) && (
    {{ include "guardrails.changed" "?status.?memoryDumpRequest.?claimName" }} || oldObject.?status.?memoryDumpRequest.?remove.orValue(false))))
{{- end }}

{{/*
KubeVirt's controller and node agent pass on only what was judged on the VM; users' requests come from its API server.
On a create the owner counts too, because the controller also makes the VMIs of replica sets.
*/}}
{{- define "guardrails.vmi.byKubeVirt" -}}
{{- $controller := include "guardrails.kubevirtAccount" (list . "kubevirt-controller") -}}
{{- $handler := include "guardrails.kubevirtAccount" (list . "kubevirt-handler") -}}
(oldObject != null ? request.userInfo.username in [{{ $controller }}, {{ $handler }}] :
  request.userInfo.username == {{ $controller }} &&
  object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'VirtualMachine'))
{{- end }}

{{/* A VMI has no status subresource, so its generation says nothing about its spec. */}}
{{- define "guardrails.vmi.takes" -}}
({{ include "guardrails.podAnnotationsSet" "metadata" }} ||
{{ include "guardrails.changed" "spec" }} && ({{ include "guardrails.instance.takes" "spec" }}))
{{- end }}

{{/* A force stop writes the VMI's grace period, and a migration its node selector. No rule holds either against it. */}}
{{- define "guardrails.vmi.edited" -}}
({{ include "guardrails.changed" "spec" }} && [object.spec, oldObject.spec].exists(spec, spec.exists(field,
  !(field in ['terminationGracePeriodSeconds', 'nodeSelector']) && {{ include "guardrails.changed" "spec[?field]" }})) ||
{{ include "guardrails.changed" (include "guardrails.annotation" "alpha.kubevirt.io/EmulatorThreadCompleteToEvenParity") }})
{{- end }}

{{/* The class that an image names, or '' for the default. Takes "object" or "oldObject". */}}
{{- define "guardrails.image.class" -}}
({{ . }}.spec.?targetStorageClassName.orValue('') != '' ? {{ . }}.spec.targetStorageClassName :
  {{ . }}.{{ include "guardrails.annotation" "harvesterhci.io/storageClassName" }}.orValue(''))
{{- end }}

{{/*
Harvester recreates every image of a backup target before it lists any VM backup there, and chooses neither backend
nor class for it. One refusal would hide all tenants' backups. No action in the UI makes such an image under this account.
*/}}
{{- define "guardrails.image.fromBackupTarget" -}}
(oldObject == null && request.userInfo.username == 'system:serviceaccount:harvester-system:harvester' &&
  object.?spec.?sourceType.orValue('') == 'restore')
{{- end }}

{{- define "guardrails.image.edited" -}}
{{ include "guardrails.image.class" "object" }} != {{ include "guardrails.image.class" "oldObject" }}
{{- end }}

{{/* Harvester fills in the class of an older image on any update, so that alone takes nothing. */}}
{{- define "guardrails.image.takes" -}}
({{ include "guardrails.changed" "spec.?backend" }} || {{ include "guardrails.changed" "spec.?sourceType" }} ||
{{ include "guardrails.image.edited" . }} && {{ include "guardrails.image.class" "oldObject" }} != '')
{{- end }}
