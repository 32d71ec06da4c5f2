# What a fresh Harvester has, as far as the rules can tell. A Go template; seed.go supplies the values.
{{- range .Namespaces }}
---
apiVersion: v1
kind: Namespace
metadata: {name: "{{ . }}"}
{{- end }}
{{- range .Accounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: "{{ .Namespace }}", name: "{{ .Name }}"}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sandbox-platform}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
{{- range .Accounts }}
  - {kind: ServiceAccount, namespace: "{{ .Namespace }}", name: "{{ .Name }}"}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandbox-tenant
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines, virtualmachineinstances, virtualmachineinstancemigrations]
    verbs: &edit [get, list, watch, create, update, patch, delete, deletecollection]
  - {apiGroups: [instancetype.kubevirt.io], resources: [virtualmachineinstancetypes], verbs: *edit}
  - {apiGroups: [cdi.kubevirt.io], resources: [datavolumes], verbs: *edit}
  - {apiGroups: [harvesterhci.io], resources: [virtualmachineimages], verbs: *edit}
  - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [get, list, watch]}
---
apiVersion: kubevirt.io/v1
kind: KubeVirt
metadata: {namespace: harvester-system, name: kubevirt}
spec:
  configuration: {additionalGuestMemoryOverheadRatio: "1.5"}
status:
  phase: Deployed
  observedKubeVirtVersion: "{{ .KubeVirt }}"
  targetKubeVirtVersion: "{{ .KubeVirt }}"
---
apiVersion: harvesterhci.io/v1beta1
kind: Setting
metadata: {name: default-vm-termination-grace-period-seconds}
default: '120'
---
apiVersion: harvesterhci.io/v1beta1
kind: Setting
metadata: {name: overcommit-config}
default: '{"cpu":1600,"memory":150,"storage":200}'
---
apiVersion: harvesterhci.io/v1beta1
kind: Setting
metadata: {name: additional-guest-memory-overhead-ratio}
default: '1.5'
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: harvester-longhorn
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: driver.longhorn.io
allowVolumeExpansion: true
parameters: {migratable: "true", numberOfReplicas: "3", staleReplicaTimeout: "30"}
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: StorageProfile
metadata: {name: harvester-longhorn}
spec: {}
status:
  storageClass: harvester-longhorn
  provisioner: driver.longhorn.io
  claimPropertySets: [{accessModes: [ReadWriteMany], volumeMode: Block}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: longhorn-static
provisioner: driver.longhorn.io
allowVolumeExpansion: true
parameters: {staleReplicaTimeout: "30"}
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: StorageProfile
metadata: {name: longhorn-static}
spec: {}
status:
  storageClass: longhorn-static
  provisioner: driver.longhorn.io
  claimPropertySets: [{accessModes: [ReadWriteOnce], volumeMode: Filesystem}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: v2-single-replica
provisioner: driver.longhorn.io
allowVolumeExpansion: true
parameters: {dataEngine: v2, migratable: "true", numberOfReplicas: "1"}
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: StorageProfile
metadata: {name: v2-single-replica}
spec: {}
status:
  storageClass: v2-single-replica
  provisioner: driver.longhorn.io
  claimPropertySets: [{accessModes: [ReadWriteMany], volumeMode: Block}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: lvm-striped
provisioner: lvm.driver.harvesterhci.io
allowVolumeExpansion: true
parameters: {type: striped, vgName: vg0}
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: StorageProfile
metadata: {name: lvm-striped}
spec: {}
status:
  storageClass: lvm-striped
  provisioner: lvm.driver.harvesterhci.io
  claimPropertySets: [{accessModes: [ReadWriteOnce], volumeMode: Block}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: nfs
provisioner: nfs.csi.k8s.io
allowVolumeExpansion: true
parameters: {server: nfs.example.com, share: /export}
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: StorageProfile
metadata: {name: nfs}
spec: {}
status:
  storageClass: nfs
  provisioner: nfs.csi.k8s.io
  claimPropertySets: [{accessModes: [ReadWriteMany], volumeMode: Filesystem}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: ceph-rbd
provisioner: rbd.csi.ceph.com
allowVolumeExpansion: true
parameters: {pool: vms}
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: StorageProfile
metadata: {name: ceph-rbd}
spec: {}
status:
  storageClass: ceph-rbd
  provisioner: rbd.csi.ceph.com
  claimPropertySets: [{accessModes: [ReadWriteMany], volumeMode: Block}]
