.DEFAULT_GOAL := help
.PHONY: help build sandbox-up sandbox-down demo lint vulnerabilities test test-concurrency test-computing test-platform test-matrix soak fuzz bench generate dist

FUZZTIME ?= 1m
KUBERNETES_VERSIONS ?= 1.32 1.33 1.34
# A sandbox keeps about one core busy, so this many packages that start one are tested at a time.
SANDBOXES ?= $(shell nproc)

# These have a go.mod of their own, which keeps their dependencies out of the product's.
TEST_MODULES = tests/contract tests/compat/apibreaks

SANDBOX_PACKAGE = $(shell go list -m)/internal/testkit/sandbox
CONCURRENCY = ./webhook/e2e/concurrency
# Prints each package but the concurrent ones and the one that needs KubeVirt, followed by what its tests import.
LIST_IMPORTS = go list -f '{{.ImportPath}} {{join .Deps " "}} {{join .TestImports " "}} {{join .XTestImports " "}} ' ./... | grep -v -e '^[^ ]*/e2e/concurrency ' -e '^[^ ]*/certs ' -e '^[^ ]*/tests/platform '
# The race detector would make these several times slower: what starts a sandbox, and the long runs of CEL policies.
SLOW = -e '/tests/e2e' -e '$(SANDBOX_PACKAGE) ' -e '^[^ ]*/internal/policy '

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/guardrails and bin/guardrails-webhook
	go build -o bin/ ./cmd/guardrails ./cmd/guardrails-webhook

sandbox-up: ## Start a local control plane with the add-on enforcing [REPLICAS=2] [VALUES=file]
	@go run ./internal/testkit/sandbox/cmd/sandbox up $(if $(REPLICAS),-replicas "$(REPLICAS)") $(if $(VALUES),-values "$(VALUES)")

sandbox-down: ## End it
	@go run ./internal/testkit/sandbox/cmd/sandbox down

demo: ## Show the guardrails at work, from nothing
	@go run ./tests/demo

lint: ## Run go vet and golangci-lint on every module
	linter=$$(go run ./internal/testkit/sandbox/cmd/tool golangci-lint) && for module in . $(TEST_MODULES); do \
		(cd $$module && go vet ./... && "$$linter" run --allow-serial-runners ./...) || exit; \
	done

vulnerabilities: ## Look up what the two programs call in Go's vulnerability database (needs the network)
	go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 ./cmd/...

test: ## Run everything that CI runs
	$(MAKE) -j 2 test-concurrency test-computing
	go test -race $$($(LIST_IMPORTS) | grep -v $(SLOW) -e '^[^ ]*/pkg/engine ' | cut -d ' ' -f 1)
	go test -p $(SANDBOXES) -timeout 30m $$($(LIST_IMPORTS) | grep $(SLOW) | cut -d ' ' -f 1)

test-concurrency:
	go test -race -p 1 -timeout 30m $(CONCURRENCY) ./webhook/internal/certs

# The concurrency tests mostly wait. What has no deadline of its own takes the processor time that they leave.
# The engine's long property tests start no goroutine, so the race detector would only slow them.
test-computing:
	nice $(MAKE) lint
	nice go test -timeout 30m ./pkg/engine
	nice go test -race -timeout 30m ./pkg/rules -skip 'TestServer|TestCLI'
	for module in $(TEST_MODULES); do nice go test -C $$module -timeout 30m ./... || exit; done

test-platform: ## Run the add-on beside the real KubeVirt programs in KUBEVIRT=DIR [HARVESTER=PROGRAM] [ARGS=...]
	@test -n "$(KUBEVIRT)" || { echo "name the directory of KubeVirt's programs: make test-platform KUBEVIRT=DIR (see docs/platform-tests.md)" >&2; exit 1; }
	GUARDRAILS_KUBEVIRT="$(abspath $(KUBEVIRT))" GUARDRAILS_HARVESTER="$(abspath $(HARVESTER))" go test -v -count 1 -parallel 6 -timeout 1h ./tests/platform $(ARGS)

test-matrix: ## Run the end-to-end tests on each of KUBERNETES_VERSIONS
	@for version in $(KUBERNETES_VERSIONS); do \
		echo "Kubernetes $$version"; \
		GUARDRAILS_KUBERNETES=$$version go test -count 1 -p $(SANDBOXES) -timeout 30m ./pkg/rules ./tests/e2e/... $(CONCURRENCY) ./cmd/guardrails/internal/policy/e2e || exit; \
	done

soak: ## Run the concurrency tests with their full counts
	GUARDRAILS_SOAK=1 go test -v -count 1 -p 1 -timeout 4h $(CONCURRENCY)

fuzz: ## Run every fuzz target [FUZZTIME=1m each]
	@targets=$$(grep -r --include '*_test.go' -oE '^func Fuzz\w*' . | sed -E 's|/[^/]*:func |:|'); \
	test -n "$$targets" || { echo "no fuzz target found" >&2; exit 1; }; \
	for target in $$targets; do \
		echo "$$target"; \
		go test -C "$${target%:*}" -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) . || exit; \
	done

bench: ## Run the benchmarks [ARGS=...]
	go run ./tests/bench $(ARGS)

generate: ## Rewrite the generated files
	go run ./tools/generate
	go test -count 1 ./pkg/rules -run TestServer -update

dist: ## Build the release in dist/ [ARGS=...]
	go run ./tools/dist $(ARGS)
