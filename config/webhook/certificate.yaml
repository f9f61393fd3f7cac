# kustomize does not look inside these kinds, so references have their final names.
# clusterctl rewrites the namespace in them for --target-namespace.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: selfsigned-issuer
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: serving-cert
spec:
  secretName: capv-webhook-service-cert
  issuerRef:
    kind: Issuer
    name: capv-selfsigned-issuer
  subject:
    organizations:
    - vesper
  dnsNames:
  - capv-webhook-service.capv-system.svc
  - capv-webhook-service.capv-system.svc.cluster.local
