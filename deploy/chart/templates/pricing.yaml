{{- if .Values.pricing.prices }}
# The server and the controller mount this, and commands read it from the cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "headroom.metadata" (list $ "headroom-prices") | nindent 2 }}
data:
  prices.yaml: {{ include "headroom.prices" . | quote }}
{{- end }}
