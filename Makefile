VERSION := $(shell awk -F '"' '/^var release = / {print $$2}' internal/version/version.go)
# IMAGE is the manager's image in the release. Set it to where you push yours; clusterctl needs the registry in the name.
IMAGE ?= localhost/vesper:$(VERSION)
# PUSH_FLAGS are for `make push`, such as --plain-http.
PUSH_FLAGS ?=
# LABEL is a Ginkgo label filter, and FOCUS a regular expression, for `make integration` and `make e2e`. PROCS is how many specs run at once.
LABEL ?=
FOCUS ?=
PROCS ?= 4
# GINKGO_FLAGS are further flags for them, such as -v or --json-report=out/report.json.
GINKGO_FLAGS ?=
# MACHINES is the size of the fleet in `make bench`, and BYSTANDERS the number of VMs and of Secrets that are not ours.
# STORAGE, which is slow, ordinary or offloaded, makes it compare full clones with fastClone instead.
STORAGE ?=
MACHINES ?= $(if $(STORAGE),50,200)
BYSTANDERS ?= 0
# CLUSTERS is the number of clusters that those machines are dealt out to.
CLUSTERS ?= 1
# SEED and FAULTS are those of `make chaos`. The seed defaults to the time.
SEED ?= $(shell date +%s)
FAULTS ?= 1000
# GUEST_NETWORKS are the cases of `make guest`, GUEST_SUITE is its Debian release, and GUEST_FLAGS are those of test/guest.
GUEST_NETWORKS ?= dhcp static
GUEST_SUITE ?= trixie
GUEST_FLAGS ?=
# PLATFORMS are those of `make dist`, and the image has the Linux ones. DIST_BUILD makes static programs, since the image has no C library.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST_BUILD ?= CGO_ENABLED=0 go build -trimpath
# TAR must be GNU's, which can leave out the builder's user and umask.
TAR ?= tar
# KIND_NAME is the cluster of `make kind`, and KIND_CLUSTERCTL_CONFIG says where its providers come from.
KIND_NAME ?= vesper
KIND_CLUSTERCTL_CONFIG ?= out/clusterctl.yaml

MODULE := github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere
REPOSITORY := out/infrastructure-vsphere/$(VERSION)
GO_LDFLAGS := -s -w -X $(MODULE)/internal/version.release=$(VERSION)
PROGRESS := hack/progress.sh

.DELETE_ON_ERROR:
.DEFAULT_GOAL := help
.PHONY: help build tools release kind smoke sandbox hosting demo unit quick test steps integration e2e scenarios race chaos bench guest generate verify lint clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "%-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

include hack/tools/tools.mk hack/generate.mk hack/dist/dist.mk

build: bin/manager bin/vesper bin/vesper-backup ## Build the manager, vesper and vesper-backup in bin/

.PHONY: bin/manager bin/vesper bin/vesper-backup
bin/manager:
	@$(PROGRESS) "Building $@" go build -ldflags '$(GO_LDFLAGS)' -o $@ .
bin/vesper:
	@$(PROGRESS) "Building $@" go build -ldflags '$(GO_LDFLAGS)' -o $@ ./cmd/vesper
bin/vesper-backup:
	@$(PROGRESS) "Building $@" go build -C cmd/vesper-backup -ldflags '-s -w' -o ../../$@ .

tools: $(TOOLS) $(CAPI_REPOSITORIES) ## Build etcd, Kubernetes, Cluster API and the rest into bin/

release: bin/kustomize ## Write a clusterctl repository and its config to out/
	@mkdir -p $(REPOSITORY)
	@bin/kustomize build config/default -o $(REPOSITORY)/built.yaml
	@sed 's|image: vesper$$|image: $(IMAGE)|' $(REPOSITORY)/built.yaml > $(REPOSITORY)/infrastructure-components.yaml
	@rm $(REPOSITORY)/built.yaml
	@bin/kustomize build config/hosted -o $(REPOSITORY)/hosted-control-plane-role.yaml
	@cp metadata.yaml templates/*.yaml $(REPOSITORY)/
	@sed 's|@VERSION@|$(VERSION)|' hack/dist/configure.sh > out/configure.sh
	@chmod +x out/configure.sh && out/configure.sh > /dev/null
	@echo "Wrote $(REPOSITORY); use it with clusterctl --config out/clusterctl.yaml"

# The specs upgrade from this commit, which is the last release. The sandbox knows its manager by the image's tag.
RELEASED := 4481482
bin/released/manager: | bin/kustomize
	@rm -rf $(@D) && mkdir -p $(@D)/source/bin
	@git archive $(RELEASED) | tar -x -C $(@D)/source
	@ln -s "$(CURDIR)/bin/kustomize" $(@D)/source/bin/
	@$(PROGRESS) "Building $@" $(MAKE) -s -C $(@D)/source -o bin/kustomize build release IMAGE=localhost/vesper:released
	@mv $(@D)/source/out $(@D)/source/bin/manager $(@D)/
	@rm -rf $(@D)/source

# These come first among a target's prerequisites, so that nobody waits for a build to learn what is missing.
.PHONY: need-docker need-vcenter need-qemu
need-docker:
	@command -v docker > /dev/null || { echo "This needs Docker, which is not installed. make sandbox runs without it." >&2; exit 1; }
	@docker version > /dev/null || { echo "This needs Docker, whose engine does not answer. make sandbox runs without it." >&2; exit 1; }
need-vcenter:
	@hack/require.sh docs/get-started/smoke.md VSPHERE_SERVER VSPHERE_USERNAME VSPHERE_PASSWORD VSPHERE_TEMPLATE VSPHERE_NETWORK
need-qemu:
	@hack/guest-needs.sh

# The image is built for the node's platform alone, which is that of Docker's engine.
kind: ENGINE_ARCH = $(shell docker version --format '{{.Server.Arch}}')
kind: need-docker need-image-name release bin/clusterctl ## Create a kind cluster, and install Cluster API and Vesper in it
	@$(MAKE) --no-print-directory image PLATFORMS=linux/$(ENGINE_ARCH)
	@$(PUBLISH) export --arch $(ENGINE_ARCH) '$(IMAGE)' out/kind-image.tar
	@hack/kind.sh '$(KIND_NAME)' '$(IMAGE)' out/kind-image.tar '$(KIND_CLUSTERCTL_CONFIG)' $(CAPI_VERSION)

.PHONY: bin/smoke
bin/smoke:
	@$(PROGRESS) "Building bin/smoke" go build -ldflags '$(GO_LDFLAGS)' -o $@ ./test/smoke

smoke: need-vcenter build tools release bin/smoke ## Try each feature on the vCenter that the environment names, and write a report
	@exec bin/smoke

.PHONY: bin/sandbox
bin/sandbox:
	@$(PROGRESS) "Building bin/sandbox" go build -ldflags '-s -w' -o $@ ./test/sandbox/cmd

# SANDBOX is all that the sandbox runs.
SANDBOX := bin/manager $(addprefix bin/,etcd kube-apiserver kube-controller-manager kubectl clusterctl) $(CAPI_MANAGERS) $(CAPI_REPOSITORIES) release bin/sandbox

sandbox: $(SANDBOX) bin/vesper ## Start a management cluster and a simulated vCenter, until Ctrl-C
	@exec bin/sandbox up

hosting: $(SANDBOX) build tools ## Start a sandbox that also runs hosted control planes, until Ctrl-C
	@exec bin/sandbox hosting

demo: $(SANDBOX) bin/vesper ## Create and delete a cluster in the sandbox
	@exec bin/sandbox demo

# Every package is in one of these lists, or is test/integration or test/e2e. All but the first
# may need the programs in bin/, which Go's test cache does not see.
PACKAGES = $(shell go list ./...)
UNIT_PACKAGES = $(filter-out $(MODULE)/test/% $(MODULE)/controllers%,$(PACKAGES)) $(filter $(MODULE)/test/sandbox/% $(MODULE)/test/docs,$(PACKAGES))
STEP_PACKAGES = $(filter $(MODULE)/controllers%,$(PACKAGES))
SCENARIO_PACKAGES = $(filter-out $(UNIT_PACKAGES) $(STEP_PACKAGES) $(MODULE)/test/integration $(MODULE)/test/e2e,$(PACKAGES))
# make lint runs go vet.
GO_TEST := go test -vet=off
# Each of Ginkgo's processes has a management cluster of its own, and mostly waits for it.
GINKGO = go tool ginkgo --vet=off --procs=$(PROCS) --fail-on-empty --label-filter='$(LABEL)' --focus='$(FOCUS)' $(GINKGO_FLAGS)

# On few cores the tests are bound by CPU, much of which goes to the garbage collectors of compilers and API servers.
unit steps integration e2e scenarios race lint verify: export GOGC = 300
# Each of these has several API servers running, which cost CPU even while they wait.
e2e scenarios: PROCS = 3

unit: ## Run the tests that need no API server
	@$(GO_TEST) $(UNIT_PACKAGES)
	@cd hack/publish && $(GO_TEST) ./...

quick: LABEL = core
quick: unit steps integration e2e ## Run unit, steps, and the specs labelled core

test: unit steps integration e2e scenarios ## Run every test
	@[ -d bin/guest-packages ] || echo "Skipped the tests with real cloud-init and netplan: on Debian, hack/guest-packages.sh unpacks them."

steps: tools ## Run the tests that call the controllers' steps, and those of vesper-backup
	@$(PROGRESS) "Testing the controllers' steps" $(GO_TEST) -count=1 $(STEP_PACKAGES)
	@cd cmd/vesper-backup && $(GO_TEST) -count=1 ./...

integration: build tools release ## Run the integration specs, or those of LABEL or FOCUS
	$(GINKGO) ./test/integration

e2e: build tools release bin/released/manager ## Run the end-to-end specs, or those of LABEL
	$(GINKGO) ./test/e2e

scenarios: build tools release ## Run the tests of the archive, the doctor and the smoke test, and a short chaos run
	@$(PROGRESS) "Testing the scenarios" $(GO_TEST) -p $(PROCS) -count=1 -timeout 30m $(SCENARIO_PACKAGES)

# The chaos run fails on a race in a manager's log. The test that is skipped repeats one that is not, once for each privilege.
race: build tools release ## Run the concurrent packages' tests, and a short chaos run, under the race detector
	@$(PROGRESS) "Testing for races" $(GO_TEST) -race -count=1 -timeout 20m -skip TestEachPrivilegeThatIsAProblemIsNeeded ./controllers/... ./internal/vsphere/... ./pkg/...
	@$(PROGRESS) "Building bin/manager-race" go build -race -ldflags '-s -w' -o bin/manager-race .
	@VESPER_SANDBOX_MANAGER=manager-race $(PROGRESS) "Chaos under the race detector" $(GO_TEST) -count=1 -timeout 20m ./test/chaos -seed 3

chaos: build tools release ## Inject FAULTS faults into a changing fleet, by SEED
	go test -count=1 -timeout 0 -v ./test/chaos -seed $(SEED) -faults $(FAULTS)

bench: build tools release ## Measure the manager with MACHINES machines, or clones on some STORAGE
	go run ./test/bench -storage '$(STORAGE)' -machines $(MACHINES) -clusters $(CLUSTERS) -bystander-vms $(BYSTANDERS) -bystander-secrets $(BYSTANDERS)

.PHONY: hostedbench
hostedbench: build tools release ## Measure a hosted control plane's memory, and its seconds to Ready
	go run ./test/hostedbench

.PHONY: bin/guest
bin/guest:
	@$(PROGRESS) "Building bin/guest" go build -ldflags '-s -w' -o $@ ./test/guest

GUEST_IMAGE := bin/debian-$(GUEST_SUITE)
$(GUEST_IMAGE)/disk.img: hack/guest-image.sh $(NODE_TOOLS)
	@$(PROGRESS) "Building $@" hack/guest-image.sh $(@D) $(GUEST_SUITE)

guest: need-qemu $(GUEST_IMAGE)/disk.img bin/manager bin/vesper-backup tools release bin/guest ## Boot a real Debian worker under QEMU, as root
	@for network in $(GUEST_NETWORKS); do unshare --net bin/guest -image $(GUEST_IMAGE) -network $$network $(GUEST_FLAGS) || exit; done

lint: bin/golangci-lint ## Run the type checker and the linters
	go vet ./...
	go vet -C hack/publish ./...
	go vet -C cmd/vesper-backup ./...
	@$(PROGRESS) "Linting" bin/golangci-lint run
	@cd hack/publish && ../../$(PROGRESS) "Linting hack/publish" ../../bin/golangci-lint run
	@cd cmd/vesper-backup && ../../$(PROGRESS) "Linting vesper-backup" ../../bin/golangci-lint run
	go tool -modfile=hack/tools/actionlint/go.mod actionlint .github/workflows/*.yaml

clean: ## Remove what was built
	rm -rf bin out $(PROGRAMS)/_managers
