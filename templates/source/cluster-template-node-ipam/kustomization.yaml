# Nodes take their addresses from an existing pool of any IPAM provider.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions: {order: fifo}
resources: [../cluster-template]
patches:
  - target: {kind: VSphereMachineTemplate}
    patch: |
      - op: remove
        path: /spec/template/spec/network/devices/0/dhcp4
      - op: add
        path: /spec/template/spec/network/devices/0/addressesFromPools
        value:
          - apiGroup: ${NODE_IPAM_POOL_API_GROUP}
            kind: ${NODE_IPAM_POOL_KIND}
            name: ${NODE_IPAM_POOL_NAME}
      - op: add
        path: /spec/template/spec/network/devices/0/nameservers
        value: ["${NAMESERVER}"]
