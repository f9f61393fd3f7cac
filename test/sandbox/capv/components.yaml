# What CAPV installs under the same names as Vesper, or that must be gone after an upgrade. Nothing here runs or is called.
apiVersion: v1
kind: Namespace
metadata: {name: capv-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: capv-manager, namespace: capv-system}
---
apiVersion: v1
kind: Secret
metadata: {name: capv-manager-bootstrap-credentials, namespace: capv-system}
stringData: {credentials.yaml: "username: old\npassword: old\n"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-manager-role
  labels: {capv.infrastucture.cluster.x-k8s.io/aggregate-to-manager: "true"}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [create, delete, get, list, patch, update, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: capv-aggregated-manager-role}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {capv.infrastucture.cluster.x-k8s.io/aggregate-to-manager: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: capv-manager-rolebinding}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capv-aggregated-manager-role}
subjects:
- {kind: ServiceAccount, name: capv-manager, namespace: capv-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: capv-controller-manager, namespace: capv-system}
spec:
  replicas: 0
  selector:
    matchLabels: {control-plane: controller-manager}
  template:
    metadata:
      labels: {control-plane: controller-manager}
    spec:
      serviceAccountName: capv-manager
      containers:
      - {name: manager, image: localhost/capv-stand-in:v1}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: capv-mutating-webhook-configuration}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: capv-validating-webhook-configuration}
