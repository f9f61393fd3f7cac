version: "2"

run:
  timeout: 20m

linters:
  default: standard
  enable:
  - bodyclose
  - containedctx
  - copyloopvar
  - errchkjson
  - errorlint
  - forcetypeassert
  - funlen
  - ginkgolinter
  - gocritic
  - gocyclo
  - gosec
  - misspell
  - noctx
  - nolintlint
  - revive
  - unconvert
  - unparam
  - usestdlibvars
  settings:
    funlen:
      lines: 50
      statements: -1
    gocyclo:
      min-complexity: 16
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist:
      - github.com/onsi/ginkgo/v2
      - github.com/onsi/gomega
  exclusions:
    rules:
    # Ginkgo and Gomega are written for it.
    - path: _test\.go
      linters: [revive]
      text: dot-imports
    # A table is as long as its cases.
    - path: _test\.go
      linters: [funlen]
    # conversion-gen prescribes these names.
    - path: ^apis/v1beta1/conversion_
      linters: [revive, staticcheck]
      text: Convert_
    # Serving v1beta1 takes Cluster API's types for it.
    - path: ^(apis|internal/loop|internal/manifest|test/integration|test/sandbox/capv)/
      linters: [staticcheck]
      text: when support for v1beta1 will be dropped
    # The sandbox exists to run the programs in bin/, on files that it names itself.
    - path: ^test/sandbox/
      linters: [gosec]
      text: G204|G304

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
