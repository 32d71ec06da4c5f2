# Limits the backends and storage classes of each tenant's images, without a webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: harvester-guardrails-vmimage-provisioners
  labels:
    guardrails.harvesterhci.io/rule: vmimage-provisioners
  annotations:
    guardrails.harvesterhci.io/settings: '{"backends": [], "storageClasses": []}'
    guardrails.harvesterhci.io/settings-from: image-backend
spec:
  failurePolicy: Fail
  paramKind:
    apiVersion: v1
    kind: ConfigMap
  matchConstraints:
    # Harvester keeps its upgrade image here.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [harvester-system]}
    resourceRules:
      - apiGroups: [harvesterhci.io]
        apiVersions: [v1beta1]
        operations: [CREATE, UPDATE]
        resources: [virtualmachineimages]
  matchConditions:
    # Harvester chooses neither backend nor class for the images of a backup target, and one refusal would hide every VM backup there.
    - name: not-from-a-backup-target
      expression: >-
        oldObject != null || request.userInfo.username != 'system:serviceaccount:harvester-system:harvester' ||
        object.?spec.?sourceType.orValue('') != 'restore'
  variables:
    # Each ConfigMap is named after the namespace that it governs.
    - name: applies
      expression: params.metadata.name == request.namespace
    - name: backends
      expression: params.?data.?backends.orValue('').findAll('[^,\\s]+')
    - name: storageClasses
      expression: params.?data.?targetStorageClassNames.orValue('').findAll('[^,\\s]+')
    # New, then old (on an update). The field wins over the annotation, and "" is the same as absent.
    - name: images
      expression: >-
        [dyn(object), dyn(oldObject)].filter(o, o != null).map(o, {
          'backend': string(o.?spec.?backend.orValue('backingimage')),
          'class': o.?spec.?targetStorageClassName.orValue('') != ''
            ? string(o.spec.targetStorageClassName)
            : string(o.metadata.?annotations[?'harvesterhci.io/storageClassName'].orValue('')),
          'classField': o.?spec.?targetStorageClassName.orValue('') != ''
            ? 'spec.targetStorageClassName'
            : 'metadata.annotations[harvesterhci.io/storageClassName]'
        })
    - name: now
      expression: variables.images[0]
    - name: backendRefused
      expression: >-
        size(variables.backends) > 0 && !(variables.now.backend in variables.backends) &&
        (oldObject == null || variables.images[1].backend != variables.now.backend)
    # Harvester fills in the class of an older image during any update, which must pass.
    - name: classRefused
      expression: >-
        size(variables.storageClasses) > 0 && variables.now.class != '' && !(variables.now.class in variables.storageClasses) &&
        (oldObject == null || !(variables.images[1].class in ['', variables.now.class]))
    # vm-import makes the image, so its user chooses elsewhere.
    - name: where
      expression: >-
        object.metadata.?labels[?'migration.harvesterhci.io/imported'].orValue('') == 'true' ||
        object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'VirtualMachineImport')
          ? ', through spec.storageClass of the VirtualMachineImport' : ''
  validations:
    - expression: "!variables.applies || !(variables.backendRefused || variables.classRefused)"
      reason: Invalid
      messageExpression: >-
        !variables.applies ? '' : [
          !variables.backendRefused ? '' :
            '[vmimage-provisioners] spec.backend: backend ' + strings.quote(variables.now.backend) +
            ' is not allowed in namespace ' + strings.quote(request.namespace) +
            '; use one of ' + variables.backends.map(b, strings.quote(b)).join(', ') + variables.where,
          !variables.classRefused ? '' :
            '[vmimage-provisioners] ' + variables.now.classField + ': storage class ' + strings.quote(variables.now.class) +
            ' is not allowed in namespace ' + strings.quote(request.namespace) +
            '; use one of ' + variables.storageClasses.map(c, strings.quote(c)).join(', ') + variables.where
        ].filter(fault, fault != '').join(' | ')
      message: >-
        [vmimage-provisioners] spec: the backend or storage class is not allowed in this namespace;
        ask an administrator which ones are
