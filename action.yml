name: Harvester guardrails
description: Judge VM manifests, kustomizations and Terraform plans as the cluster's admission would.
branding: {icon: shield, color: green}

inputs:
  paths:
    description: Files and folders to check, one on each line.
    default: .
  config:
    description: The site's configuration, one file or folder on each line. Without it the default rules apply.
    default: ""
  args:
    description: Further arguments of guardrails check, one on each line, such as --complete or --fail-on=warn.
    default: ""
  sarif:
    description: Also write the findings to this file, for code scanning.
    default: ""

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26.x"
        cache: false
    - name: Build guardrails
      shell: bash
      run: go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$RUNNER_TEMP/guardrails" ./cmd/guardrails
    - name: Check
      shell: bash
      # Inputs pass through the environment, so that no shell reads them as code.
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SARIF: ${{ inputs.sarif }}
      run: |
        args=()
        add() { while IFS= read -r line; do [ -z "$line" ] || args+=("$1$line"); done <<<"$2"; }
        add --config= "$INPUT_CONFIG"
        add "" "$INPUT_ARGS"
        args+=(--)
        add "" "$INPUT_PATHS"
        # The second run gives the log its text, and the step its status.
        [ -z "$INPUT_SARIF" ] || "$RUNNER_TEMP/guardrails" check -o sarif "${args[@]}" >"$INPUT_SARIF" 2>/dev/null || true
        "$RUNNER_TEMP/guardrails" check "${args[@]}"
