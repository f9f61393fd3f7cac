# What both machine templates share. With neither cloneMode nor fastClone, a clone is linked if the image has a snapshot and a disk of its size.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: every
spec:
  template:
    spec:
      template: |
        ${VSPHERE_TEMPLATE}
      imageRef:
        _if: VSPHERE_IMAGE_SHA256
        name: ${CLUSTER_NAME}-image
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
      powerOffMode: trySoft
      removeBootstrapData: true
