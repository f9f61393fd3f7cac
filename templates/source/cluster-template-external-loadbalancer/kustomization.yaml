# A load balancer serves the endpoint, and forwards to port 6443 of the control plane's nodes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions: {order: fifo}
resources: [../base]
