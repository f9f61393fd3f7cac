apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereClusterTemplate
metadata:
  name: ${CLUSTER_CLASS_NAME:=template}
spec:
  template:
    spec:
      controlPlaneEndpoint: {port: 6443} # The patches need a spec to add to, and clients drop an empty one.
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: ${CLUSTER_CLASS_NAME:=template}
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: VSphereClusterTemplate
      name: ${CLUSTER_CLASS_NAME:=template}
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: ${CLUSTER_CLASS_NAME:=template}-kubeadm
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        name: ${CLUSTER_CLASS_NAME:=template}-control-plane
    deletion: {nodeDeletionTimeoutSeconds: 0}
  workers:
    machineDeployments:
      - class: ${CLUSTER_CLASS_NAME:=template}-worker
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: ${CLUSTER_CLASS_NAME:=template}-worker
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: VSphereMachineTemplate
            name: ${CLUSTER_CLASS_NAME:=template}-worker
        deletion: {nodeDeletionTimeoutSeconds: 0}
  variables:
    - name: infraServer
      required: true
      schema:
        openAPIV3Schema:
          description: The vCenter, and the thumbprint of its certificate.
          type: object
          required: [url]
          properties:
            url: {type: string, minLength: 1}
            thumbprint: {type: string, default: ""}
    - name: credsSecretName
      required: true
      schema:
        openAPIV3Schema: {type: string, minLength: 1, description: The Secret that holds the vCenter account.}
    - name: addons
      required: false
      schema:
        openAPIV3Schema:
          description: The VSphereCluster's addons, with the account of the cloud provider and CSI.
          type: object
          required: [secretName]
          properties:
            secretName: {type: string, minLength: 1}
            accounts:
              type: array
              items:
                type: object
                required: [server, secretName]
                properties:
                  server: {type: string, minLength: 1}
                  secretName: {type: string, minLength: 1}
            virtualIPs:
              type: array
              items: {type: string}
    - name: controlPlaneIpAddr
      required: true
      schema:
        openAPIV3Schema: {type: string, minLength: 1, description: The virtual IP of the API server.}
    - name: controlPlanePort
      required: true
      schema:
        openAPIV3Schema: {type: integer, minimum: 1, maximum: 65535, default: 6443, description: The port of the API server.}
    - name: kubeVipPodManifest
      required: true
      schema:
        openAPIV3Schema:
          description: kube-vip's static pod. Its address and port are overwritten with the two above.
          type: string
          minLength: 1
    - name: sshKey
      required: false
      schema:
        openAPIV3Schema: {type: string, description: A public key for the user capv.}
    - name: imageRepository
      required: false
      schema:
        openAPIV3Schema: {type: string, minLength: 1, description: "Where kubeadm pulls from, in the place of the class's registry."}
    - name: vm
      required: false
      schema:
        openAPIV3Schema:
          description: What every VM is cloned from and where it goes, in the place of the class's values.
          type: object
          required: [template, datacenter, folder, resourcePool, datastore, storagePolicyName, networkName]
          properties:
            template: {type: string}
            datacenter: {type: string}
            folder: {type: string}
            resourcePool: {type: string}
            datastore: {type: string}
            storagePolicyName: {type: string}
            networkName: {type: string, minLength: 1}
    # An override replaces a whole variable, so whatever a pool may change alone has one of its own. These win over vm.
    - name: image
      required: false
      schema:
        openAPIV3Schema:
          description: What the VMs are cloned from.
          type: object
          minProperties: 1
          maxProperties: 1
          properties:
            name: {type: string, minLength: 1, description: A VSphereImage in the cluster's namespace.}
            template: {type: string, minLength: 1, description: A template or a content library item.}
    - name: controlPlaneNumCPUs
      required: false
      schema:
        openAPIV3Schema: {type: integer, minimum: 2, description: The processors of a control-plane machine.}
    - name: controlPlaneMemoryMiB
      required: false
      schema:
        openAPIV3Schema: {type: integer, minimum: 4, description: The memory of a control-plane machine.}
    - name: controlPlaneDiskGiB
      required: false
      schema:
        openAPIV3Schema: {type: integer, minimum: 1, description: The boot disk of a control-plane machine.}
    - name: workerNumCPUs
      required: false
      schema:
        openAPIV3Schema: {type: integer, minimum: 2, description: The processors of a worker.}
    - name: workerMemoryMiB
      required: false
      schema:
        openAPIV3Schema: {type: integer, minimum: 4, description: The memory of a worker.}
    - name: workerDiskGiB
      required: false
      schema:
        openAPIV3Schema: {type: integer, minimum: 1, description: The boot disk of a worker.}
    - name: workerFastClone
      required: false
      schema:
        openAPIV3Schema: {type: boolean, description: Whether a worker is a linked clone of a replica of its template.}
    - name: network
      required: false
      schema:
        openAPIV3Schema: {type: string, minLength: 1, description: The network of the first NIC.}
    - name: datastore
      required: false
      schema:
        openAPIV3Schema: {type: string, description: A datastore or a datastore cluster. Empty means none.}
    - name: storagePolicy
      required: false
      schema:
        openAPIV3Schema: {type: string, description: The storage policy of the VMs. Empty means none.}
    - name: resourcePool
      required: false
      schema:
        openAPIV3Schema: {type: string, description: The resource pool of the VMs. Empty means the default.}
    - name: folder
      required: false
      schema:
        openAPIV3Schema: {type: string, description: The folder of the VMs. Empty means the default.}
    - name: addressPool
      required: false
      schema:
        openAPIV3Schema:
          description: The IPAM pool of the first NIC, in the place of DHCP. An empty name means DHCP.
          type: object
          required: [name]
          properties:
            name: {type: string}
            kind: {type: string, minLength: 1, default: VSphereIPPool}
            apiGroup: {type: string, minLength: 1, default: infrastructure.cluster.x-k8s.io}
    - name: nameservers
      required: false
      schema:
        openAPIV3Schema:
          description: The DNS servers of the first NIC.
          type: array
          items: {type: string, minLength: 1}
    - name: gpus
      required: false
      schema:
        openAPIV3Schema:
          description: The PCI devices of a worker. Each is a vGPU profile, or a vendor's and a device's ID.
          type: array
          items:
            type: object
            properties:
              vGPUProfile: {type: string, minLength: 1}
              vendorId: {type: integer}
              deviceId: {type: integer}
              customLabel: {type: string}
            oneOf:
              - required: [vGPUProfile]
              - required: [vendorId, deviceId]
    - name: zones
      required: false
      schema:
        openAPIV3Schema:
          description: The labels of the VSphereDeploymentZones that the control plane spreads over. None picks all.
          type: object
          additionalProperties: {type: string}
  patches:
    - name: vsphereCluster
      definitions:
        - selector: &cluster
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: VSphereClusterTemplate
            matchResources: {infrastructureCluster: true}
          jsonPatches:
            # Field by field, so that all else in the template applies.
            - {op: add, path: /spec/template/spec/server, valueFrom: {variable: infraServer.url}}
            - op: add
              path: /spec/template/spec/identityRef
              valueFrom:
                template: |
                  kind: Secret
                  name: {{ toJson .credsSecretName }}
            - op: add
              path: /spec/template/spec/controlPlaneEndpoint
              valueFrom:
                template: |
                  host: {{ toJson .controlPlaneIpAddr }}
                  port: {{ .controlPlanePort }}
    - name: thumbprint
      enabledIf: "{{ not (empty .infraServer.thumbprint) }}"
      definitions:
        - selector: *cluster
          jsonPatches:
            - {op: add, path: /spec/template/spec/thumbprint, valueFrom: {variable: infraServer.thumbprint}}
    - name: addons
      enabledIf: '{{ hasKey . "addons" }}'
      definitions:
        - selector: *cluster
          jsonPatches:
            - {op: add, path: /spec/template/spec/addons, valueFrom: {variable: addons}}
    - name: kubeVip
      definitions:
        - selector: &controlPlane
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/initConfiguration/localAPIEndpoint
              valueFrom:
                template: "bindPort: {{ .controlPlanePort }}"
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/joinConfiguration/controlPlane
              valueFrom:
                template: "localAPIEndpoint: {bindPort: {{ .controlPlanePort }}}"
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom:
                template: |
                  {{- $pod := .kubeVipPodManifest }}
                  {{- range $name, $value := dict "address" .controlPlaneIpAddr "port" .controlPlanePort }}
                  {{- $pod = regexReplaceAll (print `(name: ` $name `,?\s+value:) *[^\s}]*`) $pod (print "$1 " (quote $value)) }}
                  {{- end }}
                  path: /etc/kubernetes/manifests/kube-vip.yaml
                  owner: root:root
                  permissions: "0600"
                  content: {{ toJson $pod }}
    # The bootstrap provider pastes the key into YAML of its own, so it is quoted twice.
    - name: sshKey
      enabledIf: "{{ not (empty .sshKey) }}"
      definitions:
        - selector: *controlPlane
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/users/0/sshAuthorizedKeys
              valueFrom: &keys
                template: "[{{ .sshKey | toJson | toJson }}]"
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            matchResources:
              machineDeploymentClass: {names: ["*"]}
          jsonPatches:
            - op: add
              path: /spec/template/spec/users/0/sshAuthorizedKeys
              valueFrom: *keys
    - name: imageRepository
      enabledIf: "{{ not (empty .imageRepository) }}"
      definitions:
        - selector: *controlPlane
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/imageRepository
              valueFrom: {variable: imageRepository}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/dns/imageRepository
              valueFrom:
                template: '{{ print .imageRepository "/coredns" | toJson }}'
    - name: vm
      enabledIf: "{{ not (empty .vm) }}"
      definitions:
        - selector: &machines
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: VSphereMachineTemplate
            matchResources:
              controlPlane: true
              machineDeploymentClass: {names: ["*"]}
          jsonPatches:
            - {op: add, path: /spec/template/spec/template, valueFrom: {variable: vm.template}}
            - {op: add, path: /spec/template/spec/imageRef, value: {name: ""}}
            # An empty imageRef that stayed would replace the machines of a cluster from before there were images.
            - {op: remove, path: /spec/template/spec/imageRef}
            - {op: add, path: /spec/template/spec/datacenter, valueFrom: {variable: vm.datacenter}}
            - {op: add, path: /spec/template/spec/folder, valueFrom: {variable: vm.folder}}
            - {op: add, path: /spec/template/spec/resourcePool, valueFrom: {variable: vm.resourcePool}}
            - {op: add, path: /spec/template/spec/datastore, valueFrom: {variable: vm.datastore}}
            - {op: add, path: /spec/template/spec/storagePolicyName, valueFrom: {variable: vm.storagePolicyName}}
            - {op: add, path: /spec/template/spec/network/devices/0/networkName, valueFrom: {variable: vm.networkName}}
    - name: image
      enabledIf: "{{ not (empty .image) }}"
      definitions:
        - selector: *machines
          jsonPatches:
            - {op: add, path: /spec/template/spec/template, valueFrom: {template: '{{ get .image "template" | toJson }}'}}
            - {op: add, path: /spec/template/spec/imageRef, valueFrom: {template: 'name: {{ get .image "name" | toJson }}'}}
    - name: controlPlaneNumCPUs
      enabledIf: '{{ hasKey . "controlPlaneNumCPUs" }}'
      definitions:
        - selector: &controlPlaneMachines
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: VSphereMachineTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - {op: add, path: /spec/template/spec/numCPUs, valueFrom: {variable: controlPlaneNumCPUs}}
    - name: controlPlaneMemoryMiB
      enabledIf: '{{ hasKey . "controlPlaneMemoryMiB" }}'
      definitions:
        - selector: *controlPlaneMachines
          jsonPatches:
            - {op: add, path: /spec/template/spec/memoryMiB, valueFrom: {variable: controlPlaneMemoryMiB}}
    - name: controlPlaneDiskGiB
      enabledIf: '{{ hasKey . "controlPlaneDiskGiB" }}'
      definitions:
        - selector: *controlPlaneMachines
          jsonPatches:
            - {op: add, path: /spec/template/spec/diskGiB, valueFrom: {variable: controlPlaneDiskGiB}}
    - name: workerNumCPUs
      enabledIf: '{{ hasKey . "workerNumCPUs" }}'
      definitions:
        - selector: &workerMachines
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: VSphereMachineTemplate
            matchResources:
              machineDeploymentClass: {names: ["*"]}
          jsonPatches:
            - {op: add, path: /spec/template/spec/numCPUs, valueFrom: {variable: workerNumCPUs}}
    - name: workerMemoryMiB
      enabledIf: '{{ hasKey . "workerMemoryMiB" }}'
      definitions:
        - selector: *workerMachines
          jsonPatches:
            - {op: add, path: /spec/template/spec/memoryMiB, valueFrom: {variable: workerMemoryMiB}}
    - name: workerDiskGiB
      enabledIf: '{{ hasKey . "workerDiskGiB" }}'
      definitions:
        - selector: *workerMachines
          jsonPatches:
            - {op: add, path: /spec/template/spec/diskGiB, valueFrom: {variable: workerDiskGiB}}
    - name: workerFastClone
      enabledIf: '{{ if .workerFastClone }}true{{ end }}'
      definitions:
        - selector: *workerMachines
          jsonPatches:
            - {op: add, path: /spec/template/spec/fastClone, value: true}
    - name: network
      enabledIf: '{{ hasKey . "network" }}'
      definitions:
        - selector: *machines
          jsonPatches:
            - {op: add, path: /spec/template/spec/network/devices/0/networkName, valueFrom: {variable: network}}
    - name: datastore
      enabledIf: '{{ hasKey . "datastore" }}'
      definitions:
        - selector: *machines
          jsonPatches:
            - {op: add, path: /spec/template/spec/datastore, valueFrom: {variable: datastore}}
    - name: storagePolicy
      enabledIf: '{{ hasKey . "storagePolicy" }}'
      definitions:
        - selector: *machines
          jsonPatches:
            - {op: add, path: /spec/template/spec/storagePolicyName, valueFrom: {variable: storagePolicy}}
    - name: resourcePool
      enabledIf: '{{ hasKey . "resourcePool" }}'
      definitions:
        - selector: *machines
          jsonPatches:
            - {op: add, path: /spec/template/spec/resourcePool, valueFrom: {variable: resourcePool}}
    - name: folder
      enabledIf: '{{ hasKey . "folder" }}'
      definitions:
        - selector: *machines
          jsonPatches:
            - {op: add, path: /spec/template/spec/folder, valueFrom: {variable: folder}}
    - name: addressPool
      enabledIf: "{{ and .addressPool (not (empty .addressPool.name)) }}"
      definitions:
        - selector: *machines
          jsonPatches:
            - {op: add, path: /spec/template/spec/network/devices/0/dhcp4, value: false}
            - op: add
              path: /spec/template/spec/network/devices/0/addressesFromPools
              valueFrom:
                template: "[{{ toJson .addressPool }}]"
    - name: nameservers
      enabledIf: "{{ not (empty .nameservers) }}"
      definitions:
        - selector: *machines
          jsonPatches:
            - {op: add, path: /spec/template/spec/network/devices/0/nameservers, valueFrom: {variable: nameservers}}
    - name: gpus
      enabledIf: "{{ not (empty .gpus) }}"
      definitions:
        - selector: *workerMachines
          jsonPatches:
            - {op: add, path: /spec/template/spec/pciDevices, valueFrom: {variable: gpus}}
    - name: zones
      enabledIf: '{{ hasKey . "zones" }}'
      definitions:
        - selector: *cluster
          jsonPatches:
            - {op: add, path: /spec/template/spec/failureDomainSelector, valueFrom: {template: "matchLabels: {{ toJson .zones }}"}}
