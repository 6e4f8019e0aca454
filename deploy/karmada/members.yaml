# What they may do in each member, which is only to read. Karmada copies the role and its binding there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: headroom-fleet}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {apiGroups: [headroom.dev], resources: [shareplans], verbs: [list, watch]}
  # To confirm that they are gone.
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
  # The rest is for "headroom fleet".
  - {apiGroups: [""], resources: [configmaps], resourceNames: [headroom-summary, headroom-pause], verbs: [get]}
  - {apiGroups: [""], resources: [namespaces, resourcequotas, persistentvolumeclaims, persistentvolumes], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: headroom-fleet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headroom-fleet}
subjects: [{kind: ServiceAccount, name: headroom-karmada, namespace: headroom}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: headroom-fleet}
spec:
  resourceSelectors:
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: headroom-fleet}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, name: headroom-fleet}
  placement: {}
