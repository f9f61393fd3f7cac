apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereHostedControlPlane
metadata:
  name: "${CLUSTER_NAME}"
  namespace: ${NAMESPACE}
spec:
  version: "${KUBERNETES_VERSION}"
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  imageRepository: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}
  controlPlaneEndpoint:
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  controllerManager:
    extraArgs:
      - {name: cloud-provider, value: external}
  etcd:
    members: ${ETCD_MEMBER_COUNT:=3}
    snapshots: {}
