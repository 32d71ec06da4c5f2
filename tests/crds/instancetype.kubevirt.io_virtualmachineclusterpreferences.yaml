apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: virtualmachineclusterpreferences.instancetype.kubevirt.io
spec:
  group: instancetype.kubevirt.io
  names: {kind: VirtualMachineClusterPreference, plural: virtualmachineclusterpreferences}
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
