apiVersion: v1
kind: ConfigMap
metadata:
  name: ${CLUSTER_NAME}-vsphere-csi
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
