# Generated from templates/source/clusterclass-template by make generate. docs/reference/template-variables.md lists the variables.
# clusterctl takes from a variable's first use whether it is required, and lists none that is inside another.
# Each has a line of its own, since a value may end in a line break.
# ${VSPHERE_TEMPLATE:=""}
# ${VSPHERE_IMAGE_SHA256:=""}
# ${VSPHERE_IMAGE_URL:=""}
# ${VSPHERE_IMAGE_PARTS:=""}
# ${VSPHERE_FOLDER:=""}
# ${VSPHERE_RESOURCE_POOL:=""}
# ${VSPHERE_DATASTORE:=""}
# ${VSPHERE_STORAGE_POLICY:=""}
# ${VSPHERE_DISK_GIB:=25}
${VSPHERE_IMAGE_SHA256/${VSPHERE_IMAGE_SHA256:=unset}/${0:=
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereImage
metadata:
  name: "${CLUSTER_CLASS_NAME:=template}"
spec:
  parts: ${VSPHERE_IMAGE_PARTS:=[]}
  sha256: |2-
    ${VSPHERE_IMAGE_SHA256}
  url: |2-
    ${VSPHERE_IMAGE_URL}
}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: ${CLUSTER_CLASS_NAME:=template}-control-plane
spec:
  template:
    spec:
      datacenter: |2-
        ${VSPHERE_DATACENTER}
      datastore: |2-
        ${VSPHERE_DATASTORE}
      diskGiB: ${VSPHERE_DISK_GIB:=25}
      folder: |2-
        ${VSPHERE_FOLDER}
${VSPHERE_IMAGE_SHA256/${VSPHERE_IMAGE_SHA256:=unset}/${0:=
      imageRef:
        name: "${CLUSTER_CLASS_NAME:=template}"
}}
      memoryMiB: 8192
      network:
        devices:
        - dhcp4: true
          networkName: |2-
            ${VSPHERE_NETWORK}
      numCPUs: 2
      powerOffMode: trySoft
      removeBootstrapData: true
      resourcePool: |2-
        ${VSPHERE_RESOURCE_POOL}
      storagePolicyName: |2-
        ${VSPHERE_STORAGE_POLICY}
      template: |2-
        ${VSPHERE_TEMPLATE}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: ${CLUSTER_CLASS_NAME:=template}-kubeadm
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          controllerManager:
            extraArgs:
            - name: cloud-provider
              value: external
          dns:
            imageRepository: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/coredns
          imageRepository: "${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}"
        files:
        - content: |
            127.0.0.1 localhost kubernetes
          owner: root:root
          path: /etc/kube-vip.hosts
          permissions: "0644"
        initConfiguration:
          nodeRegistration:
            criSocket: unix:///var/run/containerd/containerd.sock
            kubeletExtraArgs:
            - name: cloud-provider
              value: external
            name: '{{ local_hostname }}'
        joinConfiguration:
          nodeRegistration:
            criSocket: unix:///var/run/containerd/containerd.sock
            kubeletExtraArgs:
            - name: cloud-provider
              value: external
            name: '{{ local_hostname }}'
        preKubeadmCommands:
        - hostnamectl set-hostname '{{ local_hostname }}'
        - echo '127.0.1.1 {{ local_hostname }}' >>/etc/hosts
        - 'if grep -qs ''^kind: InitConfiguration'' /run/kubeadm/kubeadm.yaml /etc/kubeadm.yml;
          then sed -i ''s|path: /etc/kubernetes/admin.conf|path: /etc/kubernetes/super-admin.conf|''
          /etc/kubernetes/manifests/kube-vip.yaml; fi'
        users:
        - name: capv
          sudo: ALL=(ALL) NOPASSWD:ALL
      rollout:
        before:
          certificatesExpiryDays: 21
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: ${CLUSTER_CLASS_NAME:=template}-worker
spec:
  template:
    spec:
      datacenter: |2-
        ${VSPHERE_DATACENTER}
      datastore: |2-
        ${VSPHERE_DATASTORE}
      diskGiB: ${VSPHERE_DISK_GIB:=25}
      folder: |2-
        ${VSPHERE_FOLDER}
${VSPHERE_IMAGE_SHA256/${VSPHERE_IMAGE_SHA256:=unset}/${0:=
      imageRef:
        name: "${CLUSTER_CLASS_NAME:=template}"
}}
      memoryMiB: 8192
      network:
        devices:
        - dhcp4: true
          networkName: |2-
            ${VSPHERE_NETWORK}
      numCPUs: 2
      powerOffMode: trySoft
      removeBootstrapData: true
      resourcePool: |2-
        ${VSPHERE_RESOURCE_POOL}
      storagePolicyName: |2-
        ${VSPHERE_STORAGE_POLICY}
      template: |2-
        ${VSPHERE_TEMPLATE}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: ${CLUSTER_CLASS_NAME:=template}-worker
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          criSocket: unix:///var/run/containerd/containerd.sock
          kubeletExtraArgs:
          - name: cloud-provider
            value: external
          name: '{{ local_hostname }}'
      preKubeadmCommands:
      - hostnamectl set-hostname '{{ local_hostname }}'
      - echo '127.0.1.1 {{ local_hostname }}' >>/etc/hosts
      users:
      - name: capv
        sudo: ALL=(ALL) NOPASSWD:ALL
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereClusterTemplate
metadata:
  name: "${CLUSTER_CLASS_NAME:=template}"
spec:
  template:
    spec:
      controlPlaneEndpoint:
        port: 6443
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: "${CLUSTER_CLASS_NAME:=template}"
spec:
  controlPlane:
    deletion:
      nodeDeletionTimeoutSeconds: 0
    healthCheck:
      checks:
        nodeStartupTimeoutSeconds: 0
        unhealthyMachineConditions:
        - status: "False"
          timeoutSeconds: ${UNHEALTHY_VM_TIMEOUT_SECONDS:=3600}
          type: InfrastructureReady
      remediation:
        triggerIf:
          unhealthyLessThanOrEqualTo: 2
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        name: ${CLUSTER_CLASS_NAME:=template}-control-plane
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: ${CLUSTER_CLASS_NAME:=template}-kubeadm
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: VSphereClusterTemplate
      name: "${CLUSTER_CLASS_NAME:=template}"
  patches:
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/server
        valueFrom:
          variable: infraServer.url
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
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereClusterTemplate
        matchResources:
          infrastructureCluster: true
    name: vsphereCluster
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/thumbprint
        valueFrom:
          variable: infraServer.thumbprint
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereClusterTemplate
        matchResources:
          infrastructureCluster: true
    enabledIf: '{{ not (empty .infraServer.thumbprint) }}'
    name: thumbprint
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/addons
        valueFrom:
          variable: addons
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereClusterTemplate
        matchResources:
          infrastructureCluster: true
    enabledIf: '{{ hasKey . "addons" }}'
    name: addons
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/kubeadmConfigSpec/initConfiguration/localAPIEndpoint
        valueFrom:
          template: 'bindPort: {{ .controlPlanePort }}'
      - op: add
        path: /spec/template/spec/kubeadmConfigSpec/joinConfiguration/controlPlane
        valueFrom:
          template: 'localAPIEndpoint: {bindPort: {{ .controlPlanePort }}}'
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
      selector:
        apiVersion: controlplane.cluster.x-k8s.io/v1beta2
        kind: KubeadmControlPlaneTemplate
        matchResources:
          controlPlane: true
    name: kubeVip
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/kubeadmConfigSpec/users/0/sshAuthorizedKeys
        valueFrom:
          template: '[{{ .sshKey | toJson | toJson }}]'
      selector:
        apiVersion: controlplane.cluster.x-k8s.io/v1beta2
        kind: KubeadmControlPlaneTemplate
        matchResources:
          controlPlane: true
    - jsonPatches:
      - op: add
        path: /spec/template/spec/users/0/sshAuthorizedKeys
        valueFrom:
          template: '[{{ .sshKey | toJson | toJson }}]'
      selector:
        apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
        kind: KubeadmConfigTemplate
        matchResources:
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ not (empty .sshKey) }}'
    name: sshKey
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/imageRepository
        valueFrom:
          variable: imageRepository
      - op: add
        path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/dns/imageRepository
        valueFrom:
          template: '{{ print .imageRepository "/coredns" | toJson }}'
      selector:
        apiVersion: controlplane.cluster.x-k8s.io/v1beta2
        kind: KubeadmControlPlaneTemplate
        matchResources:
          controlPlane: true
    enabledIf: '{{ not (empty .imageRepository) }}'
    name: imageRepository
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/template
        valueFrom:
          variable: vm.template
      - op: add
        path: /spec/template/spec/imageRef
        value:
          name: ""
      - op: remove
        path: /spec/template/spec/imageRef
      - op: add
        path: /spec/template/spec/datacenter
        valueFrom:
          variable: vm.datacenter
      - op: add
        path: /spec/template/spec/folder
        valueFrom:
          variable: vm.folder
      - op: add
        path: /spec/template/spec/resourcePool
        valueFrom:
          variable: vm.resourcePool
      - op: add
        path: /spec/template/spec/datastore
        valueFrom:
          variable: vm.datastore
      - op: add
        path: /spec/template/spec/storagePolicyName
        valueFrom:
          variable: vm.storagePolicyName
      - op: add
        path: /spec/template/spec/network/devices/0/networkName
        valueFrom:
          variable: vm.networkName
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ not (empty .vm) }}'
    name: vm
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/template
        valueFrom:
          template: '{{ get .image "template" | toJson }}'
      - op: add
        path: /spec/template/spec/imageRef
        valueFrom:
          template: 'name: {{ get .image "name" | toJson }}'
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ not (empty .image) }}'
    name: image
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/numCPUs
        valueFrom:
          variable: controlPlaneNumCPUs
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
    enabledIf: '{{ hasKey . "controlPlaneNumCPUs" }}'
    name: controlPlaneNumCPUs
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/memoryMiB
        valueFrom:
          variable: controlPlaneMemoryMiB
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
    enabledIf: '{{ hasKey . "controlPlaneMemoryMiB" }}'
    name: controlPlaneMemoryMiB
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/diskGiB
        valueFrom:
          variable: controlPlaneDiskGiB
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
    enabledIf: '{{ hasKey . "controlPlaneDiskGiB" }}'
    name: controlPlaneDiskGiB
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/numCPUs
        valueFrom:
          variable: workerNumCPUs
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ hasKey . "workerNumCPUs" }}'
    name: workerNumCPUs
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/memoryMiB
        valueFrom:
          variable: workerMemoryMiB
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ hasKey . "workerMemoryMiB" }}'
    name: workerMemoryMiB
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/diskGiB
        valueFrom:
          variable: workerDiskGiB
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ hasKey . "workerDiskGiB" }}'
    name: workerDiskGiB
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/fastClone
        value: true
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ if .workerFastClone }}true{{ end }}'
    name: workerFastClone
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/network/devices/0/networkName
        valueFrom:
          variable: network
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ hasKey . "network" }}'
    name: network
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/datastore
        valueFrom:
          variable: datastore
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ hasKey . "datastore" }}'
    name: datastore
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/storagePolicyName
        valueFrom:
          variable: storagePolicy
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ hasKey . "storagePolicy" }}'
    name: storagePolicy
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/resourcePool
        valueFrom:
          variable: resourcePool
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ hasKey . "resourcePool" }}'
    name: resourcePool
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/folder
        valueFrom:
          variable: folder
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ hasKey . "folder" }}'
    name: folder
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/network/devices/0/dhcp4
        value: false
      - op: add
        path: /spec/template/spec/network/devices/0/addressesFromPools
        valueFrom:
          template: '[{{ toJson .addressPool }}]'
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ and .addressPool (not (empty .addressPool.name)) }}'
    name: addressPool
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/network/devices/0/nameservers
        valueFrom:
          variable: nameservers
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          controlPlane: true
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ not (empty .nameservers) }}'
    name: nameservers
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/pciDevices
        valueFrom:
          variable: gpus
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereMachineTemplate
        matchResources:
          machineDeploymentClass:
            names:
            - '*'
    enabledIf: '{{ not (empty .gpus) }}'
    name: gpus
  - definitions:
    - jsonPatches:
      - op: add
        path: /spec/template/spec/failureDomainSelector
        valueFrom:
          template: 'matchLabels: {{ toJson .zones }}'
      selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: VSphereClusterTemplate
        matchResources:
          infrastructureCluster: true
    enabledIf: '{{ hasKey . "zones" }}'
    name: zones
  variables:
  - name: infraServer
    required: true
    schema:
      openAPIV3Schema:
        description: The vCenter, and the thumbprint of its certificate.
        properties:
          thumbprint:
            default: ""
            type: string
          url:
            minLength: 1
            type: string
        required:
        - url
        type: object
  - name: credsSecretName
    required: true
    schema:
      openAPIV3Schema:
        description: The Secret that holds the vCenter account.
        minLength: 1
        type: string
  - name: addons
    required: false
    schema:
      openAPIV3Schema:
        description: The VSphereCluster's addons, with the account of the cloud provider
          and CSI.
        properties:
          accounts:
            items:
              properties:
                secretName:
                  minLength: 1
                  type: string
                server:
                  minLength: 1
                  type: string
              required:
              - server
              - secretName
              type: object
            type: array
          secretName:
            minLength: 1
            type: string
          virtualIPs:
            items:
              type: string
            type: array
        required:
        - secretName
        type: object
  - name: controlPlaneIpAddr
    required: true
    schema:
      openAPIV3Schema:
        description: The virtual IP of the API server.
        minLength: 1
        type: string
  - name: controlPlanePort
    required: true
    schema:
      openAPIV3Schema:
        default: 6443
        description: The port of the API server.
        maximum: 65535
        minimum: 1
        type: integer
  - name: kubeVipPodManifest
    required: true
    schema:
      openAPIV3Schema:
        description: kube-vip's static pod. Its address and port are overwritten with
          the two above.
        minLength: 1
        type: string
  - name: sshKey
    required: false
    schema:
      openAPIV3Schema:
        description: A public key for the user capv.
        type: string
  - name: imageRepository
    required: false
    schema:
      openAPIV3Schema:
        description: Where kubeadm pulls from, in the place of the class's registry.
        minLength: 1
        type: string
  - name: vm
    required: false
    schema:
      openAPIV3Schema:
        description: What every VM is cloned from and where it goes, in the place
          of the class's values.
        properties:
          datacenter:
            type: string
          datastore:
            type: string
          folder:
            type: string
          networkName:
            minLength: 1
            type: string
          resourcePool:
            type: string
          storagePolicyName:
            type: string
          template:
            type: string
        required:
        - template
        - datacenter
        - folder
        - resourcePool
        - datastore
        - storagePolicyName
        - networkName
        type: object
  - name: image
    required: false
    schema:
      openAPIV3Schema:
        description: What the VMs are cloned from.
        maxProperties: 1
        minProperties: 1
        properties:
          name:
            description: A VSphereImage in the cluster's namespace.
            minLength: 1
            type: string
          template:
            description: A template or a content library item.
            minLength: 1
            type: string
        type: object
  - name: controlPlaneNumCPUs
    required: false
    schema:
      openAPIV3Schema:
        description: The processors of a control-plane machine.
        minimum: 2
        type: integer
  - name: controlPlaneMemoryMiB
    required: false
    schema:
      openAPIV3Schema:
        description: The memory of a control-plane machine.
        minimum: 4
        type: integer
  - name: controlPlaneDiskGiB
    required: false
    schema:
      openAPIV3Schema:
        description: The boot disk of a control-plane machine.
        minimum: 1
        type: integer
  - name: workerNumCPUs
    required: false
    schema:
      openAPIV3Schema:
        description: The processors of a worker.
        minimum: 2
        type: integer
  - name: workerMemoryMiB
    required: false
    schema:
      openAPIV3Schema:
        description: The memory of a worker.
        minimum: 4
        type: integer
  - name: workerDiskGiB
    required: false
    schema:
      openAPIV3Schema:
        description: The boot disk of a worker.
        minimum: 1
        type: integer
  - name: workerFastClone
    required: false
    schema:
      openAPIV3Schema:
        description: Whether a worker is a linked clone of a replica of its template.
        type: boolean
  - name: network
    required: false
    schema:
      openAPIV3Schema:
        description: The network of the first NIC.
        minLength: 1
        type: string
  - name: datastore
    required: false
    schema:
      openAPIV3Schema:
        description: A datastore or a datastore cluster. Empty means none.
        type: string
  - name: storagePolicy
    required: false
    schema:
      openAPIV3Schema:
        description: The storage policy of the VMs. Empty means none.
        type: string
  - name: resourcePool
    required: false
    schema:
      openAPIV3Schema:
        description: The resource pool of the VMs. Empty means the default.
        type: string
  - name: folder
    required: false
    schema:
      openAPIV3Schema:
        description: The folder of the VMs. Empty means the default.
        type: string
  - name: addressPool
    required: false
    schema:
      openAPIV3Schema:
        description: The IPAM pool of the first NIC, in the place of DHCP. An empty
          name means DHCP.
        properties:
          apiGroup:
            default: infrastructure.cluster.x-k8s.io
            minLength: 1
            type: string
          kind:
            default: VSphereIPPool
            minLength: 1
            type: string
          name:
            type: string
        required:
        - name
        type: object
  - name: nameservers
    required: false
    schema:
      openAPIV3Schema:
        description: The DNS servers of the first NIC.
        items:
          minLength: 1
          type: string
        type: array
  - name: gpus
    required: false
    schema:
      openAPIV3Schema:
        description: The PCI devices of a worker. Each is a vGPU profile, or a vendor's
          and a device's ID.
        items:
          oneOf:
          - required:
            - vGPUProfile
          - required:
            - vendorId
            - deviceId
          properties:
            customLabel:
              type: string
            deviceId:
              type: integer
            vGPUProfile:
              minLength: 1
              type: string
            vendorId:
              type: integer
          type: object
        type: array
  - name: zones
    required: false
    schema:
      openAPIV3Schema:
        additionalProperties:
          type: string
        description: The labels of the VSphereDeploymentZones that the control plane
          spreads over. None picks all.
        type: object
  workers:
    machineDeployments:
    - bootstrap:
        templateRef:
          apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
          kind: KubeadmConfigTemplate
          name: ${CLUSTER_CLASS_NAME:=template}-worker
      class: ${CLUSTER_CLASS_NAME:=template}-worker
      deletion:
        nodeDeletionTimeoutSeconds: 0
      healthCheck:
        checks:
          nodeStartupTimeoutSeconds: 0
          unhealthyMachineConditions:
          - status: "False"
            timeoutSeconds: ${UNHEALTHY_VM_TIMEOUT_SECONDS:=3600}
            type: InfrastructureReady
        remediation:
          triggerIf:
            unhealthyLessThanOrEqualTo: ${UNHEALTHY_WORKER_MAX_COUNT:=2}
      infrastructure:
        templateRef:
          apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
          kind: VSphereMachineTemplate
          name: ${CLUSTER_CLASS_NAME:=template}-worker
