apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating-webhook-configuration
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
webhooks:
- name: default.vspheremachinetemplate.infrastructure.cluster.x-k8s.io
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  clientConfig:
    service:
      name: webhook-service
      namespace: system
      path: /mutate-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachinetemplate
  rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    apiVersions: [v1beta2]
    operations: [CREATE, UPDATE]
    resources: [vspheremachinetemplates]
  matchConditions:
  # Users' dry runs stay away, since a mutating webhook would refuse a wrong type before the schema does, and less clearly.
  - name: topology-dry-runs
    expression: request.dryRun && has(object.metadata.annotations) && 'topology.cluster.x-k8s.io/dry-run' in object.metadata.annotations
