{{- if .Values.monitoring.enabled }}
{{- $named := list $ "headroom-metrics" }}
{{ include "headroom.account" $named }}
rules:
  - {apiGroups: [headroom.dev], resources: [forecasts], verbs: [get]}
---
# A PodMonitor takes a token only from a Secret. Kubernetes fills this in.
apiVersion: v1
kind: Secret
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: headroom-metrics
type: kubernetes.io/service-account-token
{{- range $name, $operator := dict "headroom-server" "In" "headroom-clients" "NotIn" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "headroom.metadata" (list $ $name) | nindent 2 }}
    {{- range $key, $value := $.Values.monitoring.labels }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/part-of: headroom}
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: {{ $operator }}, values: [headroom-server]}
  podMetricsEndpoints:
    - port: http
      {{- if eq $name "headroom-server" }}
      # Its series name the node and the namespace that they are about.
      honorLabels: true
      scheme: https
      authorization:
        credentials: {name: headroom-metrics, key: token}
      tlsConfig:
        serverName: {{ include "headroom.serverName" $ }}
        ca:
          {{- range $kind, $source := include "headroom.ca" $ | fromJson }}
          {{ $kind }}: {name: {{ quote $source }}, key: ca.crt}
          {{- end }}
      {{- else }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
      {{- end }}
{{- end }}
{{- end }}
