{{/* Takes (list EVENTS WEIGHT), and gives a hook's annotations as JSON. */}}
{{- define "headroom.hook" -}}
{{ dict "helm.sh/hook" (first .) "helm.sh/hook-weight" (last .) "helm.sh/hook-output-log-policy" "hook-failed"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" | toJson }}
{{- end }}

{{/* Takes (list $ NAME ACCOUNT EVENTS ARGS). */}}
{{- define "headroom.hookJob" -}}
{{- $root := first . -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "headroom.metadata" (slice . 0 2) | nindent 2 }}
  annotations: {{ include "headroom.hook" (list (index . 3) "1") }}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      {{- include "headroom.podSpec" (list $root (index . 2) $root.Values) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: headroom
          {{- include "headroom.image" $root | nindent 10 }}
          args: {{ append (last .) (print "--namespace=" $root.Release.Namespace) | toJson }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          {{- include "headroom.unprivileged" $root | nindent 10 }}
{{- end }}
