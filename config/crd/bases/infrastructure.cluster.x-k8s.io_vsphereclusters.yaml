---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: vsphereclusters.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: VSphereCluster
    listKind: VSphereClusterList
    plural: vsphereclusters
    singular: vspherecluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    deprecated: true
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: VSphereCluster is the infrastructure of a Cluster.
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
            description: |-
              VSphereClusterSpec says which vCenter a cluster lives in, and how to reach it.
              With no thumbprint and no caBundle the system CAs verify the server. If several are set, one match is enough.
            properties:
              addons:
                description: addons has the manager write the cloud provider's and
                  CSI's settings into the workload cluster, and restart them when
                  those change.
                properties:
                  accounts:
                    description: accounts take the place of secretName on some vCenters.
                    items:
                      description: AddonsAccount is the add-ons' account on one vCenter.
                      properties:
                        secretName:
                          description: secretName names a Secret in the cluster's
                            namespace, with the keys username and password.
                          maxLength: 253
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be the bare name of a Secret in the cluster's
                              own namespace
                            rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        server:
                          description: server is the vCenter.
                          maxLength: 1024
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a host name or address with an optional
                              port, such as vcenter.example.com; only https is spoken
                            rule: size(self) == 0 || self.matches(r'(?i)^\s*(https://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]|[0-9a-f:]+)(:[0-9]{1,5})?(/|/sdk/?)?\s*$')
                      required:
                      - secretName
                      - server
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - server
                    x-kubernetes-list-type: map
                  hostedCSI:
                    description: |-
                      hostedCSI runs CSI's controller beside the cluster's VSphereHostedControlPlane, and gives the workload cluster no account at all.
                      It needs nodes.noCloudProvider.
                    type: boolean
                  secretName:
                    description: |-
                      secretName names a Secret in the cluster's namespace, with the keys username and password. The workload cluster's
                      administrators can read that account, so it should not be the one that makes VMs.
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must be the bare name of a Secret in the cluster's
                        own namespace
                      rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  virtualIPs:
                    description: |-
                      virtualIPs are addresses or CIDRs that move between Nodes, such as kube-vip's. The cloud provider gives no Node one of them.
                      Unset, it keeps the exclusions that it has.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be one IP address or CIDR, such as 192.0.2.10
                          or 192.0.2.64/28
                        rule: size(self.trim()) == 0 || isIP(self.trim()) || isCIDR(self.trim())
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - secretName
                type: object
              caBundle:
                description: caBundle holds the CA certificates that verify vCenter.
                maxLength: 262144
                type: string
                x-kubernetes-validations:
                - message: must be PEM text with at least one -----BEGIN CERTIFICATE-----
                    block, not base64 of it
                  rule: size(self) == 0 || self.contains('-----BEGIN CERTIFICATE-----')
              clusterModules:
                description: clusterModules is the manager's record of the cluster
                  modules that it made.
                items:
                  description: ClusterModule keeps the VMs of one control plane or
                    MachineDeployment on different hosts of one compute cluster.
                  properties:
                    computeCluster:
                      description: computeCluster is the managed object ID of the
                        module's compute cluster.
                      maxLength: 128
                      type: string
                    controlPlane:
                      description: controlPlane is true for a control plane's module,
                        and false for a MachineDeployment's.
                      type: boolean
                    moduleUUID:
                      description: moduleUUID is the module's ID in vCenter.
                      maxLength: 128
                      minLength: 1
                      type: string
                    server:
                      description: server is the module's vCenter, unless that is
                        the cluster's own.
                      maxLength: 1024
                      type: string
                    targetObjectName:
                      description: targetObjectName is the name of the control plane
                        or MachineDeployment.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - controlPlane
                  - moduleUUID
                  - targetObjectName
                  type: object
                maxItems: 4096
                type: array
                x-kubernetes-list-type: atomic
              controlPlaneEndpoint:
                description: controlPlaneEndpoint is where the cluster's API server
                  is reached.
                properties:
                  host:
                    description: host is a bare host name or address. Cluster API
                      copies it unchanged.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must be a bare host name or IP address, without scheme,
                        port, prefix length or spaces
                      rule: isIP(self) || self.matches('^[A-Za-z0-9._-]*$')
                  port:
                    default: 6443
                    description: port is the TCP port. 0 is the same as unset.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                type: object
              controlPlaneEndpointFromPool:
                description: controlPlaneEndpointFromPool claims controlPlaneEndpoint.host
                  from a pool of any IPAM provider, if the host is not set.
                properties:
                  apiGroup:
                    description: apiGroup is the pool's API group, such as infrastructure.cluster.x-k8s.io.
                    maxLength: 253
                    minLength: 1
                    type: string
                  kind:
                    description: kind is the pool's kind, such as VSphereIPPool.
                    maxLength: 63
                    minLength: 1
                    type: string
                  name:
                    description: name is the pool's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - apiGroup
                - kind
                - name
                type: object
              disableClusterModule:
                description: disableClusterModule turns anti-affinity off for this
                  cluster, and removes its modules.
                type: boolean
              failureDomainSelector:
                description: |-
                  failureDomainSelector picks the VSphereDeploymentZones that machines are spread over. Unset, it picks none, and empty,
                  all on this server. A zone on another server is picked only by its labels, and only if it has an identityRef.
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
              hostEvacuation:
                description: hostEvacuation has the machines replaced that keep an
                  ESXi host from entering maintenance mode.
                properties:
                  hosts:
                    description: hosts are the hosts to empty. New machines avoid
                      them, and those that DRS cannot move off them are replaced.
                      vesper evacuate writes the list.
                    items:
                      description: EvacuatedHost is a request to empty one ESXi host.
                      properties:
                        from:
                          description: from is when the evacuation starts. A Machine
                            that is created later is not replaced, so that no replacement
                            goes on forever.
                          format: date-time
                          type: string
                        name:
                          description: name is the host's whole name in vCenter, as
                            a machine's status.host has it, in any letter case.
                          maxLength: 255
                          minLength: 1
                          type: string
                        server:
                          description: server is the host's vCenter. It defaults to
                            the cluster's.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: must be a host name or address with an optional
                              port, such as vcenter.example.com; only https is spoken
                            rule: size(self) == 0 || self.matches(r'(?i)^\s*(https://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]|[0-9a-f:]+)(:[0-9]{1,5})?(/|/sdk/?)?\s*$')
                        until:
                          description: until is when the request lapses. Unset, it
                            lasts until it is removed.
                          format: date-time
                          type: string
                      required:
                      - from
                      - name
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .until
                        message: must be later than from
                        rule: '!has(self.until) || self.until > self.from'
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: mode defaults to Manual, which empties only the hosts
                      that are listed. Automatic also empties any that is entering
                      maintenance mode.
                    enum:
                    - Manual
                    - Automatic
                    type: string
                type: object
              identityRef:
                description: identityRef names the credentials. It defaults to the
                  manager's credentials file.
                properties:
                  kind:
                    description: kind is the object's kind.
                    enum:
                    - VSphereClusterIdentity
                    - Secret
                    type: string
                  name:
                    description: name is the object's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              insecureSkipTLSVerify:
                description: insecureSkipTLSVerify accepts any certificate, so the
                  password goes to whoever answers.
                type: boolean
              nodes:
                description: nodes makes the manager link the cluster's Nodes, stand
                  in for the cloud provider, or approve serving certificates.
                properties:
                  approveServingCertificates:
                    description: |-
                      approveServingCertificates approves a linked Node's request for a kubelet serving certificate,
                      if it lists only its machine's names and addresses.
                    type: boolean
                  link:
                    description: link sets the providerID of each Node that has none
                      and matches exactly one machine. It defaults to the value of
                      noCloudProvider.
                    type: boolean
                  noCloudProvider:
                    description: |-
                      noCloudProvider declares that the cluster has no cloud provider. The manager then gives each linked Node
                      its addresses and zone, and removes the cloud provider's uninitialized taint.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .link
                  message: cannot be false with noCloudProvider, since nothing else
                    would link the Nodes
                  rule: '!self.?noCloudProvider.orValue(false) || self.?link.orValue(true)'
              server:
                description: server is the vCenter. Only a template may leave it out,
                  for a patch to fill in.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must be a host name or address with an optional port, such
                    as vcenter.example.com; only https is spoken
                  rule: size(self) == 0 || self.matches(r'(?i)^\s*(https://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]|[0-9a-f:]+)(:[0-9]{1,5})?(/|/sdk/?)?\s*$')
              thumbprint:
                description: thumbprint pins the vCenter's certificate.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be a SHA-1 (20 bytes) or SHA-256 (32 bytes) fingerprint
                    in hexadecimal, such as AB:CD:...
                  rule: 'self.matches(r''^\s*(([0-9A-Fa-f]{2}[: ]?){20}|([0-9A-Fa-f]{2}[:
                    ]?){32})?\s*$'')'
              thumbprints:
                description: thumbprints pin further certificates, such as the next
                  one during a renewal.
                items:
                  description: Thumbprint is the SHA-1 or SHA-256 fingerprint of a
                    certificate, in hexadecimal of either case, with or without colons.
                  maxLength: 256
                  type: string
                  x-kubernetes-validations:
                  - message: must be a SHA-1 (20 bytes) or SHA-256 (32 bytes) fingerprint
                      in hexadecimal, such as AB:CD:...
                    rule: 'self.matches(r''^\s*(([0-9A-Fa-f]{2}[: ]?){20}|([0-9A-Fa-f]{2}[:
                      ]?){32})?\s*$'')'
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            type: object
            x-kubernetes-validations:
            - fieldPath: .server
              message: must name the vCenter
              rule: has(self.server) && size(self.server) > 0
            - fieldPath: .insecureSkipTLSVerify
              message: 'would leave thumbprint, thumbprints and caBundle without effect:
                remove them, or it'
              rule: '!self.?insecureSkipTLSVerify.orValue(false) || (!has(self.thumbprint)
                || size(self.thumbprint) == 0) && (!has(self.thumbprints) || size(self.thumbprints)
                == 0) && (!has(self.caBundle) || size(self.caBundle) == 0)'
          status:
            description: VSphereClusterStatus is what was last seen of a cluster's
              vCenter.
            properties:
              conditions:
                description: conditions repeat the current conditions under their
                  older names, with a severity.
                items:
                  description: |-
                    Condition defines an observation of a Cluster API resource operational state.

                    Deprecated: This type is deprecated and is going to be removed when support for v1beta1 will be dropped. Please see https://github.com/kubernetes-sigs/cluster-api/blob/main/docs/proposals/20240916-improve-status-in-CAPI-resources.md for more details.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed. If that is not known, then using the time when
                        the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This field may be empty.
                      maxLength: 10240
                      minLength: 1
                      type: string
                    reason:
                      description: |-
                        reason is the reason for the condition's last transition in CamelCase.
                        The specific API may choose whether or not this field is considered a guaranteed API.
                        This field may be empty.
                      maxLength: 256
                      minLength: 1
                      type: string
                    severity:
                      description: |-
                        severity provides an explicit classification of Reason code, so the users or machines can immediately
                        understand the current situation and act accordingly.
                        The Severity field MUST be set only when Status=False.
                      maxLength: 32
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: |-
                        type of condition in CamelCase or in foo.example.com/CamelCase.
                        Many .condition.type values are consistent across resources like Available, but because arbitrary conditions
                        can be useful (see .node.status.conditions), the ability to deconflict is important.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              failureDomains:
                additionalProperties:
                  description: FailureDomainSpec is what Cluster API knows of a zone.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: attributes are free-form.
                      type: object
                    controlPlane:
                      description: controlPlane says whether control-plane machines
                        may be placed here.
                      type: boolean
                  type: object
                description: failureDomains are the zones that Cluster API may place
                  machines in, by name.
                maxProperties: 100
                type: object
              ready:
                description: ready becomes true when the object is first ready, and
                  stays true.
                type: boolean
              v1beta2:
                description: v1beta2 holds the conditions of that version.
                properties:
                  conditions:
                    description: conditions are those of v1beta2.
                    items:
                      description: Condition contains details for one aspect of the
                        current state of this API Resource.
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
                          description: status of the condition, one of True, False,
                            Unknown.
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
                type: object
              vCenterVersion:
                description: vCenterVersion is the vCenter's product version.
                type: string
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.server
      name: Server
      type: string
    - jsonPath: .status.vCenterVersion
      name: Version
      type: string
    - jsonPath: .spec.controlPlaneEndpoint.host
      name: Endpoint
      type: string
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 1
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
        description: VSphereCluster is the infrastructure of a Cluster.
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
            description: |-
              VSphereClusterSpec says which vCenter a cluster lives in, and how to reach it.
              With no thumbprint and no caBundle the system CAs verify the server. If several are set, one match is enough.
            properties:
              addons:
                description: addons has the manager write the cloud provider's and
                  CSI's settings into the workload cluster, and restart them when
                  those change.
                properties:
                  accounts:
                    description: accounts take the place of secretName on some vCenters.
                    items:
                      description: AddonsAccount is the add-ons' account on one vCenter.
                      properties:
                        secretName:
                          description: secretName names a Secret in the cluster's
                            namespace, with the keys username and password.
                          maxLength: 253
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be the bare name of a Secret in the cluster's
                              own namespace
                            rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        server:
                          description: server is the vCenter.
                          maxLength: 1024
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a host name or address with an optional
                              port, such as vcenter.example.com; only https is spoken
                            rule: size(self) == 0 || self.matches(r'(?i)^\s*(https://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]|[0-9a-f:]+)(:[0-9]{1,5})?(/|/sdk/?)?\s*$')
                      required:
                      - secretName
                      - server
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - server
                    x-kubernetes-list-type: map
                  hostedCSI:
                    description: |-
                      hostedCSI runs CSI's controller beside the cluster's VSphereHostedControlPlane, and gives the workload cluster no account at all.
                      It needs nodes.noCloudProvider.
                    type: boolean
                  secretName:
                    description: |-
                      secretName names a Secret in the cluster's namespace, with the keys username and password. The workload cluster's
                      administrators can read that account, so it should not be the one that makes VMs.
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must be the bare name of a Secret in the cluster's
                        own namespace
                      rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  virtualIPs:
                    description: |-
                      virtualIPs are addresses or CIDRs that move between Nodes, such as kube-vip's. The cloud provider gives no Node one of them.
                      Unset, it keeps the exclusions that it has.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be one IP address or CIDR, such as 192.0.2.10
                          or 192.0.2.64/28
                        rule: size(self.trim()) == 0 || isIP(self.trim()) || isCIDR(self.trim())
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - secretName
                type: object
              caBundle:
                description: caBundle holds the CA certificates that verify vCenter.
                maxLength: 262144
                type: string
                x-kubernetes-validations:
                - message: must be PEM text with at least one -----BEGIN CERTIFICATE-----
                    block, not base64 of it
                  rule: size(self) == 0 || self.contains('-----BEGIN CERTIFICATE-----')
              clusterModules:
                description: clusterModules is the manager's record of the cluster
                  modules that it made.
                items:
                  description: ClusterModule keeps the VMs of one control plane or
                    MachineDeployment on different hosts of one compute cluster.
                  properties:
                    computeCluster:
                      description: computeCluster is the managed object ID of the
                        module's compute cluster.
                      maxLength: 128
                      type: string
                    controlPlane:
                      description: controlPlane is true for a control plane's module,
                        and false for a MachineDeployment's.
                      type: boolean
                    moduleUUID:
                      description: moduleUUID is the module's ID in vCenter.
                      maxLength: 128
                      minLength: 1
                      type: string
                    server:
                      description: server is the module's vCenter, unless that is
                        the cluster's own.
                      maxLength: 1024
                      type: string
                    targetObjectName:
                      description: targetObjectName is the name of the control plane
                        or MachineDeployment.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - controlPlane
                  - moduleUUID
                  - targetObjectName
                  type: object
                maxItems: 4096
                type: array
                x-kubernetes-list-type: atomic
              controlPlaneEndpoint:
                description: controlPlaneEndpoint is where the cluster's API server
                  is reached.
                properties:
                  host:
                    description: host is a bare host name or address. Cluster API
                      copies it unchanged.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must be a bare host name or IP address, without scheme,
                        port, prefix length or spaces
                      rule: isIP(self) || self.matches('^[A-Za-z0-9._-]*$')
                  port:
                    default: 6443
                    description: port is the TCP port.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                type: object
              controlPlaneEndpointFromPool:
                description: controlPlaneEndpointFromPool claims controlPlaneEndpoint.host
                  from a pool of any IPAM provider, if the host is not set.
                properties:
                  apiGroup:
                    description: apiGroup is the pool's API group, such as infrastructure.cluster.x-k8s.io.
                    maxLength: 253
                    minLength: 1
                    type: string
                  kind:
                    description: kind is the pool's kind, such as VSphereIPPool.
                    maxLength: 63
                    minLength: 1
                    type: string
                  name:
                    description: name is the pool's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - apiGroup
                - kind
                - name
                type: object
              disableClusterModule:
                description: disableClusterModule turns anti-affinity off for this
                  cluster, and removes its modules.
                type: boolean
              failureDomainSelector:
                description: |-
                  failureDomainSelector picks the VSphereDeploymentZones that machines are spread over. Unset, it picks none, and empty,
                  all on this server. A zone on another server is picked only by its labels, and only if it has an identityRef.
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
              hostEvacuation:
                description: hostEvacuation has the machines replaced that keep an
                  ESXi host from entering maintenance mode.
                properties:
                  hosts:
                    description: hosts are the hosts to empty. New machines avoid
                      them, and those that DRS cannot move off them are replaced.
                      vesper evacuate writes the list.
                    items:
                      description: EvacuatedHost is a request to empty one ESXi host.
                      properties:
                        from:
                          description: from is when the evacuation starts. A Machine
                            that is created later is not replaced, so that no replacement
                            goes on forever.
                          format: date-time
                          type: string
                        name:
                          description: name is the host's whole name in vCenter, as
                            a machine's status.host has it, in any letter case.
                          maxLength: 255
                          minLength: 1
                          type: string
                        server:
                          description: server is the host's vCenter. It defaults to
                            the cluster's.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - message: must be a host name or address with an optional
                              port, such as vcenter.example.com; only https is spoken
                            rule: size(self) == 0 || self.matches(r'(?i)^\s*(https://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]|[0-9a-f:]+)(:[0-9]{1,5})?(/|/sdk/?)?\s*$')
                        until:
                          description: until is when the request lapses. Unset, it
                            lasts until it is removed.
                          format: date-time
                          type: string
                      required:
                      - from
                      - name
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .until
                        message: must be later than from
                        rule: '!has(self.until) || self.until > self.from'
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: mode defaults to Manual, which empties only the hosts
                      that are listed. Automatic also empties any that is entering
                      maintenance mode.
                    enum:
                    - Manual
                    - Automatic
                    type: string
                type: object
              identityRef:
                description: identityRef names the credentials. It defaults to the
                  manager's credentials file.
                properties:
                  kind:
                    description: kind is the object's kind.
                    enum:
                    - VSphereClusterIdentity
                    - Secret
                    type: string
                  name:
                    description: name is the object's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              insecureSkipTLSVerify:
                description: insecureSkipTLSVerify accepts any certificate, so the
                  password goes to whoever answers.
                type: boolean
              nodes:
                description: nodes makes the manager link the cluster's Nodes, stand
                  in for the cloud provider, or approve serving certificates.
                properties:
                  approveServingCertificates:
                    description: |-
                      approveServingCertificates approves a linked Node's request for a kubelet serving certificate,
                      if it lists only its machine's names and addresses.
                    type: boolean
                  link:
                    description: link sets the providerID of each Node that has none
                      and matches exactly one machine. It defaults to the value of
                      noCloudProvider.
                    type: boolean
                  noCloudProvider:
                    description: |-
                      noCloudProvider declares that the cluster has no cloud provider. The manager then gives each linked Node
                      its addresses and zone, and removes the cloud provider's uninitialized taint.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .link
                  message: cannot be false with noCloudProvider, since nothing else
                    would link the Nodes
                  rule: '!self.?noCloudProvider.orValue(false) || self.?link.orValue(true)'
              server:
                description: server is the vCenter. Only a template may leave it out,
                  for a patch to fill in.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must be a host name or address with an optional port, such
                    as vcenter.example.com; only https is spoken
                  rule: size(self) == 0 || self.matches(r'(?i)^\s*(https://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]|[0-9a-f:]+)(:[0-9]{1,5})?(/|/sdk/?)?\s*$')
              thumbprint:
                description: thumbprint pins the vCenter's certificate.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be a SHA-1 (20 bytes) or SHA-256 (32 bytes) fingerprint
                    in hexadecimal, such as AB:CD:...
                  rule: 'self.matches(r''^\s*(([0-9A-Fa-f]{2}[: ]?){20}|([0-9A-Fa-f]{2}[:
                    ]?){32})?\s*$'')'
              thumbprints:
                description: thumbprints pin further certificates, such as the next
                  one during a renewal.
                items:
                  description: Thumbprint is the SHA-1 or SHA-256 fingerprint of a
                    certificate, in hexadecimal of either case, with or without colons.
                  maxLength: 256
                  type: string
                  x-kubernetes-validations:
                  - message: must be a SHA-1 (20 bytes) or SHA-256 (32 bytes) fingerprint
                      in hexadecimal, such as AB:CD:...
                    rule: 'self.matches(r''^\s*(([0-9A-Fa-f]{2}[: ]?){20}|([0-9A-Fa-f]{2}[:
                      ]?){32})?\s*$'')'
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            type: object
            x-kubernetes-validations:
            - fieldPath: .server
              message: must name the vCenter
              rule: has(self.server) && size(self.server) > 0
            - fieldPath: .insecureSkipTLSVerify
              message: 'would leave thumbprint, thumbprints and caBundle without effect:
                remove them, or it'
              rule: '!self.?insecureSkipTLSVerify.orValue(false) || (!has(self.thumbprint)
                || size(self.thumbprint) == 0) && (!has(self.thumbprints) || size(self.thumbprints)
                == 0) && (!has(self.caBundle) || size(self.caBundle) == 0)'
          status:
            description: VSphereClusterStatus is what was last seen of a cluster's
              vCenter.
            properties:
              conditions:
                description: conditions are Ready, VCenterAvailable, FailureDomainsReady,
                  ClusterModulesReady and Paused, and on request AddonsConfigured,
                  HostsEvacuated, WorkloadClusterConnected and EgressRangesSynced.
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
              deprecated:
                description: deprecated holds the status for v1beta1 clients.
                properties:
                  v1beta1:
                    description: v1beta1 holds the fields that v1beta1 shows directly
                      under status.
                    properties:
                      conditions:
                        description: conditions repeat the current conditions under
                          their older names, with a severity.
                        items:
                          description: |-
                            Condition defines an observation of a Cluster API resource operational state.

                            Deprecated: This type is deprecated and is going to be removed when support for v1beta1 will be dropped. Please see https://github.com/kubernetes-sigs/cluster-api/blob/main/docs/proposals/20240916-improve-status-in-CAPI-resources.md for more details.
                          properties:
                            lastTransitionTime:
                              description: |-
                                lastTransitionTime is the last time the condition transitioned from one status to another.
                                This should be when the underlying condition changed. If that is not known, then using the time when
                                the API field changed is acceptable.
                              format: date-time
                              type: string
                            message:
                              description: |-
                                message is a human readable message indicating details about the transition.
                                This field may be empty.
                              maxLength: 10240
                              minLength: 1
                              type: string
                            reason:
                              description: |-
                                reason is the reason for the condition's last transition in CamelCase.
                                The specific API may choose whether or not this field is considered a guaranteed API.
                                This field may be empty.
                              maxLength: 256
                              minLength: 1
                              type: string
                            severity:
                              description: |-
                                severity provides an explicit classification of Reason code, so the users or machines can immediately
                                understand the current situation and act accordingly.
                                The Severity field MUST be set only when Status=False.
                              maxLength: 32
                              type: string
                            status:
                              description: status of the condition, one of True, False,
                                Unknown.
                              type: string
                            type:
                              description: |-
                                type of condition in CamelCase or in foo.example.com/CamelCase.
                                Many .condition.type values are consistent across resources like Available, but because arbitrary conditions
                                can be useful (see .node.status.conditions), the ability to deconflict is important.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - lastTransitionTime
                          - status
                          - type
                          type: object
                        type: array
                    type: object
                type: object
              failureDomains:
                description: failureDomains are the zones that Cluster API may place
                  machines in.
                items:
                  description: |-
                    FailureDomain is the Schema for Cluster API failure domains.
                    It allows controllers to understand how many failure domains a cluster can optionally span across.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: attributes is a free form map of attributes an
                        infrastructure provider might use or require.
                      type: object
                    controlPlane:
                      description: controlPlane determines if this failure domain
                        is suitable for use by control plane machines.
                      type: boolean
                    name:
                      description: name is the name of the failure domain.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              initialization:
                description: initialization is read by Cluster API.
                properties:
                  provisioned:
                    description: provisioned becomes true when the object is first
                      ready, and stays true.
                    type: boolean
                type: object
              vCenterVersion:
                description: vCenterVersion is the vCenter's product version.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
