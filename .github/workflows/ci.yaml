name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # a vulnerability can be published without a commit here
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # tests/compat builds the last release
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26.x"
      - name: Cache the sandbox's tools
        uses: actions/cache@v4
        with:
          path: ~/.cache/harvester-guardrails
          key: tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('internal/testkit/sandbox/tools/catalog.go') }}
      - run: make test

  vulnerabilities:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26.x"
          check-latest: true # the standard library is scanned too
      - run: make vulnerabilities
