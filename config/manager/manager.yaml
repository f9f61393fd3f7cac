apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller-manager
  labels:
    control-plane: controller-manager
spec:
  replicas: 1
  selector:
    matchLabels:
      control-plane: controller-manager
  template:
    metadata:
      labels:
        control-plane: controller-manager
    spec:
      serviceAccountName: manager
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        effect: NoSchedule
      containers:
      - name: manager
        image: vesper
        command:
        - /manager
        args:
        - --leader-elect
        - --credentials-file=/etc/capv/credentials.yaml
        - --allowed-servers=${VSPHERE_ALLOWED_SERVERS:=""}
        - --default-servers=${VSPHERE_SERVER:=""}
        - --allowed-image-hosts=${VSPHERE_ALLOWED_IMAGE_HOSTS:=""}
        - --allowed-image-repositories=${VSPHERE_ALLOWED_IMAGE_REPOSITORIES:=""}
        - --image-mirror=${REGISTRY_K8S_IO_MIRROR:=""}
        - --allowed-hosted-args=${VSPHERE_ALLOWED_HOSTED_ARGS:=""}
        - --allowed-s3-endpoints=${VSPHERE_ALLOWED_S3_ENDPOINTS:=""}
        - --allowed-service-annotations=${VSPHERE_ALLOWED_SERVICE_ANNOTATIONS:=""}
        - --keep-settings
        - --insecure-skip-tls-verify-by-default=${VSPHERE_INSECURE_SKIP_TLS_VERIFY_BY_DEFAULT:=<unset>}
        - --max-concurrent-clones=${VSPHERE_MAX_CONCURRENT_CLONES:=32}
        - --replica-grace-period=${VSPHERE_REPLICA_GRACE_PERIOD:=1h}
        - --max-concurrent-hosted-updates=${VSPHERE_MAX_CONCURRENT_HOSTED_UPDATES:=3}
        - --diagnostics-address=${CAPI_DIAGNOSTICS_ADDRESS:=:8443}
        - --insecure-diagnostics=${CAPI_INSECURE_DIAGNOSTICS:=false}
        - --feature-gates=HostedControlPlane=${EXP_HOSTED_CONTROL_PLANE:=false},NodeAntiAffinity=${EXP_NODE_ANTI_AFFINITY:=false},PriorityQueue=${EXP_PRIORITY_QUEUE:=true},ReconcilerRateLimiting=${EXP_RECONCILER_RATE_LIMITING:=true}
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: HTTPS_PROXY
          valueFrom:
            secretKeyRef:
              name: manager-proxy
              key: url
        # The kubelet fills in the management cluster's API server, which is never proxied.
        - name: NO_PROXY
          value: $(KUBERNETES_SERVICE_HOST),${VSPHERE_NO_PROXY:=localhost}
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef:
              resource: limits.memory
        ports:
        - name: webhook-server
          containerPort: 9443
        - name: healthz
          containerPort: 9440
        - name: metrics
          containerPort: 8443
        readinessProbe:
          httpGet:
            path: /readyz
            port: healthz
        livenessProbe:
          httpGet:
            path: /healthz
            port: healthz
          initialDelaySeconds: 15
        resources:
          requests:
            cpu: 50m
            memory: 256Mi
          limits:
            memory: 1Gi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsUser: 65532
          runAsGroup: 65532
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: cert
          mountPath: /tmp/k8s-webhook-server/serving-certs
          readOnly: true
        - name: manager-bootstrap-credentials
          mountPath: /etc/capv
          readOnly: true
      volumes:
      - name: cert
        secret:
          secretName: capv-webhook-service-cert
      - name: manager-bootstrap-credentials
        secret:
          secretName: manager-bootstrap-credentials
