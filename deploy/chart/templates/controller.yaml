{{- $named := list $ "headroom-controller" }}
{{- if and .Values.repacking.automatic (not .Values.repacking.enabled) }}
{{- fail "repacking.automatic needs repacking.enabled" }}
{{- end }}
# "headroom repack --apply" needs the same rights.
{{ include "headroom.account" $named }}
rules:
  - {apiGroups: [""], resources: [nodes, pods, namespaces, persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [headroom.dev], resources: [repacks], verbs: [get, list, watch]}
  - {apiGroups: [headroom.dev], resources: [forecasts], verbs: [get]}
  - {apiGroups: [headroom.dev], resources: [repackproposals], verbs: [create]}
  {{- if .Values.repacking.enabled }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  # It deletes only pinned pods that were never bound.
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  - {apiGroups: [headroom.dev], resources: [repacks], verbs: [create, patch, delete]}
  - {apiGroups: [headroom.dev], resources: [repacks/status], verbs: [update]}
  {{- end }}
---
{{ include "headroom.role" $named }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [headroom-pause], verbs: [get, list, watch]}
{{- if .Values.repacking.enabled }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [headroom-controller], verbs: [get, update]}
---
# It is made here so that the controller needs no right to create Leases, and an uninstall removes it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: headroom-controller}
  template:
    {{- include "headroom.pod" (append $named .Values) | nindent 4 }}
      {{- include "headroom.spread" "headroom-controller" | nindent 6 }}
      containers:
        - name: controller
          {{- include "headroom.image" . | nindent 10 }}
          args:
            - controller
            - --http-listen=:9475
            - --propose
            {{- include "headroom.clientArgs" . | nindent 12 }}
            {{- if not .Values.repacking.enabled }}
            - --dry-run
            {{- else if .Values.repacking.automatic }}
            - --repack
            {{- end }}
            {{- range .Values.controller.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports: [{name: http, containerPort: 9475}]
          {{- include "headroom.probes" . | nindent 10 }}
          resources: {{ toJson .Values.controller.resources }}
          {{- include "headroom.unprivileged" . | nindent 10 }}
          volumeMounts: [{{ include "headroom.clientMount" . }}]
      volumes:
        - {{ include "headroom.clientVolume" . | indent 10 | trim }}
{{- include "headroom.budget" (append $named .Values.controller) }}
