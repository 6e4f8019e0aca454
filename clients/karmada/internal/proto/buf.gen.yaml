version: v2
inputs:
  - directory: clients/karmada/internal/proto
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=headroom.dev/headroom
