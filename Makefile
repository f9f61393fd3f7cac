VERSION := v2.0.0
# IMAGE is the manager's image in the release. Set it to where you push yours; clusterctl needs the registry in the name.
IMAGE ?= localhost/vesper:$(VERSION)
# LABEL is a Ginkgo label filter for `make e2e`.
LABEL ?=
# MACHINES is the size of the fleet in `make bench`, and BYSTANDERS the number of VMs and of Secrets that are not ours.
MACHINES ?= 200
BYSTANDERS ?= 0
# SEED and FAULTS are those of `make chaos`. The seed defaults to the time.
SEED ?= $(shell date +%s)
FAULTS ?= 1000

REPOSITORY := out/infrastructure-vsphere/$(VERSION)
PROGRESS := hack/progress.sh

.DELETE_ON_ERROR:
.DEFAULT_GOAL := help
.PHONY: help build tools release image sandbox demo test race e2e chaos bench generate verify lint clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "%-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

include hack/tools/tools.mk hack/generate.mk

build: ## Build bin/manager and bin/vesper
	@$(PROGRESS) "Building bin/manager" go build -ldflags '-s -w' -o bin/manager .
	@$(PROGRESS) "Building bin/vesper" go build -ldflags '-s -w' -o bin/vesper ./cmd/vesper

tools: $(TOOLS) $(CAPI_REPOSITORIES) ## Build etcd, Kubernetes, Cluster API and the rest into bin/

release: bin/kustomize ## Write a clusterctl repository and its config to out/
	@mkdir -p $(REPOSITORY)
	@bin/kustomize build config/default -o $(REPOSITORY)/built.yaml
	@sed 's|image: vesper$$|image: $(IMAGE)|' $(REPOSITORY)/built.yaml > $(REPOSITORY)/infrastructure-components.yaml
	@rm $(REPOSITORY)/built.yaml
	@cp metadata.yaml templates/*.yaml $(REPOSITORY)/
	@printf 'providers:\n- name: vsphere\n  type: InfrastructureProvider\n  url: |-\n    %s\n' \
		"$$PWD/$(REPOSITORY)/infrastructure-components.yaml" > out/clusterctl.yaml
	@echo "Wrote $(REPOSITORY); use it with clusterctl --config out/clusterctl.yaml"

image: ## Build the manager's image with Docker
	docker build -t $(IMAGE) .

.PHONY: bin/sandbox
bin/sandbox:
	@$(PROGRESS) "Building bin/sandbox" go build -ldflags '-s -w' -o $@ ./test/sandbox/cmd

sandbox: build tools release bin/sandbox ## Start a management cluster and a simulated vCenter, until Ctrl-C
	@exec bin/sandbox up

demo: build tools release bin/sandbox ## Create and delete a cluster in the sandbox
	@exec bin/sandbox demo

# One package at a time: the suites start real API servers. They run programs in bin/, which Go's test cache does not see.
test: build tools release ## Run every test, the end-to-end suite included
	@$(PROGRESS) "Testing" go test -p 1 -count=1 -timeout 60m ./...

# The chaos run fails on a race in a manager's log.
race: tools release ## Run the concurrent packages' tests, and a short chaos run, under the race detector
	@$(PROGRESS) "Testing for races" go test -race -count=1 ./controllers ./internal/vsphere ./pkg/...
	@$(PROGRESS) "Building bin/manager-race" go build -race -o bin/manager-race .
	@VESPER_SANDBOX_MANAGER=manager-race $(PROGRESS) "Chaos under the race detector" go test -count=1 -timeout 20m ./test/chaos -seed 3

chaos: build tools release ## Inject FAULTS faults into a changing fleet, by SEED
	go test -count=1 -timeout 0 -v ./test/chaos -seed $(SEED) -faults $(FAULTS)

e2e: build tools release ## Run the end-to-end specs, or those of LABEL
	go test -count=1 -timeout 60m -v ./test/e2e -ginkgo.v -ginkgo.fail-on-empty -ginkgo.label-filter='$(LABEL)'

bench: build tools release ## Measure the manager with MACHINES machines
	go run ./test/bench -machines $(MACHINES) -bystander-vms $(BYSTANDERS) -bystander-secrets $(BYSTANDERS)

lint: bin/golangci-lint ## Run the type checker and the linters
	go build ./...
	go vet ./...
	@$(PROGRESS) "Linting" bin/golangci-lint run

clean: ## Remove what was built
	rm -rf bin out $(PROGRAMS)/_managers
