apiVersion: guardrails.harvesterhci.io/v1beta1
kind: GuardrailTenant
metadata: {name: shop}
spec:
  namespaces: [shop]
