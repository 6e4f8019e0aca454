{{- $named := list $ "headroom-controller" }}
{{- if and .Values.repacking.automatic (not .Values.repacking.enabled) }}
{{- fail "repacking.automatic needs repacking.enabled" }}
{{- end }}
{{- $features := list }}
{{- if .Values.lending.enabled }}{{ $features = append $features "lending" }}{{ end }}
{{- if .Values.repacking.enabled }}{{ $features = append $features "repacking" }}{{ end }}
{{- if include "headroom.fits" . }}{{ $features = append $features "fitting" }}{{ end }}
{{- /* Only the controller removes a repack's expired taints. If those kept it from starting, they would stay for ever. */}}
{{- $tolerations := .Values.tolerations | default list }}
{{- if .Values.repacking.enabled }}
{{- range list "held" "emptied" }}
{{- $tolerations = append $tolerations (dict "key" (print "status-taint.cluster-autoscaler.kubernetes.io/headroom-" .) "operator" "Exists" "effect" "NoSchedule") }}
{{- end }}
{{- end }}
# "headroom repack --apply" needs the rights of this ClusterRole and of the Role below.
{{ include "headroom.account" $named }}
rules:
  # To plan.
  - {apiGroups: [""], resources: [nodes, pods, namespaces, resourcequotas, persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [headroom.dev], resources: [repacks], verbs: [get, list, watch]}
  - {apiGroups: [headroom.dev], resources: [forecasts], verbs: [get]}
  - {apiGroups: [headroom.dev], resources: [repackproposals], verbs: [create]}
  {{- if $features }}
  # For annotations, and the marks of repacks. The policy below limits this.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  {{- end }}
  {{- if or .Values.lending.enabled .Values.repacking.enabled }}
  # To replace the waiting pods of a Job that fell back. Some clusters also demand it of a repack that changes a pod's owner. The policy below limits this.
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
  {{- if include "headroom.fits" . }}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  - {apiGroups: [headroom.dev], resources: [fitrecords], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [headroom.dev], resources: [resizes], verbs: [create]}
  # What a resize has to allow for. Owners are read only where an autoscaler's target is an operator's resource.
  - {apiGroups: [""], resources: [limitranges], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get]}
  {{- end }}
  {{- if .Values.lending.enabled }}
  # To have a Job fall back.
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, patch]}
  # To take back what a dead agent has published. A policy in lending.yaml limits this.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
  {{- if .Values.repacking.enabled }}
  # For taints. A policy in repacking.yaml limits this.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  # To nominate a node for a replacement. The policy below limits this.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [headroom.dev], resources: [repacks], verbs: [create, patch, delete]}
  - {apiGroups: [headroom.dev], resources: [repacks/status], verbs: [update]}
  {{- end }}
---
{{ include "headroom.role" $named }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [headroom-pause], verbs: [get, list, watch]}
{{- if $features }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [headroom-controller], verbs: [get, update]}
---
# It is made here so that the controller needs no right to create Leases, and an uninstall removes it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "headroom.metadata" $named | nindent 2 }}
  # "headroom repack --apply" reads this.
  annotations: {headroom.dev/features: {{ join "," $features | quote }}}
---
# RBAC cannot say which pods, or which of their fields.
{{ include "headroom.policy" (list $ "headroom-waiting-pods") }}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE, DELETE]}
  matchConditions:
    - name: from-headroom
      expression: request.userInfo.username == {{ include "headroom.user" $named }}
  validations:
    - expression: |-
        request.operation != 'UPDATE' ||
        {{- include "headroom.changesOnly" (list "spec" "['schedulingGates', 'tolerations']") | nindent 8 }}
      message: Headroom may change only how a pod is scheduled
      reason: Forbidden
    - expression: |-
        request.?subResource.orValue('') != 'status' || !has(oldObject.spec.nodeName) &&
        {{- include "headroom.changesOnly" (list "status" "['nominatedNodeName']") | nindent 8 }}
      message: Headroom may only nominate a node for a pod that has none
      reason: Forbidden
    - expression: |-
        request.operation != 'DELETE' || !has(oldObject.spec.nodeName) || oldObject.status.?phase.orValue('') == 'Pending' &&
        {{- include "headroom.isBatch" "oldObject" | nindent 8 }}
      message: Headroom may delete only pods that have no node, and batch pods that have not started
      reason: Forbidden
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
    {{- include "headroom.pod" (append $named (dict "nodeSelector" .Values.nodeSelector "tolerations" $tolerations "affinity" .Values.affinity)) | nindent 4 }}
      {{- include "headroom.spread" "headroom-controller" | nindent 6 }}
      containers:
        - name: controller
          {{- include "headroom.image" . | nindent 10 }}
          args:
            - controller
            - --http-listen=:9475
            - --propose
            {{- include "headroom.clientArgs" . | nindent 12 }}
            - --features={{ join "," $features }}
            {{- if not $features }}
            - --dry-run
            {{- else if .Values.repacking.automatic }}
            - --repack
            {{- end }}
            {{- if .Values.pricing.prices }}
            - {{ include "headroom.pricesArg" . }}
            {{- end }}
            {{- range .Values.controller.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports: [{name: http, containerPort: 9475}]
          {{- include "headroom.probes" . | nindent 10 }}
          resources: {{ toJson .Values.controller.resources }}
          {{- include "headroom.unprivileged" . | nindent 10 }}
          volumeMounts:
            - {{ include "headroom.clientMount" . }}
            {{- if .Values.pricing.prices }}
            - {{ include "headroom.pricesMount" . }}
            {{- end }}
      volumes:
        - {{ include "headroom.clientVolume" . | indent 10 | trim }}
        {{- if .Values.pricing.prices }}
        - {{ include "headroom.pricesVolume" . }}
        {{- end }}
{{- include "headroom.budget" (append $named .Values.controller) }}
