{{/* Takes (list $ NAME VALUES), of which the last has nodeSelector, tolerations and affinity. The pod's spec goes on after it. */}}
{{- define "headroom.pod" -}}
{{- $named := slice . 0 2 -}}
metadata:
  labels:
    {{- include "headroom.labels" $named | nindent 4 }}
  {{- if and (first .).Values.pricing.prices (has (last $named) (list "headroom-server" "headroom-controller")) }}
  # These read the prices as they start, so a changed list has to restart them.
  annotations: {headroom.dev/prices: {{ include "headroom.prices" (first .) | sha256sum | quote }}}
  {{- end }}
spec:
  {{- include "headroom.podSpec" . | nindent 2 }}
{{- end }}

{{- define "headroom.podSpec" -}}
serviceAccountName: {{ index . 1 }}
automountServiceAccountToken: true
enableServiceLinks: false
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") ((last .).nodeSelector | default dict) | toJson }}
tolerations: {{ (last .).tolerations | default list | toJson }}
{{- with (last .).affinity }}
affinity: {{ toJson . }}
{{- end }}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a name. */}}
{{- define "headroom.spread" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app.kubernetes.io/name: {{ . }}}
{{- end }}

{{/* The rest take $. */}}

{{- define "headroom.image" -}}
{{- $repository := required "set image.repository to where you have pushed Headroom's image; see docs/guides/install.md" .Values.image.repository -}}
image: {{ contains "@" $repository | ternary $repository (printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion)) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Not empty on OpenShift. */}}
{{- define "headroom.openShift" -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end -}}
{{- end }}

{{/* The ID of the user and of the volume's group, or nothing if the platform assigns them. OpenShift refuses any but its own. */}}
{{- define "headroom.userID" -}}
{{- $auto := empty (include "headroom.openShift" .) | ternary "chart" "platform" -}}
{{- if eq (eq .Values.userChosenBy "auto" | ternary $auto .Values.userChosenBy) "chart" }}65532{{ end -}}
{{- end }}

{{- define "headroom.unprivileged" -}}
securityContext:
  runAsNonRoot: true
  {{- with include "headroom.userID" . }}
  runAsUser: {{ . }}
  {{- end }}
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "headroom.probes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 3
  timeoutSeconds: 5
{{- end }}

{{- define "headroom.serverName" -}}
headroom-server.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "headroom.clientArgs" -}}
- --namespace={{ .Release.Namespace }}
{{ include "headroom.serverArgs" (list $ "server") }}
{{- end }}

{{/* Takes (list $ FLAG). Clients write to every replica, and replicas catch up from each, so they get the address of each. */}}
{{- define "headroom.serverArgs" -}}
{{- $root := first . -}}
{{- $flag := last . -}}
{{- range until (int $root.Values.server.replicas) -}}
- --{{ $flag }}=headroom-server-{{ . }}.headroom-server-replicas.{{ $root.Release.Namespace }}.svc:9470
{{ end -}}
- --{{ $flag }}-name={{ include "headroom.serverName" $root }}
- --{{ $flag }}-ca-file=/var/run/headroom/ca.crt
- --{{ $flag }}-token-file=/var/run/headroom/token
{{- end }}

{{- define "headroom.clientMount" -}}
{name: server, mountPath: /var/run/headroom, readOnly: true}
{{- end }}

{{/* The token's audience makes it useless at the API server. */}}
{{- define "headroom.clientVolume" -}}
name: server
projected:
  sources:
    - serviceAccountToken: {path: token, audience: headroom, expirationSeconds: 3600}
    {{- range $kind, $name := include "headroom.ca" . | fromJson }}
    - {{ $kind }}: {name: {{ quote $name }}, items: [{key: ca.crt, path: ca.crt}]}
    {{- end }}
{{- end }}

{{/* Where ca.crt is, as JSON: a name under "secret" or "configMap". */}}
{{- define "headroom.ca" -}}
{{- if not .Values.tls.existingSecret }}{"configMap": "headroom-ca"}
{{- else if .Values.tls.existingCAConfigMap }}{"configMap": {{ quote .Values.tls.existingCAConfigMap }}}
{{- else }}{"secret": {{ quote .Values.tls.existingSecret }}}
{{- end }}
{{- end }}

{{/* Not empty if requests are fitted. */}}
{{- define "headroom.fits" -}}
{{- if or .Values.fitting.enabled .Values.placing.enabled }}true{{ end -}}
{{- end }}

{{/* What is on, as "headroom doctor" reads it. */}}
{{- define "headroom.features" -}}
{{- $on := list -}}
{{- if .Values.lending.enabled }}{{ $on = append $on "lending" }}{{ end -}}
{{- if .Values.fitting.enabled }}{{ $on = append $on "fitting" }}{{ end -}}
{{- if .Values.placing.enabled }}{{ $on = append $on "placing" }}{{ end -}}
{{- if and .Values.placing.enabled .Values.placing.secondScheduler }}{{ $on = append $on "second-scheduler" }}{{ end -}}
{{- if .Values.repacking.enabled }}{{ $on = append $on "repacking" }}{{ end -}}
{{- join "," $on -}}
{{- end }}
