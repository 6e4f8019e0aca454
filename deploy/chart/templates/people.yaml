# Bind these roles to people. "kubectl headroom" asks for a token of the account with the same name.
{{ include "headroom.account" (list $ "headroom-viewer") }}
rules:
  - {apiGroups: [headroom.dev], resources: [forecasts], verbs: [get]}
  - {apiGroups: [headroom.dev], resources: [shareplans, repacks], verbs: [get, list, watch]}
---
{{ include "headroom.account" (list $ "headroom-admin") }}
rules:
  - {apiGroups: [headroom.dev], resources: [forecasts], verbs: [get]}
  - {apiGroups: [headroom.dev], resources: [shareplans, repacks], verbs: [get, list, watch]}
  - {apiGroups: [headroom.dev], resources: [samples, assessments, repackproposals, fleetreports, backups, restores, baselines], verbs: [create]}
  - {apiGroups: [headroom.dev], resources: [samples], verbs: [delete]}
  - {apiGroups: [headroom.dev], resources: [exclusions], verbs: [create, delete]}
  {{- if not .Values.server.readOnlyPlans }}
  - {apiGroups: [headroom.dev], resources: [shareplans], verbs: [create, update, patch, delete]}
  {{- end }}
{{- range $name := list "headroom-viewer" "headroom-admin" }}
---
# What "kubectl headroom" needs, for a person who is no administrator of the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "headroom.metadata" (list $ $name) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [headroom-summary, headroom-prices], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [{{ $name }}], verbs: [create]}
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
    resourceNames:
      {{- range until (int $.Values.server.replicas) }}
      - headroom-server-{{ . }}
      {{- end }}
{{- end }}
---
# Whoever may view a namespace may see why its workloads are fitted as they are.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "headroom.clusterMetadata" (list $ "headroom-fit-records") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [headroom.dev], resources: [fitrecords], verbs: [get, list, watch]}
