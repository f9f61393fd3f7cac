# The VM of both machine templates.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: every
spec:
  template:
    spec:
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
      network:
        devices:
          - dhcp4: true
            networkName: |
              ${VSPHERE_NETWORK}
      numCPUs: 2
      memoryMiB: 8192
      cloneMode: linkedClone
      diskGiB: 25 # Applies when the image has no snapshot and the clone is full.
      powerOffMode: trySoft
      removeBootstrapData: true
