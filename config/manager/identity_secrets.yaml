# An identity owns its Secret. Where the API server enforces the rights behind owner references,
# as OpenShift's does, setting one takes the right to delete. The manager never deletes a Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: identity-secrets-role
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: identity-secrets-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: identity-secrets-role
subjects:
- kind: ServiceAccount
  name: manager
