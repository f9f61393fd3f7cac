# The cloud provider sets each Node's provider ID, which links it to its Machine.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${CLUSTER_NAME}-vsphere-cpi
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
              image: ${REGISTRY_K8S_IO_MIRROR:=registry.k8s.io}/cloud-pv-vsphere/cloud-provider-vsphere:${CPI_IMAGE_K8S_VERSION}
              args: [--cloud-provider=vsphere, --cloud-config=/etc/cloud/vsphere.conf, --v=2]
              resources:
                requests: {cpu: 200m}
              volumeMounts:
                - {name: config, mountPath: /etc/cloud, readOnly: true}
          volumes:
            - name: config
              configMap: {name: vsphere-cloud-config}
