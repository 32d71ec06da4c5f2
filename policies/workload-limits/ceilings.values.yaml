config:
  rules:
    workload-limits: {mode: deny, maxCPU: 2, maxMemory: 4Gi}
