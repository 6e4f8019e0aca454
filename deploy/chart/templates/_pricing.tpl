{{/* These take $. */}}

{{/* The price list, as --price-file reads it. --set gives a fraction as a string. */}}
{{- define "headroom.prices" -}}
{{- $prices := dict -}}
{{- range $name, $amount := .Values.pricing.prices }}{{ $_ := set $prices $name (float64 $amount) }}{{ end -}}
{{- dict "currency" .Values.pricing.currency "period" .Values.pricing.period "prices" $prices | toJson -}}
{{- end }}

{{- define "headroom.pricesArg" -}}
--price-file=/etc/headroom/prices/prices.yaml
{{- end }}

{{- define "headroom.pricesMount" -}}
{name: prices, mountPath: /etc/headroom/prices, readOnly: true}
{{- end }}

{{- define "headroom.pricesVolume" -}}
{name: prices, configMap: {name: headroom-prices}}
{{- end }}
