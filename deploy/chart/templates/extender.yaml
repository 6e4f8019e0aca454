{{- if and .Values.placing.enabled (not .Values.placing.secondScheduler) }}
{{- $named := list $ "headroom-extender" }}
{{- $role := "node-role.kubernetes.io/control-plane" }}
# An extender beside each of the cluster's own schedulers, on the control plane's loopback. Give them a file of deploy/scheduler.
{{ include "headroom.account" $named }}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {apiGroups: [headroom.dev], resources: [forecasts], verbs: [get]}
---
{{ include "headroom.role" $named }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [headroom-pause], verbs: [list, watch]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: headroom-extender}
  template:
    {{- $where := dict "nodeSelector" (dict $role "") "tolerations" (list (dict "key" $role "operator" "Exists")) }}
    {{- include "headroom.pod" (append $named $where) | nindent 4 }}
      priorityClassName: system-cluster-critical
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      containers:
        - {{ include "headroom.extender" (list $ "127.0.0.1") | indent 10 | trim }}
      volumes:
        - {{ include "headroom.clientVolume" . | indent 10 | trim }}
{{- end }}
