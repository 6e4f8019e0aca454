# Whoever may view a namespace may see its workloads, their advice and its savings.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "headroom.clusterMetadata" (list $ "headroom-team") | nindent 2 }}
    {{- if .Values.teams.enabled }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - {apiGroups: [headroom.dev], resources: [workloads], verbs: [get]}
---
# This only reaches the server's ports, as every pod can. It gives no token, so the server sees who is calling.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "headroom.metadata" (list $ "headroom-connect") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
    resourceNames:
      {{- range until (int .Values.server.replicas) }}
      - headroom-server-{{ . }}
      {{- end }}
{{- if and .Values.teams.enabled .Values.teams.groups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "headroom.metadata" (list $ "headroom-connect") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: headroom-connect}
subjects:
  {{- range .Values.teams.groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
