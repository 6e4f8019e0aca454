{{- if not .Values.tls.existingSecret }}
{{- /* An upgrade keeps the certificate. The authority signs only this one, and its key is not stored. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace "headroom-server-tls").data | default dict }}
{{- if not (and (get $data "tls.crt") (get $data "tls.key") (get $data "ca.crt")) }}
{{- $name := include "headroom.serverName" . }}
{{- $ca := genCA "headroom" 3650 }}
{{- $pair := genSignedCert "headroom-server" (list "127.0.0.1") (list $name "localhost") 3650 $ca }}
{{- $data = dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) "ca.crt" (b64enc $ca.Cert) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "headroom.metadata" (list $ "headroom-server-tls") | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $data }}
---
# A node may read the whole of any Secret that its pods mount, so clients mount this.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "headroom.metadata" (list $ "headroom-ca") | nindent 2 }}
data:
  ca.crt: {{ get $data "ca.crt" | b64dec | quote }}
{{- end }}
