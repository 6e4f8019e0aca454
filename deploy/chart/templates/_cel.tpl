{{/* Pieces of CEL for the admission policies. */}}

{{/* Takes "object" or "oldObject". */}}
{{- define "headroom.isBatch" -}}
({{ . }}.spec.containers + {{ . }}.spec.?initContainers.orValue([])).exists(c,
  dyn(c).?resources.?requests.orValue({}).exists(name, name in ['headroom.dev/batch-cpu', 'headroom.dev/batch-memory']))
{{- end }}

{{/* Takes (list PATH KEYS): an update leaves all under the path as it is, but for the keys. */}}
{{- define "headroom.changesOnly" -}}
{{- $new := printf "dyn(object).?%s.orValue({})" (first .) -}}
{{- $old := printf "dyn(oldObject).?%s.orValue({})" (first .) -}}
{{ $new }}.all(k, k in {{ last . }} || k in {{ $old }} && {{ $new }}[k] == {{ $old }}[k]) &&
{{ $old }}.all(k, k in {{ last . }} || k in {{ $new }})
{{- end }}

{{/* The node that the caller's token is bound to, or ''. */}}
{{- define "headroom.callersNode" -}}
request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
{{- end }}
