version: "2"

run:
  build-tags: [guest, traces]

formatters:
  enable: [gci, gofumpt, goimports]
  settings:
    gci:
      sections: [standard, default, prefix(headroom.dev/headroom)]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - godot
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets: [std-error-handling]
  settings:
    gocyclo:
      min-complexity: 15
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Each folder's rule denies the whole project, then allows the folders that docs/contributing.md lists for it.
      rules:
        everywhere:
          list-mode: lax
          deny:
            - {pkg: k8s.io/kubernetes, desc: it cannot be imported without replace lines}
            - {pkg: github.com/pkg/errors, desc: use errors and fmt}
        proto-and-deploy:
          list-mode: lax
          files: ["${base-path}/proto/**", "${base-path}/deploy/**"]
          deny: [{pkg: headroom.dev/headroom, desc: proto and deploy import nothing of the project}]
        predictor:
          list-mode: lax
          files: ["${base-path}/predictor/**", "!$test"]
          allow: [headroom.dev/headroom/predictor]
          deny:
            - {pkg: headroom.dev/headroom, desc: predictor imports nothing of the project}
            - {pkg: os, desc: predictor does no I/O}
            - {pkg: net, desc: predictor does no I/O}
            - {pkg: google.golang.org/grpc, desc: predictor does no I/O}
            - {pkg: k8s.io/client-go, desc: predictor does no I/O}
        storage:
          list-mode: lax
          files: ["${base-path}/storage/**"]
          allow:
            - headroom.dev/headroom/storage
            - headroom.dev/headroom/predictor/units
            - headroom.dev/headroom/predictor/series
            - headroom.dev/headroom/predictor/recycle
            - headroom.dev/headroom/internal/backupfile
            - headroom.dev/headroom/internal/gctune
          deny: [{pkg: headroom.dev/headroom, desc: "storage imports only units, series, recycle, backupfile and gctune"}]
        server:
          list-mode: lax
          files: ["${base-path}/server/**"]
          allow:
            - headroom.dev/headroom/server
            - headroom.dev/headroom/proto
            - headroom.dev/headroom/predictor
            - headroom.dev/headroom/storage
            - headroom.dev/headroom/internal
            - headroom.dev/headroom/deploy/api
          deny: [{pkg: headroom.dev/headroom, desc: the server imports no client}]
        clients:
          list-mode: lax
          files: ["${base-path}/clients/**"]
          allow:
            - headroom.dev/headroom/clients
            - headroom.dev/headroom/proto
            - headroom.dev/headroom/predictor
            - headroom.dev/headroom/internal
            - headroom.dev/headroom/deploy/api
            - headroom.dev/headroom/server/servertest
          deny: [{pkg: headroom.dev/headroom, desc: clients reach the server through its API only}]
        cli-libraries:
          list-mode: lax
          files:
            - "${base-path}/clients/cli/internal/{usagefile,backfill,manifest,clusterfile,assess,backtest,simulate,fitplan,patches,doctor,fleet,tunnel,democluster}/**"
          deny:
            - {pkg: github.com/spf13/cobra, desc: flags belong to the packages of commands}
            - {pkg: headroom.dev/headroom/clients/cli/internal/connect, desc: flags belong to the packages of commands}
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**"]
          allow:
            - headroom.dev/headroom/internal
            - headroom.dev/headroom/proto
            - headroom.dev/headroom/predictor
          deny: [{pkg: headroom.dev/headroom, desc: internal imports only proto and predictor}]
