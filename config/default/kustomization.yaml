# The installed names are CAPV's, which operators' tooling refers to.
namespace: capv-system
namePrefix: capv-

labels:
- includeSelectors: true
  pairs:
    cluster.x-k8s.io/provider: infrastructure-vsphere

resources:
- ../crd
- ../rbac
- ../manager
- ../webhook
