# Generated from operator/src/api by: UPDATE_CRDS=1 cargo test -p truekeeper-operator --test definition
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: clusters.truekeeper.io
spec:
  group: truekeeper.io
  names:
    kind: Cluster
    plural: clusters
    shortNames:
    - tkc
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.readyNodes
      name: Serving
      type: integer
    - jsonPath: .spec.shards
      name: Shards
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Health
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A TrueKeeper cluster. ZooKeeper clients reach it on port 2181 of the Service of
          the same name.
        properties:
          spec:
            default: {}
            description: The cluster to run. Every field has a default.
            properties:
              image:
                description: |-
                  The image that nodes run. Left out, it is the operator's own. A change restarts the pods
                  one at a time.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: image must be an image reference, such as example.net/truekeeper:0.1.0
                  rule: self.matches('^[a-zA-Z0-9][-_./:@a-zA-Z0-9]*$')
              nodes:
                default: 3
                description: |-
                  How many nodes to run: 1, 3 or 5. Three survive the loss of one, and five of two.
                  Cannot change after creation.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: nodes must be 1, 3 or 5
                  rule: self in [1, 3, 5]
                - message: nodes cannot change after creation
                  rule: self == oldSelf
              replicationFactor:
                description: >-
                  How many nodes hold each shard. Must equal `nodes`, and follows it when left
                  out.
                format: int32
                type: integer
              resources:
                default:
                  limits: {}
                  requests: {}
                description: >-
                  The node container's requests and limits. A change restarts the pods one at a
                  time.
                properties:
                  limits:
                    default: {}
                    description: The most that the node may use. There is no limit by default.
                    properties:
                      cpu:
                        description: CPU cores, such as `2` or `500m`.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as `2Gi`. A node holds the whole tree in memory.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: the memory limit must be at least 64Mi
                          rule: "!quantity(string(self)).isLessThan(quantity('64Mi'))"
                    type: object
                  requests:
                    default: {}
                    description: |-
                      What the node is guaranteed. A resource with neither a request nor a limit gets a request
                      of 100m of CPU or 256Mi of memory.
                    properties:
                      cpu:
                        description: CPU cores, such as `2` or `500m`.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                        x-kubernetes-int-or-string: true
                      memory:
                        description: Bytes of memory, such as `2Gi`. A node holds the whole tree in memory.
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                        x-kubernetes-int-or-string: true
                    type: object
                type: object
                x-kubernetes-validations:
                - message: the cpu request must not exceed its limit
                  rule: "!has(self.requests.cpu) || !has(self.limits.cpu) || !quantity(string(self.limits.cpu)).isLessThan(quantity(string(self.requests.cpu)))"
                - message: the memory request must not exceed its limit
                  rule: "!has(self.requests.memory) || !has(self.limits.memory) || !quantity(string(self.limits.memory)).isLessThan(quantity(string(self.requests.memory)))"
              shards:
                default: 4
                description: "How many Raft groups share the tree: 1 to 256. Cannot change after creation."
                format: int32
                maximum: 256.0
                minimum: 1.0
                type: integer
                x-kubernetes-validations:
                - message: shards cannot change after creation
                  rule: self == oldSelf
              spread:
                default: []
                description: |-
                  Spread points besides `/`, such as `/clickhouse/tables/*`. Each child of a matching znode
                  is placed on a shard by hash, with its subtree. A `*` matches any run of characters within
                  one part of the path. Cannot change after creation.
                items:
                  maxLength: 512
                  type: string
                  x-kubernetes-validations:
                  - message: >-
                      a spread pattern must be an absolute path with no empty, . or .. part, such as
                      /app/*
                    rule: self.matches('^(/|(/[^/]+)+)$') && !self.matches('/[.][.]?(/|$)')
                  - message: a spread pattern must hold only characters that a znode's path may hold
                    rule: "!self.matches(r'[\\x00-\\x1f\\x7f-\\x9f\\x{e000}-\\x{f8ff}\\x{fff0}-\\x{10ffff}]')"
                maxItems: 64
                type: array
                x-kubernetes-validations:
                - message: spread cannot change after creation
                  rule: self == oldSelf
              storage:
                default:
                  size: 10Gi
                description: Each node's volume. It is kept when the Cluster is deleted.
                properties:
                  size:
                    default: 10Gi
                    description: The size of each volume, at least 1Gi. Cannot change after creation.
                    maxLength: 32
                    minimum: 0.0
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: size must be at least 1Gi
                      rule: "!quantity(string(self)).isLessThan(quantity('1Gi'))"
                    - message: size cannot change after creation
                      rule: quantity(string(self)).compareTo(quantity(string(oldSelf))) == 0
                  storageClassName:
                    description: |-
                      The StorageClass of the volumes. Left out, it is the default class. Cannot change after
                      creation.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: storageClassName must be the name of a StorageClass
                      rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                type: object
                x-kubernetes-validations:
                - message: storageClassName cannot change after creation
                  rule: self.?storageClassName == oldSelf.?storageClassName
              time:
                default: {}
                description: |-
                  Where the time comes from. Left out, the nodes keep a clock of their own, which needs no
                  outside server and gives the shortest commit wait.
                properties:
                  ntp:
                    description: |-
                      Takes UTC from NTP servers. Every write then waits out their uncertainty. Cannot be added
                      or removed after creation.
                    properties:
                      servers:
                        description: The servers, each as HOST or HOST:PORT, with an IPv6 address in square brackets.
                        items:
                          maxLength: 260
                          type: string
                          x-kubernetes-validations:
                          - message: an NTP server must be HOST or HOST:PORT, with an IPv6 address in square brackets
                            rule: >-
                              self.matches('^([a-zA-Z0-9][-.a-zA-Z0-9]*|[[][:.a-fA-F0-9]+[]])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$')
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                    required:
                    - servers
                    type: object
                type: object
                x-kubernetes-validations:
                - message: time cannot change between ntp and the cluster's own clock after creation
                  rule: has(self.ntp) == has(oldSelf.ntp)
            type: object
            x-kubernetes-validations:
            - message: "replicationFactor must equal nodes: every node holds every shard"
              rule: "!has(self.replicationFactor) || self.replicationFactor == self.nodes"
          status:
            description: What the operator last saw.
            properties:
              conditions:
                description: |-
                  Ready: a majority of the nodes serve. Progressing: a change is under way. Degraded:
                  something needs attention, and the message says what.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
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
              formed:
                description: Whether all nodes have served together at least once.
                type: boolean
              nodes:
                description: How many pods exist.
                format: int32
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              readyNodes:
                description: "How many nodes serve: their time is bounded, and they know a leader for every shard."
                format: int32
                type: integer
              selector:
                description: The label selector of the pods.
                type: string
            required:
            - conditions
            - formed
            - nodes
            - observedGeneration
            - readyNodes
            - selector
            type: object
        title: Cluster
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 52 characters, to fit in the labels of its pods
          rule: size(self.metadata.name) <= 52
        - message: the name must start with a letter and hold no dot, because it names a Service
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]*$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.nodes
        statusReplicasPath: .status.nodes
      status: {}
