SHELL := /usr/bin/env bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

ROOT := github.com/sluice/sluice
# The modules that users import, the one with the adapter's test provider, and the comparison with other limiters.
PUBLISHED := . contrib/crossplane
TEST_PROVIDER := contrib/crossplane/test
PEERS := test/performance/peers
MODULES := $(PUBLISHED) $(TEST_PROVIDER) $(PEERS)

# Starts a recipe line that needs etcd, kube-apiserver and kubectl.
WITH_CONTROL_PLANE = KUBEBUILDER_ASSETS=$$(hack/control-plane.sh); export KUBEBUILDER_ASSETS;

# The Kubernetes libraries take minutes to compile, so every target uses one of three builds of them.
# 1. The programs are built as the Dockerfile does it, on exactly the versions in go.mod.
LIKE_IMAGE = CGO_ENABLED=0
# 2. Tests and linters run in one workspace of all the modules, with the race detector.
LIKE_TESTS = GOWORK="$(CURDIR)/bin/test.work" GOFLAGS="$$(go env GOFLAGS) -race"
# 3. The newest supported versions, from hack/newest.sh. These too are built as the Dockerfile does it.

.PHONY: help
help: ## List these targets.
	@awk -F ':.*## ' '/^##@/ {print "\n" substr($$0, 5)} /^[a-z-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

##@ Try

# The demo and several suites build the operators themselves. On a cold cache, that would come out
# of the demo's time, and the suites would all do the same work at once.
.PHONY: warm-cache
warm-cache:
	@echo "Building; the first time takes a few minutes"
	@$(LIKE_IMAGE) go build ./cmd/... ./examples/buckets/cmd ./internal/testrig/stockoperator

.PHONY: bin/demo
bin/demo: warm-cache
	@$(LIKE_IMAGE) go build -o $@ ./hack/demo

.PHONY: demo
demo: bin/demo ## Diagnose one operator and resize another, on a local control plane. Takes about two minutes.
	@$(WITH_CONTROL_PLANE) exec bin/demo

.PHONY: playground
playground: bin/demo ## Run the same until Ctrl-C, and print a KUBECONFIG for your own policies.
	@$(WITH_CONTROL_PLANE) exec bin/demo --playground

.PHONY: picture
picture: bin/demo ## Run the demo, and draw it into docs/demo.svg.
	@$(WITH_CONTROL_PLANE) exec bin/demo --picture=docs/demo.svg

##@ Develop

bin/test.work: Makefile
	mkdir -p bin && rm -f $@ && GOWORK="$(CURDIR)/$@" go work init $(MODULES)

# make lint runs go vet. Most suites spend their time waiting, so more run at once than there are cores.
TEST_FLAGS := -vet=off -p 4 -timeout 40m
# make test-all empties this, and so runs the specs that are marked suite.Long too.
SHORT := -short
# These take minutes, so they start first and the others run beside them.
SLOW_SUITES := $(addprefix $(ROOT)/,test/e2e/stack test/integration/library hack/demo test/e2e/advice test/e2e/faults $(TEST_PROVIDER) test/e2e/upgrade test/e2e/inspect)
# go test would also compile the packages without tests, and the programs' many dependencies with them.
HAS_TESTS := '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}'

.PHONY: test
test: warm-cache bin/test.work bin/terraform ## Run the tests of every module with the race detector, less the longest specs.
	$(WITH_CONTROL_PLANE) export $(LIKE_TESTS); \
		packages=$$(go list -f $(HAS_TESTS) $(ROOT)/... | grep -vFx $(ROOT)/$(PEERS)); \
		go test $(SHORT) $(TEST_FLAGS) $(SLOW_SUITES) $$packages

# The library, the adapter, and their suites that need no program but the control plane.
LIBRARIES := $(addprefix $(ROOT)/,test/integration/library test/integration/stock contrib/crossplane/... pkg/... internal/host/... internal/limiter/...)
NEWEST_BUILD := $(LIKE_IMAGE)

.PHONY: test-newest
test-newest: bin/terraform ## Run the libraries' tests on the newest supported controller-runtime, Upjet and crossplane-runtime.
	$(WITH_CONTROL_PLANE) newest=$$(hack/newest.sh $(TEST_PROVIDER)); $(NEWEST_BUILD) go -C $(TEST_PROVIDER) test \
		-mod=mod -modfile="$$newest" -overlay=testdata/newest/overlay.json $(SHORT) $(TEST_FLAGS) $(LIBRARIES)
	$(WITH_CONTROL_PLANE) newest=$$(hack/newest.sh); $(LIKE_IMAGE) go test $(SHORT) $(TEST_FLAGS) ./test/e2e/inspect -newest="$$newest"

.PHONY: test-image
test-image: warm-cache bin/test.work ## Build the image with buildah, and run it. With ARGS=-pull, build on the real Go image.
	$(WITH_CONTROL_PLANE) $(LIKE_TESTS) go test -count 1 $(TEST_FLAGS) -tags image ./test/packaging/image $(ARGS)

.PHONY: test-adoption
test-adoption: bin/kubebuilder bin/controller-gen ## Adopt Sluice in a fresh kubebuilder project, and run its tests.
	$(WITH_CONTROL_PLANE) $(LIKE_IMAGE) go test -count 1 $(TEST_FLAGS) -tags adoption ./test/packaging/adoption

.PHONY: test-all
test-all: ## Run all of the above in full, and the newest versions with the race detector too.
	$(MAKE) test test-newest test-image test-adoption SHORT= NEWEST_BUILD='GOFLAGS="$$$$(go env GOFLAGS) -race"'

SOAK_TIME ?= 20m
SEED ?= 1

.PHONY: soak
soak: warm-cache ## Repeat the faults of SEED for SOAK_TIME, and fail unless heap and goroutines stay flat.
	$(WITH_CONTROL_PLANE) $(LIKE_IMAGE) go test -count 1 -timeout 0 -v ./test/e2e/faults -ginkgo.v -ginkgo.timeout 24h -soak $(SOAK_TIME) -seed $(SEED)

FUZZ_TIME ?= 30s

.PHONY: fuzz
fuzz: ## Fuzz durations, targets and stored policies, for FUZZ_TIME each.
	for target in FuzzParseDuration FuzzTarget FuzzDecode; do go test -run '^$$' -fuzz $$target -fuzztime $(FUZZ_TIME) ./internal/policy; done

# Which benchmarks to run, as for go test -bench, and how often.
BENCH ?= .
COUNT ?= 1

# Each benchmark gets a process of its own. Metrics outlive their controllers, and would slow down the later ones.
.PHONY: bench
bench: bin/benchstat ## Measure the library beside the newest supported controller-runtime. Takes about 7 minutes.
	newest=$$(hack/newest.sh); $(LIKE_IMAGE) go test -mod=mod -modfile="$$newest" -c -o bin/bench.test ./test/performance/bench
	$(WITH_CONTROL_PLANE) pattern='$(BENCH)'; top=$${pattern%%/*}; names=$$(bin/bench.test -test.list "$$top"); \
		for name in $$names; do \
			bin/bench.test -test.run '^$$' -test.bench "^$$name\$$$${pattern#"$$top"}" -test.count $(COUNT) -test.timeout 2h; \
		done | tee bin/bench.txt
	bin/benchstat bin/bench.txt

.PHONY: bench-auto
bench-auto: ## Compare autoConcurrency with other limiters, on a simulated clock. Takes about 4 minutes.
	$(LIKE_IMAGE) go -C $(PEERS) test -count 1 -timeout 1h -v . $(ARGS)

# golangci-lint's cache holds paths, so one that is shared with a deleted checkout gives false findings.
.PHONY: lint
lint: bin/test.work ## Run go vet and golangci-lint.
	linter=$$(hack/conda-tool.sh golangci-lint); export $(LIKE_TESTS) GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache"; \
		go vet $(ROOT)/...; "$$linter" run $(MODULES:%=./%/...)

.PHONY: generate
generate: bin/controller-gen bin/kustomize bin/test.work ## Write the generated code and manifests.
	$(LIKE_IMAGE) go run ./hack/settings
	bin/controller-gen object crd paths=./api/... output:crd:artifacts:config=config/crd/bases
	cd examples/buckets && ../../bin/controller-gen object crd rbac:roleName=manager-role paths=./... output:crd:artifacts:config=config/crd/bases
	bin/controller-gen rbac:roleName=sluice-manager paths=./controllers paths=./internal/operator/... output:rbac:artifacts:config=config/rbac
	hack/chart.sh
	$(LIKE_TESTS) go -C $(TEST_PROVIDER) run ./internal/testprovider/generate internal/testprovider

.PHONY: bench-crossplane
bench-crossplane: ## Create 6,000 Upjet resources with and without Sluice. Takes over an hour.
	$(WITH_CONTROL_PLANE) $(LIKE_IMAGE) go -C $(TEST_PROVIDER) test . -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 3h $(ARGS)

.PHONY: verify
verify: generate ## Fail if a generated file or a go.mod is stale. Needs a clean work tree.
	for module in $(MODULES) hack/tools; do go -C $$module mod tidy -diff; done
	@stale=$$(git status --porcelain); [[ -z $$stale ]] || { printf 'Run make generate and commit:\n%s\n' "$$stale"; exit 1; }

##@ Deploy (to the cluster of your kubeconfig)

# The operator's image.
IMG ?= sluice:dev
CONTAINER_TOOL ?= docker
KUBECTL ?= kubectl
# The folder of config/ to deploy: default, or certmanager.
OVERLAY ?= default

.PHONY: install
install: ## Install the CRDs and the ready-made roles, which is all that policies need.
	$(KUBECTL) apply --kustomize config/crd
	$(KUBECTL) apply --kustomize config/roles

.PHONY: uninstall
uninstall: ## Remove the CRDs, and with them every policy, and the ready-made roles.
	$(KUBECTL) delete --ignore-not-found --kustomize config/crd
	$(KUBECTL) delete --ignore-not-found --kustomize config/roles

.PHONY: deploy
deploy: build-installer ## Install the whole of Sluice, with the image IMG.
	$(KUBECTL) apply --filename dist/install.yaml

.PHONY: undeploy
undeploy: ## Remove the operator and its webhook. Policies stay in force.
	$(KUBECTL) delete --ignore-not-found --kustomize config/operator

.PHONY: run
run: ## Run the operator on this machine, without the webhook.
	go run ./cmd/manager --webhook-bind-address=0 --health-probe-bind-address=0 $(ARGS)

.PHONY: docker-build
docker-build: ## Build the image IMG.
	$(CONTAINER_TOOL) build --tag $(IMG) .

.PHONY: build-installer
build-installer: bin/kustomize ## Write the whole of Sluice, with the image IMG, to dist/install.yaml.
	mkdir -p dist/installer
	echo 'resources: [../../config/$(OVERLAY)]' >dist/installer/kustomization.yaml
	cd dist/installer && ../../bin/kustomize edit set image sluice=$(IMG)
	bin/kustomize build dist/installer --output dist/install.yaml

##@ Release

# The systems that make dist builds the plugin for, such as linux/amd64 darwin/arm64.
PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)

.PHONY: dist
dist: build-installer ## Pack the last commit, for the image IMG, into dist/release.
	hack/dist.sh $(IMG) $(PLATFORMS)

.PHONY: test-install
test-install: dist bin/krew ## Install the last commit from git and from that package, outside the checkout, and use it.
	for module in $(PUBLISHED); do go -C $$module mod download; done
	$(WITH_CONTROL_PLANE) $(LIKE_IMAGE) go test -count 1 $(TEST_FLAGS) -tags install ./test/packaging/install

.PHONY: apidiff
apidiff: bin/apidiff ## Fail if the Go API breaks users of the commit BASE, or its stored-object fixtures were edited.
	$(LIKE_IMAGE) hack/apidiff.sh "$(BASE)" $(PUBLISHED)
	hack/fixtures.sh "$(BASE)"

.PHONY: lint-workflows
lint-workflows: ## Check the GitHub Actions workflows.
	actionlint=$$(hack/conda-tool.sh actionlint); "$$actionlint"

# Tools, at the versions that hack/tools/go.mod pins.
bin/controller-gen: PACKAGE := sigs.k8s.io/controller-tools/cmd/controller-gen
bin/kustomize: PACKAGE := sigs.k8s.io/kustomize/kustomize/v5
bin/benchstat: PACKAGE := golang.org/x/perf/cmd/benchstat
bin/apidiff: PACKAGE := golang.org/x/exp/cmd/apidiff
bin/controller-gen bin/kustomize bin/benchstat bin/apidiff: hack/tools/go.mod
	$(LIKE_IMAGE) go -C hack/tools build -o ../../$@ $(PACKAGE) && touch $@

# Pinned apart: in hack/tools they would move the Kubernetes libraries under controller-gen.
bin/kubebuilder:
	$(LIKE_IMAGE) GOBIN="$(CURDIR)/bin" go install sigs.k8s.io/kubebuilder/v4@v4.16.0

bin/krew:
	$(LIKE_IMAGE) GOBIN="$(CURDIR)/bin" go install sigs.k8s.io/krew/cmd/krew@v0.4.3

bin/terraform:
	hack/terraform.sh
