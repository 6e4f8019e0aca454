{{/* Takes (list $ HOST): the address of its probes, which is the pod's if empty. */}}
{{- define "headroom.extender" -}}
{{- $root := first . -}}
name: extender
{{ include "headroom.image" $root }}
args:
  - extender
  - --http-listen={{ last . }}:9474
  {{- include "headroom.clientArgs" $root | nindent 2 }}
  {{- range $root.Values.extender.extraArgs }}
  - {{ quote . }}
  {{- end }}
{{- with last . }}
livenessProbe: {httpGet: {host: {{ . }}, path: /healthz, port: 9474}, timeoutSeconds: 5}
readinessProbe: {httpGet: {host: {{ . }}, path: /readyz, port: 9474}, timeoutSeconds: 5}
{{- else }}
ports: [{name: http, containerPort: 9474}]
{{ include "headroom.probes" $root }}
{{- end }}
resources: {{ toJson $root.Values.extender.resources }}
{{ include "headroom.unprivileged" $root }}
volumeMounts: [{{ include "headroom.clientMount" $root }}]
{{- end }}

{{- define "headroom.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {resourceNamespace: {{ quote .Release.Namespace }}, resourceName: headroom-scheduler}
profiles:
  - schedulerName: headroom-spread
    plugins:
      score:
        # It would balance requests, which say little of use.
        disabled: [{name: NodeResourcesBalancedAllocation}]
        # What a pod prefers outweighs the forecast, whose range is 5 x 100.
        enabled: [{name: TaintToleration, weight: 9}, {name: NodeAffinity, weight: 6}, {name: InterPodAffinity, weight: 6}]
  - schedulerName: headroom-pack
    plugins:
      score:
        # It would balance requests, which say little of use.
        disabled: [{name: NodeResourcesBalancedAllocation}]
        # What a pod prefers outweighs the forecast, whose range is 5 x 100.
        enabled: [{name: TaintToleration, weight: 9}, {name: NodeAffinity, weight: 6}, {name: InterPodAffinity, weight: 6}]
    pluginConfig:
      # This decides while the extender is down.
      - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}
      # Replicas are spread only if they ask to be.
      - {name: PodTopologySpread, args: {defaultingType: List}}
# The scheduler samples nodes before it calls the extender, and looks for no more if those are all refused.
percentageOfNodesToScore: 100
extenders:
  - urlPrefix: http://127.0.0.1:9473/spread
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    # The extender only notes the node. The scheduler binds, as long as the extender is ignorable.
    bindVerb: bind
    ignorable: true
    nodeCacheCapable: true
    httpTimeout: 1s
    weight: 5
{{- end }}
