# The rules that are on by default. The chart treats every other folder as opt-in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deletion-protection
  - platform-namespaces
  - promote-cidr
