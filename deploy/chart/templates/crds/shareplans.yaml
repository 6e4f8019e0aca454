{{- /* These are the rules that controller-gen's markers cannot give: those within Kubernetes' own LabelSelector, those for risk,
which shares its Go type with max, and those of a value that may be a number or a string. */}}
{{- define "headroom.sharePlanRules" }}
nodeSelector:
  properties:
    matchLabels:
      maxProperties: 32
      additionalProperties: &labelValue {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'}
    matchExpressions:
      maxItems: 32
      items:
        properties:
          key: {maxLength: 317, pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'}
          operator: {enum: [In, NotIn, Exists, DoesNotExist]}
          values: {maxItems: 256, items: *labelValue}
        x-kubernetes-validations:
          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
            message: In and NotIn need values, and the other operators take none
risk:
  properties:
    cpu: &percentage
      type: string
      maxLength: 10
      pattern: '^(100|[0-9]{1,2}(\.[0-9]{1,6})?)%$'
      x-kubernetes-validations:
        - rule: double(self.replace('%', '')) >= 0.01 && double(self.replace('%', '')) <= 50.0
          message: must be from 0.01% to 50%
    memory: *percentage
max:
  properties:
    cpu: {minimum: 0}
    memory: &memory
      minimum: 0
      x-kubernetes-validations:
        - rule: "(type(self) == string && !self.matches('^[0-9.]+$')) || double(self) == 0.0 || double(self) >= 1048576.0"
          message: would be so many bytes; add a unit, as in 64Gi
ioLimit:
  properties:
    bytesPerSecond:
      minimum: 1
      x-kubernetes-validations:
        - rule: "(type(self) == string && !self.matches('^[0-9.]+$')) || double(self) >= 4096.0"
          message: would be so many bytes; add a unit, as in 50Mi
pageCacheReserve: *memory
{{- end }}

{{- $crd := .Files.Get "generated/headroom.dev_shareplans.yaml" | fromYaml }}
{{- $fields := (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec.properties }}
{{- $_ := unset $fields.risk "properties" }}
{{- $_ := mergeOverwrite $fields (include "headroom.sharePlanRules" . | fromYaml) }}
{{ toYaml $crd }}
