# What "headroom karmada" and "headroom fleet --karmada" may do in Karmada.
apiVersion: v1
kind: Namespace
metadata:
  name: headroom
  # The members have a namespace of this name already.
  labels: {namespace.karmada.io/skip-auto-propagation: "true"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: headroom-karmada, namespace: headroom}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: headroom-karmada}
rules:
  - {apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [list, watch, patch]}
  # It reads the members as itself, with the rights in members.yaml, and never sees Karmada's own credentials for them.
  - {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], verbs: [get]}
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [get, list, watch, patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch, patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list, watch, patch]}
  # It creates a Job for a CronJob's run that was stranded.
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, patch, create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: headroom-karmada}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headroom-karmada}
subjects: [{kind: ServiceAccount, name: headroom-karmada, namespace: headroom}]
---
# Karmada's proxy also passes on a caller's groups, but only those that are bound to some rule on clusters/proxy.
# No request has this verb, so the groups gain nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: headroom-karmada-groups}
rules:
  - {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], verbs: [nothing]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: headroom-karmada-groups}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headroom-karmada-groups}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts"}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:headroom"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: headroom-karmada, namespace: headroom}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [headroom-pause], verbs: [list, watch]}
  # Karmada's scheduler finds each cluster's estimator by one of these.
  - {apiGroups: [""], resources: [services], verbs: [list, watch, create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [headroom-karmada], verbs: [get, update]}
---
# The replica that holds this labels and moves.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: headroom-karmada, namespace: headroom}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: headroom-karmada, namespace: headroom}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: headroom-karmada}
subjects: [{kind: ServiceAccount, name: headroom-karmada, namespace: headroom}]
