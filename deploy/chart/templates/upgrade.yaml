{{- /* A value that was forgotten must not evict or strand pods, so a change that would is refused. */}}
{{- $on := include "headroom.features" . | splitList "," }}
{{- $off := list }}
{{- range list "lending" "second-scheduler" "repacking" }}
{{- if not (has . $on) }}{{ $off = append $off . }}{{ end }}
{{- end }}

{{- /* The commonest case is refused here, before Helm records a revision. */}}
{{- $server := lookup "apps/v1" "StatefulSet" .Release.Namespace "headroom-server" }}
{{- if and (has "lending" $off) (dig "metadata" "annotations" "headroom.dev/features" "" $server | contains "lending") }}
{{- range (lookup "v1" "Node" "" "").items }}
{{- if dig "status" "capacity" "headroom.dev/batch-cpu" "" . }}
{{- fail (printf "this would turn lending off, but node %s has batch resources. Keep lending.enabled=true, or first run: headroom drain --namespace %s" .metadata.name $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- end }}

{{- if $off }}
{{- $events := "pre-upgrade,pre-rollback" }}
# A rollback renders nothing, so the full check is a hook. It only reads.
{{ include "headroom.account" (list $ "headroom-check" (include "headroom.hook" (list $events "0") | fromJson)) }}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
  - {apiGroups: [headroom.dev], resources: [repacks], verbs: [list]}
---
{{ include "headroom.hookJob" (list $ "headroom-check" "headroom-check" $events (list "doctor" (print "--turn-off=" (join "," $off)))) }}
{{- end }}
