# The control plane runs as pods in the management cluster, whose load balancer gives the endpoint.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions: {order: fifo}
resources: [control-plane.yaml, ../base]
patches:
  - target: {kind: Cluster}
    patch: |
      - {op: replace, path: /spec/controlPlaneRef/apiGroup, value: infrastructure.cluster.x-k8s.io}
      - {op: replace, path: /spec/controlPlaneRef/kind, value: VSphereHostedControlPlane}
  - target: {kind: VSphereCluster}
    patch: |
      - {op: remove, path: /spec/controlPlaneEndpoint}
      - {op: add, path: /spec/nodes, value: {noCloudProvider: true}}
      - {op: add, path: /spec/addons/hostedCSI, value: true}
  - target: {kind: KubeadmControlPlane}
    patch: &drop |
      - {op: add, path: /metadata/annotations, value: {config.kubernetes.io/local-config: "true"}}
  - target: {name: .*-control-plane}
    patch: *drop
  # The manager takes the cloud provider's place, and runs CSI's controller, so no worker has a vCenter account.
  - target: {kind: ClusterResourceSet, name: .*-vsphere}
    patch: |
      - {op: remove, path: /spec/resources/0}
  - target: {kind: ConfigMap, name: .*-vsphere-cpi}
    patch: *drop
  - target: {kind: ConfigMap, name: .*-vsphere-csi}
    patch: |
      - {op: remove, path: /data/deployment.yaml}
