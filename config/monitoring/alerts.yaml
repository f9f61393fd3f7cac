apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: vesper
spec:
  groups:
  - name: vesper
    rules:
    - alert: VesperManagerAbsent
      expr: absent(up{job="vesper"} == 1)
      for: 10m
      labels:
        severity: critical
      annotations:
        summary: No Vesper manager can be scraped.
        description: >-
          If none is running, machines are neither created nor deleted. Look at the pods of the Deployment
          capv-controller-manager. If they are ready, look at the error of this target in Prometheus.

    - alert: VesperVCenterSessionDown
      expr: sum by (server) (vesper_vcenter_sessions{state="down"}) > 0
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: A session with vCenter {{ $labels.server }} is down.
        description: >-
          The clusters that use it cannot scale or replace machines. The VCenterAvailable condition of their
          VSphereClusters gives the cause, such as the network, the certificate or the password. The manager reconnects by itself.

    - alert: VesperVCenterRefusesLogins
      expr: sum by (server) (increase(vesper_vcenter_faults_total{fault="InvalidLogin"}[10m])) > 0
      labels:
        severity: warning
      annotations:
        summary: vCenter {{ $labels.server }} refuses a password.
        description: >-
          Find the account in the VCenterAvailable conditions of the VSphereClusters, and correct its Secret or the
          credentials file. Another program that has the same wrong password may lock the account.

    - alert: VesperVCenterErrorRate
      expr: |
        sum by (server) (rate(vesper_vcenter_requests_total{code=~"none|5.."}[10m]))
          / sum by (server) (rate(vesper_vcenter_requests_total[10m])) > 0.2
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: "{{ $value | humanizePercentage }} of the requests to vCenter {{ $labels.server }} fail."
        description: >-
          Code 500 is a call that vCenter refused, and vesper_vcenter_faults_total has the fault. For other codes, check
          vCenter's services and any proxy in between, which must let a request stay open for a minute.

    - alert: VesperTasksFailing
      expr: sum by (server, operation) (increase(vesper_vcenter_task_duration_seconds_count{result="error"}[30m])) >= 3
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: The task "{{ $labels.operation }}" keeps failing on vCenter {{ $labels.server }}.
        description: >-
          The Ready conditions and Events of the VSphereMachines have vCenter's fault and message. Remove the cause, such
          as a full datastore or a name that is taken. The manager tries again by itself.

    - alert: VesperCloneQueueStuck
      expr: |
        sum by (server) (vesper_vcenter_queue{queue="clone", state="waiting"}) > 0
          unless sum by (server) (increase(vesper_vcenter_task_duration_seconds_count{operation="clone"}[15m])) > 0
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: Machines wait for a turn to clone on vCenter {{ $labels.server }}, and no clone ends.
        description: >-
          Look at the running clone tasks in vCenter, and cancel those that hang. If they are only slow, use linked
          clones or lower --max-concurrent-clones.

    - alert: VesperWatcherLag
      expr: histogram_quantile(0.9, sum by (server, le) (rate(vesper_watcher_lag_seconds_bucket[10m]))) > 10
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The manager is slow to act on changes in vCenter {{ $labels.server }}.
        description: >-
          If vesper_vcenter_request_duration_seconds is high, vCenter holds the reconciles up. Otherwise check whether
          the manager is short of CPU, and whether the API server is slow.

    - alert: VesperProvisioningSlow
      expr: histogram_quantile(0.5, sum by (server, le) (rate(vesper_vm_provision_duration_seconds_bucket[1h]))) > 1024
      for: 15m
      labels:
        severity: info
      annotations:
        summary: Most new VMs on vCenter {{ $labels.server }} take more than 17 minutes to come up.
        description: >-
          Compare the clone queue and the duration of clones. If both are short, the time goes to claiming addresses
          or to the guest's boot and DHCP, and the Ready condition of a new VSphereMachine says which.

    - alert: VesperIPPoolNearlyFull
      expr: |
        sum by (pool_namespace, pool) (vesper_ippool_addresses{state="used"})
          / sum by (pool_namespace, pool) (vesper_ippool_addresses) >= 0.9
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: VSphereIPPool {{ $labels.pool_namespace }}/{{ $labels.pool }} is {{ $value | humanizePercentage }} used.
        description: >-
          Add to its spec.addresses. A rolling update needs a free address for each new machine before an old one is deleted.

    - alert: VesperHostedEtcdNoQuorum
      expr: |
        max by (control_plane_namespace, control_plane) (vesper_hosted_etcd_has_quorum) == 0
      for: 3m
      labels:
        severity: critical
      annotations:
        summary: The etcd of {{ $labels.control_plane_namespace }}/{{ $labels.control_plane }} has no quorum.
        description: >-
          The cluster's API server does not work. The EtcdReady condition of the VSphereHostedControlPlane gives the cause.
          Bring the members back, or restore a snapshot if most have lost their data.

    - alert: VesperHostedEtcdMemberDown
      expr: |
        max by (control_plane_namespace, control_plane) (vesper_hosted_etcd_unready_members) > 0
      for: 20m
      labels:
        severity: warning
      annotations:
        summary: A member of the etcd of {{ $labels.control_plane_namespace }}/{{ $labels.control_plane }} is not ready, and has not been replaced.
        description: >-
          The next failure may take the quorum. The EtcdReady condition of the VSphereHostedControlPlane says what the
          manager waits for, such as a node.

    - alert: VesperHostedEtcdNearlyFull
      expr: |
        max by (control_plane_namespace, control_plane) (vesper_hosted_etcd_size_bytes)
          / max by (control_plane_namespace, control_plane) (vesper_hosted_etcd_quota_bytes) > 0.8
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: The etcd of {{ $labels.control_plane_namespace }}/{{ $labels.control_plane }} is at {{ $value | humanizePercentage }} of its quota.
        description: >-
          At the quota it takes no writes. Raise spec.etcd.storage.size, or delete objects in the workload cluster.

    - alert: VesperHostedSnapshotOld
      expr: |
        time() - max by (control_plane_namespace, control_plane) (vesper_hosted_snapshot_timestamp_seconds)
          > max by (control_plane_namespace, control_plane) (vesper_hosted_snapshot_max_age_seconds)
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: The newest snapshot of {{ $labels.control_plane_namespace }}/{{ $labels.control_plane }} is {{ $value | humanizeDuration }} old.
        description: >-
          Two scheduled runs have brought none. See the EtcdJobsReady condition of the VSphereHostedControlPlane. The
          schedule is suspended during a restore, and while etcd has no quorum.

    - alert: VesperHostedCertificateExpiring
      expr: |
        max by (control_plane_namespace, control_plane) (vesper_hosted_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: A certificate of {{ $labels.control_plane_namespace }}/{{ $labels.control_plane }} expires within 30 days.
        description: >-
          The manager renews its own long before that, so this is a CA that you brought, or else the CertificatesReady
          condition of the VSphereHostedControlPlane says why renewal fails.
