apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: vesper
spec:
  selector:
    matchLabels:
      cluster.x-k8s.io/provider: infrastructure-vsphere
      control-plane: controller-manager
  podMetricsEndpoints:
  - port: metrics
    scheme: https
    interval: 30s
    authorization:
      credentials:
        name: vesper-metrics-reader
        key: token
    tlsConfig:
      # The manager signs a new certificate for this port each time it starts.
      insecureSkipVerify: true
    relabelings:
    - action: replace
      targetLabel: job
      replacement: vesper
