version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose # a leaked response holds a connection
    - copyloopvar
    - durationcheck
    - errorlint # wrapped errors defeat == and type assertions
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # unchecked Close, Remove and printing

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
