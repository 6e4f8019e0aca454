apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: repacks.headroom.dev
  annotations:
    # Deleting a CRD deletes its objects, and those belong to the users.
    helm.sh/resource-policy: keep
spec:
  group: headroom.dev
  scope: Cluster
  names: {kind: Repack, listKind: RepackList, plural: repacks, singular: repack, categories: [headroom]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Done, type: integer, jsonPath: .status.done}
        - {name: Steps, type: integer, jsonPath: .status.steps}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: A plan of moves and swaps to carry out. Whoever may create one may have any pod evicted.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [steps, deadline]
              x-kubernetes-validations:
                - rule: self.goal == oldSelf.goal && self.steps == oldSelf.steps
                  message: the plan cannot be changed; cancel it, and make another
              properties:
                goal: {type: string, enum: [free, balance], default: free}
                steps:
                  type: array
                  minItems: 1
                  maxItems: 1000
                  items:
                    type: object
                    required: [moves, for]
                    properties:
                      for: {description: The node that the step helps to free or relieve., type: string, maxLength: 253}
                      moves:
                        description: All the pods leave, and then they arrive in order.
                        type: array
                        minItems: 1
                        maxItems: 8
                        items:
                          type: object
                          required: [pod, from, to]
                          properties:
                            pod: {description: Namespace and name when the plan was made., type: string, maxLength: 317, pattern: '^[a-z0-9-]+/[a-z0-9.-]+$'}
                            from: {type: string, maxLength: 253}
                            to: {type: string, maxLength: 253}
                moveSingleReplicas: {type: boolean}
                outcome:
                  description: What the plan was expected to do, for the dashboard.
                  type: object
                  properties:
                    nodesBefore: {type: integer, format: int32}
                    nodesAfter: {type: integer, format: int32}
                    nodes:
                      description: The nodes that lose or get pods.
                      type: array
                      maxItems: 2000
                      items:
                        type: object
                        properties:
                          name: {type: string, maxLength: 253}
                          before:
                            type: object
                            properties: {pods: {type: integer, format: int32}, requested: {type: number}, bound: {type: number}}
                          after:
                            type: object
                            properties: {pods: {type: integer, format: int32}, requested: {type: number}, bound: {type: number}}
                threshold:
                  description: The share of a node that its forecast may reach. Without one, forecasts do not count.
                  type: object
                  required: [cpu, memory, disk]
                  properties:
                    cpu: {type: number, minimum: 0, maximum: 1}
                    memory: {type: number, minimum: 0, maximum: 1}
                    disk: {type: number, minimum: 0, maximum: 1}
                deadline:
                  description: When no more steps start.
                  type: string
                  pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-](0\d|1[0-4]):[0-5]\d)$'
                  format: date-time
                stepTimeout:
                  description: How long a step's replacements have to become ready.
                  type: string
                  default: 10m
                  pattern: '^(\d{1,4}[hms]){1,3}$'
                keepEmpty:
                  description: How long a freed node stays tainted.
                  type: string
                  default: 30m
                  pattern: '^(\d{1,4}[hms]){1,3}$'
                cancel: {description: Ends it., type: boolean}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Running, Succeeded, Ended, Stopped]}
                message: {type: string}
                ending: {description: The phase that it will have once its marks are removed., type: string, enum: [Succeeded, Ended, Stopped]}
                spoiled: {description: The owners whose pods were evicted by the step that stopped it., type: array, items: {type: string}}
                steps: {type: integer, format: int32, minimum: 0}
                done: {description: The steps that have finished., type: integer, format: int32, minimum: 0}
                moves: {description: The pods of the steps that have started., type: integer, format: int32, minimum: 0}
                nodes: {description: Those that have been freed or relieved., type: array, items: {type: string}}
                holder: {description: The process that carries it out., type: string}
                renewed: {type: string, format: date-time}
                replaced:
                  description: The pods that now stand for those of the plan.
                  type: object
                  additionalProperties: {type: string}
                current:
                  description: The step under way.
                  type: object
                  properties:
                    start: {type: string, format: date-time}
                    gating: {description: Set by the webhook once it knows of this step., type: boolean}
                    pods:
                      type: array
                      items:
                        type: object
                        properties:
                          namespace: {type: string}
                          name: {type: string}
                          uid: {type: string}
                          owner: {type: string}
