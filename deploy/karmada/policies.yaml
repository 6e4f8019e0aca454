# The fleet controller moves work among these by the label headroom.dev/placement. It touches only work whose policy's name
# starts with "headroom-". They divide replicas: a Duplicated policy would stop running pods the moment a slot closes.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: headroom-deployments}
spec:
  priority: 100
  propagateDeps: true
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      labelSelector:
        matchLabels: {headroom.dev/class: batch}
        matchExpressions: [{key: headroom.dev/placement, operator: DoesNotExist}]
  placement:
    clusterAffinity:
      labelSelector: {matchLabels: {headroom.dev/lending: "true"}}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference: {dynamicWeight: AvailableReplicas}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: headroom-jobs}
spec:
  priority: 100
  propagateDeps: true
  resourceSelectors:
    - apiVersion: batch/v1
      kind: Job
      labelSelector: &borrowing
        matchLabels: {headroom.dev/class: batch}
        matchExpressions: [{key: headroom.dev/placement, operator: DoesNotExist}]
    - {apiVersion: batch/v1, kind: CronJob, labelSelector: *borrowing}
  placement:
    clusterAffinity:
      labelSelector: {matchLabels: {headroom.dev/lending: "true"}}
    # In two clusters, a CronJob would run twice, and so would a Job's indexes.
    spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
---
# No cluster fits, so Karmada removes the Job. It stays here until its pods are confirmed gone.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: headroom-moving}
spec:
  priority: 100
  resourceSelectors:
    - {apiVersion: batch/v1, kind: Job, labelSelector: &moving {matchLabels: {headroom.dev/class: batch, headroom.dev/placement: moving}}}
    - {apiVersion: batch/v1, kind: CronJob, labelSelector: *moving}
  placement:
    clusterAffinity:
      labelSelector: {matchLabels: {headroom.dev/lending: no-cluster-has-this}}
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: headroom-fallback}
spec:
  priority: 100
  propagateDeps: true
  resourceSelectors:
    - {apiVersion: batch/v1, kind: Job, labelSelector: &fallback {matchLabels: {headroom.dev/class: batch, headroom.dev/placement: fallback}}}
    - {apiVersion: batch/v1, kind: CronJob, labelSelector: *fallback}
    - {apiVersion: apps/v1, kind: Deployment, labelSelector: *fallback}
  placement:
    clusterAffinity:
      labelSelector: {matchLabels: {headroom.dev/fallback: "true"}}
    spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]
    # Unlike Divided, this does not wait for free nodes, which a cluster's autoscaler adds only once pods are waiting.
    replicaScheduling: {replicaSchedulingType: Duplicated}
