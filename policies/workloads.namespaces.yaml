apiVersion: v1
kind: Namespace
metadata:
  name: operator
  labels: {control-plane: controller-manager}
