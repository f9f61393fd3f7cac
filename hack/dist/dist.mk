# What is published: the manager's image, the Cluster API Operator's artifact and the release archive.

PUBLISH := bin/vesper-publish --folder out
DIST := out/dist/vesper-$(VERSION)
ARCHIVE := vesper-$(VERSION).tar.gz
IMAGE_ARCHES = $(patsubst linux/%,%,$(filter linux/%,$(PLATFORMS)))

# $(call dist_build,FILE,FOLDER) builds the program in FOLDER for the shell's $platform.
dist_build = $(PROGRESS) "Building $(notdir $(1)) for $$platform" sh -c 'cd "$$0" && exec "$$@"' $(2) \
	env GOOS=$${platform%/*} GOARCH=$${platform\#*/} $(DIST_BUILD) -ldflags '$(GO_LDFLAGS)' -o "$$PWD/$(1)" .

.PHONY: version image push dist bin/vesper-publish need-image need-image-name need-registry

version: ## Print the version
	@echo $(VERSION)

bin/vesper-publish:
	@$(PROGRESS) "Building $@" go build -C hack/publish -ldflags '-s -w' -o ../../$@ .

need-image-name: bin/vesper-publish
	@$(PUBLISH) check --name-only '$(IMAGE)'
need-image:
	@[ '$(origin IMAGE)' != file ] || { echo "Say where to push, as in: make push IMAGE=registry.example.com/vesper:$(VERSION)" >&2; exit 1; }
need-registry: need-image bin/vesper-publish
	@$(PUBLISH) check $(PUSH_FLAGS) "$$IMAGE"

image: bin/vesper-publish ## Build the manager's image in out/image/, with no Docker
	@for arch in $(IMAGE_ARCHES); do \
		platform=linux/$$arch; \
		$(call dist_build,out/managers/$$arch/manager,.) || exit; \
		$(call dist_build,out/managers/$$arch/vesper-backup,cmd/vesper-backup) || exit; \
	done
	@rm -rf out/image
	@$(PUBLISH) build --version $(VERSION) $(foreach arch,$(IMAGE_ARCHES),--programs $(arch)=out/managers/$(arch))

push: need-registry image release ## Push the image to IMAGE, with the Cluster API Operator's artifact
	@$(PUBLISH) push $(PUSH_FLAGS) "$$IMAGE"

dist: need-image-name image release ## Build the release archive in out/dist/
	@rm -rf $(DIST) $(DIST).* && mkdir -p $(DIST)/infrastructure-vsphere $(DIST)/monitoring
	@cp -R LICENSE README.md CHANGELOG.md docs out/image out/configure.sh $(DIST)/
	@cp config/monitoring/*.* $(DIST)/monitoring/
	@cp -R $(REPOSITORY) $(DIST)/infrastructure-vsphere/
	@for platform in $(PLATFORMS); do \
		programs=$(DIST)/bin/$${platform%/*}-$${platform#*/}; \
		$(call dist_build,$$programs/vesper,cmd/vesper) || exit; \
		$(call dist_build,$$programs/vesper-backup,cmd/vesper-backup) || exit; \
		$(call dist_build,$$programs/vesper-publish,hack/publish) || exit; \
	done
	@cd $(DIST) && sums=$$(find * -type f | sort | xargs sha256sum) && echo "$$sums" > SHA256SUMS
	@cd $(dir $(DIST)) && $(TAR) --owner=0 --group=0 --mode=u=rwX,go=rX --remove-files -czf $(ARCHIVE) $(notdir $(DIST))
	@cd $(dir $(DIST)) && sha256sum $(ARCHIVE) > $(ARCHIVE).sha256
	@echo "Wrote $(DIST).tar.gz and $(DIST).tar.gz.sha256"
