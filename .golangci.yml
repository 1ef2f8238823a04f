version: "2"
run:
  build-tags: [install, adoption, image]
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - ginkgolinter
    - gocyclo
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
    depguard:
      rules:
        api:
          files: ["**/api/v1alpha1/*.go", "!**/examples/**", "!**/contrib/**", "!$test"]
          allow: [$gostd, k8s.io/apimachinery]
        limiter:
          files: ["**/internal/limiter/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/go-logr/logr
            - k8s.io/client-go/util/workqueue
            - golang.org/x/time/rate
            - github.com/sluice/sluice/internal/limiter/
        limiter-parts:
          files: ["**/internal/limiter/*/*.go", "!$test"]
          allow: [$gostd, golang.org/x/time/rate, github.com/sluice/sluice/internal/limiter/]
        policy:
          files: ["**/internal/policy/**", "!$test"]
          allow: [$gostd, k8s.io/apimachinery, sigs.k8s.io/json, github.com/robfig/cron/v3, github.com/sluice/sluice/api]
        rules:
          files: ["**/internal/enforcement/**", "**/internal/objectstore/**", "**/internal/reports/**", "**/internal/shares/**", "!$test"]
          list-mode: lax
          deny: &ours
            - {pkg: github.com/sluice/sluice, desc: see the packages in docs/reference/architecture.md}
          allow:
            - github.com/sluice/sluice/api
            - github.com/sluice/sluice/internal/policy
        host:
          files: ["**/internal/host/**", "**/pkg/sluice/*.go", "**/pkg/sluicequeue/*.go", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/sluice/sluice/api
            - github.com/sluice/sluice/internal/enforcement
            - github.com/sluice/sluice/internal/host
            - github.com/sluice/sluice/internal/limiter
            - github.com/sluice/sluice/internal/objectstore
            - github.com/sluice/sluice/internal/policy
            - github.com/sluice/sluice/internal/rbac
            - github.com/sluice/sluice/internal/reports
            - github.com/sluice/sluice/internal/shares
            - github.com/sluice/sluice/internal/wallclock
        client-go-alone:
          files:
            - "**/pkg/sluicequeue/*.go"
            - "**/internal/host/agent/*.go"
            - "**/internal/host/apilimit/*.go"
            - "**/internal/host/apimeter/*.go"
            - "**/internal/host/metrics/*.go"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: importing it takes client-go's set-once hooks from a host of pkg/sluicequeue}
        sluicetest:
          files: ["**/pkg/sluicetest/*.go", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/sluice/sluice/api
            - github.com/sluice/sluice/config/crd
            - github.com/sluice/sluice/internal/enforcement
            - github.com/sluice/sluice/internal/host/agents
            - github.com/sluice/sluice/internal/policy
            - github.com/sluice/sluice/pkg/sluice
        operator:
          files: ["**/cmd/manager/*.go", "**/controllers/*.go", "**/internal/operator/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/sluice/sluice/api
            - github.com/sluice/sluice/controllers
            - github.com/sluice/sluice/internal/enforcement
            - github.com/sluice/sluice/internal/objectstore
            - github.com/sluice/sluice/internal/operator
            - github.com/sluice/sluice/internal/policy
            - github.com/sluice/sluice/internal/reports
            - github.com/sluice/sluice/internal/shares
            - github.com/sluice/sluice/internal/wallclock
        plugin:
          files: ["**/cmd/kubectl-sluice/*.go", "**/internal/cli/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/sluice/sluice/api
            - github.com/sluice/sluice/internal/cli
            - github.com/sluice/sluice/internal/enforcement
            - github.com/sluice/sluice/internal/policy
            - github.com/sluice/sluice/internal/reports
            - github.com/sluice/sluice/internal/rbac
        adopters:
          files: ["**/contrib/**", "**/examples/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/sluice/sluice/api
            - github.com/sluice/sluice/contrib
            - github.com/sluice/sluice/examples
            - github.com/sluice/sluice/pkg
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sluice/sluice]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
