---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: vspherehostedcontrolplanes.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: VSphereHostedControlPlane
    listKind: VSphereHostedControlPlaneList
    plural: vspherehostedcontrolplanes
    singular: vspherehostedcontrolplane
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.versions[0].version
      name: Version
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: Endpoint
      type: string
    - jsonPath: .status.conditions[?(@.type=="RollingOut")].reason
      name: Rollout
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: VSphereHostedControlPlane is the control plane of a Cluster whose
          only VMs are its workers.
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
            description: VSphereHostedControlPlaneSpec describes a control plane that
              runs as pods in the management cluster.
            properties:
              apiServer:
                description: apiServer configures kube-apiserver.
                properties:
                  certSANs:
                    description: certSANs are further names and addresses for its
                      certificate.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be a bare host name or IP address
                        rule: isIP(self) || self.matches('^([*][.])?[A-Za-z0-9.-]+$')
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  extraArgs:
                    description: extraArgs add flags, or replace the default ones
                      of the same name. A name may be repeated. A flag that could
                      reach outside the cluster is refused.
                    items:
                      description: HostedArg is one flag.
                      properties:
                        name:
                          description: name is the flag's name, with or without its
                            dashes.
                          maxLength: 256
                          pattern: ^-{0,2}[a-z0-9][a-z0-9_-]*$
                          type: string
                        value:
                          description: value is passed unchanged.
                          maxLength: 4096
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  extraSecrets:
                    description: extraSecrets name Secrets in this namespace, for
                      flags that take files. Each needs the label cluster.x-k8s.io/cluster-name,
                      and is mounted at /etc/extra/NAME.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  oidc:
                    description: oidc lets users log in with an issuer's ID tokens.
                    properties:
                      caBundle:
                        description: caBundle holds the CA certificates that verify
                          the issuer. It defaults to the image's system CAs.
                        maxLength: 262144
                        type: string
                        x-kubernetes-validations:
                        - message: must be PEM text with at least one -----BEGIN CERTIFICATE-----
                            block, not base64 of it
                          rule: size(self) == 0 || self.contains('-----BEGIN CERTIFICATE-----')
                      clientID:
                        description: clientID must be among a token's audiences.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      groupsClaim:
                        description: groupsClaim is the claim with the user's groups.
                        maxLength: 256
                        type: string
                      groupsPrefix:
                        description: groupsPrefix is put before each group.
                        maxLength: 256
                        type: string
                      issuerURL:
                        description: issuerURL must equal the tokens' iss claim.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must start with https:// and have no query, fragment
                            or user
                          rule: self.trim().matches('^https://[^?#@ ]+$')
                      requiredClaims:
                        additionalProperties:
                          type: string
                        description: requiredClaims must be in each token, with these
                          values.
                        maxProperties: 32
                        type: object
                      usernameClaim:
                        description: usernameClaim is the claim with the user's name.
                          It defaults to sub.
                        maxLength: 256
                        type: string
                      usernamePrefix:
                        description: usernamePrefix is put before each user name,
                          and "-" means none. It defaults to the issuer and "#", unless
                          usernameClaim is email.
                        maxLength: 256
                        type: string
                    required:
                    - clientID
                    - issuerURL
                    type: object
                  resources:
                    description: resources replace the default requests.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: limits are the container's limits.
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: requests are the container's requests.
                        type: object
                    type: object
                type: object
              controlPlaneEndpoint:
                description: controlPlaneEndpoint is where workers and users reach
                  the API server. Unset parts come from the Service.
                properties:
                  host:
                    description: host is a bare host name or address. It defaults
                      to the load balancer's address.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be a bare host name or IP address, without scheme,
                        port, prefix length or spaces
                      rule: isIP(self) || self.matches('^[A-Za-z0-9.-]*$')
                  port:
                    description: 'port is the load balancer''s port (default 6443)
                      or the node port (default: a free one).'
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                type: object
              controllerManager:
                description: controllerManager configures kube-controller-manager.
                properties:
                  extraArgs:
                    description: extraArgs add flags, or replace the default ones
                      of the same name. A name may be repeated. A flag that could
                      reach outside the cluster is refused.
                    items:
                      description: HostedArg is one flag.
                      properties:
                        name:
                          description: name is the flag's name, with or without its
                            dashes.
                          maxLength: 256
                          pattern: ^-{0,2}[a-z0-9][a-z0-9_-]*$
                          type: string
                        value:
                          description: value is passed unchanged.
                          maxLength: 4096
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  extraSecrets:
                    description: extraSecrets name Secrets in this namespace, for
                      flags that take files. Each needs the label cluster.x-k8s.io/cluster-name,
                      and is mounted at /etc/extra/NAME.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  resources:
                    description: resources replace the default requests.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: limits are the container's limits.
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: requests are the container's requests.
                        type: object
                    type: object
                type: object
              encryption:
                description: encryption rotates the key that Secrets are encrypted
                  with in etcd.
                properties:
                  rotation:
                    description: rotation is any text, such as today's date. Each
                      change to it makes a new key, and encrypts every Secret again.
                    maxLength: 128
                    type: string
                type: object
              etcd:
                default: {}
                description: etcd configures the cluster's etcd.
                properties:
                  corruptionChecks:
                    description: corruptionChecks makes members compare hashes of
                      their data at startup, after each compaction, and every four
                      hours. It defaults to true.
                    type: boolean
                  defragmentationSchedule:
                    description: |-
                      defragmentationSchedule is when the ready members are defragmented, the leader last, in cron's format and UTC.
                      Without it, they are defragmented when half of their space is free. Near the quota, they are in either case.
                    maxLength: 128
                    type: string
                  extraArgs:
                    description: extraArgs add flags, or replace the default ones
                      of the same name. A name may be repeated. A flag that could
                      reach outside the cluster is refused.
                    items:
                      description: HostedArg is one flag.
                      properties:
                        name:
                          description: name is the flag's name, with or without its
                            dashes.
                          maxLength: 256
                          pattern: ^-{0,2}[a-z0-9][a-z0-9_-]*$
                          type: string
                        value:
                          description: value is passed unchanged.
                          maxLength: 4096
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  extraSecrets:
                    description: extraSecrets name Secrets in this namespace, for
                      flags that take files. Each needs the label cluster.x-k8s.io/cluster-name,
                      and is mounted at /etc/extra/NAME.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  members:
                    default: 3
                    description: members is the number of etcd members. Each needs
                      a node of its own. They join or leave one at a time, while etcd
                      serves.
                    enum:
                    - 1
                    - 3
                    - 5
                    format: int32
                    type: integer
                  resources:
                    description: resources replace the default requests.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: limits are the container's limits.
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: requests are the container's requests.
                        type: object
                    type: object
                  restore:
                    description: restore stops the control plane, and starts it again
                      from a snapshot.
                    properties:
                      id:
                        description: id must differ from the id of every earlier restore
                          of the cluster.
                        maxLength: 63
                        pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                        type: string
                      snapshot:
                        description: snapshot is a file's name on the snapshot volume,
                          or a name from vesper-backup list.
                        maxLength: 255
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        type: string
                    required:
                    - id
                    - snapshot
                    type: object
                  snapshots:
                    default: {}
                    description: snapshots schedules snapshots to a volume, and to
                      S3. They are on by default.
                    properties:
                      claimName:
                        description: claimName names a PersistentVolumeClaim of yours
                          to use instead of storage. It needs the label cluster.x-k8s.io/cluster-name,
                          and is never deleted.
                        maxLength: 253
                        type: string
                      disabled:
                        description: disabled stops snapshots. Those that were taken
                          stay.
                        type: boolean
                      keep:
                        default: 3
                        description: keep is the number of snapshots that are kept,
                          on the volume and in S3. The volume needs room for one more.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      s3:
                        description: s3 gets an encrypted copy of each snapshot, with
                          the CAs and keys that a restore needs.
                        properties:
                          bucket:
                            description: bucket must exist.
                            maxLength: 255
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be a bucket''s bare name: a folder in
                                it goes into prefix'
                              rule: self.trim().matches('^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]/?$')
                          endpoint:
                            description: |-
                              endpoint is the server, such as https://s3.eu-west-1.amazonaws.com. A bare host means HTTPS.
                              It must be in the manager's --allowed-s3-endpoints.
                            maxLength: 512
                            type: string
                          prefix:
                            description: prefix is the folder in the bucket.
                            maxLength: 512
                            type: string
                          region:
                            description: region defaults to the one that the server
                              gives for the bucket.
                            maxLength: 64
                            type: string
                          secretName:
                            description: |-
                              secretName names a Secret in this namespace with accessKeyID, secretAccessKey, passphrase and, for a private CA, ca.crt.
                              It needs the label cluster.x-k8s.io/cluster-name. Only the passphrase opens the backups, so keep a copy outside the management cluster.
                            maxLength: 253
                            pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                            type: string
                        required:
                        - bucket
                        - endpoint
                        - secretName
                        type: object
                      schedule:
                        description: schedule is in cron's format and UTC. It defaults
                          to a time of each day that differs between clusters.
                        maxLength: 128
                        type: string
                      storage:
                        default: {}
                        description: storage is the volume, which outlasts the cluster.
                        properties:
                          size:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 8Gi
                            description: size can grow if the storage class allows
                              that, and cannot shrink.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          storageClassName:
                            description: storageClassName defaults to the management
                              cluster's default, and cannot change.
                            maxLength: 253
                            type: string
                        type: object
                    type: object
                  storage:
                    default: {}
                    description: storage is each member's volume. A third of it, and
                      at most 8 GiB, is etcd's quota.
                    properties:
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        default: 8Gi
                        description: size can grow if the storage class allows that,
                          and cannot shrink.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      storageClassName:
                        description: storageClassName defaults to the management cluster's
                          default, and cannot change.
                        maxLength: 253
                        type: string
                    type: object
                type: object
              imagePullSecrets:
                description: imagePullSecrets name Secrets in this namespace. The
                  add-ons on the workers use Secrets of the same names in the workload
                  cluster's kube-system.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              imageRepository:
                description: imageRepository replaces registry.k8s.io in every image,
                  those on the workers included. The operator must have allowed it.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be a registry with an optional port and lower-case
                    path, such as mirror.example.com:5000/k8s
                  rule: self.trim().matches('^((https?://)?[A-Za-z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)*/?)?$')
              replicas:
                default: 2
                description: |-
                  replicas is the number of API servers, of controller managers, and of schedulers.
                  0 stops them, and takes a final snapshot.
                format: int32
                maximum: 32
                minimum: 0
                type: integer
              scheduler:
                description: scheduler configures kube-scheduler.
                properties:
                  extraArgs:
                    description: extraArgs add flags, or replace the default ones
                      of the same name. A name may be repeated. A flag that could
                      reach outside the cluster is refused.
                    items:
                      description: HostedArg is one flag.
                      properties:
                        name:
                          description: name is the flag's name, with or without its
                            dashes.
                          maxLength: 256
                          pattern: ^-{0,2}[a-z0-9][a-z0-9_-]*$
                          type: string
                        value:
                          description: value is passed unchanged.
                          maxLength: 4096
                          type: string
                      required:
                      - name
                      - value
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  extraSecrets:
                    description: extraSecrets name Secrets in this namespace, for
                      flags that take files. Each needs the label cluster.x-k8s.io/cluster-name,
                      and is mounted at /etc/extra/NAME.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  resources:
                    description: resources replace the default requests.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: limits are the container's limits.
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: requests are the container's requests.
                        type: object
                    type: object
                type: object
              service:
                default: {}
                description: service exposes the API server.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: |-
                      annotations are set on the Service. Most load balancers read a requested address from them.
                      Keys other than MetalLB's and Cilium's must be in the manager's --allowed-service-annotations.
                    maxProperties: 64
                    type: object
                  tunnelPort:
                    description: |-
                      tunnelPort is where the workers' Konnectivity agents connect, on the endpoint's host.
                      It defaults to the load balancer's port plus 1689, which makes 8132 of 6443, or to a free node port.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  type:
                    default: LoadBalancer
                    description: type is the Service's type.
                    enum:
                    - LoadBalancer
                    - NodePort
                    type: string
                type: object
              skipCoreDNS:
                description: skipCoreDNS stops the manager from installing CoreDNS.
                  An installed one stays.
                type: boolean
              skipKubeProxy:
                description: skipKubeProxy stops the manager from installing kube-proxy.
                  An installed one stays.
                type: boolean
              version:
                description: |-
                  version is the Kubernetes version, from v1.31.0 on. It may rise by one minor version at a time.
                  It may fall only to take back a version that was never ready.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: must be a full Kubernetes version from v1.31.0 on, such
                    as v1.36.3
                  rule: self.matches('^v?1[.](3[1-9]|[4-9][0-9])[.](0|[1-9][0-9]{0,3})([-+][0-9A-Za-z.+-]+)?$')
              verticalPodAutoscaling:
                description: verticalPodAutoscaling gives each of the four components
                  a VerticalPodAutoscaler, if the management cluster has that kind.
                type: boolean
            required:
            - version
            type: object
            x-kubernetes-validations:
            - fieldPath: .controlPlaneEndpoint.host
              message: 'must be set for a NodePort: an address or name that always
                leads to a node of the management cluster'
              rule: self.service.type != 'NodePort' || self.?controlPlaneEndpoint.?host.orValue('')
                != ''
            - fieldPath: .controlPlaneEndpoint.host
              message: cannot change once it is set, since every kubelet has it
              rule: oldSelf.?controlPlaneEndpoint.?host.orValue('') in ['', self.?controlPlaneEndpoint.?host.orValue('')]
            - fieldPath: .controlPlaneEndpoint.port
              message: cannot change once there is an endpoint, since every kubelet
                has it
              rule: oldSelf.?controlPlaneEndpoint.?host.orValue('') == '' || oldSelf.?controlPlaneEndpoint.?port.orValue(0)
                in [0, self.?controlPlaneEndpoint.?port.orValue(0)]
            - fieldPath: .service.type
              message: cannot change once there is an endpoint
              rule: self.service.type == oldSelf.service.type || oldSelf.?controlPlaneEndpoint.?host.orValue('')
                == '' || oldSelf.?controlPlaneEndpoint.?port.orValue(0) == 0
            - fieldPath: .etcd.restore.id
              message: must be a new one for another snapshot
              rule: '!has(self.etcd.restore) || !has(oldSelf.etcd.restore) || self.etcd.restore
                == oldSelf.etcd.restore || self.etcd.restore.id != oldSelf.etcd.restore.id'
            - fieldPath: .etcd.restore
              message: needs the volume of etcd.snapshots, which are disabled
              rule: '!has(self.etcd) || !has(self.etcd.restore) || !self.etcd.?snapshots.?disabled.orValue(false)'
          status:
            description: VSphereHostedControlPlaneStatus is what was last seen of
              the pods.
            properties:
              availableReplicas:
                description: availableReplicas is the number of available API servers.
                format: int32
                type: integer
              conditions:
                description: conditions are Ready, Available, RollingOut and Paused,
                  and one for each part.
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
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              externalManagedControlPlane:
                description: externalManagedControlPlane is always true. Without it,
                  Cluster API would not drain the workers of a cluster that has no
                  control-plane Machine.
                type: boolean
              finalSnapshot:
                description: finalSnapshot names the snapshot that was taken after
                  replicas became 0, and the last API server had ended.
                type: string
              initialization:
                description: initialization is read by Cluster API.
                properties:
                  controlPlaneInitialized:
                    description: controlPlaneInitialized becomes true once workers
                      can join, and stays true.
                    type: boolean
                type: object
              readyReplicas:
                description: readyReplicas is the number of ready API servers.
                format: int32
                type: integer
              replicas:
                description: replicas is the number of API servers.
                format: int32
                type: integer
              restored:
                description: restored is the id of the restore that etcd's data comes
                  from.
                type: string
              selector:
                description: selector picks the API server's pods.
                type: string
              snapshots:
                description: snapshots lists the newest 25 snapshots on the volume,
                  newest first.
                items:
                  description: EtcdSnapshot is one file on the snapshot volume.
                  properties:
                    file:
                      description: file is the name to give in etcd.restore.snapshot.
                      type: string
                    inS3:
                      description: inS3 is true if the latest snapshot Job has seen
                        this one's archive in the bucket.
                      type: boolean
                    time:
                      description: time is when the snapshot was taken.
                      format: date-time
                      type: string
                  required:
                  - file
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              upToDateReplicas:
                description: upToDateReplicas is the number of API servers that match
                  the spec.
                format: int32
                type: integer
              versions:
                description: |-
                  versions lists the versions of the ready API servers, oldest first.
                  An entry without replicas belongs to a controller manager or scheduler that is behind.
                items:
                  description: StatusVersion groups version-related status information.
                  properties:
                    replicas:
                      description: replicas is the number of replicas at this version.
                      format: int32
                      minimum: 1
                      type: integer
                    version:
                      description: version is the Kubernetes version.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - version
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
