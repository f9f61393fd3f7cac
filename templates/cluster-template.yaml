# The default flavour. docs/cluster-template.md lists its variables and limits.
#
# clusterctl pastes values in before it parses the YAML, so free text goes in
# block scalars, where no character is special. It also counts a variable as
# required only if its first use is plain, with no default or other operator.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
  namespace: "${NAMESPACE}"
  labels:
    cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}" # The ClusterResourceSet selects this.
spec:
  clusterNetwork:
    pods:
      cidrBlocks: ["${POD_CIDR:=192.168.0.0/16}"]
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
  # Machines inherit these two, so a new vCenter certificate replaces no machine.
  server: "${VSPHERE_SERVER}"
  thumbprint: "${VSPHERE_TLS_THUMBPRINT}"
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_IP}"
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
  identityRef:
    kind: Secret
    name: ${CLUSTER_NAME}-vsphere-credentials
---
apiVersion: v1
kind: Secret
metadata:
  name: ${CLUSTER_NAME}-vsphere-credentials
  namespace: "${NAMESPACE}"
stringData:
  username: |-
    ${VSPHERE_USERNAME}
  password: |2- # The stated indent keeps a leading space.
    ${VSPHERE_PASSWORD}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-control-plane
  namespace: "${NAMESPACE}"
spec:
  template:
    spec:
      template: |-
        ${VSPHERE_TEMPLATE}
      datacenter: |-
        ${VSPHERE_DATACENTER}
      folder: |-
        ${VSPHERE_FOLDER}
      resourcePool: |-
        ${VSPHERE_RESOURCE_POOL}
      datastore: |-
        ${VSPHERE_DATASTORE}
      storagePolicyName: |-
        ${VSPHERE_STORAGE_POLICY}
      network:
        devices:
          - dhcp4: true
            networkName: |-
              ${VSPHERE_NETWORK}
      numCPUs: 2
      memoryMiB: 8192
      cloneMode: linkedClone
      diskGiB: 25 # Applies when the image has no snapshot and the clone is full.
      powerOffMode: trySoft
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: "${CLUSTER_NAME}"
  namespace: "${NAMESPACE}"
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: "${KUBERNETES_VERSION}"
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: VSphereMachineTemplate
        name: ${CLUSTER_NAME}-control-plane
      deletion:
        nodeDeletionTimeoutSeconds: 0 # Keep trying, so that no Node outlives its VM.
  kubeadmConfigSpec:
    clusterConfiguration:
      controllerManager:
        extraArgs:
          - {name: cloud-provider, value: external}
    initConfiguration:
      # kube-vip moves an address and forwards nothing, so the API server
      # itself has to listen on the endpoint's port.
      localAPIEndpoint:
        bindPort: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
      nodeRegistration: &node
        name: "{{ local_hostname }}"
        criSocket: unix:///var/run/containerd/containerd.sock
        kubeletExtraArgs:
          - {name: cloud-provider, value: external}
    joinConfiguration:
      controlPlane:
        localAPIEndpoint:
          bindPort: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
      nodeRegistration: *node
    users:
      - name: capv
        sudo: ALL=(ALL) NOPASSWD:ALL
        # The bootstrap provider pastes ${VSPHERE_SSH_AUTHORIZED_KEY} into YAML
        # of its own, so the value carries its quotes. They also let it be empty.
        sshAuthorizedKeys:
          - |-
            '${VSPHERE_SSH_AUTHORIZED_KEY//'/''}'
    preKubeadmCommands:
      # The cloud provider finds a Node's VM by the guest's host name.
      - hostnamectl set-hostname '{{ local_hostname }}'
      - echo '127.0.0.1 localhost {{ local_hostname }}' >>/etc/hosts
      # admin.conf has no rights until kubeadm init grants them through the
      # virtual IP. Only the first node has kubeadm.yaml and super-admin.conf.
      - >-
        if [ -f /run/kubeadm/kubeadm.yaml ]; then
        sed -i 's|path: /etc/kubernetes/admin.conf|path: /etc/kubernetes/super-admin.conf|'
        /etc/kubernetes/manifests/kube-vip.yaml; fi
    files:
      # kube-vip dials the local API server as "kubernetes". Some kubelets skip
      # hostAliases until the node has an address, and an entry in the node's
      # own hosts file would mislead every other host-network pod.
      - path: /etc/kubernetes/kube-vip.hosts
        owner: root:root
        permissions: "0644"
        content: |
          127.0.0.1 localhost kubernetes
      - path: /etc/kubernetes/manifests/kube-vip.yaml
        owner: root:root
        permissions: "0600"
        content: |
          apiVersion: v1
          kind: Pod
          metadata: {name: kube-vip, namespace: kube-system}
          spec:
            hostNetwork: true
            priorityClassName: system-node-critical
            containers:
              - name: kube-vip
                image: ghcr.io/kube-vip/kube-vip:v1.2.3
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
                hostPath: {path: /etc/kubernetes/kube-vip.hosts, type: File}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-md-0
  namespace: "${NAMESPACE}"
spec:
  template:
    spec:
      template: |-
        ${VSPHERE_TEMPLATE}
      datacenter: |-
        ${VSPHERE_DATACENTER}
      folder: |-
        ${VSPHERE_FOLDER}
      resourcePool: |-
        ${VSPHERE_RESOURCE_POOL}
      datastore: |-
        ${VSPHERE_DATASTORE}
      storagePolicyName: |-
        ${VSPHERE_STORAGE_POLICY}
      network:
        devices:
          - dhcp4: true
            networkName: |-
              ${VSPHERE_NETWORK}
      numCPUs: 2
      memoryMiB: 8192
      cloneMode: linkedClone
      diskGiB: 25 # Applies when the image has no snapshot and the clone is full.
      powerOffMode: trySoft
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
          name: "{{ local_hostname }}"
          criSocket: unix:///var/run/containerd/containerd.sock
          kubeletExtraArgs:
            - {name: cloud-provider, value: external}
      users:
        - name: capv
          sudo: ALL=(ALL) NOPASSWD:ALL
          sshAuthorizedKeys:
            - |-
              '${VSPHERE_SSH_AUTHORIZED_KEY//'/''}'
      preKubeadmCommands:
        - hostnamectl set-hostname '{{ local_hostname }}'
        - echo '127.0.0.1 localhost {{ local_hostname }}' >>/etc/hosts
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
    matchLabels: &workers
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
      cluster.x-k8s.io/deployment-name: ${CLUSTER_NAME}-md-0
  template:
    metadata:
      labels: *workers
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
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  name: ${CLUSTER_NAME}-vsphere
  namespace: "${NAMESPACE}"
spec:
  strategy: Reconcile # A new password, thumbprint or image reaches the cluster.
  clusterSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: "${CLUSTER_NAME}"
  resources:
    - {kind: Secret, name: "${CLUSTER_NAME}-vsphere-settings"}
    - {kind: ConfigMap, name: "${CLUSTER_NAME}-vsphere-cpi"}
    - {kind: ConfigMap, name: "${CLUSTER_NAME}-vsphere-csi"}
---
# How the cloud provider and CSI reach vCenter. Both want a bare host, with the
# port apart, and compare thumbprints in upper case.
apiVersion: v1
kind: Secret
metadata:
  name: ${CLUSTER_NAME}-vsphere-settings
  namespace: "${NAMESPACE}"
type: addons.cluster.x-k8s.io/resource-set
stringData:
  cpi.yaml: |
    apiVersion: v1
    kind: Secret
    metadata: {name: vsphere-cloud-secret, namespace: kube-system}
    stringData:
      # Numbered keys, because not every host name is a valid Secret key.
      server_0: "${VSPHERE_SERVER_HOST:=${VSPHERE_SERVER#https://}}"
      username_0: |-
        ${VSPHERE_USERNAME}
      password_0: |2-
        ${VSPHERE_PASSWORD}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: vsphere-cloud-config, namespace: kube-system}
    data:
      vsphere.conf: |
        global:
          secretName: vsphere-cloud-secret
          secretNamespace: kube-system
        vcenter:
          default:
            server: "${VSPHERE_SERVER_HOST:=${VSPHERE_SERVER#https://}}"
            port: ${VSPHERE_SERVER_PORT:=443}
            thumbprint: "${VSPHERE_TLS_THUMBPRINT^^}"
            datacenters:
              - |-
                ${VSPHERE_DATACENTER}
        nodes:
          # The virtual IP moves, so it must never become a Node's address.
          excludeInternalNetworkSubnetCidr: ${CONTROL_PLANE_ENDPOINT_IP}/32
          excludeExternalNetworkSubnetCidr: ${CONTROL_PLANE_ENDPOINT_IP}/32
  csi.yaml: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: vmware-system-csi
      labels:
        pod-security.kubernetes.io/enforce: privileged # The node plugin mounts disks.
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: vsphere-config-secret, namespace: vmware-system-csi}
    stringData:
      # With no cluster-id the driver generates one that no other cluster has.
      csi-vsphere.conf: |
        [Global]
        thumbprint = "${VSPHERE_TLS_THUMBPRINT^^}"

        [VirtualCenter "${VSPHERE_SERVER_HOST:=${VSPHERE_SERVER#https://}}"]
        port = "${VSPHERE_SERVER_PORT:=443}"
    ---
    # In csi-vsphere.conf both quotes and backslashes need escaping, and
    # clusterctl can replace only one, so free text goes by environment.
    apiVersion: v1
    kind: Secret
    metadata: {name: vsphere-csi-env, namespace: vmware-system-csi}
    stringData:
      VSPHERE_USER: |-
        ${VSPHERE_USERNAME}
      VSPHERE_PASSWORD: |2-
        ${VSPHERE_PASSWORD}
      VSPHERE_DATACENTER: |-
        ${VSPHERE_DATACENTER}
---
# The cloud provider sets each Node's provider ID, which links it to its Machine.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${CLUSTER_NAME}-vsphere-cpi
  namespace: "${NAMESPACE}"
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
              image: registry.k8s.io/cloud-pv-vsphere/cloud-provider-vsphere:${CPI_IMAGE_K8S_VERSION}
              args: [--cloud-provider=vsphere, --cloud-config=/etc/cloud/vsphere.conf, --v=2]
              resources:
                requests: {cpu: 200m}
              volumeMounts:
                - {name: config, mountPath: /etc/cloud, readOnly: true}
          volumes:
            - name: config
              configMap: {name: vsphere-cloud-config}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${CLUSTER_NAME}-vsphere-csi
  namespace: "${NAMESPACE}"
data:
  controller.yaml: |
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
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: vsphere-csi-controller, namespace: vmware-system-csi}
    spec:
      # One pod on each control-plane node, which leaves no room for a surge.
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
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: *controller}
          containers:
            - name: vsphere-csi-controller
              image: registry.k8s.io/csi-vsphere/driver:v3.5.1
              args:
                - --fss-name=internal-feature-states.csi.vsphere.vmware.com
                - --fss-namespace=vmware-system-csi
              envFrom: &vcenter
                - secretRef: {name: vsphere-csi-env}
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
              image: registry.k8s.io/csi-vsphere/syncer:v3.5.1
              args:
                - --fss-name=internal-feature-states.csi.vsphere.vmware.com
                - --fss-namespace=vmware-system-csi
                - --leader-election
                - --leader-election-lease-duration=30s
                - --leader-election-renew-deadline=20s
                - --leader-election-retry-period=10s
              envFrom: *vcenter
              env: [*namespace, *configPath, *qps, *burst, *logging, {name: FULL_SYNC_INTERVAL_MINUTES, value: "30"}]
              securityContext: *nonRoot
              volumeMounts: [*config]
            - name: csi-attacher
              image: registry.k8s.io/sig-storage/csi-attacher:v4.8.1
              # Long leases, so that a pause of the API server aborts no vCenter task.
              args: &sidecar
                - &address --csi-address=/csi/csi.sock
                - &timeout --timeout=300s
                - &elect --leader-election
                - &lease --leader-election-lease-duration=120s
                - &renew --leader-election-renew-deadline=60s
                - &retry --leader-election-retry-period=30s
              volumeMounts: [*socket]
            - name: csi-provisioner
              image: registry.k8s.io/sig-storage/csi-provisioner:v4.0.1
              args: [*address, *timeout, *elect, *lease, *renew, *retry, --default-fstype=ext4]
              volumeMounts: [*socket]
            - name: csi-resizer
              image: registry.k8s.io/sig-storage/csi-resizer:v1.12.0
              args: [*address, *timeout, *elect, *lease, *renew, *retry, --handle-volume-inuse-error=false]
              volumeMounts: [*socket]
            - name: csi-snapshotter
              image: registry.k8s.io/sig-storage/csi-snapshotter:v8.2.0
              args: *sidecar
              volumeMounts: [*socket]
            - name: liveness-probe
              image: registry.k8s.io/sig-storage/livenessprobe:v2.15.0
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
              image: registry.k8s.io/csi-vsphere/driver:v3.5.1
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
                - {name: MAX_VOLUMES_PER_NODE, value: "59"} # Four SCSI controllers of 15, less the boot disk.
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
              image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.13.0
              args:
                - --csi-address=/csi/csi.sock
                - --kubelet-registration-path=/var/lib/kubelet/plugins/csi.vsphere.vmware.com/csi.sock
              volumeMounts: [*socket, {name: registration, mountPath: /registration}]
            - name: liveness-probe
              image: registry.k8s.io/sig-storage/livenessprobe:v2.15.0
              args: [--csi-address=/csi/csi.sock]
              volumeMounts: [*socket]
          volumes:
            - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/csi.vsphere.vmware.com, type: DirectoryOrCreate}}
            - {name: registration, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
            - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
            - {name: dev, hostPath: {path: /dev, type: Directory}}
            - {name: sys-block, hostPath: {path: /sys/block, type: Directory}}
            - {name: sys-devices, hostPath: {path: /sys/devices, type: Directory}}
