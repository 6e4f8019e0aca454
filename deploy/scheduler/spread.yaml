# For kube-scheduler's --config: the cluster's own scheduler evens out the nodes' forecast peaks.
# It needs the chart's placing.enabled=true and placing.secondScheduler=false. The kubeconfig is where kubeadm puts it.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
profiles:
  - schedulerName: default-scheduler
    plugins:
      score:
        # It would balance requests, which say little of use.
        disabled: [{name: NodeResourcesBalancedAllocation}]
        # What a pod prefers outweighs the forecast, whose range is 5 x 100.
        enabled: [{name: TaintToleration, weight: 9}, {name: NodeAffinity, weight: 6}, {name: InterPodAffinity, weight: 6}]
# The scheduler samples nodes before it calls the extender, and looks for no more if those are all refused.
percentageOfNodesToScore: 100
extenders:
  - urlPrefix: http://127.0.0.1:9473/spread
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    # The extender only notes the node. The scheduler binds, as long as the extender is ignorable.
    bindVerb: bind
    ignorable: true
    nodeCacheCapable: true
    httpTimeout: 1s
    weight: 5
