- {op: remove, path: /spec/controlPlaneRef}
- {op: remove, path: /spec/infrastructureRef}
- op: add
  path: /spec/topology
  value:
    classRef:
      name: ${CLUSTER_CLASS_NAME:=template} # clusterctl adds clusterclass-<name>.yaml if the class is missing.
    version: ${KUBERNETES_VERSION}
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
    workers:
      machineDeployments:
        - name: md-0
          class: ${CLUSTER_CLASS_NAME:=template}-worker
          replicas: ${WORKER_MACHINE_COUNT}
    variables:
      - name: infraServer
        value:
          url: ${VSPHERE_SERVER}
          thumbprint: ${VSPHERE_TLS_THUMBPRINT}
      - name: credsSecretName
        value: ${CLUSTER_NAME}-vsphere-credentials
      - name: addons
        value:
          secretName: ${CLUSTER_NAME}-vsphere-addons
          virtualIPs: ["${CONTROL_PLANE_ENDPOINT_IP}", "${VIP_SERVICES_CIDR}"]
      - name: controlPlaneIpAddr
        value: ${CONTROL_PLANE_ENDPOINT_IP}
      - name: controlPlanePort
        value: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
      - name: kubeVipPodManifest
        value: copied from the KubeadmControlPlane
      - name: sshKey
        value: |
          ${VSPHERE_SSH_AUTHORIZED_KEY}
      # The class may be there already, with the values of an earlier cluster.
      - name: imageRepository
        value: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}
      - name: workerFastClone
        value: ${VSPHERE_WORKER_FAST_CLONE:=true}
      # Only what is asked for, so that the class decides the rest.
      - {_if: VSPHERE_CONTROL_PLANE_NUM_CPUS, name: controlPlaneNumCPUs, value: "${VSPHERE_CONTROL_PLANE_NUM_CPUS}"}
      - {_if: VSPHERE_CONTROL_PLANE_MEMORY_MIB, name: controlPlaneMemoryMiB, value: "${VSPHERE_CONTROL_PLANE_MEMORY_MIB}"}
      - {_if: VSPHERE_CONTROL_PLANE_DISK_GIB, name: controlPlaneDiskGiB, value: "${VSPHERE_CONTROL_PLANE_DISK_GIB}"}
      - {_if: VSPHERE_WORKER_NUM_CPUS, name: workerNumCPUs, value: "${VSPHERE_WORKER_NUM_CPUS}"}
      - {_if: VSPHERE_WORKER_MEMORY_MIB, name: workerMemoryMiB, value: "${VSPHERE_WORKER_MEMORY_MIB}"}
      - {_if: VSPHERE_WORKER_DISK_GIB, name: workerDiskGiB, value: "${VSPHERE_WORKER_DISK_GIB}"}
      - _if: VSPHERE_IMAGE_SHA256
        name: image
        value:
          name: ${CLUSTER_NAME}-image
      - name: vm
        value:
          template: |
            ${VSPHERE_TEMPLATE}
          datacenter: |
            ${VSPHERE_DATACENTER}
          folder: |
            ${VSPHERE_FOLDER}
          resourcePool: |
            ${VSPHERE_RESOURCE_POOL}
          datastore: |
            ${VSPHERE_DATASTORE}
          storagePolicyName: |
            ${VSPHERE_STORAGE_POLICY}
          networkName: |
            ${VSPHERE_NETWORK}
