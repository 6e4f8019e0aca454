# With the defaults, Headroom only observes.
# "make reference" writes docs/reference/chart-values.md from the comments in this file.

image:
  # Required: the repository to which you pushed the image that "make image" or the Dockerfile builds. One with a digest gets no tag.
  repository: ""
  # The image's tag. If empty, the chart's appVersion.
  tag: ""
  # When the kubelet pulls the image.
  pullPolicy: IfNotPresent
  # The names of Secrets with credentials for the registry.
  pullSecrets: []

lending:
  # Lets agents lend on the nodes that a share plan selects.
  enabled: false

fitting:
  # Fits requests in the namespaces that opt in: those of new pods, or in place. It needs no extender and no second scheduler.
  enabled: false

placing:
  # Runs the extender. It also turns fitting on.
  enabled: false
  # Runs the schedulers headroom-spread and headroom-pack. If false, the extender runs beside the cluster's own scheduler.
  secondScheduler: true
  # The second scheduler's image. If empty, the Kubernetes project's image for the cluster's version at the last install or upgrade.
  schedulerImage: ""

repacking:
  # Carries out the Repacks that people create.
  enabled: false
  # Lets the controller create Repacks too.
  automatic: false

# One price list for the server, the controller and the commands. docs/reference/savings.md describes it.
pricing:
  # The name of the prices' currency, such as USD.
  currency: ""
  # The period that a price is for: hour or month.
  period: hour
  # Prices by node name, "TYPE/CAPACITY-TYPE" or instance type, by "cpu", "memory" and "gpu", or "*" for all other nodes. With none, no answer has money.
  prices: {}

teams:
  # Lets whoever may view a namespace see its workloads, advice and savings.
  enabled: true
  # The groups that may forward the server's ports, which "kubectl headroom" needs. That alone lets them read nothing.
  groups: []

# Experimental, and only for the cluster that hosts Karmada. docs/guides/karmada.md describes these.
karmada:
  # Experimental: runs the estimator and the fleet controller.
  enabled: false
  # A Secret whose key "kubeconfig" names Karmada's API server.
  kubeconfigSecret: ""
  # A Secret with tls.crt and tls.key for headroom-karmada.NAMESPACE.svc, and the ca.crt of Karmada's scheduler.
  tlsSecret: ""
  # How long work may wait in one cluster before it moves to another.
  strandedAfter: 10m
  # Moves work from a member that is out of reach, although it may then run twice.
  leaveUnreachable: false
  # The number of replicas. All of them answer Karmada's scheduler, and only the leader labels clusters and moves work.
  replicas: 1
  # More flags for "headroom karmada".
  extraArgs: []
  # The requests and limits of each replica.
  resources:
    requests: {cpu: 50m, memory: 128Mi}

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for headroom-server.NAMESPACE.svc. If empty, the issuer makes and renews one.
  existingSecret: ""
  # A ConfigMap with the ca.crt of that Secret. It keeps the key from the nodes that run only clients.
  existingCAConfigMap: ""

monitoring:
  # Makes PodMonitors, for the Prometheus Operator, and a token that may only read. An extender on the control plane's loopback is not scraped.
  enabled: false
  # Labels for the PodMonitors.
  labels: {}

# The node selector of all pods that are not in a DaemonSet.
nodeSelector: {}
# The tolerations of all pods that are not in a DaemonSet.
tolerations: []
# The affinity of all pods that are not in a DaemonSet.
affinity: {}
# Who chooses the user of all pods but the agent, and the group of the server's volume. With "chart" both are 65532. With "platform" the
# cluster has to assign them, as OpenShift does. "auto" is "platform" if the cluster has OpenShift's API.
userChosenBy: auto

server:
  # The number of servers. Clients write to all of them, and read from one.
  replicas: 1
  storage:
    # The size of each server's volume. Kubernetes refuses a change after the install, so to grow a volume, edit its claim.
    size: 10Gi
    # The volume's StorageClass. If empty, the cluster's default. Kubernetes refuses a change after the install.
    className: ""
  # Refuses changes to share plans through the API and the dashboard, for teams that keep the plans in git.
  readOnlyPlans: false
  # More flags for "headroom serve".
  extraArgs: []
  # Secrets with files that extraArgs name. Each is mounted at /etc/headroom/secrets/NAME.
  extraSecrets: []
  # The server's requests and limits. Give a large server a memory limit, from which it sets GOMEMLIMIT.
  resources:
    requests: {cpu: 100m, memory: 256Mi}

agent:
  # Runs an agent on each node. If false, the server observes through metrics-server, and nothing can be lent.
  enabled: true
  # The kubelet's root folder on the nodes. Only lending reads it.
  kubeletDir: /var/lib/kubelet
  # Limits the nodes that run an agent. If empty, all Linux nodes do.
  nodeSelector: {}
  # The agent's tolerations.
  tolerations: [{operator: Exists}]
  # The agent's affinity. By default it avoids EKS Fargate, whose nodes run no DaemonSet.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}]
  # More flags for the agent.
  extraArgs: []
  # The agent's requests and limits. It has no CPU limit, because it must not be throttled when the node is busiest.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}

webhook:
  # The number of the webhook's replicas.
  replicas: 2
  # A ConfigMap with the ca.crt of the client certificate that the API server sends to webhooks, if you have set one up. The webhook then requires it.
  clientCAConfigMap: ""
  # The common name in that certificate.
  clientName: kube-apiserver
  # More flags for "headroom webhook".
  extraArgs: []
  # The webhook's requests and limits.
  resources:
    requests: {cpu: 20m, memory: 64Mi}

extender:
  # More flags for "headroom extender".
  extraArgs: []
  # The extender's requests and limits.
  resources:
    requests: {cpu: 50m, memory: 64Mi}

scheduler:
  # The number of the second scheduler's replicas.
  replicas: 2
  # The second scheduler's requests and limits.
  resources:
    requests: {cpu: 100m, memory: 128Mi}

controller:
  # The number of the controller's replicas. One acts, and the others stand by.
  replicas: 1
  # More flags for "headroom controller".
  extraArgs: []
  # The controller's requests and limits.
  resources:
    requests: {cpu: 20m, memory: 128Mi}

issuer:
  # The requests and limits of the issuer, which keeps the server's certificate unless tls.existingSecret is set.
  resources:
    requests: {cpu: 5m, memory: 32Mi}

drain:
  # How long an uninstall waits for batch pods to end. Give helm a longer --timeout.
  timeout: 4m
