version: v2
modules:
  - path: proto
  - path: clients/karmada/internal/proto
lint:
  use:
    - STANDARD
    - COMMENTS
breaking:
  use:
    - FILE
