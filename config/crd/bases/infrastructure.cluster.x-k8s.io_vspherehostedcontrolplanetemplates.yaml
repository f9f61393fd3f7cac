---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: vspherehostedcontrolplanetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: VSphereHostedControlPlaneTemplate
    listKind: VSphereHostedControlPlaneTemplateList
    plural: vspherehostedcontrolplanetemplates
    singular: vspherehostedcontrolplanetemplate
  scope: Namespaced
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: VSphereHostedControlPlaneTemplate is the control plane of a ClusterClass.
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
            description: VSphereHostedControlPlaneTemplateSpec holds the template.
            properties:
              template:
                description: template is what a ClusterClass makes each control plane
                  from. The topology gives version and replicas.
                properties:
                  metadata:
                    description: metadata holds the labels and annotations of each
                      control plane.
                    minProperties: 1
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: |-
                          annotations is an unstructured key value map stored with a resource that may be
                          set by external tools to store and retrieve arbitrary metadata. They are not
                          queryable and should be preserved when modifying objects.
                          More info: http://kubernetes.io/docs/user-guide/annotations
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: |-
                          labels is a map of string keys and values that can be used to organize and categorize
                          (scope and select) objects. May match selectors of replication controllers
                          and services.
                          More info: http://kubernetes.io/docs/user-guide/labels
                        type: object
                    type: object
                  spec:
                    default: {}
                    description: spec is the spec of each control plane.
                    properties:
                      apiServer:
                        description: apiServer configures kube-apiserver.
                        properties:
                          certSANs:
                            description: certSANs are further names and addresses
                              for its certificate.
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
                            description: extraArgs add flags, or replace the default
                              ones of the same name. A name may be repeated. A flag
                              that could reach outside the cluster is refused.
                            items:
                              description: HostedArg is one flag.
                              properties:
                                name:
                                  description: name is the flag's name, with or without
                                    its dashes.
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
                            description: extraSecrets name Secrets in this namespace,
                              for flags that take files. Each needs the label cluster.x-k8s.io/cluster-name,
                              and is mounted at /etc/extra/NAME.
                            items:
                              maxLength: 253
                              pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                              type: string
                            maxItems: 16
                            type: array
                            x-kubernetes-list-type: set
                          oidc:
                            description: oidc lets users log in with an issuer's ID
                              tokens.
                            properties:
                              caBundle:
                                description: caBundle holds the CA certificates that
                                  verify the issuer. It defaults to the image's system
                                  CAs.
                                maxLength: 262144
                                type: string
                                x-kubernetes-validations:
                                - message: must be PEM text with at least one -----BEGIN
                                    CERTIFICATE----- block, not base64 of it
                                  rule: size(self) == 0 || self.contains('-----BEGIN
                                    CERTIFICATE-----')
                              clientID:
                                description: clientID must be among a token's audiences.
                                maxLength: 1024
                                minLength: 1
                                type: string
                              groupsClaim:
                                description: groupsClaim is the claim with the user's
                                  groups.
                                maxLength: 256
                                type: string
                              groupsPrefix:
                                description: groupsPrefix is put before each group.
                                maxLength: 256
                                type: string
                              issuerURL:
                                description: issuerURL must equal the tokens' iss
                                  claim.
                                maxLength: 2048
                                type: string
                                x-kubernetes-validations:
                                - message: must start with https:// and have no query,
                                    fragment or user
                                  rule: self.trim().matches('^https://[^?#@ ]+$')
                              requiredClaims:
                                additionalProperties:
                                  type: string
                                description: requiredClaims must be in each token,
                                  with these values.
                                maxProperties: 32
                                type: object
                              usernameClaim:
                                description: usernameClaim is the claim with the user's
                                  name. It defaults to sub.
                                maxLength: 256
                                type: string
                              usernamePrefix:
                                description: usernamePrefix is put before each user
                                  name, and "-" means none. It defaults to the issuer
                                  and "#", unless usernameClaim is email.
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
                        description: controlPlaneEndpoint is where workers and users
                          reach the API server. Unset parts come from the Service.
                        properties:
                          host:
                            description: host is a bare host name or address. It defaults
                              to the load balancer's address.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: must be a bare host name or IP address, without
                                scheme, port, prefix length or spaces
                              rule: isIP(self) || self.matches('^[A-Za-z0-9.-]*$')
                          port:
                            description: 'port is the load balancer''s port (default
                              6443) or the node port (default: a free one).'
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                        type: object
                      controllerManager:
                        description: controllerManager configures kube-controller-manager.
                        properties:
                          extraArgs:
                            description: extraArgs add flags, or replace the default
                              ones of the same name. A name may be repeated. A flag
                              that could reach outside the cluster is refused.
                            items:
                              description: HostedArg is one flag.
                              properties:
                                name:
                                  description: name is the flag's name, with or without
                                    its dashes.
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
                            description: extraSecrets name Secrets in this namespace,
                              for flags that take files. Each needs the label cluster.x-k8s.io/cluster-name,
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
                            description: rotation is any text, such as today's date.
                              Each change to it makes a new key, and encrypts every
                              Secret again.
                            maxLength: 128
                            type: string
                        type: object
                      etcd:
                        default: {}
                        description: etcd configures the cluster's etcd.
                        properties:
                          corruptionChecks:
                            description: corruptionChecks makes members compare hashes
                              of their data at startup, after each compaction, and
                              every four hours. It defaults to true.
                            type: boolean
                          defragmentationSchedule:
                            description: |-
                              defragmentationSchedule is when the ready members are defragmented, the leader last, in cron's format and UTC.
                              Without it, they are defragmented when half of their space is free. Near the quota, they are in either case.
                            maxLength: 128
                            type: string
                          extraArgs:
                            description: extraArgs add flags, or replace the default
                              ones of the same name. A name may be repeated. A flag
                              that could reach outside the cluster is refused.
                            items:
                              description: HostedArg is one flag.
                              properties:
                                name:
                                  description: name is the flag's name, with or without
                                    its dashes.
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
                            description: extraSecrets name Secrets in this namespace,
                              for flags that take files. Each needs the label cluster.x-k8s.io/cluster-name,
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
                            description: members is the number of etcd members. Each
                              needs a node of its own. They join or leave one at a
                              time, while etcd serves.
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
                            description: restore stops the control plane, and starts
                              it again from a snapshot.
                            properties:
                              id:
                                description: id must differ from the id of every earlier
                                  restore of the cluster.
                                maxLength: 63
                                pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                                type: string
                              snapshot:
                                description: snapshot is a file's name on the snapshot
                                  volume, or a name from vesper-backup list.
                                maxLength: 255
                                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                                type: string
                            required:
                            - id
                            - snapshot
                            type: object
                          snapshots:
                            default: {}
                            description: snapshots schedules snapshots to a volume,
                              and to S3. They are on by default.
                            properties:
                              claimName:
                                description: claimName names a PersistentVolumeClaim
                                  of yours to use instead of storage. It needs the
                                  label cluster.x-k8s.io/cluster-name, and is never
                                  deleted.
                                maxLength: 253
                                type: string
                              disabled:
                                description: disabled stops snapshots. Those that
                                  were taken stay.
                                type: boolean
                              keep:
                                default: 3
                                description: keep is the number of snapshots that
                                  are kept, on the volume and in S3. The volume needs
                                  room for one more.
                                format: int32
                                maximum: 100
                                minimum: 1
                                type: integer
                              s3:
                                description: s3 gets an encrypted copy of each snapshot,
                                  with the CAs and keys that a restore needs.
                                properties:
                                  bucket:
                                    description: bucket must exist.
                                    maxLength: 255
                                    type: string
                                    x-kubernetes-validations:
                                    - message: 'must be a bucket''s bare name: a folder
                                        in it goes into prefix'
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
                                    description: region defaults to the one that the
                                      server gives for the bucket.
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
                                description: schedule is in cron's format and UTC.
                                  It defaults to a time of each day that differs between
                                  clusters.
                                maxLength: 128
                                type: string
                              storage:
                                default: {}
                                description: storage is the volume, which outlasts
                                  the cluster.
                                properties:
                                  size:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    default: 8Gi
                                    description: size can grow if the storage class
                                      allows that, and cannot shrink.
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                    x-kubernetes-int-or-string: true
                                  storageClassName:
                                    description: storageClassName defaults to the
                                      management cluster's default, and cannot change.
                                    maxLength: 253
                                    type: string
                                type: object
                            type: object
                          storage:
                            default: {}
                            description: storage is each member's volume. A third
                              of it, and at most 8 GiB, is etcd's quota.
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
                      imagePullSecrets:
                        description: imagePullSecrets name Secrets in this namespace.
                          The add-ons on the workers use Secrets of the same names
                          in the workload cluster's kube-system.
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
                        description: imageRepository replaces registry.k8s.io in every
                          image, those on the workers included. The operator must
                          have allowed it.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be a registry with an optional port and lower-case
                            path, such as mirror.example.com:5000/k8s
                          rule: self.trim().matches('^((https?://)?[A-Za-z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)*/?)?$')
                      scheduler:
                        description: scheduler configures kube-scheduler.
                        properties:
                          extraArgs:
                            description: extraArgs add flags, or replace the default
                              ones of the same name. A name may be repeated. A flag
                              that could reach outside the cluster is refused.
                            items:
                              description: HostedArg is one flag.
                              properties:
                                name:
                                  description: name is the flag's name, with or without
                                    its dashes.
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
                            description: extraSecrets name Secrets in this namespace,
                              for flags that take files. Each needs the label cluster.x-k8s.io/cluster-name,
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
                        description: skipCoreDNS stops the manager from installing
                          CoreDNS. An installed one stays.
                        type: boolean
                      skipKubeProxy:
                        description: skipKubeProxy stops the manager from installing
                          kube-proxy. An installed one stays.
                        type: boolean
                      verticalPodAutoscaling:
                        description: verticalPodAutoscaling gives each of the four
                          components a VerticalPodAutoscaler, if the management cluster
                          has that kind.
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .etcd.restore
                      message: needs the volume of etcd.snapshots, which are disabled
                      rule: '!has(self.etcd) || !has(self.etcd.restore) || !self.etcd.?snapshots.?disabled.orValue(false)'
                type: object
                x-kubernetes-validations:
                - fieldPath: .spec.etcd.restore
                  message: 'would roll back every cluster of the class: set it on
                    one VSphereHostedControlPlane'
                  rule: '!self.?spec.?etcd.?restore.hasValue()'
                - fieldPath: .spec.etcd.snapshots.claimName
                  message: 'would have the clusters of the class overwrite each other''s
                    snapshots: set it on each VSphereHostedControlPlane, or through
                    a patch'
                  rule: '!self.?spec.?etcd.?snapshots.?claimName.hasValue() || size(self.spec.etcd.snapshots.claimName)
                    == 0'
            required:
            - template
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
