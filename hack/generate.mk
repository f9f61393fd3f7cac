# What is generated, and the check that it is current.

GENERATED := apis config/crd/bases config/rbac/role.yaml docs/kinds internal/cni internal/vpa config/hosted templates go.mod go.sum hack/publish/go.mod hack/publish/go.sum cmd/vesper-backup/go.mod cmd/vesper-backup/go.sum

# Hosted control planes have a role of their own, and all other controllers share the manager's.
MANAGER_PACKAGES := $(patsubst %,./%...,$(filter-out controllers/hosted/,$(sort $(dir $(wildcard controllers/*/*)))))

generate: bin/controller-gen bin/conversion-gen bin/kustomize ## Regenerate conversions, deep copies, CRDs, RBAC, the field tables and the flavours, and tidy go.mod
	bin/conversion-gen --output-file zz_generated.conversion.go ./apis/v1beta1
	bin/controller-gen object crd paths=./apis/... output:crd:dir=config/crd/bases
	bin/controller-gen object paths='{./internal/cni,./internal/vpa}'
	bin/controller-gen rbac:roleName=manager-role $(addprefix paths=,./controllers $(MANAGER_PACKAGES) ./pkg/...) output:rbac:dir=config/rbac
	bin/controller-gen rbac:roleName=hosted-control-plane-role paths=./controllers/hosted/... output:rbac:dir=config/hosted
	go run ./hack/fieldref
	hack/templates.sh
	go mod tidy
	go -C hack/publish mod tidy
	go -C cmd/vesper-backup mod tidy

verify: ## Fail if generated files were out of date
	@before=$$(find $(GENERATED) -type f | sort | xargs cksum) && $(MAKE) --no-print-directory generate && \
		[ "$$before" = "$$(find $(GENERATED) -type f | sort | xargs cksum)" ] || \
		{ echo "Generated files are not current: run make generate, and commit the result."; exit 1; }
