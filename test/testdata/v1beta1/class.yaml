# A ClusterClass in v1beta1 and its Cluster. The patches need the templates' blank values, and fields that v1beta2 spells otherwise.
apiVersion: v1
kind: Secret
metadata: {name: "${CLUSTER_NAME}"}
stringData:
  username: |-
    ${VSPHERE_USERNAME}
  password: |-
    ${VSPHERE_PASSWORD}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: VSphereClusterTemplate
metadata: {name: "${CLUSTER_NAME}"}
spec:
  template:
    spec:
      controlPlaneEndpoint: {host: "", port: 0}
      server: ""
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: VSphereMachineTemplate
metadata: {name: "${CLUSTER_NAME}"}
spec:
  template:
    spec:
      cloneMode: LinkedClone
      datacenter: ${VSPHERE_DATACENTER}
      datastore: ${VSPHERE_DATASTORE}
      diskGiB: 25
      folder: ${VSPHERE_FOLDER}
      memoryMiB: 8192
      network:
        devices:
        - dhcp4: true
          networkName: ${VSPHERE_NETWORK}
      numCPUs: 1
      os: Linux
      resourcePool: "${VSPHERE_RESOURCE_POOL}"
      server: ${VSPHERE_SERVER}
      storagePolicyName: ""
      template: ${VSPHERE_TEMPLATE}
      thumbprint: ""
      customVMXKeys: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlaneTemplate
metadata: {name: "${CLUSTER_NAME}"}
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          controllerManager:
            extraArgs: {cloud-provider: external}
        initConfiguration:
          nodeRegistration: &node
            name: "{{ local_hostname }}"
            kubeletExtraArgs: {cloud-provider: external}
        joinConfiguration:
          nodeRegistration: *node
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata: {name: "${CLUSTER_NAME}"}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: "{{ local_hostname }}"
          kubeletExtraArgs: {cloud-provider: external}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata: {name: "${CLUSTER_NAME}"}
spec:
  infrastructure:
    ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereClusterTemplate, name: "${CLUSTER_NAME}"}
  controlPlane:
    ref: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlaneTemplate, name: "${CLUSTER_NAME}"}
    machineInfrastructure:
      ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereMachineTemplate, name: "${CLUSTER_NAME}"}
  workers:
    machineDeployments:
    - class: worker
      template:
        bootstrap:
          ref: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfigTemplate, name: "${CLUSTER_NAME}"}
        infrastructure:
          ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereMachineTemplate, name: "${CLUSTER_NAME}"}
  variables:
  - {name: server, required: true, schema: {openAPIV3Schema: {type: string}}}
  patches:
  - name: all
    definitions:
    - selector: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereClusterTemplate, matchResources: {infrastructureCluster: true}}
      jsonPatches:
      - {op: replace, path: /spec/template/spec/server, valueFrom: {variable: server}}
      - {op: add, path: /spec/template/spec/thumbprint, value: "${VSPHERE_TLS_THUMBPRINT}"}
      - {op: add, path: /spec/template/spec/identityRef, value: {kind: Secret, name: "${CLUSTER_NAME}"}}
      - {op: replace, path: /spec/template/spec/controlPlaneEndpoint/host, value: "${CONTROL_PLANE_ENDPOINT_IP}"}
      - op: replace
        path: /spec/template/spec/controlPlaneEndpoint/port
        value: ${CONTROL_PLANE_ENDPOINT_PORT}
    - selector: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereMachineTemplate, matchResources: {machineDeploymentClass: {names: [worker]}}}
      jsonPatches:
      - {op: add, path: /spec/template/spec/customVMXKeys/role, value: worker}
      - {op: replace, path: /spec/template/spec/powerOffMode, value: trySoft}
      - {op: add, path: /spec/template/spec/guestSoftPowerOffTimeout, value: 2m}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: "${CLUSTER_NAME}"}
spec:
  topology:
    class: ${CLUSTER_NAME}
    version: ${KUBERNETES_VERSION}
    controlPlane: {replicas: 1}
    variables: [{name: server, value: "${VSPHERE_SERVER}"}]
    workers:
      machineDeployments: [{class: worker, name: md-0, replicas: 1}]
