# Every tool is built from a module that is pinned in the go.mod of programs, etcd, konnectivity or lint.
# Keep programs/go.mod's libraries at the root module's versions, so that the two share Go's build cache.

PROGRAMS := hack/tools/programs
PINS := $(PROGRAMS)/go.mod $(PROGRAMS)/go.sum hack/tools/tools.mk
pinned = $(shell awk '$$1 == "$(1)" {print $$2; exit}' $(PROGRAMS)/go.mod)

KUBERNETES_VERSION := $(call pinned,k8s.io/kubernetes)
CAPI_VERSION := $(call pinned,sigs.k8s.io/cluster-api)
CAPI_SOURCE = $$(go -C $(PROGRAMS) mod download sigs.k8s.io/cluster-api && go -C $(PROGRAMS) list -m -f '{{.Dir}}' sigs.k8s.io/cluster-api)

# Without these, the programs call themselves v0.0.0.
stamp = -X $(1).gitVersion=$(2) -X $(1).gitMajor=1 -X $(1).gitMinor=$(word 2,$(subst ., ,$(2)))
TOOL_LDFLAGS := -s -w $(call stamp,k8s.io/component-base/version,$(KUBERNETES_VERSION)) $(call stamp,sigs.k8s.io/cluster-api/version,$(CAPI_VERSION))
build_tool = $(PROGRESS) "Building $@" go build -C $(PROGRAMS) -ldflags '$(TOOL_LDFLAGS)' -o "$(CURDIR)/$@"

package.etcd := go.etcd.io/etcd/server/v3
package.kube-apiserver := k8s.io/kubernetes/cmd/kube-apiserver
package.kube-controller-manager := k8s.io/kubernetes/cmd/kube-controller-manager
package.kube-scheduler := k8s.io/kubernetes/cmd/kube-scheduler
package.kubectl := k8s.io/kubernetes/cmd/kubectl
package.kubeadm := k8s.io/kubernetes/cmd/kubeadm
package.kubelet := k8s.io/kubernetes/cmd/kubelet
package.clusterctl := sigs.k8s.io/cluster-api/cmd/clusterctl
package.kustomize := sigs.k8s.io/kustomize/kustomize/v5
package.controller-gen := sigs.k8s.io/controller-tools/cmd/controller-gen
package.conversion-gen := k8s.io/code-generator/cmd/conversion-gen

PLAIN_TOOLS := $(addprefix bin/,etcd kube-apiserver kube-controller-manager kube-scheduler kubectl clusterctl kustomize controller-gen conversion-gen)
# These run only inside the guest of `make guest`, so `make tools` leaves them out.
NODE_TOOLS := bin/kubeadm bin/kubelet
$(PLAIN_TOOLS) $(NODE_TOOLS): bin/%: $(PINS)
	@$(build_tool) $(package.$*)
	@touch $@

# Cluster API's providers, by their clusterctl label. Each has its manager in bin/ and a repository in bin/providers/.
folder.cluster-api := core
folder.bootstrap-kubeadm := bootstrap/kubeadm
folder.control-plane-kubeadm := controlplane/kubeadm
CAPI_PROVIDERS := cluster-api bootstrap-kubeadm control-plane-kubeadm

# These managers have no flag for the webhook's address, and the sandbox listens on loopback alone.
# So each is built from a copy of its main.go with that one setting added.
CAPI_MANAGERS := $(CAPI_PROVIDERS:%=bin/%-manager)
$(CAPI_MANAGERS): bin/%-manager: $(PINS)
	@mkdir -p $(PROGRAMS)/_managers/$*
	@sed 's/Port: *webhookPort,/Host: "127.0.0.1", &/' "$(CAPI_SOURCE)/$(folder.$*)/main.go" > $(PROGRAMS)/_managers/$*/main.go
	@grep -q 'Host: "127.0.0.1"' $(PROGRAMS)/_managers/$*/main.go
	@$(build_tool) ./_managers/$*
	@touch $@

CAPI_REPOSITORIES := $(CAPI_PROVIDERS:%=bin/providers/%/$(CAPI_VERSION)/components.yaml)
$(CAPI_REPOSITORIES): bin/providers/%/$(CAPI_VERSION)/components.yaml: bin/kustomize
	@rm -rf bin/providers/$* && mkdir -p $(@D)
	@cat "$(CAPI_SOURCE)/metadata.yaml" > $(@D)/metadata.yaml
	@bin/kustomize build "$(CAPI_SOURCE)/$(folder.$*)/config/default" -o $@

ETCD_CLIENTS := bin/etcdctl bin/etcdutl
$(ETCD_CLIENTS): bin/%: hack/tools/etcd/go.mod hack/tools/etcd/go.sum
	@$(PROGRESS) "Building $@" go build -C hack/tools/etcd -ldflags '-s -w' -o "$(CURDIR)/$@" go.etcd.io/etcd/$*/v3
	@touch $@

KONNECTIVITY := bin/proxy-server bin/proxy-agent
$(KONNECTIVITY): bin/proxy-%: hack/tools/konnectivity/go.mod hack/tools/konnectivity/go.sum
	@$(PROGRESS) "Building $@" go build -C hack/tools/konnectivity -ldflags '-s -w' -o "$(CURDIR)/$@" sigs.k8s.io/apiserver-network-proxy/cmd/$*
	@touch $@

TOOLS := $(PLAIN_TOOLS) $(CAPI_MANAGERS) $(ETCD_CLIENTS) $(KONNECTIVITY)

bin/golangci-lint: hack/tools/lint/go.mod hack/tools/lint/go.sum
	@$(PROGRESS) "Building $@" go build -C hack/tools/lint -ldflags '-s -w' -o "$(CURDIR)/$@" github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	@touch $@
