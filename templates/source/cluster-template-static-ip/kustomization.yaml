# The nodes and the endpoint take their addresses from the cluster's own VSphereIPPool.
#
# The virtual IP is not known yet, so the cloud provider cannot be told to skip it. It need not be:
# it puts the static addresses in guestinfo.metadata ahead of any other that the guest reports.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions: {order: fifo}
resources: [pool.yaml, ../base]
components: [../components/kube-vip]
patches:
  - target: {kind: VSphereCluster}
    patch: |
      - op: remove
        path: /spec/controlPlaneEndpoint/host
      - op: add
        path: /spec/controlPlaneEndpointFromPool
        value: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereIPPool, name: "${CLUSTER_NAME}"}
  - target: {kind: VSphereMachineTemplate}
    patch: |
      - op: remove
        path: /spec/template/spec/network/devices/0/dhcp4
      - op: add
        path: /spec/template/spec/network/devices/0/addressesFromPools
        value: [{apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereIPPool, name: "${CLUSTER_NAME}"}]
      - op: add
        path: /spec/template/spec/network/devices/0/nameservers
        value: ["${NAMESERVER}"]
# kube-vip's address and port are the first two quoted strings in its manifest.
replacements:
  - sourceValue: "{{ ds.meta_data.control_plane_endpoint.host }}"
    targets:
      - select: {kind: KubeadmControlPlane}
        fieldPaths: ["spec.kubeadmConfigSpec.files.[path=/etc/kubernetes/manifests/kube-vip.yaml].content"]
        options: {delimiter: '"', index: 1}
  - sourceValue: "{{ ds.meta_data.control_plane_endpoint.port }}"
    targets:
      - select: {kind: KubeadmControlPlane}
        fieldPaths: ["spec.kubeadmConfigSpec.files.[path=/etc/kubernetes/manifests/kube-vip.yaml].content"]
        options: {delimiter: '"', index: 3}
