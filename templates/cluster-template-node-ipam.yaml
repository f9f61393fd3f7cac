# Generated from templates/source/cluster-template-node-ipam by make generate. docs/reference/template-variables.md lists the variables.
# clusterctl takes from a variable's first use whether it is required, and lists none that is inside another.
# Each has a line of its own, since a value may end in a line break.
# ${VSPHERE_TEMPLATE:=""}
# ${VSPHERE_IMAGE_SHA256:=""}
# ${VSPHERE_IMAGE_URL:=""}
# ${VSPHERE_IMAGE_PARTS:=""}
# ${VSPHERE_FOLDER:=""}
# ${VSPHERE_RESOURCE_POOL:=""}
# ${VSPHERE_DATASTORE:=""}
# ${VSPHERE_STORAGE_POLICY:=""}
# ${VSPHERE_DISK_GIB:=25}
# ${VSPHERE_SSH_AUTHORIZED_KEY:=""}
# ${VSPHERE_TLS_THUMBPRINT:=""}
# ${VIP_SERVICES_CIDR:=""}
# ${POD_CIDR:=10.244.0.0/16}
# ${CPI_IMAGE_K8S_VERSION:=vX.Y.0}
# ${VSPHERE_CONTROL_PLANE_NUM_CPUS:=2}
# ${VSPHERE_CONTROL_PLANE_MEMORY_MIB:=8192}
# ${VSPHERE_CONTROL_PLANE_DISK_GIB:=${VSPHERE_DISK_GIB}}
# ${VSPHERE_WORKER_NUM_CPUS:=2}
# ${VSPHERE_WORKER_MEMORY_MIB:=8192}
# ${VSPHERE_WORKER_DISK_GIB:=${VSPHERE_DISK_GIB}}
# ${VSPHERE_WORKER_FAST_CLONE:=true}
# ${CLUSTER_CNI:=flannel}
# ${CLUSTER_STORAGE_CLASS:=vsphere}
${VSPHERE_IMAGE_SHA256/${VSPHERE_IMAGE_SHA256:=unset}/${0:=
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereImage
metadata:
  labels:
    vsphere.infrastructure.cluster.x-k8s.io/delete-with-cluster: "${CLUSTER_NAME}"
  name: ${CLUSTER_NAME}-image
  namespace: "${NAMESPACE}"
spec:
  parts: ${VSPHERE_IMAGE_PARTS:=[]}
  sha256: |2-
    ${VSPHERE_IMAGE_SHA256}
  url: |2-
    ${VSPHERE_IMAGE_URL}
}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  labels:
    cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
    vsphere.infrastructure.cluster.x-k8s.io/cni: "${CLUSTER_CNI/${CLUSTER_CNI}/${0:=${0/${CLUSTER_CNI}/flannel}${CLUSTER_CNI,,}}}"
    vsphere.infrastructure.cluster.x-k8s.io/storage-class: "${CLUSTER_STORAGE_CLASS/${CLUSTER_STORAGE_CLASS}/${0:=${0/${CLUSTER_STORAGE_CLASS}/vsphere}${CLUSTER_STORAGE_CLASS,,}}}"
  name: "${CLUSTER_NAME}"
  namespace: "${NAMESPACE}"
spec:
  clusterNetwork:
    pods:
      cidrBlocks:
      - "${POD_CIDR:=${0/${CLUSTER_CNI#[Ff][Ll][Aa][Nn][Nn][Ee][Ll]}/10.244.0.0/16}${0/${0/${CLUSTER_CNI#[Ff][Ll][Aa][Nn][Nn][Ee][Ll]}/x}/192.168.0.0/16}}"
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: "${CLUSTER_NAME}"
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: VSphereCluster
    name: "${CLUSTER_NAME}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereCluster
metadata:
  name: "${CLUSTER_NAME}"
  namespace: "${NAMESPACE}"
spec:
  addons:
    secretName: ${CLUSTER_NAME}-vsphere-addons
    virtualIPs:
    - "${CONTROL_PLANE_ENDPOINT_IP}"
    - "${VIP_SERVICES_CIDR}"
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_IP}"
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  identityRef:
    kind: Secret
    name: ${CLUSTER_NAME}-vsphere-credentials
  server: "${VSPHERE_SERVER}"
  thumbprint: "${VSPHERE_TLS_THUMBPRINT}"
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    vsphere.infrastructure.cluster.x-k8s.io/delete-with-cluster: "${CLUSTER_NAME}"
  name: ${CLUSTER_NAME}-vsphere-credentials
  namespace: "${NAMESPACE}"
stringData:
  password: |2-
    ${VSPHERE_PASSWORD}
  username: |2-
    ${VSPHERE_USERNAME}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-control-plane
  namespace: "${NAMESPACE}"
spec:
  template:
    spec:
      datacenter: |2-
        ${VSPHERE_DATACENTER}
      datastore: |2-
        ${VSPHERE_DATASTORE}
      diskGiB: ${VSPHERE_CONTROL_PLANE_DISK_GIB:=${VSPHERE_DISK_GIB:=25}}
      folder: |2-
        ${VSPHERE_FOLDER}
${VSPHERE_IMAGE_SHA256/${VSPHERE_IMAGE_SHA256:=unset}/${0:=
      imageRef:
        name: ${CLUSTER_NAME}-image
}}
      memoryMiB: ${VSPHERE_CONTROL_PLANE_MEMORY_MIB:=8192}
      network:
        devices:
        - addressesFromPools:
          - apiGroup: "${NODE_IPAM_POOL_API_GROUP}"
            kind: "${NODE_IPAM_POOL_KIND}"
            name: "${NODE_IPAM_POOL_NAME}"
          nameservers:
          - "${NAMESERVER}"
          networkName: |2-
            ${VSPHERE_NETWORK}
      numCPUs: ${VSPHERE_CONTROL_PLANE_NUM_CPUS:=2}
      powerOffMode: trySoft
      removeBootstrapData: true
      resourcePool: |2-
        ${VSPHERE_RESOURCE_POOL}
      storagePolicyName: |2-
        ${VSPHERE_STORAGE_POLICY}
      template: |2-
        ${VSPHERE_TEMPLATE}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: "${CLUSTER_NAME}"
  namespace: "${NAMESPACE}"
spec:
  kubeadmConfigSpec:
    clusterConfiguration:
      controllerManager:
        extraArgs:
        - name: cloud-provider
          value: external
      dns:
        imageRepository: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/coredns
      imageRepository: "${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}"
    files:
    - content: |
        127.0.0.1 localhost kubernetes
      owner: root:root
      path: /etc/kube-vip.hosts
      permissions: "0644"
    - content: |
        apiVersion: v1
        kind: Pod
        metadata: {name: kube-vip, namespace: kube-system}
        spec:
          hostNetwork: true
          priorityClassName: system-node-critical
          containers:
            - name: kube-vip
              image: ${GHCR_IO_MIRROR:=ghcr.io}/kube-vip/kube-vip:v1.2.3
              args: [manager]
              env:
                - {name: address, value: "${CONTROL_PLANE_ENDPOINT_IP}"}
                - {name: port, value: "${CONTROL_PLANE_ENDPOINT_PORT:=6443}"}
                - {name: vip_interface, value: ${VIP_NETWORK_INTERFACE:=""}}
                - {name: vip_subnet, value: "32"}
                - {name: vip_arp, value: "true"}
                - {name: cp_enable, value: "true"}
                - {name: cp_namespace, value: kube-system}
                - {name: vip_leaderelection, value: "true"}
                - {name: vip_leaseduration, value: "15"}
                - {name: vip_renewdeadline, value: "10"}
                - {name: vip_retryperiod, value: "2"}
                - {name: svc_enable, value: "${VIP_SERVICES:=true}"}
                - {name: svc_election, value: "${VIP_SERVICES:=true}"}
              securityContext:
                capabilities:
                  add: [NET_ADMIN, NET_RAW]
              volumeMounts:
                - {name: kubeconfig, mountPath: /etc/kubernetes/admin.conf, readOnly: true}
                - {name: hosts, mountPath: /etc/hosts, readOnly: true}
          volumes:
            - name: kubeconfig
              hostPath: {path: /etc/kubernetes/admin.conf, type: File}
            - name: hosts
              hostPath: {path: /etc/kube-vip.hosts, type: File}
      owner: root:root
      path: /etc/kubernetes/manifests/kube-vip.yaml
      permissions: "0600"
    initConfiguration:
      localAPIEndpoint:
        bindPort: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
      nodeRegistration:
        criSocket: unix:///var/run/containerd/containerd.sock
        kubeletExtraArgs:
        - name: cloud-provider
          value: external
        name: '{{ local_hostname }}'
    joinConfiguration:
      controlPlane:
        localAPIEndpoint:
          bindPort: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
      nodeRegistration:
        criSocket: unix:///var/run/containerd/containerd.sock
        kubeletExtraArgs:
        - name: cloud-provider
          value: external
        name: '{{ local_hostname }}'
    preKubeadmCommands:
    - hostnamectl set-hostname '{{ local_hostname }}'
    - echo '127.0.1.1 {{ local_hostname }}' >>/etc/hosts
    - 'if grep -qs ''^kind: InitConfiguration'' /run/kubeadm/kubeadm.yaml /etc/kubeadm.yml;
      then sed -i ''s|path: /etc/kubernetes/admin.conf|path: /etc/kubernetes/super-admin.conf|''
      /etc/kubernetes/manifests/kube-vip.yaml; fi'
    users:
    - name: capv
      sshAuthorizedKeys:
      - |2-
        '${VSPHERE_SSH_AUTHORIZED_KEY//'/''}'
      sudo: ALL=(ALL) NOPASSWD:ALL
  machineTemplate:
    spec:
      deletion:
        nodeDeletionTimeoutSeconds: 0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: VSphereMachineTemplate
        name: ${CLUSTER_NAME}-control-plane
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  rollout:
    before:
      certificatesExpiryDays: 21
  version: "${KUBERNETES_VERSION}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-md-0
  namespace: "${NAMESPACE}"
spec:
  template:
    spec:
      datacenter: |2-
        ${VSPHERE_DATACENTER}
      datastore: |2-
        ${VSPHERE_DATASTORE}
      diskGiB: ${VSPHERE_WORKER_DISK_GIB:=${VSPHERE_DISK_GIB:=25}}
      fastClone: ${VSPHERE_WORKER_FAST_CLONE:=true}
      folder: |2-
        ${VSPHERE_FOLDER}
${VSPHERE_IMAGE_SHA256/${VSPHERE_IMAGE_SHA256:=unset}/${0:=
      imageRef:
        name: ${CLUSTER_NAME}-image
}}
      memoryMiB: ${VSPHERE_WORKER_MEMORY_MIB:=8192}
      network:
        devices:
        - addressesFromPools:
          - apiGroup: "${NODE_IPAM_POOL_API_GROUP}"
            kind: "${NODE_IPAM_POOL_KIND}"
            name: "${NODE_IPAM_POOL_NAME}"
          nameservers:
          - "${NAMESERVER}"
          networkName: |2-
            ${VSPHERE_NETWORK}
      numCPUs: ${VSPHERE_WORKER_NUM_CPUS:=2}
      powerOffMode: trySoft
      removeBootstrapData: true
      resourcePool: |2-
        ${VSPHERE_RESOURCE_POOL}
      storagePolicyName: |2-
        ${VSPHERE_STORAGE_POLICY}
      template: |2-
        ${VSPHERE_TEMPLATE}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: ${CLUSTER_NAME}-md-0
  namespace: "${NAMESPACE}"
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          criSocket: unix:///var/run/containerd/containerd.sock
          kubeletExtraArgs:
          - name: cloud-provider
            value: external
          name: '{{ local_hostname }}'
      preKubeadmCommands:
      - hostnamectl set-hostname '{{ local_hostname }}'
      - echo '127.0.1.1 {{ local_hostname }}' >>/etc/hosts
      users:
      - name: capv
        sshAuthorizedKeys:
        - |2-
          '${VSPHERE_SSH_AUTHORIZED_KEY//'/''}'
        sudo: ALL=(ALL) NOPASSWD:ALL
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: ${CLUSTER_NAME}-md-0
  namespace: "${NAMESPACE}"
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT}
  selector:
    matchLabels: {}
  template:
    spec:
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: ${CLUSTER_NAME}-md-0
      clusterName: "${CLUSTER_NAME}"
      deletion:
        nodeDeletionTimeoutSeconds: 0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: VSphereMachineTemplate
        name: ${CLUSTER_NAME}-md-0
      version: "${KUBERNETES_VERSION}"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: ${CLUSTER_NAME}-control-plane
  namespace: "${NAMESPACE}"
spec:
  checks:
    nodeStartupTimeoutSeconds: 0
    unhealthyMachineConditions:
    - status: "False"
      timeoutSeconds: ${UNHEALTHY_VM_TIMEOUT_SECONDS:=3600}
      type: InfrastructureReady
  clusterName: "${CLUSTER_NAME}"
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: 2
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane: ""
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: ${CLUSTER_NAME}-md-0
  namespace: "${NAMESPACE}"
spec:
  checks:
    nodeStartupTimeoutSeconds: 0
    unhealthyMachineConditions:
    - status: "False"
      timeoutSeconds: ${UNHEALTHY_VM_TIMEOUT_SECONDS:=3600}
      type: InfrastructureReady
  clusterName: "${CLUSTER_NAME}"
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: ${UNHEALTHY_WORKER_MAX_COUNT:=2}
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: ${CLUSTER_NAME}-md-0
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  labels:
    vsphere.infrastructure.cluster.x-k8s.io/delete-with-cluster: "${CLUSTER_NAME}"
  name: ${CLUSTER_NAME}-vsphere
  namespace: "${NAMESPACE}"
spec:
  clusterSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
  resources:
  - kind: ConfigMap
    name: ${CLUSTER_NAME}-vsphere-cpi
  - kind: ConfigMap
    name: ${CLUSTER_NAME}-vsphere-csi
  strategy: Reconcile
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    vsphere.infrastructure.cluster.x-k8s.io/delete-with-cluster: "${CLUSTER_NAME}"
  name: ${CLUSTER_NAME}-vsphere-addons
  namespace: "${NAMESPACE}"
stringData:
  password: |2-
    ${VSPHERE_ADDONS_PASSWORD}
  username: |2-
    ${VSPHERE_ADDONS_USERNAME}
---
apiVersion: v1
data:
  cpi.yaml: |
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: cloud-controller-manager, namespace: kube-system}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: "system:cloud-controller-manager"}
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, create, update, patch, delete]}
      - {apiGroups: [""], resources: [nodes/status, services/status], verbs: [patch]}
      - {apiGroups: [""], resources: [services], verbs: [list, watch, update, patch]}
      - {apiGroups: [""], resources: [endpoints, serviceaccounts], verbs: [get, list, watch, create, update]}
      - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, update]}
      - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
      - {apiGroups: [""], resources: [events], verbs: [create, update, patch]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update]}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: "system:cloud-controller-manager"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:cloud-controller-manager"}
    subjects:
      - {kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: cloud-controller-manager-authentication-reader, namespace: kube-system}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
    subjects:
      - {kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system}
    ---
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: vsphere-cloud-controller-manager, namespace: kube-system}
    spec:
      selector:
        matchLabels: {name: vsphere-cloud-controller-manager}
      template:
        metadata:
          labels: {name: vsphere-cloud-controller-manager}
        spec:
          serviceAccountName: cloud-controller-manager
          priorityClassName: system-node-critical
          securityContext: {runAsUser: 1001}
          nodeSelector: {node-role.kubernetes.io/control-plane: ""}
          # It has to start before there is a CNI or an initialised Node.
          hostNetwork: true
          tolerations:
            - {operator: Exists, effect: NoSchedule}
          containers:
            - name: vsphere-cloud-controller-manager
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/cloud-pv-vsphere/cloud-provider-vsphere:${CPI_IMAGE_K8S_VERSION:=${0/${KUBERNETES_VERSION/${KUBERNETES_VERSION#v}/}/v}${KUBERNETES_VERSION/%${KUBERNETES_VERSION#*.*.}/0}}
              args: [--cloud-provider=vsphere, --cloud-config=/etc/cloud/vsphere.conf, --v=2]
              resources:
                requests: {cpu: 200m}
              volumeMounts:
                - {name: config, mountPath: /etc/cloud, readOnly: true}
          volumes:
            - name: config
              configMap: {name: vsphere-cloud-config}
kind: ConfigMap
metadata:
  name: ${CLUSTER_NAME}-vsphere-cpi
  namespace: "${NAMESPACE}"
---
apiVersion: v1
data:
  controller.yaml: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: vmware-system-csi
      labels:
        pod-security.kubernetes.io/enforce: privileged # The node plugin mounts disks.
    ---
    apiVersion: storage.k8s.io/v1
    kind: CSIDriver
    metadata: {name: csi.vsphere.vmware.com}
    spec: {attachRequired: true, podInfoOnMount: false}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: internal-feature-states.csi.vsphere.vmware.com, namespace: vmware-system-csi}
    data:
      csi-internal-generated-cluster-id: "true"
      high-pv-node-density: "false"
      pv-to-backingdiskobjectid-mapping: "false"
      trigger-csi-fullsync: "false"
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: vsphere-csi-controller, namespace: vmware-system-csi}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: vsphere-csi-controller-role}
    rules:
      - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
      - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create]}
      - {apiGroups: [""], resources: [events], verbs: [get, list, watch, create, update, patch]}
      - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, patch, delete]}
      - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
      - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, create, update]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}
      - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: [get, list, watch]}
      - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, patch]}
      - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots, volumesnapshotclasses], verbs: [get, list, watch]}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [get, list, watch, create, update, patch, delete]}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents/status], verbs: [update, patch]}
      - apiGroups: [cns.vmware.com]
        resources: [cnsvolumeinfoes, cnsvolumeoperationrequests, cnsvspherevolumemigrations, csinodetopologies, triggercsifullsyncs]
        verbs: [get, list, watch, create, update, delete]
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: vsphere-csi-controller-binding}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vsphere-csi-controller-role}
    subjects:
      - {kind: ServiceAccount, name: vsphere-csi-controller, namespace: vmware-system-csi}
  deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: vsphere-csi-controller, namespace: vmware-system-csi}
    spec:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
      strategy:
        rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
      selector: &controller
        matchLabels: {app: vsphere-csi-controller}
      template:
        metadata:
          labels: {app: vsphere-csi-controller}
        spec:
          serviceAccountName: vsphere-csi-controller
          priorityClassName: system-cluster-critical
          dnsPolicy: Default # Resolve vCenter without the cluster's DNS.
          nodeSelector: {node-role.kubernetes.io/control-plane: ""}
          tolerations:
            - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
          affinity:
            # Were it required, a pod with no Node of its own would stay Pending, and hold up every rollout.
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: *controller}
          containers:
            - name: vsphere-csi-controller
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/csi-vsphere/driver:v3.7.4
              args:
                - --fss-name=internal-feature-states.csi.vsphere.vmware.com
                - --fss-namespace=vmware-system-csi
              env:
                - {name: CSI_ENDPOINT, value: "unix:///csi/csi.sock"}
                - {name: X_CSI_MODE, value: controller}
                - {name: X_CSI_SPEC_DISABLE_LEN_CHECK, value: "true"}
                - {name: X_CSI_SERIAL_VOL_ACCESS_TIMEOUT, value: 3m}
                - &namespace {name: CSI_NAMESPACE, value: vmware-system-csi}
                - &configPath {name: VSPHERE_CSI_CONFIG, value: /etc/cloud/csi-vsphere.conf}
                - &qps {name: INCLUSTER_CLIENT_QPS, value: "100"}
                - &burst {name: INCLUSTER_CLIENT_BURST, value: "100"}
                - &logging {name: LOGGER_LEVEL, value: PRODUCTION}
              securityContext: &nonRoot {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532}
              livenessProbe:
                httpGet: {path: /healthz, port: 9808}
                initialDelaySeconds: 30
                periodSeconds: 180
                timeoutSeconds: 10
              volumeMounts:
                - &config {name: config, mountPath: /etc/cloud, readOnly: true}
                - &socket {name: socket, mountPath: /csi}
            - name: vsphere-syncer
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/csi-vsphere/syncer:v3.7.4
              args:
                - --fss-name=internal-feature-states.csi.vsphere.vmware.com
                - --fss-namespace=vmware-system-csi
                - --leader-election
                - --leader-election-lease-duration=30s
                - --leader-election-renew-deadline=20s
                - --leader-election-retry-period=10s
              env: [*namespace, *configPath, *qps, *burst, *logging, {name: FULL_SYNC_INTERVAL_MINUTES, value: "30"}]
              securityContext: *nonRoot
              volumeMounts: [*config]
            - name: csi-attacher
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/sig-storage/csi-attacher:v4.9.0
              # Long leases, so that a pause of the API server aborts no vCenter task.
              args:
                - &address --csi-address=/csi/csi.sock
                - &timeout --timeout=300s
                - &elect --leader-election
                - &lease --leader-election-lease-duration=120s
                - &renew --leader-election-renew-deadline=60s
                - &retry --leader-election-retry-period=30s
              volumeMounts: [*socket]
            - name: csi-provisioner
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/sig-storage/csi-provisioner:v4.0.1
              args: [*address, *timeout, *elect, *lease, *renew, *retry, --default-fstype=ext4,
                "--feature-gates=Topology=$(CSI_TOPOLOGY)", "--strict-topology=$(CSI_TOPOLOGY)"]
              env:
                # The manager decides, so applying this again changes nothing.
                - name: CSI_TOPOLOGY
                  valueFrom:
                    secretKeyRef: {name: vsphere-config-secret, key: topology}
              volumeMounts: [*socket]
            - name: csi-resizer
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/sig-storage/csi-resizer:v1.12.0
              args: [*address, *timeout, *elect, *lease, *renew, *retry, --handle-volume-inuse-error=false]
              volumeMounts: [*socket]
            - name: csi-snapshotter
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/sig-storage/csi-snapshotter:v8.2.0
              # Never on the provisioner: the driver refuses a volume with parameters that it does not know.
              args: [*address, *timeout, *elect, *lease, *renew, *retry, --extra-create-metadata]
              volumeMounts: [*socket]
            - name: liveness-probe
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/sig-storage/livenessprobe:v2.15.0
              args: [*address]
              volumeMounts: [*socket]
          volumes:
            - name: config
              secret: {secretName: vsphere-config-secret}
            - name: socket
              emptyDir: {}
  node.yaml: |
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: vsphere-csi-node, namespace: vmware-system-csi}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: vsphere-csi-node-cluster-role}
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [get]}
      - {apiGroups: [cns.vmware.com], resources: [csinodetopologies], verbs: [get, watch, create, patch]}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: vsphere-csi-node-cluster-role-binding}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vsphere-csi-node-cluster-role}
    subjects:
      - {kind: ServiceAccount, name: vsphere-csi-node, namespace: vmware-system-csi}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: vsphere-csi-node-role, namespace: vmware-system-csi}
    rules:
      - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: vsphere-csi-node-binding, namespace: vmware-system-csi}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vsphere-csi-node-role}
    subjects:
      - {kind: ServiceAccount, name: vsphere-csi-node, namespace: vmware-system-csi}
    ---
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: vsphere-csi-node, namespace: vmware-system-csi}
    spec:
      selector:
        matchLabels: {app: vsphere-csi-node}
      template:
        metadata:
          labels: {app: vsphere-csi-node}
        spec:
          serviceAccountName: vsphere-csi-node
          priorityClassName: system-node-critical
          hostNetwork: true
          dnsPolicy: ClusterFirstWithHostNet
          nodeSelector: {kubernetes.io/os: linux}
          tolerations:
            - {operator: Exists}
          containers:
            - name: vsphere-csi-node
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/csi-vsphere/driver:v3.7.4
              args:
                - --fss-name=internal-feature-states.csi.vsphere.vmware.com
                - --fss-namespace=vmware-system-csi
              env:
                - name: NODE_NAME
                  valueFrom:
                    fieldRef: {fieldPath: spec.nodeName}
                - {name: CSI_ENDPOINT, value: "unix:///csi/csi.sock"}
                - {name: CSI_NAMESPACE, value: vmware-system-csi}
                - {name: X_CSI_MODE, value: node}
                - {name: X_CSI_SPEC_DISABLE_LEN_CHECK, value: "true"}
                - {name: X_CSI_SPEC_REQ_VALIDATION, value: "false"}
                - {name: NODEGETINFO_WATCH_TIMEOUT_MINUTES, value: "1"}
                - {name: LOGGER_LEVEL, value: PRODUCTION}
              securityContext: {privileged: true}
              livenessProbe:
                httpGet: {path: /healthz, port: 9808}
                initialDelaySeconds: 10
                timeoutSeconds: 5
              volumeMounts:
                - &socket {name: socket, mountPath: /csi}
                - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
                - {name: dev, mountPath: /dev}
                - {name: sys-block, mountPath: /sys/block}
                - {name: sys-devices, mountPath: /sys/devices}
            - name: node-driver-registrar
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/sig-storage/csi-node-driver-registrar:v2.13.0
              args:
                - --csi-address=/csi/csi.sock
                - --kubelet-registration-path=/var/lib/kubelet/plugins/csi.vsphere.vmware.com/csi.sock
              volumeMounts: [*socket, {name: registration, mountPath: /registration}]
            - name: liveness-probe
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/sig-storage/livenessprobe:v2.15.0
              args: [--csi-address=/csi/csi.sock]
              volumeMounts: [*socket]
          volumes:
            - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/csi.vsphere.vmware.com, type: DirectoryOrCreate}}
            - {name: registration, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
            - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
            - {name: dev, hostPath: {path: /dev, type: Directory}}
            - {name: sys-block, hostPath: {path: /sys/block, type: Directory}}
            - {name: sys-devices, hostPath: {path: /sys/devices, type: Directory}}
kind: ConfigMap
metadata:
  name: ${CLUSTER_NAME}-vsphere-csi
  namespace: "${NAMESPACE}"
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  labels:
    vsphere.infrastructure.cluster.x-k8s.io/delete-with-cluster: "${CLUSTER_NAME}"
  name: ${CLUSTER_NAME}-vsphere-cni
  namespace: "${NAMESPACE}"
spec:
  clusterSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
      vsphere.infrastructure.cluster.x-k8s.io/cni: flannel
  resources:
  - kind: Secret
    name: ${CLUSTER_NAME}-vsphere-cni
  strategy: Reconcile
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    vsphere.infrastructure.cluster.x-k8s.io/delete-with-cluster: "${CLUSTER_NAME}"
  name: ${CLUSTER_NAME}-vsphere-cni
  namespace: "${NAMESPACE}"
stringData:
  flannel.yaml: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: kube-flannel
      labels:
        pod-security.kubernetes.io/enforce: privileged
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: flannel, namespace: kube-flannel}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: flannel}
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
      - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: flannel}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flannel}
    subjects:
      - {kind: ServiceAccount, name: flannel, namespace: kube-flannel}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: kube-flannel-cfg, namespace: kube-flannel}
    data:
      # NSX and vmxnet3's offload are reported to drop packets on VXLAN's usual ports, 8472 and 4789.
      net-conf.json: |
        {"Network": "${POD_CIDR:=${0/${CLUSTER_CNI#[Ff][Ll][Aa][Nn][Nn][Ee][Ll]}/10.244.0.0/16}${0/${0/${CLUSTER_CNI#[Ff][Ll][Aa][Nn][Nn][Ee][Ll]}/x}/192.168.0.0/16}}", "Backend": {"Type": "vxlan", "Port": ${FLANNEL_VXLAN_PORT:=4799}}}
      cni-conf.json: |
        {"name": "cbr0", "cniVersion": "0.3.1", "plugins": [
          {"type": "flannel", "delegate": {"isDefaultGateway": true, "hairpinMode": true}},
          {"type": "portmap", "capabilities": {"portMappings": true}}
        ]}
    ---
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: kube-flannel-ds, namespace: kube-flannel}
    spec:
      selector:
        matchLabels: {app: flannel}
      template:
        metadata:
          labels: {app: flannel}
        spec:
          serviceAccountName: flannel
          priorityClassName: system-node-critical
          hostNetwork: true
          nodeSelector: {kubernetes.io/os: linux}
          tolerations:
            - {operator: Exists} # A pool's NoExecute taint must not take its network away.
          initContainers:
            - name: install-plugin
              image: ${GHCR_IO_MIRROR:=ghcr.io}/flannel-io/flannel-cni-plugin:v1.9.1-flannel3
              command: [cp, -f, /flannel, /opt/cni/bin/flannel]
              volumeMounts:
                - {name: plugins, mountPath: /opt/cni/bin}
            - name: install-config
              image: &flannel ${GHCR_IO_MIRROR:=ghcr.io}/flannel-io/flannel:v0.28.9
              command: [/opt/bin/install-conf, /etc/kube-flannel/cni-conf.json, /etc/cni/net.d/10-flannel.conflist]
              volumeMounts:
                - &config {name: config, mountPath: /etc/kube-flannel, readOnly: true}
                - {name: networks, mountPath: /etc/cni/net.d}
          containers:
            - name: kube-flannel
              image: *flannel
              # Left to choose, Flannel prefers a permanent address, such as a virtual IP, to one from DHCP.
              command: [/opt/bin/flanneld, --kube-subnet-mgr, --ip-masq, --iface=$(NODE_IP)]
              env:
                - name: NODE_IP
                  valueFrom:
                    fieldRef: {fieldPath: status.hostIP}
                - name: NODE_NAME
                  valueFrom:
                    fieldRef: {fieldPath: spec.nodeName}
              resources:
                requests: {cpu: 100m, memory: 50Mi}
              securityContext:
                capabilities:
                  add: [NET_ADMIN, NET_RAW]
              volumeMounts:
                - *config
                - {name: state, mountPath: /run/flannel}
                - {name: xtables-lock, mountPath: /run/xtables.lock}
          volumes:
            - {name: config, configMap: {name: kube-flannel-cfg}}
            - {name: plugins, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
            - {name: networks, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
            - {name: state, hostPath: {path: /run/flannel, type: DirectoryOrCreate}}
            - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
type: addons.cluster.x-k8s.io/resource-set
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  labels:
    vsphere.infrastructure.cluster.x-k8s.io/delete-with-cluster: "${CLUSTER_NAME}"
  name: ${CLUSTER_NAME}-vsphere-storage
  namespace: "${NAMESPACE}"
spec:
  clusterSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
      vsphere.infrastructure.cluster.x-k8s.io/storage-class: vsphere
  resources:
  - kind: Secret
    name: ${CLUSTER_NAME}-vsphere-storage
  strategy: ApplyOnce
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    vsphere.infrastructure.cluster.x-k8s.io/delete-with-cluster: "${CLUSTER_NAME}"
  name: ${CLUSTER_NAME}-vsphere-storage
  namespace: "${NAMESPACE}"
stringData:
  class.yaml: |
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata:
      name: vsphere
      annotations: {storageclass.kubernetes.io/is-default-class: "true"}
    provisioner: csi.vsphere.vmware.com
    parameters:
      storagepolicyname: |2-
        ${VSPHERE_STORAGE_POLICY}
    volumeBindingMode: WaitForFirstConsumer
    allowVolumeExpansion: true
type: addons.cluster.x-k8s.io/resource-set
