---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: shareplans.headroom.dev
spec:
  group: headroom.dev
  names:
    categories:
    - headroom
    kind: SharePlan
    listKind: SharePlanList
    plural: shareplans
    singular: shareplan
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.selectedNodes
      name: Selected
      type: integer
    - jsonPath: .status.lendingNodes
      name: Lending
      type: integer
    - jsonPath: .status.nextChange
      name: Next change
      type: string
    - jsonPath: .status.conditions[?(@.type=="Open")].message
      name: Reason
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A SharePlan says which nodes lend, how much at most, and when.
          docs/reference/share-plans.md describes every field.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: A SharePlanSpec has only optional fields.
            properties:
              blackouts:
                description: Blackouts are when the plan's nodes lend nothing, whatever
                  other plans say.
                items:
                  description: A Blackout runs from a date or time, such as "2026-11-27T18:00",
                    to a time or through a date.
                  properties:
                    end:
                      description: End is a time, or the last date that is included;
                        the date of the start if left out.
                      maxLength: 16
                      pattern: ^2[0-9]{3}-[0-9]{2}-[0-9]{2}(T([01][0-9]|2[0-3]):[0-5][0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: must be a date of the calendar
                        rule: timestamp(self.substring(0, 10) + 'T00:00:00Z') > timestamp('1999-01-01T00:00:00Z')
                    reason:
                      maxLength: 200
                      pattern: ^[^\p{Cc}]*$
                      type: string
                    start:
                      description: Start is a date such as 2026-11-27, or a time such
                        as 2026-11-27T18:00.
                      maxLength: 16
                      pattern: ^2[0-9]{3}-[0-9]{2}-[0-9]{2}(T([01][0-9]|2[0-3]):[0-5][0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: must be a date of the calendar
                        rule: timestamp(self.substring(0, 10) + 'T00:00:00Z') > timestamp('1999-01-01T00:00:00Z')
                  required:
                  - start
                  type: object
                  x-kubernetes-validations:
                  - message: must end after its start
                    rule: '!has(self.end) || (size(self.start) == 10 ? self.start
                      + ''T00:00'' : self.start) < (size(self.end) == 10 ? self.end
                      + ''T24:00'' : self.end)'
                maxItems: 100
                type: array
              enabled:
                default: true
                description: Enabled says whether the plan counts. It is true if left
                  out.
                type: boolean
              gracePeriod:
                description: GracePeriod is how long batch pods run on once lending
                  has closed; 5m if left out.
                maxLength: 18
                pattern: ^([0-9]{1,5}[hms]){1,3}$
                type: string
                x-kubernetes-validations:
                - message: must be at most 24h
                  rule: duration(self) <= duration('24h')
              ioLimit:
                description: An IOLimit applies to all batch pods of a node together,
                  for each disk and direction.
                properties:
                  bytesPerSecond:
                    description: BytesPerSecond is an amount such as 50Mi.
                    pattern: ^[1-9][0-9]{0,15}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?$
                    x-kubernetes-int-or-string: true
                  operationsPerSecond:
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                type: object
              leadTime:
                description: LeadTime is how long before lending closes new batch
                  pods stop coming, such as "1h30m"; 15m if left out.
                maxLength: 18
                pattern: ^([0-9]{1,5}[hms]){1,3}$
                type: string
                x-kubernetes-validations:
                - message: must be at most 24h
                  rule: duration(self) <= duration('24h')
              max:
                description: Max is the most that each node lends.
                properties:
                  cpu:
                    description: CPU is an amount such as 2 or 500m, or a share of
                      capacity such as 50%.
                    pattern: ^([0-9]{1,16}(\.[0-9]{1,9})?m?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$
                    x-kubernetes-int-or-string: true
                  memory:
                    description: Memory is an amount such as 64Gi, or a share of capacity
                      such as 50%.
                    pattern: ^([0-9]{1,16}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$
                    x-kubernetes-int-or-string: true
                type: object
              nodeSelector:
                description: NodeSelector chooses the nodes; all if left out.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              pageCacheReserve:
                description: PageCacheReserve is the idle memory to keep for page
                  cache, as an amount or a share of capacity.
                pattern: ^([0-9]{1,16}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$
                x-kubernetes-int-or-string: true
              paidFor:
                description: |-
                  PaidFor says that the nodes are paid for anyway, so they lend even when an autoscaler could remove them as empty.
                  A node that is marked for removal, or has drifted, stops lending all the same.
                type: boolean
              pressure:
                description: Pressure is the percentage of time that a protected pod
                  may wait for each resource before the agent acts; 10 by default.
                properties:
                  cpu:
                    format: int32
                    maximum: 99
                    minimum: 1
                    type: integer
                  io:
                    format: int32
                    maximum: 99
                    minimum: 1
                    type: integer
                  memory:
                    format: int32
                    maximum: 99
                    minimum: 1
                    type: integer
                type: object
              risk:
                description: Risk is the probability that a peak exceeds its bound,
                  such as 1%; the server's if left out.
                properties:
                  cpu:
                    description: CPU is an amount such as 2 or 500m, or a share of
                      capacity such as 50%.
                    pattern: ^([0-9]{1,16}(\.[0-9]{1,9})?m?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$
                    x-kubernetes-int-or-string: true
                  memory:
                    description: Memory is an amount such as 64Gi, or a share of capacity
                      such as 50%.
                    pattern: ^([0-9]{1,16}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$
                    x-kubernetes-int-or-string: true
                type: object
              slots:
                description: Slots are when the plan is open, each week; always if
                  there are none.
                items:
                  description: A Slot is a weekly period, such as from "22:00" on
                    "Mon" to "06:00" on the day after.
                  properties:
                    days:
                      description: Days are those on which the slot starts; all if
                        there are none.
                      items:
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      maxItems: 7
                      type: array
                    end:
                      description: End is a time of day up to "24:00". One before
                        the start is on the next day.
                      maxLength: 5
                      pattern: ^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$
                      type: string
                    start:
                      description: Start is a time of day such as "22:00".
                      maxLength: 5
                      pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                  required:
                  - end
                  - start
                  type: object
                  x-kubernetes-validations:
                  - message: start and end must differ; a whole day is 00:00 to 24:00
                    rule: self.start != self.end
                maxItems: 50
                type: array
              timeZone:
                description: TimeZone is the IANA time zone of slots and blackouts;
                  UTC if left out.
                maxLength: 64
                type: string
              watermarks:
                description: |-
                  Watermarks are percentages of capacity. Usage may fill the target. Batch is squeezed at throttle, evicted at eviction,
                  and removed by any means at critical. The default target is the server's.
                properties:
                  cpu:
                    description: CPU has the levels 70, 80, 90 and 95 by default.
                    properties:
                      critical:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                      eviction:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                      target:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                      throttle:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: target must be below throttle; they are 70 and 80 if
                        left out
                      rule: self.?target.orValue(70) < self.?throttle.orValue(80)
                    - message: throttle must be below eviction; they are 80 and 90
                        if left out
                      rule: self.?throttle.orValue(80) < self.?eviction.orValue(90)
                    - message: eviction must be below critical; they are 90 and 95
                        if left out
                      rule: self.?eviction.orValue(90) < self.?critical.orValue(95)
                  disk:
                    description: Disk has the levels 75, 78, 81 and 84 by default.
                    properties:
                      critical:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                      eviction:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                      target:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                      throttle:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: target must be below throttle; they are 75 and 78 if
                        left out
                      rule: self.?target.orValue(75) < self.?throttle.orValue(78)
                    - message: throttle must be below eviction; they are 78 and 81
                        if left out
                      rule: self.?throttle.orValue(78) < self.?eviction.orValue(81)
                    - message: eviction must be below critical; they are 81 and 84
                        if left out
                      rule: self.?eviction.orValue(81) < self.?critical.orValue(84)
                  memory:
                    description: Memory has the levels 80, 85, 90 and 95 by default.
                    properties:
                      critical:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                      eviction:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                      target:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                      throttle:
                        format: int32
                        maximum: 99
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: target must be below throttle; they are 80 and 85 if
                        left out
                      rule: self.?target.orValue(80) < self.?throttle.orValue(85)
                    - message: throttle must be below eviction; they are 85 and 90
                        if left out
                      rule: self.?throttle.orValue(85) < self.?eviction.orValue(90)
                    - message: eviction must be below critical; they are 90 and 95
                        if left out
                      rule: self.?eviction.orValue(90) < self.?critical.orValue(95)
                type: object
            type: object
          status:
            description: A SharePlanStatus is written by the server.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lendingNodes:
                description: LendingNodes counts the nodes that have an open quota
                  above zero through this plan.
                format: int32
                type: integer
              nextChange:
                description: NextChange is when the state next changes, if it ever
                  does.
                format: date-time
                type: string
              selectedNodes:
                format: int32
                type: integer
              state:
                description: State is Open, Closing, Closed, Disabled or Invalid,
                  by this plan alone.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
