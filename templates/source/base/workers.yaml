apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-md-0
spec:
  template:
    spec:
      numCPUs: ${VSPHERE_WORKER_NUM_CPUS:=2}
      memoryMiB: ${VSPHERE_WORKER_MEMORY_MIB:=8192}
      diskGiB: ${VSPHERE_WORKER_DISK_GIB:=${VSPHERE_DISK_GIB:=25}}
      fastClone: ${VSPHERE_WORKER_FAST_CLONE:=true}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: ${CLUSTER_NAME}-md-0
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: "{{ local_hostname }}"
          criSocket: unix:///var/run/containerd/containerd.sock
          kubeletExtraArgs:
            - {name: cloud-provider, value: external}
      users:
        - name: capv
          sudo: ALL=(ALL) NOPASSWD:ALL
          sshAuthorizedKeys:
            - |
              '${VSPHERE_SSH_AUTHORIZED_KEY//'/''}'
      preKubeadmCommands:
        - hostnamectl set-hostname '{{ local_hostname }}'
        - echo '127.0.1.1 {{ local_hostname }}' >>/etc/hosts
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: ${CLUSTER_NAME}-md-0
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT}
  # Cluster API fills this in from the name, so a copy needs only a name of its own.
  selector:
    matchLabels: {}
  template:
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: "${KUBERNETES_VERSION}"
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: ${CLUSTER_NAME}-md-0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: VSphereMachineTemplate
        name: ${CLUSTER_NAME}-md-0
      deletion:
        nodeDeletionTimeoutSeconds: 0
