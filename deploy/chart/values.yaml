# docs/install.md describes these. With the defaults, Headroom only observes.

image:
  # Required: where you have pushed the image that "make image" or the Dockerfile builds.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

lending:
  # Lets agents lend on the nodes that a share plan selects.
  enabled: false

placing:
  # Runs the extender, and fits requests in the namespaces that opt in.
  enabled: false
  # Runs the schedulers headroom-spread and headroom-pack. If false, the extender runs beside the cluster's own scheduler.
  secondScheduler: true
  # If empty, the Kubernetes project's image of the cluster's version.
  schedulerImage: ""

repacking:
  # Carries out the Repacks that people create.
  enabled: false
  # The controller also creates them.
  automatic: false

# Experimental, and only for the cluster that hosts Karmada. docs/karmada.md describes these.
karmada:
  # Runs the estimator and the fleet controller.
  enabled: false
  # A Secret whose key "kubeconfig" names Karmada's API server.
  kubeconfigSecret: ""
  # A Secret with tls.crt and tls.key for headroom-karmada.NAMESPACE.svc, and the ca.crt of Karmada's scheduler.
  tlsSecret: ""
  # How long work may wait before it moves.
  strandedAfter: 10m
  # Moves work from a member that is out of reach, although it may then run twice.
  leaveUnreachable: false
  # All estimate. One labels and moves.
  replicas: 1
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for headroom-server.NAMESPACE.svc. If empty, the chart makes one.
  existingSecret: ""
  # A ConfigMap with the ca.crt of that Secret. It keeps the key from the nodes that run only clients.
  existingCAConfigMap: ""

monitoring:
  # Makes PodMonitors, for the Prometheus Operator.
  enabled: false
  labels: {}

# These two are for all pods but those of the DaemonSets.
nodeSelector: {}
tolerations: []

server:
  replicas: 1
  # Kubernetes refuses a change to these after the install.
  storage:
    size: 10Gi
    # The cluster's default if empty.
    className: ""
  # For teams that keep share plans in git.
  readOnlyPlans: false
  extraArgs: []
  # Files for extraArgs: each of these Secrets is mounted at /etc/headroom/secrets/NAME.
  extraSecrets: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

agent:
  kubeletDir: /var/lib/kubelet
  nodeSelector: {}
  tolerations: [{operator: Exists}]
  extraArgs: []
  # No CPU limit: it must not be throttled when the node is busiest.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}

webhook:
  replicas: 2
  extraArgs: []
  resources:
    requests: {cpu: 20m, memory: 64Mi}

extender:
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}

scheduler:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}

controller:
  # One acts, and the others stand by.
  replicas: 1
  extraArgs: []
  resources:
    requests: {cpu: 20m, memory: 128Mi}

drain:
  # How long an uninstall waits for batch pods to end. Give helm a longer --timeout.
  timeout: 4m
