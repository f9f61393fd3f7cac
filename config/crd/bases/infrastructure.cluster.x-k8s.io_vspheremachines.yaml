---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: vspheremachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: VSphereMachine
    listKind: VSphereMachineList
    plural: vspheremachines
    singular: vspheremachine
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
        description: VSphereMachine is the infrastructure of a Machine.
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
              VSphereMachineSpec describes a Machine's VM.
              Only providerID, the power-off settings and network.devices may change.
            properties:
              additionalDisksGiB:
                description: additionalDisksGiB are the sizes that the template's
                  further disks grow to in a full clone or a fastClone, in order.
                  0 keeps a disk's size.
                items:
                  format: int32
                  minimum: 0
                  type: integer
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              cloneMode:
                description: |-
                  cloneMode is the kind of clone. If unset, the clone is linked
                  when the template has a snapshot and no disk has to grow or be encrypted.
                maxLength: 128
                type: string
              createFolder:
                description: createFolder creates the folder and its parents if they
                  are missing. They are never removed.
                type: boolean
              cryptoKeyID:
                description: |-
                  cryptoKeyID names the key provider that makes the VM's key.
                  It needs a storage policy that encrypts, unless the template is encrypted.
                maxLength: 1024
                type: string
              cryptoProfile:
                description: cryptoProfile names a storage policy that encrypts. The
                  VM and its disks get it instead of storagePolicyName.
                maxLength: 1024
                type: string
              customAttributes:
                additionalProperties:
                  type: string
                description: customAttributes are values for custom attributes that
                  vCenter defines, by name. They are set before the first boot.
                maxProperties: 128
                type: object
              customVMXKeys:
                additionalProperties:
                  type: string
                description: customVMXKeys are advanced settings (extraConfig). An
                  empty value removes a key that the template has.
                maxProperties: 1024
                type: object
              dataDisks:
                description: dataDisks are new, empty disks. They are destroyed with
                  the VM.
                items:
                  description: VSphereDisk is a new, empty disk.
                  properties:
                    name:
                      description: name identifies the disk in this list. The guest
                        sees only the order of the disks.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    provisioningMode:
                      description: provisioningMode says when space is allocated.
                        If unset, the storage policy or the datastore decides.
                      enum:
                      - Thin
                      - Thick
                      - EagerlyZeroed
                      type: string
                    sizeGiB:
                      description: sizeGiB is the disk's size, up to vSphere's 62
                        TiB.
                      format: int32
                      maximum: 63488
                      minimum: 1
                      type: integer
                  required:
                  - name
                  - sizeGiB
                  type: object
                maxItems: 29
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              datacenter:
                description: datacenter is an inventory name. It defaults to the only
                  datacenter.
                maxLength: 2048
                type: string
              datastore:
                description: |-
                  datastore is the inventory name of a datastore or a datastore cluster.
                  It defaults to one that complies with the storage policy, or else to the template's datastore.
                maxLength: 2048
                type: string
              diskGiB:
                description: diskGiB is the size that the boot disk of a full clone
                  or a fastClone grows to. It defaults to the template's.
                format: int32
                minimum: 0
                type: integer
              failureDomain:
                description: 'failureDomain has no effect: the Machine''s own places
                  the VM.'
                maxLength: 256
                type: string
              fastClone:
                description: |-
                  fastClone makes the VM a linked clone, with the disk sizes that it asks for, of a replica of the template that the manager keeps
                  on its datastore. Its disks are slower than a full clone's, so it is not for etcd. A VM that cannot be linked is a full clone, and says why.
                type: boolean
              folder:
                description: folder is an inventory name. It defaults to the datacenter's
                  VM folder.
                maxLength: 2048
                type: string
              ftEncryptionMode:
                description: ftEncryptionMode says whether Fault Tolerance encrypts
                  its traffic. It needs vCenter 7.0.2.
                enum:
                - ftEncryptionDisabled
                - ftEncryptionOpportunistic
                - ftEncryptionRequired
                type: string
              guestSoftPowerOffTimeout:
                description: guestSoftPowerOffTimeout is how long trySoft waits for
                  the guest, rounded up to a second. It defaults to 5m.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s or 5m
                  rule: self.matches(r'^(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+$')
                    && duration(self) > duration('0s')
              hardwareVersion:
                description: hardwareVersion is the version that the VM is upgraded
                  to before its first boot. It defaults to the template's version.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: must be vmx- and a number, such as vmx-21
                  rule: self.matches(r'(?i)^\s*(vmx-[1-9][0-9]?)?\s*$')
              imageRef:
                description: imageRef names a VSphereImage, which takes the place
                  of template.
                properties:
                  name:
                    description: name is the VSphereImage's name. Empty means none.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the name of a VSphereImage: lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                type: object
              memoryMiB:
                description: memoryMiB is the size of the memory. It defaults to 2048.
                format: int64
                minimum: 0
                type: integer
                x-kubernetes-validations:
                - message: vSphere takes only multiples of 4 MiB
                  rule: self % 4 == 0
              migrateEncryption:
                description: migrateEncryption says whether vMotion encrypts the VM's
                  memory.
                enum:
                - disabled
                - opportunistic
                - required
                type: string
              namingStrategy:
                description: namingStrategy says how the VSphereVM, the VM and its
                  guest are named. They default to the Machine's name.
                properties:
                  template:
                    description: template is a Go template with .machine.name and
                      the functions trimSuffix and trunc. Its result is cut to 63
                      characters.
                    maxLength: 1024
                    type: string
                type: object
              nestedHV:
                description: nestedHV lets the guest run VMs of its own. It defaults
                  to the template's setting.
                type: boolean
              network:
                description: network replaces the template's NICs.
                properties:
                  devices:
                    description: devices are the NICs, in order.
                    items:
                      description: NetworkDeviceSpec describes one NIC and its settings
                        in the guest.
                      properties:
                        addressesFromPools:
                          description: addressesFromPools claims one address from
                            each pool, of any IPAM provider.
                          items:
                            description: IPPoolReference names an address pool.
                            properties:
                              apiGroup:
                                description: apiGroup is the pool's API group, such
                                  as infrastructure.cluster.x-k8s.io.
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
                          maxItems: 128
                          type: array
                          x-kubernetes-list-type: atomic
                        deviceName:
                          description: |-
                            deviceName is the interface's name in the guest. It defaults to eth0, eth1 and so on with cloud-init, and to udev's name with Ignition.
                            On Linux it has at most 15 characters, and no spaces, slashes or colons.
                          maxLength: 64
                          type: string
                        dhcp4:
                          description: dhcp4 asks for an IPv4 address by DHCP.
                          type: boolean
                        dhcp4Overrides:
                          description: dhcp4Overrides says what the guest takes from
                            its IPv4 lease.
                          properties:
                            hostname:
                              description: hostname is sent to the server instead
                                of the guest's host name.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: must be a host name
                                rule: self.matches(r'^\s*[A-Za-z0-9._-]*\s*$')
                            routeMetric:
                              description: routeMetric is the metric of the lease's
                                routes.
                              format: int32
                              minimum: 0
                              type: integer
                            sendHostname:
                              description: sendHostname tells the server the host
                                name.
                              type: boolean
                            useDNS:
                              description: useDNS takes the lease's name servers.
                              type: boolean
                            useDomains:
                              description: useDomains takes the lease's domain as
                                a search domain (true), not at all (false), or only
                                to route queries (route).
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: must be true, false or route
                                rule: self.matches(r'(?i)^\s*(true|yes|on|false|no|off|route)?\s*$')
                            useHostname:
                              description: useHostname takes the lease's host name.
                              type: boolean
                            useMTU:
                              description: useMTU takes the lease's MTU.
                              type: boolean
                            useNTP:
                              description: useNTP takes the lease's time servers.
                              type: boolean
                            useRoutes:
                              description: 'useRoutes takes the lease''s routes: true
                                or false, as text.'
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: must be true or false
                                rule: self.matches(r'(?i)^\s*(true|yes|on|false|no|off)?\s*$')
                          type: object
                        dhcp6:
                          description: dhcp6 asks for an IPv6 address by DHCP, and
                            accepts router advertisements.
                          type: boolean
                        dhcp6Overrides:
                          description: dhcp6Overrides says what the guest takes from
                            its IPv6 lease.
                          properties:
                            hostname:
                              description: hostname is sent to the server instead
                                of the guest's host name.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: must be a host name
                                rule: self.matches(r'^\s*[A-Za-z0-9._-]*\s*$')
                            routeMetric:
                              description: routeMetric is the metric of the lease's
                                routes.
                              format: int32
                              minimum: 0
                              type: integer
                            sendHostname:
                              description: sendHostname tells the server the host
                                name.
                              type: boolean
                            useDNS:
                              description: useDNS takes the lease's name servers.
                              type: boolean
                            useDomains:
                              description: useDomains takes the lease's domain as
                                a search domain (true), not at all (false), or only
                                to route queries (route).
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: must be true, false or route
                                rule: self.matches(r'(?i)^\s*(true|yes|on|false|no|off|route)?\s*$')
                            useHostname:
                              description: useHostname takes the lease's host name.
                              type: boolean
                            useMTU:
                              description: useMTU takes the lease's MTU.
                              type: boolean
                            useNTP:
                              description: useNTP takes the lease's time servers.
                              type: boolean
                            useRoutes:
                              description: 'useRoutes takes the lease''s routes: true
                                or false, as text.'
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: must be true or false
                                rule: self.matches(r'(?i)^\s*(true|yes|on|false|no|off)?\s*$')
                          type: object
                        gateway4:
                          description: gateway4 is the IPv4 default gateway. It overrides
                            a pool's gateway.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IPv4 address without a prefix length
                            rule: size(self.trim()) == 0 || (isIP(self.trim()) &&
                              ip(self.trim()).family() == 4)
                        gateway6:
                          description: gateway6 is the IPv6 default gateway. It overrides
                            a pool's gateway.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IPv6 address without a prefix length
                            rule: size(self.trim()) == 0 || (isIP(self.trim()) &&
                              ip(self.trim()).family() == 6)
                        ipAddrs:
                          description: ipAddrs are static addresses with their prefix
                            length.
                          items:
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be an address with its prefix length,
                                such as 192.0.2.10/24
                              rule: isCIDR(self.trim())
                          maxItems: 128
                          type: array
                          x-kubernetes-list-type: atomic
                        macAddr:
                          description: macAddr is a fixed MAC address. By default
                            vCenter assigns one.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a MAC address, such as 00:50:56:00:00:01
                            rule: self.matches(r'^\s*([0-9A-Fa-f]{2}((:[0-9A-Fa-f]{2}){5}|(-[0-9A-Fa-f]{2}){5}))?\s*$')
                        mtu:
                          description: mtu is the interface's largest packet, in bytes.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                        nameservers:
                          description: nameservers are the addresses of DNS servers.
                          items:
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be one IP address
                              rule: isIP(self.trim())
                          maxItems: 128
                          type: array
                          x-kubernetes-list-type: atomic
                        networkName:
                          description: networkName is the inventory name of the network
                            or port group.
                          maxLength: 2048
                          minLength: 1
                          type: string
                        routes:
                          description: routes are static routes through this device.
                          items:
                            description: NetworkRouteSpec is a static route.
                            properties:
                              metric:
                                description: metric ranks routes to one destination;
                                  the lowest wins.
                                format: int32
                                minimum: 0
                                type: integer
                              to:
                                description: 'to is the destination: a CIDR, an address,
                                  or "default".'
                                maxLength: 64
                                type: string
                                x-kubernetes-validations:
                                - message: must be a CIDR, an IP address or default
                                  rule: isCIDR(self.trim()) || isIP(self.trim()) ||
                                    self.trim().lowerAscii() == 'default'
                              via:
                                description: via is the next hop's address.
                                maxLength: 64
                                type: string
                                x-kubernetes-validations:
                                - message: must be an IP address without a prefix
                                    length
                                  rule: isIP(self.trim())
                            required:
                            - metric
                            - to
                            - via
                            type: object
                          maxItems: 512
                          type: array
                          x-kubernetes-list-type: atomic
                        searchDomains:
                          description: searchDomains are the DNS search domains.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 128
                          type: array
                          x-kubernetes-list-type: atomic
                        skipIPAllocation:
                          description: skipIPAllocation lets the guest boot, and the
                            machine become ready, with no address on this device.
                          type: boolean
                      required:
                      - networkName
                      type: object
                    maxItems: 10
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  preferredAPIServerCidr:
                    description: preferredAPIServerCidr has no effect.
                    maxLength: 256
                    type: string
                  routes:
                    description: routes are static routes. Each goes to the device
                      whose subnet holds its next hop, or else to the first with DHCP
                      for its IP family, or else to the first of that family.
                    items:
                      description: NetworkRouteSpec is a static route.
                      properties:
                        metric:
                          description: metric ranks routes to one destination; the
                            lowest wins.
                          format: int32
                          minimum: 0
                          type: integer
                        to:
                          description: 'to is the destination: a CIDR, an address,
                            or "default".'
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a CIDR, an IP address or default
                            rule: isCIDR(self.trim()) || isIP(self.trim()) || self.trim().lowerAscii()
                              == 'default'
                        via:
                          description: via is the next hop's address.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IP address without a prefix length
                            rule: isIP(self.trim())
                      required:
                      - metric
                      - to
                      - via
                      type: object
                    maxItems: 512
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - devices
                type: object
              numCPUs:
                description: numCPUs is the number of virtual processors. A VM gets
                  at least 2.
                format: int32
                minimum: 0
                type: integer
              numCoresPerSocket:
                description: numCoresPerSocket defaults to the template's value, if
                  that divides numCPUs. With 0, vSphere chooses.
                format: int32
                minimum: 0
                type: integer
              os:
                description: os is the guest's operating system. It defaults to Linux.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: must be Linux or Windows
                  rule: self.matches(r'(?i)^\s*(linux|windows)?\s*$')
              pciDevices:
                description: pciDevices are passed through to the guest. They make
                  the VM reserve all of its memory.
                items:
                  description: PCIDeviceSpec is a Dynamic DirectPath device or a vGPU.
                  properties:
                    customLabel:
                      description: customLabel narrows deviceId and vendorId to the
                        host devices with this hardware label.
                      maxLength: 1024
                      type: string
                    deviceId:
                      description: deviceId is the PCI device ID, as a number.
                      format: int32
                      type: integer
                    vGPUProfile:
                      description: vGPUProfile names a vGPU profile, such as grid_t4-4q.
                      maxLength: 1024
                      type: string
                    vendorId:
                      description: vendorId is the PCI vendor ID, as a number.
                      format: int32
                      type: integer
                  type: object
                  x-kubernetes-validations:
                  - message: needs either deviceId with vendorId, or vGPUProfile,
                      and never both
                    rule: 'has(self.vGPUProfile) && size(self.vGPUProfile.trim())
                      > 0 ? !has(self.deviceId) && !has(self.vendorId) : has(self.deviceId)
                      && has(self.vendorId)'
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              powerOffMode:
                default: hard
                description: powerOffMode is how the VM is stopped before it is destroyed.
                  It defaults to hard.
                enum:
                - hard
                - soft
                - trySoft
                type: string
              providerID:
                description: providerID is the VM's BIOS UUID, after vsphere://. The
                  manager sets it.
                maxLength: 512
                type: string
              removeBootstrapData:
                description: |-
                  removeBootstrapData removes the bootstrap data, which can hold the cluster's keys, from the VM once its Node has joined.
                  It defaults to true for a VM that Vesper created.
                type: boolean
              resourcePool:
                description: resourcePool is an inventory name. It defaults to the
                  root pool of the only compute resource.
                maxLength: 2048
                type: string
              resources:
                description: resources are the reservations, limits and shares of
                  processor time and memory.
                properties:
                  limits:
                    description: limits are the VM's limits.
                    properties:
                      cpu:
                        anyOf:
                        - type: integer
                        - type: string
                        description: 'cpu is in hertz, not cores: 2G is 2 GHz. It
                          is rounded up to a whole MHz.'
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      memory:
                        anyOf:
                        - type: integer
                        - type: string
                        description: memory is in bytes, such as 4Gi. It is rounded
                          up to a whole MiB.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                    type: object
                  requests:
                    description: requests are the VM's reservations.
                    properties:
                      cpu:
                        anyOf:
                        - type: integer
                        - type: string
                        description: 'cpu is in hertz, not cores: 2G is 2 GHz. It
                          is rounded up to a whole MHz.'
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      memory:
                        anyOf:
                        - type: integer
                        - type: string
                        description: memory is in bytes, such as 4Gi. It is rounded
                          up to a whole MiB.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                    type: object
                  shares:
                    description: shares are the VM's weight against other VMs on a
                      busy host.
                    properties:
                      cpu:
                        description: cpu is the number of processor shares. vSphere's
                          normal level is 1000 for each virtual processor.
                        format: int32
                        minimum: 1
                        type: integer
                      memory:
                        description: memory is the number of memory shares. vSphere's
                          normal level is 10 for each MiB.
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                type: object
              server:
                description: server is the vCenter. A machine defaults to its cluster's
                  server.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must be a host name or address with an optional port, such
                    as vcenter.example.com; only https is spoken
                  rule: size(self) == 0 || self.matches(r'(?i)^\s*(https://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]|[0-9a-f:]+)(:[0-9]{1,5})?(/|/sdk/?)?\s*$')
              snapshot:
                description: snapshot names the template's snapshot to clone. A linked
                  clone defaults to the current one, unless it is a fastClone.
                maxLength: 1024
                type: string
              storagePolicyName:
                description: storagePolicyName names the storage policy of the VM
                  and its disks.
                maxLength: 1024
                type: string
              tagIDs:
                description: tagIDs are the URNs of tags that the VM gets before its
                  first boot.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: must be a tag's URN; to name a tag, put category/name
                      in tags
                    rule: self.matches(r'(?i)^\s*urn:')
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              tags:
                description: tags are further tags, given by name.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: must be category/name
                    rule: self.matches(r'\S.*/.*\S')
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              template:
                description: |-
                  template is the inventory name or UUID of a template or VM, or else a
                  content library item: its name, library/name, or its ID. It is required unless imageRef is set.
                maxLength: 2048
                type: string
              thumbprint:
                description: thumbprint pins the vCenter's certificate. On the cluster's
                  own server, the cluster's thumbprints or caBundle override it.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be a SHA-1 (20 bytes) or SHA-256 (32 bytes) fingerprint
                    in hexadecimal, such as AB:CD:...
                  rule: 'self.matches(r''^\s*(([0-9A-Fa-f]{2}[: ]?){20}|([0-9A-Fa-f]{2}[:
                    ]?){32})?\s*$'')'
            required:
            - network
            type: object
            x-kubernetes-validations:
            - fieldPath: .guestSoftPowerOffTimeout
              message: needs powerOffMode trySoft
              rule: '!has(self.guestSoftPowerOffTimeout) || self.?powerOffMode.orValue(''hard'')
                == ''trySoft'''
            - fieldPath: .numCoresPerSocket
              message: must divide numCPUs, which is 2 if unset
              optionalOldSelf: true
              rule: 'oldSelf.hasValue() || self.?numCoresPerSocket.orValue(0) == 0
                || (self.?numCPUs.orValue(0) < 2 ? 2 : self.numCPUs) % self.numCoresPerSocket
                == 0'
            - fieldPath: .template
              message: must name a template, unless imageRef names a VSphereImage
              optionalOldSelf: true
              rule: oldSelf.hasValue() || has(self.template) && size(self.template.trim())
                > 0 || has(self.imageRef) && has(self.imageRef.name) && size(self.imageRef.name)
                > 0
            - fieldPath: .imageRef
              message: 'takes the place of template: set only one of them'
              rule: '!(has(self.template) && size(self.template.trim()) > 0 && has(self.imageRef)
                && has(self.imageRef.name) && size(self.imageRef.name) > 0)'
            - fieldPath: .fastClone
              message: 'makes a linked clone, and cloneMode asks for a full one: set
                only one of them'
              rule: '!self.?fastClone.orValue(false) || !has(self.cloneMode) || self.cloneMode.matches(r''(?i)^\s*(linkedclone)?\s*$'')'
          status:
            description: VSphereMachineStatus is what was last seen of a Machine's
              VM.
            properties:
              addresses:
                description: |-
                  addresses are the node's own addresses, each as InternalIP and ExternalIP, and its name as InternalDNS.
                  The Machine's annotations can replace them.
                items:
                  description: MachineAddress contains information for the node's
                    address.
                  properties:
                    address:
                      description: address is the machine address.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: type is the machine address type, one of Hostname,
                        ExternalIP, InternalIP, ExternalDNS or InternalDNS.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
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
              datastore:
                description: datastore is the name of the datastore with the VM's
                  configuration file.
                type: string
              failureDomain:
                description: failureDomain is the VSphereDeploymentZone that the VM
                  was placed in. Cluster API copies it to the Machine.
                maxLength: 256
                type: string
              failureMessage:
                description: failureMessage is cleared together with failureReason.
                type: string
              failureReason:
                description: failureReason is cleared by the manager, which treats
                  no failure as terminal.
                type: string
              host:
                description: host is the name of the ESXi host that has the VM.
                type: string
              image:
                description: image is the VSphereImage that the VM was made from.
                type: string
              memoryMiB:
                description: memoryMiB is the memory that the VM has.
                format: int64
                type: integer
              network:
                description: network has one entry for each NIC.
                items:
                  description: NetworkStatus is what the guest reports of one NIC.
                  properties:
                    connected:
                      description: connected is true while the NIC is connected.
                      type: boolean
                    ipAddrs:
                      description: ipAddrs are the node's own addresses on the NIC.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    macAddr:
                      description: macAddr is the NIC's MAC address.
                      type: string
                    networkName:
                      description: networkName is the name of the NIC's network.
                      type: string
                  required:
                  - macAddr
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nodeName:
                description: nodeName is the Node that Cluster API has linked to the
                  Machine. It is empty until then.
                type: string
              numCPUs:
                description: numCPUs is the number of virtual CPUs that the VM has.
                format: int32
                type: integer
              powerState:
                description: powerState is one of poweredOn, poweredOff or suspended.
                type: string
              ready:
                description: ready becomes true when the object is first ready, and
                  stays true.
                type: boolean
              replica:
                description: replica is the name of the replica whose disks the VM
                  was linked to, for fastClone.
                type: string
              template:
                description: template is the template or library item that the VM
                  was made from, unless that is an image.
                type: string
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
    - jsonPath: .status.powerState
      name: Power
      type: string
    - jsonPath: .status.addresses[?(@.type=="InternalIP")].address
      name: Address
      type: string
    - jsonPath: .status.host
      name: Host
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="VirtualMachineProvisioned")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.providerID
      name: ProviderID
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Paused")].status
      name: Paused
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: VSphereMachine is the infrastructure of a Machine.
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
              VSphereMachineSpec describes a Machine's VM.
              Only providerID, the power-off settings and network.devices may change.
            properties:
              additionalDisksGiB:
                description: additionalDisksGiB are the sizes that the template's
                  further disks grow to in a full clone or a fastClone, in order.
                  0 keeps a disk's size.
                items:
                  format: int32
                  minimum: 0
                  type: integer
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              cloneMode:
                description: |-
                  cloneMode is the kind of clone. If unset, the clone is linked
                  when the template has a snapshot and no disk has to grow or be encrypted.
                enum:
                - fullClone
                - linkedClone
                type: string
              createFolder:
                description: createFolder creates the folder and its parents if they
                  are missing. They are never removed.
                type: boolean
              cryptoKeyID:
                description: |-
                  cryptoKeyID names the key provider that makes the VM's key.
                  It needs a storage policy that encrypts, unless the template is encrypted.
                maxLength: 1024
                type: string
              cryptoProfile:
                description: cryptoProfile names a storage policy that encrypts. The
                  VM and its disks get it instead of storagePolicyName.
                maxLength: 1024
                type: string
              customAttributes:
                additionalProperties:
                  type: string
                description: customAttributes are values for custom attributes that
                  vCenter defines, by name. They are set before the first boot.
                maxProperties: 128
                type: object
              customVMXKeys:
                additionalProperties:
                  type: string
                description: customVMXKeys are advanced settings (extraConfig). An
                  empty value removes a key that the template has.
                maxProperties: 1024
                type: object
              dataDisks:
                description: dataDisks are new, empty disks. They are destroyed with
                  the VM.
                items:
                  description: VSphereDisk is a new, empty disk.
                  properties:
                    name:
                      description: name identifies the disk in this list. The guest
                        sees only the order of the disks.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    provisioningMode:
                      description: provisioningMode says when space is allocated.
                        If unset, the storage policy or the datastore decides.
                      enum:
                      - Thin
                      - Thick
                      - EagerlyZeroed
                      type: string
                    sizeGiB:
                      description: sizeGiB is the disk's size, up to vSphere's 62
                        TiB.
                      format: int32
                      maximum: 63488
                      minimum: 1
                      type: integer
                  required:
                  - name
                  - sizeGiB
                  type: object
                maxItems: 29
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              datacenter:
                description: datacenter is an inventory name. It defaults to the only
                  datacenter.
                maxLength: 2048
                type: string
              datastore:
                description: |-
                  datastore is the inventory name of a datastore or a datastore cluster.
                  It defaults to one that complies with the storage policy, or else to the template's datastore.
                maxLength: 2048
                type: string
              diskGiB:
                description: diskGiB is the size that the boot disk of a full clone
                  or a fastClone grows to. It defaults to the template's.
                format: int32
                minimum: 1
                type: integer
              fastClone:
                description: |-
                  fastClone makes the VM a linked clone, with the disk sizes that it asks for, of a replica of the template that the manager keeps
                  on its datastore. Its disks are slower than a full clone's, so it is not for etcd. A VM that cannot be linked is a full clone, and says why.
                type: boolean
              folder:
                description: folder is an inventory name. It defaults to the datacenter's
                  VM folder.
                maxLength: 2048
                type: string
              ftEncryptionMode:
                description: ftEncryptionMode says whether Fault Tolerance encrypts
                  its traffic. It needs vCenter 7.0.2.
                enum:
                - ftEncryptionDisabled
                - ftEncryptionOpportunistic
                - ftEncryptionRequired
                type: string
              guestSoftPowerOffTimeoutSeconds:
                description: guestSoftPowerOffTimeoutSeconds is how long trySoft waits
                  for the guest. It defaults to 300.
                format: int32
                minimum: 1
                type: integer
              hardwareVersion:
                description: hardwareVersion is the version that the VM is upgraded
                  to before its first boot. It defaults to the template's version.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: must be vmx- and a number, such as vmx-21
                  rule: self.matches(r'(?i)^\s*(vmx-[1-9][0-9]?)?\s*$')
              imageRef:
                description: imageRef names a VSphereImage, which takes the place
                  of template.
                properties:
                  name:
                    description: name is the VSphereImage's name. Empty means none.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the name of a VSphereImage: lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                type: object
              memoryMiB:
                description: memoryMiB is the size of the memory. It defaults to 2048.
                format: int64
                minimum: 1
                type: integer
                x-kubernetes-validations:
                - message: vSphere takes only multiples of 4 MiB
                  rule: self % 4 == 0
              migrateEncryption:
                description: migrateEncryption says whether vMotion encrypts the VM's
                  memory.
                enum:
                - disabled
                - opportunistic
                - required
                type: string
              naming:
                description: naming says how the VSphereVM, the VM and its guest are
                  named. They default to the Machine's name.
                properties:
                  template:
                    description: template is a Go template with .machine.name and
                      the functions trimSuffix and trunc. Its result is cut to 63
                      characters.
                    maxLength: 1024
                    type: string
                type: object
              nestedHV:
                description: nestedHV lets the guest run VMs of its own. It defaults
                  to the template's setting.
                type: boolean
              network:
                description: network replaces the template's NICs.
                properties:
                  devices:
                    description: devices are the NICs, in order.
                    items:
                      description: NetworkDeviceSpec describes one NIC and its settings
                        in the guest.
                      properties:
                        addressesFromPools:
                          description: addressesFromPools claims one address from
                            each pool, of any IPAM provider.
                          items:
                            description: IPPoolReference names an address pool.
                            properties:
                              apiGroup:
                                description: apiGroup is the pool's API group, such
                                  as infrastructure.cluster.x-k8s.io.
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
                          maxItems: 128
                          type: array
                          x-kubernetes-list-type: atomic
                        deviceName:
                          description: |-
                            deviceName is the interface's name in the guest. It defaults to eth0, eth1 and so on with cloud-init, and to udev's name with Ignition.
                            On Linux it has at most 15 characters, and no spaces, slashes or colons.
                          maxLength: 64
                          type: string
                        dhcp4:
                          description: dhcp4 asks for an IPv4 address by DHCP.
                          type: boolean
                        dhcp4Overrides:
                          description: dhcp4Overrides says what the guest takes from
                            its IPv4 lease.
                          properties:
                            hostname:
                              description: hostname is sent to the server instead
                                of the guest's host name.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: must be a host name
                                rule: self.matches(r'^\s*[A-Za-z0-9._-]*\s*$')
                            routeMetric:
                              description: routeMetric is the metric of the lease's
                                routes.
                              format: int32
                              minimum: 0
                              type: integer
                            sendHostname:
                              description: sendHostname tells the server the host
                                name.
                              type: boolean
                            useDNS:
                              description: useDNS takes the lease's name servers.
                              type: boolean
                            useDomains:
                              description: useDomains takes the lease's domain as
                                a search domain (true), not at all (false), or only
                                to route queries (route).
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: must be true, false or route
                                rule: self.matches(r'(?i)^\s*(true|yes|on|false|no|off|route)?\s*$')
                            useHostname:
                              description: useHostname takes the lease's host name.
                              type: boolean
                            useMTU:
                              description: useMTU takes the lease's MTU.
                              type: boolean
                            useNTP:
                              description: useNTP takes the lease's time servers.
                              type: boolean
                            useRoutes:
                              description: 'useRoutes takes the lease''s routes: true
                                or false, as text.'
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: must be true or false
                                rule: self.matches(r'(?i)^\s*(true|yes|on|false|no|off)?\s*$')
                          type: object
                        dhcp6:
                          description: dhcp6 asks for an IPv6 address by DHCP, and
                            accepts router advertisements.
                          type: boolean
                        dhcp6Overrides:
                          description: dhcp6Overrides says what the guest takes from
                            its IPv6 lease.
                          properties:
                            hostname:
                              description: hostname is sent to the server instead
                                of the guest's host name.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: must be a host name
                                rule: self.matches(r'^\s*[A-Za-z0-9._-]*\s*$')
                            routeMetric:
                              description: routeMetric is the metric of the lease's
                                routes.
                              format: int32
                              minimum: 0
                              type: integer
                            sendHostname:
                              description: sendHostname tells the server the host
                                name.
                              type: boolean
                            useDNS:
                              description: useDNS takes the lease's name servers.
                              type: boolean
                            useDomains:
                              description: useDomains takes the lease's domain as
                                a search domain (true), not at all (false), or only
                                to route queries (route).
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: must be true, false or route
                                rule: self.matches(r'(?i)^\s*(true|yes|on|false|no|off|route)?\s*$')
                            useHostname:
                              description: useHostname takes the lease's host name.
                              type: boolean
                            useMTU:
                              description: useMTU takes the lease's MTU.
                              type: boolean
                            useNTP:
                              description: useNTP takes the lease's time servers.
                              type: boolean
                            useRoutes:
                              description: 'useRoutes takes the lease''s routes: true
                                or false, as text.'
                              maxLength: 128
                              type: string
                              x-kubernetes-validations:
                              - message: must be true or false
                                rule: self.matches(r'(?i)^\s*(true|yes|on|false|no|off)?\s*$')
                          type: object
                        gateway4:
                          description: gateway4 is the IPv4 default gateway. It overrides
                            a pool's gateway.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IPv4 address without a prefix length
                            rule: size(self.trim()) == 0 || (isIP(self.trim()) &&
                              ip(self.trim()).family() == 4)
                        gateway6:
                          description: gateway6 is the IPv6 default gateway. It overrides
                            a pool's gateway.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IPv6 address without a prefix length
                            rule: size(self.trim()) == 0 || (isIP(self.trim()) &&
                              ip(self.trim()).family() == 6)
                        ipAddrs:
                          description: ipAddrs are static addresses with their prefix
                            length.
                          items:
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be an address with its prefix length,
                                such as 192.0.2.10/24
                              rule: isCIDR(self.trim())
                          maxItems: 128
                          type: array
                          x-kubernetes-list-type: atomic
                        macAddr:
                          description: macAddr is a fixed MAC address. By default
                            vCenter assigns one.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a MAC address, such as 00:50:56:00:00:01
                            rule: self.matches(r'^\s*([0-9A-Fa-f]{2}((:[0-9A-Fa-f]{2}){5}|(-[0-9A-Fa-f]{2}){5}))?\s*$')
                        mtu:
                          description: mtu is the interface's largest packet, in bytes.
                          format: int64
                          maximum: 65535
                          minimum: 0
                          type: integer
                        nameservers:
                          description: nameservers are the addresses of DNS servers.
                          items:
                            maxLength: 64
                            type: string
                            x-kubernetes-validations:
                            - message: must be one IP address
                              rule: isIP(self.trim())
                          maxItems: 128
                          type: array
                          x-kubernetes-list-type: atomic
                        networkName:
                          description: networkName is the inventory name of the network
                            or port group.
                          maxLength: 2048
                          minLength: 1
                          type: string
                        routes:
                          description: routes are static routes through this device.
                          items:
                            description: NetworkRouteSpec is a static route.
                            properties:
                              metric:
                                description: metric ranks routes to one destination;
                                  the lowest wins.
                                format: int32
                                minimum: 0
                                type: integer
                              to:
                                description: 'to is the destination: a CIDR, an address,
                                  or "default".'
                                maxLength: 64
                                type: string
                                x-kubernetes-validations:
                                - message: must be a CIDR, an IP address or default
                                  rule: isCIDR(self.trim()) || isIP(self.trim()) ||
                                    self.trim().lowerAscii() == 'default'
                              via:
                                description: via is the next hop's address.
                                maxLength: 64
                                type: string
                                x-kubernetes-validations:
                                - message: must be an IP address without a prefix
                                    length
                                  rule: isIP(self.trim())
                            required:
                            - metric
                            - to
                            - via
                            type: object
                          maxItems: 512
                          type: array
                          x-kubernetes-list-type: atomic
                        searchDomains:
                          description: searchDomains are the DNS search domains.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 128
                          type: array
                          x-kubernetes-list-type: atomic
                        skipIPAllocation:
                          description: skipIPAllocation lets the guest boot, and the
                            machine become ready, with no address on this device.
                          type: boolean
                      required:
                      - networkName
                      type: object
                    maxItems: 10
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  routes:
                    description: routes are static routes. Each goes to the device
                      whose subnet holds its next hop, or else to the first with DHCP
                      for its IP family, or else to the first of that family.
                    items:
                      description: NetworkRouteSpec is a static route.
                      properties:
                        metric:
                          description: metric ranks routes to one destination; the
                            lowest wins.
                          format: int32
                          minimum: 0
                          type: integer
                        to:
                          description: 'to is the destination: a CIDR, an address,
                            or "default".'
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a CIDR, an IP address or default
                            rule: isCIDR(self.trim()) || isIP(self.trim()) || self.trim().lowerAscii()
                              == 'default'
                        via:
                          description: via is the next hop's address.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IP address without a prefix length
                            rule: isIP(self.trim())
                      required:
                      - metric
                      - to
                      - via
                      type: object
                    maxItems: 512
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - devices
                type: object
              numCPUs:
                description: numCPUs is the number of virtual processors. It defaults
                  to 2.
                format: int32
                minimum: 2
                type: integer
              numCoresPerSocket:
                description: numCoresPerSocket defaults to the template's value, if
                  that divides numCPUs. With 0, vSphere chooses.
                format: int32
                minimum: 0
                type: integer
              os:
                description: os is the guest's operating system. It defaults to Linux.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: must be Linux or Windows
                  rule: self.matches(r'(?i)^\s*(linux|windows)?\s*$')
              pciDevices:
                description: pciDevices are passed through to the guest. They make
                  the VM reserve all of its memory.
                items:
                  description: PCIDeviceSpec is a Dynamic DirectPath device or a vGPU.
                  properties:
                    customLabel:
                      description: customLabel narrows deviceId and vendorId to the
                        host devices with this hardware label.
                      maxLength: 1024
                      type: string
                    deviceId:
                      description: deviceId is the PCI device ID, as a number.
                      format: int32
                      type: integer
                    vGPUProfile:
                      description: vGPUProfile names a vGPU profile, such as grid_t4-4q.
                      maxLength: 1024
                      type: string
                    vendorId:
                      description: vendorId is the PCI vendor ID, as a number.
                      format: int32
                      type: integer
                  type: object
                  x-kubernetes-validations:
                  - message: needs either deviceId with vendorId, or vGPUProfile,
                      and never both
                    rule: 'has(self.vGPUProfile) && size(self.vGPUProfile.trim())
                      > 0 ? !has(self.deviceId) && !has(self.vendorId) : has(self.deviceId)
                      && has(self.vendorId)'
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              powerOffMode:
                description: powerOffMode is how the VM is stopped before it is destroyed.
                  It defaults to hard.
                enum:
                - hard
                - soft
                - trySoft
                type: string
              providerID:
                description: providerID is the VM's BIOS UUID, after vsphere://. The
                  manager sets it.
                maxLength: 512
                type: string
              removeBootstrapData:
                description: |-
                  removeBootstrapData removes the bootstrap data, which can hold the cluster's keys, from the VM once its Node has joined.
                  It defaults to true for a VM that Vesper created.
                type: boolean
              resourcePool:
                description: resourcePool is an inventory name. It defaults to the
                  root pool of the only compute resource.
                maxLength: 2048
                type: string
              resources:
                description: resources are the reservations, limits and shares of
                  processor time and memory.
                properties:
                  limits:
                    description: limits are the VM's limits.
                    properties:
                      cpu:
                        anyOf:
                        - type: integer
                        - type: string
                        description: 'cpu is in hertz, not cores: 2G is 2 GHz. It
                          is rounded up to a whole MHz.'
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      memory:
                        anyOf:
                        - type: integer
                        - type: string
                        description: memory is in bytes, such as 4Gi. It is rounded
                          up to a whole MiB.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                    type: object
                  requests:
                    description: requests are the VM's reservations.
                    properties:
                      cpu:
                        anyOf:
                        - type: integer
                        - type: string
                        description: 'cpu is in hertz, not cores: 2G is 2 GHz. It
                          is rounded up to a whole MHz.'
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      memory:
                        anyOf:
                        - type: integer
                        - type: string
                        description: memory is in bytes, such as 4Gi. It is rounded
                          up to a whole MiB.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                    type: object
                  shares:
                    description: shares are the VM's weight against other VMs on a
                      busy host.
                    properties:
                      cpu:
                        description: cpu is the number of processor shares. vSphere's
                          normal level is 1000 for each virtual processor.
                        format: int32
                        minimum: 1
                        type: integer
                      memory:
                        description: memory is the number of memory shares. vSphere's
                          normal level is 10 for each MiB.
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                type: object
              server:
                description: server is the vCenter. A machine defaults to its cluster's
                  server.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must be a host name or address with an optional port, such
                    as vcenter.example.com; only https is spoken
                  rule: size(self) == 0 || self.matches(r'(?i)^\s*(https://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]|[0-9a-f:]+)(:[0-9]{1,5})?(/|/sdk/?)?\s*$')
              snapshot:
                description: snapshot names the template's snapshot to clone. A linked
                  clone defaults to the current one, unless it is a fastClone.
                maxLength: 1024
                type: string
              storagePolicyName:
                description: storagePolicyName names the storage policy of the VM
                  and its disks.
                maxLength: 1024
                type: string
              tagIDs:
                description: tagIDs are the URNs of tags that the VM gets before its
                  first boot.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: must be a tag's URN; to name a tag, put category/name
                      in tags
                    rule: self.matches(r'(?i)^\s*urn:')
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              tags:
                description: tags are further tags, given by name.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: must be category/name
                    rule: self.matches(r'\S.*/.*\S')
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              template:
                description: |-
                  template is the inventory name or UUID of a template or VM, or else a
                  content library item: its name, library/name, or its ID. It is required unless imageRef is set.
                maxLength: 2048
                type: string
              thumbprint:
                description: thumbprint pins the vCenter's certificate. On the cluster's
                  own server, the cluster's thumbprints or caBundle override it.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must be a SHA-1 (20 bytes) or SHA-256 (32 bytes) fingerprint
                    in hexadecimal, such as AB:CD:...
                  rule: 'self.matches(r''^\s*(([0-9A-Fa-f]{2}[: ]?){20}|([0-9A-Fa-f]{2}[:
                    ]?){32})?\s*$'')'
            required:
            - network
            type: object
            x-kubernetes-validations:
            - fieldPath: .guestSoftPowerOffTimeoutSeconds
              message: needs powerOffMode trySoft
              rule: '!has(self.guestSoftPowerOffTimeoutSeconds) || self.?powerOffMode.orValue(''hard'')
                == ''trySoft'''
            - fieldPath: .numCoresPerSocket
              message: must divide numCPUs, which is 2 if unset
              optionalOldSelf: true
              rule: oldSelf.hasValue() || self.?numCoresPerSocket.orValue(0) == 0
                || self.?numCPUs.orValue(2) % self.numCoresPerSocket == 0
            - fieldPath: .template
              message: must name a template, unless imageRef names a VSphereImage
              optionalOldSelf: true
              rule: oldSelf.hasValue() || has(self.template) && size(self.template.trim())
                > 0 || has(self.imageRef) && has(self.imageRef.name) && size(self.imageRef.name)
                > 0
            - fieldPath: .imageRef
              message: 'takes the place of template: set only one of them'
              rule: '!(has(self.template) && size(self.template.trim()) > 0 && has(self.imageRef)
                && has(self.imageRef.name) && size(self.imageRef.name) > 0)'
            - fieldPath: .fastClone
              message: 'makes a linked clone, and cloneMode asks for a full one: set
                only one of them'
              rule: '!self.?fastClone.orValue(false) || !has(self.cloneMode) || self.cloneMode
                != ''fullClone'''
          status:
            description: VSphereMachineStatus is what was last seen of a Machine's
              VM.
            properties:
              addresses:
                description: |-
                  addresses are the node's own addresses, each as InternalIP and ExternalIP, and its name as InternalDNS.
                  The Machine's annotations can replace them.
                items:
                  description: MachineAddress contains information for the node's
                    address.
                  properties:
                    address:
                      description: address is the machine address.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: type is the machine address type, one of Hostname,
                        ExternalIP, InternalIP, ExternalDNS or InternalDNS.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: |-
                  conditions are Ready, VirtualMachineProvisioned, ImageVersionMatches, HardwareUnchanged, HostAvailable and Paused,
                  and on request AddressesDeclared, NodeLinked, NodeSynced and ServingCertificateApproved.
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
              datastore:
                description: datastore is the name of the datastore with the VM's
                  configuration file.
                type: string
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
                      failureMessage:
                        description: failureMessage is cleared together with failureReason.
                        type: string
                      failureReason:
                        description: failureReason is cleared by the manager, which
                          treats no failure as terminal.
                        type: string
                    type: object
                type: object
              failureDomain:
                description: failureDomain is the VSphereDeploymentZone that the VM
                  was placed in. Cluster API copies it to the Machine.
                maxLength: 256
                type: string
              host:
                description: host is the name of the ESXi host that has the VM.
                type: string
              image:
                description: image is the VSphereImage that the VM was made from.
                type: string
              initialization:
                description: initialization is read by Cluster API.
                properties:
                  provisioned:
                    description: provisioned becomes true when the object is first
                      ready, and stays true.
                    type: boolean
                type: object
              memoryMiB:
                description: memoryMiB is the memory that the VM has.
                format: int64
                type: integer
              network:
                description: network has one entry for each NIC.
                items:
                  description: NetworkStatus is what the guest reports of one NIC.
                  properties:
                    connected:
                      description: connected is true while the NIC is connected.
                      type: boolean
                    ipAddrs:
                      description: ipAddrs are the node's own addresses on the NIC.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    macAddr:
                      description: macAddr is the NIC's MAC address.
                      type: string
                    networkName:
                      description: networkName is the name of the NIC's network.
                      type: string
                  required:
                  - macAddr
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nodeName:
                description: nodeName is the Node that Cluster API has linked to the
                  Machine. It is empty until then.
                type: string
              numCPUs:
                description: numCPUs is the number of virtual CPUs that the VM has.
                format: int32
                type: integer
              powerState:
                description: powerState is one of poweredOn, poweredOff or suspended.
                type: string
              replica:
                description: replica is the name of the replica whose disks the VM
                  was linked to, for fastClone.
                type: string
              template:
                description: template is the template or library item that the VM
                  was made from, unless that is an image.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
