# For the kinds that v1beta1 has. The names are the final ones, and clusterctl rewrites the namespace for --target-namespace.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: any
  labels:
    # A ClusterClass may refer to v1beta1 templates, and Cluster API looks up here which contract they follow.
    cluster.x-k8s.io/v1beta1: v1beta1
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
spec:
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service:
          name: capv-webhook-service
          namespace: capv-system
          path: /convert
