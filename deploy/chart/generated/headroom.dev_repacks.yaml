---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: repacks.headroom.dev
spec:
  group: headroom.dev
  names:
    categories:
    - headroom
    kind: Repack
    listKind: RepackList
    plural: repacks
    singular: repack
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.done
      name: Done
      type: integer
    - jsonPath: .status.steps
      name: Steps
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Repack is a plan of moves and swaps to carry out, and the record
          of that. Whoever may create one may have any pod evicted.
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
            description: A RepackSpec cannot be changed, but for Cancel and StepsAtOnce.
            properties:
              cancel:
                description: Cancel ends the repack.
                type: boolean
              deadline:
                description: Deadline is when no more steps start.
                format: date-time
                pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-](0\d|1[0-4]):[0-5]\d)$
                type: string
              deleteEmptyDirData:
                description: DeleteEmptyDirData lets pods with emptyDir volumes move.
                type: boolean
              goal:
                default: free
                description: Goal is "free" or "balance".
                enum:
                - free
                - balance
                type: string
              keepEmpty:
                default: 30m
                description: KeepEmpty is how long a freed node stays tainted.
                pattern: ^(\d{1,4}[hms]){1,3}$
                type: string
              moveSingleReplicas:
                type: boolean
              outcome:
                description: A RepackOutcome is what the plan was expected to do.
                  It is only for people to look at.
                properties:
                  nodes:
                    description: Nodes are those that lose or get pods.
                    items:
                      description: A RepackNode is a node before and after the plan.
                      properties:
                        after:
                          description: A RepackLoad describes the pods that keep a
                            node in use.
                          properties:
                            bound:
                              type: number
                            pods:
                              format: int32
                              type: integer
                            requested:
                              description: Requested and Bound are the highest shares
                                of any resource that their requests and the node's
                                forecast reach.
                              type: number
                          type: object
                        before:
                          description: A RepackLoad describes the pods that keep a
                            node in use.
                          properties:
                            bound:
                              type: number
                            pods:
                              format: int32
                              type: integer
                            requested:
                              description: Requested and Bound are the highest shares
                                of any resource that their requests and the node's
                                forecast reach.
                              type: number
                          type: object
                        name:
                          maxLength: 253
                          type: string
                      type: object
                    maxItems: 2000
                    type: array
                  nodesAfter:
                    format: int32
                    type: integer
                  nodesBefore:
                    description: NodesBefore and NodesAfter count the nodes in use.
                    format: int32
                    type: integer
                type: object
              stepTimeout:
                default: 10m
                description: StepTimeout is how long a step's replacements have to
                  become ready.
                pattern: ^(\d{1,4}[hms]){1,3}$
                type: string
              steps:
                items:
                  description: A RepackStep is a move or a swap.
                  properties:
                    for:
                      description: For is the node that it helps to free or relieve.
                      maxLength: 253
                      type: string
                    moves:
                      description: 'Moves are made together: all the pods leave, and
                        then they arrive in order.'
                      items:
                        description: A RepackMove names a pod as "namespace/name",
                          by the name that it had when the plan was made.
                        properties:
                          from:
                            maxLength: 253
                            type: string
                          pod:
                            maxLength: 317
                            pattern: ^[a-z0-9-]+/[a-z0-9.-]+$
                            type: string
                          startsFirst:
                            description: StartsFirst has the pod run until its replacement
                              is ready. Such a move must be alone in its step.
                            type: boolean
                          to:
                            maxLength: 253
                            type: string
                        required:
                        - from
                        - pod
                        - to
                        type: object
                      maxItems: 8
                      minItems: 1
                      type: array
                  required:
                  - for
                  - moves
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
              stepsAtOnce:
                default: 8
                description: StepsAtOnce is the most steps in a wave, which are made
                  at the same time. It may be changed, and holds from the next wave.
                format: int32
                maximum: 32
                minimum: 1
                type: integer
              threshold:
                additionalProperties:
                  type: number
                description: Threshold, by resource, is the share of a node that its
                  forecast may reach. Without one, forecasts do not count.
                maxProperties: 3
                type: object
                x-kubernetes-validations:
                - message: needs cpu, memory and disk, each from 0 to 1
                  rule: '[''cpu'', ''memory'', ''disk''].all(r, r in self && self[r]
                    >= 0.0 && self[r] <= 1.0)'
            required:
            - deadline
            - steps
            type: object
            x-kubernetes-validations:
            - message: the plan cannot be changed; cancel it, and make another
              rule: self.goal == oldSelf.goal && self.steps == oldSelf.steps
          status:
            description: A RepackStatus has all that is needed to go on after a restart.
            properties:
              current:
                description: 'Current is the wave under way: the steps after those
                  that are done, as far as it has their pods.'
                properties:
                  gating:
                    description: Gating is set by the webhook, which shows that it
                      can be reached and knows of these pods.
                    type: boolean
                  pods:
                    description: Pods are in the order of the moves.
                    items:
                      description: A RepackPod is a pod that is to be evicted.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        owner:
                          description: Owner is its controller.
                          type: string
                        uid:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          type: string
                      type: object
                    type: array
                  start:
                    format: date-time
                    type: string
                type: object
              done:
                format: int32
                minimum: 0
                type: integer
              ending:
                description: Ending is the phase that it will have once its marks
                  are removed.
                enum:
                - Succeeded
                - Ended
                - Stopped
                type: string
              holder:
                description: Holder is the process that carries it out.
                type: string
              message:
                type: string
              moves:
                format: int32
                minimum: 0
                type: integer
              nodes:
                description: Nodes have been freed or relieved.
                items:
                  type: string
                type: array
              phase:
                description: A RepackPhase is empty until a repack is taken up.
                enum:
                - Running
                - Succeeded
                - Ended
                - Stopped
                type: string
              renewed:
                description: Renewed is the holder's last write. The webhook stops
                  gating pods for a repack that is no longer renewed.
                format: date-time
                type: string
              replaced:
                additionalProperties:
                  type: string
                description: Replaced gives the names of the pods that now stand for
                  those of the plan, if a later step moves them again.
                type: object
              since:
                description: Since is when the stage, or the ending, began.
                format: date-time
                type: string
              spoiled:
                description: Spoiled are the owners whose pods were evicted by the
                  steps that were under way when it stopped.
                items:
                  description: |-
                    UID is a type that holds unique ID values, including UUIDs.  Because we
                    don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                    intent and helps make sure that UIDs and names do not get conflated.
                  type: string
                type: array
              stage:
                description: Stage is how far the first step under way had got at
                  the last write, which is at most about five seconds ago.
                type: string
              steps:
                description: Steps is their number, and Done how many have finished.
                  Moves counts the pods of those that have started.
                format: int32
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
