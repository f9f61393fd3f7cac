apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: ${CLUSTER_NAME}-control-plane
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane: ""
  # A Machine whose Node is gone always fails, and the cloud provider deletes the Node of a destroyed VM.
  checks:
    # The cloud provider needs vCenter to initialize a Node, so any limit here would run out in an outage.
    nodeStartupTimeoutSeconds: 0
    # An outage is Unknown. False is also a VM that is still being made, hence the long wait.
    unhealthyMachineConditions:
      - type: InfrastructureReady
        status: "False"
        timeoutSeconds: ${UNHEALTHY_VM_TIMEOUT_SECONDS:=3600}
  # A percentage rounds down to none in a small pool. A Machine with no Node yet counts,
  # so it takes two to heal a machine that fails during a rollout.
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: 2
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: ${CLUSTER_NAME}-md-0
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: ${CLUSTER_NAME}-md-0
  checks: {} # Copied from the control plane's.
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: ${UNHEALTHY_WORKER_MAX_COUNT:=2}
