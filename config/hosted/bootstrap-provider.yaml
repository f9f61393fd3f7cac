# The kubeadm bootstrap provider reads a cluster's control plane for each worker. Its own role has only
# KubeadmControlPlanes, and gathers no others.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hosted-control-plane-reader
rules:
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [vspherehostedcontrolplanes]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hosted-control-plane-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hosted-control-plane-reader}
subjects:
- {kind: ServiceAccount, namespace: capi-kubeadm-bootstrap-system, name: capi-kubeadm-bootstrap-manager}
