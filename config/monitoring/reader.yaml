# The account that Prometheus scrapes with. Reading metrics is all that it is given.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vesper-metrics-reader
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: vesper-metrics-reader
  annotations:
    kubernetes.io/service-account.name: vesper-metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vesper-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vesper-metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: vesper-metrics-reader
subjects:
- kind: ServiceAccount
  name: vesper-metrics-reader
  namespace: capv-system
