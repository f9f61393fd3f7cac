# The default flavour as a Cluster of the ClusterClass, with its credentials and add-ons.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions: {order: fifo}
resources: [../cluster-template]
patches:
  - path: cluster.yaml
    target: {kind: Cluster}
  # The class makes these. kustomize drops them after the replacement has read them.
  - target: {kind: VSphereCluster|VSphereMachineTemplate|KubeadmControlPlane|KubeadmConfigTemplate|MachineDeployment|MachineHealthCheck}
    patch: |
      - {op: add, path: /metadata/annotations, value: {config.kubernetes.io/local-config: "true"}}
replacements:
  - source:
      kind: KubeadmControlPlane
      fieldPath: spec.kubeadmConfigSpec.files.[path=/etc/kubernetes/manifests/kube-vip.yaml].content
    targets:
      - select: {kind: Cluster}
        fieldPaths: ["spec.topology.variables.[name=kubeVipPodManifest].value"]
