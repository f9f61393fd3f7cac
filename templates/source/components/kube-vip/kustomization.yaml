# The control plane serves its own endpoint, as a virtual IP.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: control-plane.yaml
    target: {kind: KubeadmControlPlane}
