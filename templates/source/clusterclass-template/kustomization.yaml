# The default flavour's machines as the templates of a ClusterClass, less what belongs to one cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions: {order: fifo}
resources: [../base, class.yaml]
components: [../components/kube-vip]
patches:
  - target: {kind: Cluster|VSphereCluster|MachineDeployment|ClusterResourceSet|Secret|ConfigMap}
    patch: |
      $patch: delete
      kind: Any
      metadata: {name: any}
  - target: {kind: VSphereImage|VSphereMachineTemplate|KubeadmControlPlane|KubeadmConfigTemplate}
    patch: |
      - {op: remove, path: /metadata/namespace}
  # The class has an image of its own, which outlives the cluster that it was generated with.
  - target: {kind: VSphereImage}
    patch: |
      - {op: replace, path: /metadata/name, value: "${CLUSTER_CLASS_NAME:=template}"}
      - {op: remove, path: /metadata/labels}
  - target: {kind: VSphereMachineTemplate}
    patch: |
      - {op: replace, path: /spec/template/spec/imageRef/name, value: "${CLUSTER_CLASS_NAME:=template}"}
      # One cluster's sizes must not become every later one's.
      - {op: replace, path: /spec/template/spec/numCPUs, value: 2}
      - {op: replace, path: /spec/template/spec/memoryMiB, value: 8192}
      - {op: replace, path: /spec/template/spec/diskGiB, value: "${VSPHERE_DISK_GIB:=25}"}
  - target: {kind: VSphereMachineTemplate, name: .*-control-plane}
    patch: |
      - {op: replace, path: /metadata/name, value: "${CLUSTER_CLASS_NAME:=template}-control-plane"}
  # A variable sets it, which has no default, so that applying the class again rolls no cluster.
  - target: {kind: VSphereMachineTemplate, name: .*-md-0}
    patch: |
      - {op: remove, path: /spec/template/spec/fastClone}
  - target: {kind: VSphereMachineTemplate|KubeadmConfigTemplate, name: .*-md-0}
    patch: |
      - {op: replace, path: /metadata/name, value: "${CLUSTER_CLASS_NAME:=template}-worker"}
  - target: {kind: KubeadmConfigTemplate}
    patch: |
      - {op: remove, path: /spec/template/spec/users/0/sshAuthorizedKeys}
  - target: {kind: KubeadmControlPlane}
    patch: |
      - {op: replace, path: /kind, value: KubeadmControlPlaneTemplate}
      # Templates are immutable, so one that changes in a release needs a new name, or the class could not be applied over the last.
      - {op: replace, path: /metadata/name, value: "${CLUSTER_CLASS_NAME:=template}-kubeadm"}
      - {op: remove, path: /spec/replicas}
      - {op: remove, path: /spec/version}
      - {op: remove, path: /spec/machineTemplate}
      - {op: remove, path: /spec/kubeadmConfigSpec/users/0/sshAuthorizedKeys}
      - {op: remove, path: /spec/kubeadmConfigSpec/initConfiguration/localAPIEndpoint}
      - {op: remove, path: /spec/kubeadmConfigSpec/joinConfiguration/controlPlane}
      - {op: remove, path: /spec/kubeadmConfigSpec/files/1} # kube-vip's manifest
      - {op: add, path: /spec/template, value: {spec: {}}}
      - {op: move, from: /spec/kubeadmConfigSpec, path: /spec/template/spec/kubeadmConfigSpec}
      - {op: move, from: /spec/rollout, path: /spec/template/spec/rollout}
  # kustomize drops these after the replacements have read them.
  - target: {kind: MachineHealthCheck}
    patch: |
      - {op: remove, path: /spec/clusterName}
      - {op: remove, path: /spec/selector}
      - {op: add, path: /metadata/annotations, value: {config.kubernetes.io/local-config: "true"}}
replacements:
  - source: {kind: MachineHealthCheck, name: "${CLUSTER_NAME}-control-plane", fieldPath: spec}
    targets:
      - select: {kind: ClusterClass}
        fieldPaths: [spec.controlPlane.healthCheck]
        options: {create: true}
  - source: {kind: MachineHealthCheck, name: "${CLUSTER_NAME}-md-0", fieldPath: spec}
    targets:
      - select: {kind: ClusterClass}
        fieldPaths: [spec.workers.machineDeployments.0.healthCheck]
        options: {create: true}
