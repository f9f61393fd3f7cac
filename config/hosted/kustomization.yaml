# The roles for hosted control planes. They are not among the components that clusterctl installs.
namePrefix: capv-
resources:
- role.yaml
- bootstrap-provider.yaml
patches:
# The manager's own role gathers those with this label, whose spelling is CAPV's.
- target: {name: hosted-control-plane-role}
  patch: |
    - {op: add, path: /metadata/labels, value: {capv.infrastucture.cluster.x-k8s.io/aggregate-to-manager: "true"}}
