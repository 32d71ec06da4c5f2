version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose # a leaked response holds a connection
    - copyloopvar
    - depguard # the layers of docs/architecture.md
    - durationcheck
    - errorlint # wrapped errors defeat == and type assertions
    - gocritic
    - misspell
    - nilnesserr
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        pkg:
          files: ["**/pkg/**", "!$test"]
          deny:
            - {pkg: github.com/harvester-guardrails/harvester-guardrails/cmd, desc: pkg imports nothing above it}
            - {pkg: github.com/harvester-guardrails/harvester-guardrails/internal, desc: pkg imports nothing above it}
            - {pkg: github.com/harvester-guardrails/harvester-guardrails/webhook, desc: pkg imports nothing above it}
            - {pkg: k8s.io/client-go, desc: rules and the engine call no API server}
        server:
          files: ["**/webhook/**", "!$test"]
          deny:
            - {pkg: github.com/harvester-guardrails/harvester-guardrails/chart, desc: what the server needs of the chart is in internal/values}
            - {pkg: helm.sh, desc: the server stays small}
            - {pkg: text/template, desc: it keeps the linker from dropping unused methods}
            - {pkg: k8s.io/apiserver, desc: the API server evaluates the policies}
        cli:
          files: ["**/cmd/guardrails/**", "!$test"]
          deny:
            - {pkg: github.com/harvester-guardrails/harvester-guardrails/webhook, desc: what the CLI shares with the server belongs in pkg or internal}
        product:
          files: ["**/pkg/**", "**/webhook/**", "**/cmd/guardrails*/**", "**/internal/audit/**", "!$test"]
          deny:
            - {pkg: github.com/harvester-guardrails/harvester-guardrails/internal/testkit, desc: the test kit is for tests}
            - {pkg: kubevirt.io, desc: pkg/object has the fields that are read}
  exclusions:
    presets:
      - std-error-handling # unchecked Close, Remove and printing
    # Exclusions go here and not into comments. The linter's cache can name the files of a checkout that is gone,
    # and then it cannot read their comments.
    rules:
      - {path: ledger/ledger\.go, linters: [staticcheck], text: embed} # an option of json/v2
      - {path: generate/board\.go, linters: [staticcheck], text: NewDashboardBuilder} # its successor needs Grafana 12
      - {path: object/quantity_test\.go, linters: [gocritic], text: mapKey} # the space is the fault under test

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
