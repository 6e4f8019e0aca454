{{- if and .Values.placing.enabled .Values.placing.secondScheduler }}
{{- $named := list $ "headroom-scheduler" }}
{{- $config := include "headroom.schedulerConfig" . }}
# A second scheduler, for clusters whose first cannot be configured.
{{ include "headroom.account" $named }}
rules:
  - {apiGroups: [headroom.dev], resources: [forecasts], verbs: [get]}
---
{{ include "headroom.role" $named }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [headroom-scheduler], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [headroom-pause], verbs: [list, watch]}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "headroom.clusterMetadata" (list $ (print "headroom-" .)) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects: [{{ include "headroom.subject" $named }}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: kube-system
  {{- include "headroom.clusterMetadata" (list $ "headroom-scheduler-authentication") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{{ include "headroom.subject" $named }}]
---
# The scheduler would make this, and an uninstall would then leave it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
data:
  config.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: headroom-scheduler}
  template:
    metadata:
      labels:
        {{- include "headroom.labels" $named | nindent 8 }}
      annotations:
        # The scheduler reads its configuration only when it starts.
        headroom.dev/config-checksum: {{ sha256sum $config | quote }}
    spec:
      {{- include "headroom.podSpec" (append $named .Values) | nindent 6 }}
      {{- include "headroom.spread" "headroom-scheduler" | nindent 6 }}
      containers:
        - name: scheduler
          {{- $version := regexFind `v\d+\.\d+\.\d+` .Capabilities.KubeVersion.Version }}
          image: {{ .Values.placing.schedulerImage | default (print "registry.k8s.io/kube-scheduler:" $version) | quote }}
          command: [kube-scheduler, --config=/etc/headroom/config.yaml]
          livenessProbe: {httpGet: {path: /healthz, port: 10259, scheme: HTTPS}, initialDelaySeconds: 10, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /healthz, port: 10259, scheme: HTTPS}, periodSeconds: 3, timeoutSeconds: 5}
          resources: {{ toJson .Values.scheduler.resources }}
          {{- include "headroom.unprivileged" . | nindent 10 }}
          volumeMounts: [{name: config, mountPath: /etc/headroom}]
        - {{ include "headroom.extender" (list $ "") | indent 10 | trim }}
      volumes:
        - {name: config, configMap: {name: headroom-scheduler}}
        - {{ include "headroom.clientVolume" . | indent 10 | trim }}
{{- include "headroom.budget" (append $named .Values.scheduler) }}
{{- end }}
