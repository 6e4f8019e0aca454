{{- $named := list $ "headroom-server" }}
{{- $peers := gt (int .Values.server.replicas) 1 }}
{{ include "headroom.account" $named }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # To know the people who have a client certificate.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  # To stop lending on nodes that an autoscaler would remove.
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get]}
  - {apiGroups: [headroom.dev], resources: [shareplans, repacks], verbs: [get, list, watch]}
  - {apiGroups: [headroom.dev], resources: [shareplans/status], verbs: [update]}
  {{- if not .Values.agent.enabled }}
  # To observe through metrics-server.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
  {{- end }}
  {{- if $peers }}
  - {apiGroups: [headroom.dev], resources: [backups], verbs: [create]}
  # To pass deletions on.
  - {apiGroups: [headroom.dev], resources: [samples], verbs: [delete]}
  {{- end }}
  {{- if not .Values.server.readOnlyPlans }}
  - {apiGroups: [headroom.dev], resources: [shareplans], verbs: [create, update, delete]}
  {{- end }}
---
{{ include "headroom.role" $named }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [headroom-summary], verbs: [get, patch]}
---
# The server fills this in, for "headroom fleet".
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "headroom.metadata" (list $ "headroom-summary") | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
spec:
  selector: {app.kubernetes.io/name: headroom-server}
  ports:
    - {name: grpc, port: 9470, targetPort: grpc}
    - {name: http, port: 9471, targetPort: http, appProtocol: https}
---
# Gives each replica a name.
apiVersion: v1
kind: Service
metadata:
  {{- include "headroom.metadata" (list $ "headroom-server-replicas") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: headroom-server}
  ports:
    - {name: grpc, port: 9470, targetPort: grpc}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
  annotations:
    headroom.dev/features: {{ include "headroom.features" . | quote }}
    headroom.dev/observes-through: {{ .Values.agent.enabled | ternary "agents" "metrics-server" }}
spec:
  serviceName: headroom-server-replicas
  replicas: {{ .Values.server.replicas }}
  # In order, a replica that a bad upgrade has broken would block its own rollback.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: headroom-server}
  template:
    {{- include "headroom.pod" (append $named .Values) | nindent 4 }}
      {{- include "headroom.spread" "headroom-server" | nindent 6 }}
      securityContext:
        {{- with include "headroom.userID" . }}
        fsGroup: {{ . }}
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: server
          {{- include "headroom.image" . | nindent 10 }}
          args:
            - serve
            - --data=/data/store
            - --grpc-listen=:9470
            - --http-listen=:9471
            - --tls-cert-file=/etc/headroom/tls/tls.crt
            - --tls-key-file=/etc/headroom/tls/tls.key
            - --kubernetes-auth
            - --plans=kubernetes
            {{- if .Values.agent.enabled }}
            - --poll-interval=0
            {{- end }}
            - --summary-namespace={{ .Release.Namespace }}
            {{- if .Values.server.readOnlyPlans }}
            - --read-only-plans
            {{- end }}
            {{- if $peers }}
            {{- include "headroom.serverArgs" (list $ "peer") | nindent 12 }}
            {{- end }}
            {{- if .Values.pricing.prices }}
            - {{ include "headroom.pricesArg" . }}
            {{- end }}
            {{- range .Values.server.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 9470}
            - {name: http, containerPort: 9471}
          # A large store takes a while to check.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTPS}
            periodSeconds: 3
            timeoutSeconds: 5
          resources: {{ toJson .Values.server.resources }}
          {{- include "headroom.unprivileged" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /etc/headroom/tls, readOnly: true}
            {{- if .Values.pricing.prices }}
            - {{ include "headroom.pricesMount" . }}
            {{- end }}
            {{- if $peers }}
            - {{ include "headroom.clientMount" . }}
            {{- end }}
            {{- range $i, $name := .Values.server.extraSecrets }}
            - {name: secret-{{ $i }}, mountPath: /etc/headroom/secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: tls
          {{- with .Values.tls.existingSecret }}
          secret: {secretName: {{ quote . }}}
          {{- else }}
          # The kubelet holds the pod back until the issuer has written this key.
          secret: {secretName: headroom-server-tls, items: [{key: serving.pem, path: tls.crt}, {key: serving.pem, path: tls.key}]}
          {{- end }}
        {{- if $peers }}
        - {{ include "headroom.clientVolume" . | indent 10 | trim }}
        {{- end }}
        {{- if .Values.pricing.prices }}
        - {{ include "headroom.pricesVolume" . }}
        {{- end }}
        {{- range $i, $name := .Values.server.extraSecrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.server.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.server.storage.size }}}
{{- include "headroom.budget" (append $named .Values.server) }}
