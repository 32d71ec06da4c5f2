# Two tenants, for the chart. tenants.yaml says the same to the plain policy.
config:
  rules:
    vmimage-provisioners: {mode: deny}
    # The policy reads this rule's lists. Leave the rule on to have the webhook check images as well.
    image-backend: {mode: disabled}
  tenants:
    - name: us-west
      namespaces: [gcluz-us-west]
      rules:
        image-backend:
          backends: [cdi, backingimage]
          storageClasses: [v2-single-replica, lvm-striped, harvester-longhorn]
    - name: us-east
      namespaces: [gcluz-us-east]
      rules:
        image-backend:
          backends: [backingimage]
          storageClasses: [harvester-longhorn]
