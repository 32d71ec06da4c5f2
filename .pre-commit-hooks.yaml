- id: guardrails
  name: Harvester guardrails
  description: Judge VM manifests and kustomizations as the cluster's admission would.
  language: golang
  entry: guardrails check
  # A changed file is judged among all the others, so the hook gets folders and not file names.
  args: [.]
  pass_filenames: false
  files: '(\.(ya?ml|json)|Kustomization|\.guardrailsignore)$'
