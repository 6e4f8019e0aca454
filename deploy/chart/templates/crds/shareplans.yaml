# The rules here are those of server/internal/plans. Both are tested with testdata/bad-plans.txt there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shareplans.headroom.dev
  annotations:
    # Deleting a CRD deletes its objects, and those belong to the users.
    helm.sh/resource-policy: keep
spec:
  group: headroom.dev
  scope: Cluster
  names: {kind: SharePlan, listKind: SharePlanList, plural: shareplans, singular: shareplan, categories: [headroom]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Selected, type: integer, jsonPath: .status.selectedNodes}
        - {name: Lending, type: integer, jsonPath: .status.lendingNodes}
        # A column of type date would show a time to come as invalid.
        - {name: Next change, type: string, jsonPath: .status.nextChange}
        - {name: Reason, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Open")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Says which nodes lend idle capacity to batch pods, how much at most, and when.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                enabled:
                  description: Whether the plan counts.
                  type: boolean
                  default: true
                nodeSelector:
                  description: The nodes; all if left out.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 32
                      additionalProperties: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'}
                    matchExpressions:
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values:
                            type: array
                            maxItems: 256
                            items: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'}
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and the other operators take none
                max:
                  description: The most that each node lends.
                  type: object
                  properties:
                    cpu:
                      description: An amount such as 2 or 500m, or a share of capacity such as 50%.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: '^([0-9]{1,16}(\.[0-9]{1,9})?m?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$'
                    memory:
                      description: An amount such as 64Gi, or a share of capacity such as 50%.
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      pattern: '^([0-9]{1,16}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$'
                timeZone:
                  description: The IANA time zone of slots and blackouts; UTC if left out.
                  type: string
                  maxLength: 64
                slots:
                  description: When the plan is open, each week; always if there are none.
                  type: array
                  maxItems: 50
                  items:
                    type: object
                    required: [start, end]
                    properties:
                      days:
                        description: The days on which the slot starts; all if there are none.
                        type: array
                        maxItems: 7
                        items: {type: string, enum: [Mon, Tue, Wed, Thu, Fri, Sat, Sun]}
                      start:
                        description: A time of day such as "22:00".
                        type: string
                        maxLength: 5
                        pattern: '^([01][0-9]|2[0-3]):[0-5][0-9]$'
                      end:
                        description: A time of day up to "24:00". One before the start is on the next day.
                        type: string
                        maxLength: 5
                        pattern: '^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$'
                    x-kubernetes-validations:
                      - {rule: self.start != self.end, message: "start and end must differ; a whole day is 00:00 to 24:00"}
                blackouts:
                  description: When the plan's nodes lend nothing, whatever other plans say.
                  type: array
                  maxItems: 100
                  items:
                    type: object
                    required: [start]
                    properties:
                      start:
                        description: A date such as 2026-11-27, or a time such as 2026-11-27T18:00.
                        type: string
                        maxLength: 16
                        pattern: '^2[0-9]{3}-[0-9]{2}-[0-9]{2}(T([01][0-9]|2[0-3]):[0-5][0-9])?$'
                        x-kubernetes-validations:
                          - rule: timestamp(self.substring(0, 10) + 'T00:00:00Z') > timestamp('1999-01-01T00:00:00Z')
                            message: must be a date of the calendar
                      end:
                        description: A time, or the last date that is included; the date of the start if left out.
                        type: string
                        maxLength: 16
                        pattern: '^2[0-9]{3}-[0-9]{2}-[0-9]{2}(T([01][0-9]|2[0-3]):[0-5][0-9])?$'
                        x-kubernetes-validations:
                          - rule: timestamp(self.substring(0, 10) + 'T00:00:00Z') > timestamp('1999-01-01T00:00:00Z')
                            message: must be a date of the calendar
                      reason:
                        type: string
                        maxLength: 200
                        pattern: '^[^\p{Cc}]*$'
                    x-kubernetes-validations:
                      - rule: >-
                          !has(self.end) ||
                          (size(self.start) == 10 ? self.start + 'T00:00' : self.start) < (size(self.end) == 10 ? self.end + 'T24:00' : self.end)
                        message: must end after its start
                risk:
                  description: The probability that a peak exceeds its bound, such as 1%; the server's if left out.
                  type: object
                  properties:
                    cpu:
                      type: string
                      maxLength: 10
                      pattern: '^(100|[0-9]{1,2}(\.[0-9]{1,6})?)%$'
                      x-kubernetes-validations:
                        - rule: double(self.replace('%', '')) >= 0.01 && double(self.replace('%', '')) <= 50.0
                          message: must be from 0.01% to 50%
                    memory:
                      type: string
                      maxLength: 10
                      pattern: '^(100|[0-9]{1,2}(\.[0-9]{1,6})?)%$'
                      x-kubernetes-validations:
                        - rule: double(self.replace('%', '')) >= 0.01 && double(self.replace('%', '')) <= 50.0
                          message: must be from 0.01% to 50%
                watermarks:
                  description: >-
                    Percentages of capacity. Usage may fill the target. Batch is squeezed at throttle, evicted at eviction,
                    and removed by any means at critical. The default target is the server's.
                  type: object
                  properties:
                    cpu:
                      type: object
                      properties:
                        target: {type: integer, format: int32, minimum: 1, maximum: 99, description: 70 by default.}
                        throttle: {type: integer, format: int32, minimum: 1, maximum: 99, description: 80 by default.}
                        eviction: {type: integer, format: int32, minimum: 1, maximum: 99, description: 90 by default.}
                        critical: {type: integer, format: int32, minimum: 1, maximum: 99, description: 95 by default.}
                      x-kubernetes-validations:
                        - rule: self.?target.orValue(70) < self.?throttle.orValue(80)
                          message: target must be below throttle; they are 70 and 80 if left out
                        - rule: self.?throttle.orValue(80) < self.?eviction.orValue(90)
                          message: throttle must be below eviction; they are 80 and 90 if left out
                        - rule: self.?eviction.orValue(90) < self.?critical.orValue(95)
                          message: eviction must be below critical; they are 90 and 95 if left out
                    memory:
                      type: object
                      properties:
                        target: {type: integer, format: int32, minimum: 1, maximum: 99, description: 80 by default.}
                        throttle: {type: integer, format: int32, minimum: 1, maximum: 99, description: 85 by default.}
                        eviction: {type: integer, format: int32, minimum: 1, maximum: 99, description: 90 by default.}
                        critical: {type: integer, format: int32, minimum: 1, maximum: 99, description: 95 by default.}
                      x-kubernetes-validations:
                        - rule: self.?target.orValue(80) < self.?throttle.orValue(85)
                          message: target must be below throttle; they are 80 and 85 if left out
                        - rule: self.?throttle.orValue(85) < self.?eviction.orValue(90)
                          message: throttle must be below eviction; they are 85 and 90 if left out
                        - rule: self.?eviction.orValue(90) < self.?critical.orValue(95)
                          message: eviction must be below critical; they are 90 and 95 if left out
                    disk:
                      type: object
                      properties:
                        target: {type: integer, format: int32, minimum: 1, maximum: 99, description: 75 by default.}
                        throttle: {type: integer, format: int32, minimum: 1, maximum: 99, description: 78 by default.}
                        eviction: {type: integer, format: int32, minimum: 1, maximum: 99, description: 81 by default.}
                        critical: {type: integer, format: int32, minimum: 1, maximum: 99, description: 84 by default.}
                      x-kubernetes-validations:
                        - rule: self.?target.orValue(75) < self.?throttle.orValue(78)
                          message: target must be below throttle; they are 75 and 78 if left out
                        - rule: self.?throttle.orValue(78) < self.?eviction.orValue(81)
                          message: throttle must be below eviction; they are 78 and 81 if left out
                        - rule: self.?eviction.orValue(81) < self.?critical.orValue(84)
                          message: eviction must be below critical; they are 81 and 84 if left out
                pressure:
                  description: The percentage of time that a protected pod may wait for a resource before the agent acts.
                  type: object
                  properties:
                    cpu: {type: integer, format: int32, minimum: 1, maximum: 99, description: 10 by default.}
                    memory: {type: integer, format: int32, minimum: 1, maximum: 99, description: 10 by default.}
                    io: {type: integer, format: int32, minimum: 1, maximum: 99, description: 10 by default.}
                ioLimit:
                  description: Limits on all batch pods of a node together, for each disk and direction.
                  type: object
                  properties:
                    bytesPerSecond:
                      description: An amount such as 50Mi.
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      pattern: '^[1-9][0-9]{0,15}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?$'
                    operationsPerSecond: {type: integer, format: int32, minimum: 1, maximum: 2147483647}
                pageCacheReserve:
                  description: The idle memory to keep for page cache, as an amount or a share of capacity.
                  x-kubernetes-int-or-string: true
                  minimum: 0
                  pattern: '^([0-9]{1,16}(\.[0-9]{1,9})?([kMGT]|[KMGT]i)?|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$'
                leadTime:
                  description: How long before lending closes new batch pods stop coming; 15m if left out.
                  type: string
                  maxLength: 18
                  pattern: '^([0-9]{1,5}[hms]){1,3}$'
                  x-kubernetes-validations:
                    - {rule: "duration(self) <= duration('24h')", message: must be at most 24h}
                gracePeriod:
                  description: How long batch pods run on once lending has closed; 5m if left out.
                  type: string
                  maxLength: 18
                  pattern: '^([0-9]{1,5}[hms]){1,3}$'
                  x-kubernetes-validations:
                    - {rule: "duration(self) <= duration('24h')", message: must be at most 24h}
            status:
              type: object
              properties:
                state: {type: string, description: "Open, Closing, Closed, Disabled or Invalid, by this plan alone."}
                selectedNodes: {type: integer, format: int32}
                lendingNodes: {type: integer, format: int32, description: The nodes that have an open quota above zero through this plan.}
                nextChange: {type: string, format: date-time, description: "When the state next changes, if that is within 8 days."}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
