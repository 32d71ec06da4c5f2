config:
  rules:
    platform-namespaces: {namespaces: [backup]}
  exceptions:
    - {rule: platform-namespaces, namespace: cattle-logging-system, reason: logs go elsewhere}
