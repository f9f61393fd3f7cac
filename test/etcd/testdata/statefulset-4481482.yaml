metadata:
  labels:
    app.kubernetes.io/component: etcd
    cluster.x-k8s.io/cluster-name: a
    vsphere.infrastructure.cluster.x-k8s.io/hosted: "true"
  name: a-etcd
  namespace: released
spec:
  podManagementPolicy: Parallel
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/component: etcd
      cluster.x-k8s.io/cluster-name: a
      vsphere.infrastructure.cluster.x-k8s.io/hosted: "true"
  serviceName: a-etcd
  template:
    metadata:
      labels:
        app.kubernetes.io/component: etcd
        cluster.x-k8s.io/cluster-name: a
        vsphere.infrastructure.cluster.x-k8s.io/hosted: "true"
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --name=$(POD_NAME)
        - --data-dir=/var/lib/etcd/original
        - --initial-cluster=a-etcd-0=https://a-etcd-0.a-etcd.released.svc:2380,a-etcd-1=https://a-etcd-1.a-etcd.released.svc:2380,a-etcd-2=https://a-etcd-2.a-etcd.released.svc:2380
        - --initial-cluster-token=a-etcd-original
        - --initial-advertise-peer-urls=https://$(POD_NAME).a-etcd.released.svc:2380
        - --advertise-client-urls=https://$(POD_NAME).a-etcd.released.svc:2379
        - --listen-client-urls=https://0.0.0.0:2379
        - --listen-peer-urls=https://0.0.0.0:2380
        - --listen-metrics-urls=http://0.0.0.0:2381
        - --client-cert-auth=true
        - --trusted-ca-file=/etc/pki/ca.crt
        - --cert-file=/etc/pki/member.crt
        - --key-file=/etc/pki/member.key
        - --peer-client-cert-auth=true
        - --peer-trusted-ca-file=/etc/pki/ca.crt
        - --peer-cert-file=/etc/pki/member.crt
        - --peer-key-file=/etc/pki/member.key
        - --peer-cert-allowed-cn=etcd-member
        - --watch-progress-notify-interval=5s
        command:
        - etcd
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        image: registry.k8s.io/etcd:3.6.8-0
        livenessProbe:
          failureThreshold: 8
          httpGet:
            path: /livez
            port: 2381
            scheme: HTTP
          periodSeconds: 10
          timeoutSeconds: 10
        name: etcd
        ports:
        - containerPort: 2379
          name: client
          protocol: TCP
        - containerPort: 2380
          name: peer
          protocol: TCP
        - containerPort: 2381
          name: metrics
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: 2381
            scheme: HTTP
          periodSeconds: 2
          timeoutSeconds: 10
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 150
          httpGet:
            path: /livez
            port: 2381
            scheme: HTTP
          periodSeconds: 2
          timeoutSeconds: 10
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib/etcd
          name: data
        - mountPath: /etc/pki
          name: pki
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: etcd
            cluster.x-k8s.io/cluster-name: a
            vsphere.infrastructure.cluster.x-k8s.io/hosted: "true"
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: etcd
            cluster.x-k8s.io/cluster-name: a
            vsphere.infrastructure.cluster.x-k8s.io/hosted: "true"
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: pki
        secret:
          defaultMode: 288
          secretName: a-etcd-certs
  updateStrategy:
    type: OnDelete
  volumeClaimTemplates:
  - metadata:
      labels:
        app.kubernetes.io/component: etcd
        cluster.x-k8s.io/cluster-name: a
        vsphere.infrastructure.cluster.x-k8s.io/hosted: "true"
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
      storageClassName: growing
    status: {}
status:
  availableReplicas: 0
  replicas: 0
