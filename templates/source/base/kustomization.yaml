# A cluster on DHCP and cloud-init, whose endpoint something else serves. Every flavour starts here.
# ../restore-quoting.sed says how to write a value that holds a variable.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ${NAMESPACE}
resources:
  - image.yaml
  - cluster.yaml
  - control-plane.yaml
  - workers.yaml
  - health-checks.yaml
  - addons.yaml
  - cloud-provider.yaml
  - csi.yaml
  - cni.yaml
  - storage-class.yaml
patches:
  - path: vm.yaml
    target: {kind: VSphereMachineTemplate}
replacements:
  - source: {kind: MachineHealthCheck, name: "${CLUSTER_NAME}-control-plane", fieldPath: spec.checks}
    targets:
      - select: {kind: MachineHealthCheck, name: .*-md-0}
        fieldPaths: [spec.checks]
