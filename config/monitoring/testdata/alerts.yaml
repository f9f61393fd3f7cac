# Cases for `promtool test rules`; docs/development/testing.md has the command. What is named "bad" must fire, and nothing else.
rule_files: [../../../out/alerts.yaml]
tests:
- interval: 1m
  input_series:
  - {series: 'up{job="vesper"}', values: 1x45 0x15}
  - {series: 'vesper_vcenter_sessions{server="bad", state="down"}', values: 1x60}
  - {series: 'vesper_vcenter_sessions{server="good", state="down"}', values: 0x36 1x2 0x20}
  - {series: 'vesper_vcenter_faults_total{server="bad", fault="InvalidLogin"}', values: 1+1x60}
  - {series: 'vesper_vcenter_faults_total{server="good", fault="InvalidLogin"}', values: 2x60}
  - {series: 'vesper_vcenter_requests_total{server="bad", code="200"}', values: 0+1x60}
  - {series: 'vesper_vcenter_requests_total{server="bad", code="none"}', values: 0+1x60}
  - {series: 'vesper_vcenter_requests_total{server="good", code="200"}', values: 0+20x60}
  - {series: 'vesper_vcenter_requests_total{server="good", code="500"}', values: 0+1x60}
  - {series: 'vesper_vcenter_task_duration_seconds_count{server="bad", operation="power on", result="error"}', values: 0+1x60}
  - {series: 'vesper_vcenter_task_duration_seconds_count{server="good", operation="clone", result="error"}', values: 1x30 2x30}
  - {series: 'vesper_vcenter_task_duration_seconds_count{server="good", operation="clone", result="success"}', values: 0+1x60}
  - {series: 'vesper_vcenter_queue{server="bad", queue="clone", state="waiting"}', values: 5x60}
  - {series: 'vesper_vcenter_queue{server="good", queue="clone", state="waiting"}', values: 5x60}
  - {series: 'vesper_watcher_lag_seconds_bucket{server="bad", le="12.8"}', values: 0x60}
  - {series: 'vesper_watcher_lag_seconds_bucket{server="bad", le="+Inf"}', values: 0+1x60}
  - {series: 'vesper_watcher_lag_seconds_bucket{server="good", le="0.1"}', values: 0+1x60}
  - {series: 'vesper_watcher_lag_seconds_bucket{server="good", le="+Inf"}', values: 0+1x60}
  - {series: 'vesper_vm_provision_duration_seconds_bucket{server="bad", le="1024"}', values: 0x60}
  - {series: 'vesper_vm_provision_duration_seconds_bucket{server="bad", le="2048"}', values: 0+1x60}
  - {series: 'vesper_vm_provision_duration_seconds_bucket{server="bad", le="+Inf"}', values: 0+1x60}
  - {series: 'vesper_vm_provision_duration_seconds_bucket{server="good", le="1024"}', values: 0+1x60}
  - {series: 'vesper_vm_provision_duration_seconds_bucket{server="good", le="+Inf"}', values: 0+1x60}
  - {series: 'vesper_ippool_addresses{pool_namespace="a", pool="bad", state="used"}', values: 9x60}
  - {series: 'vesper_ippool_addresses{pool_namespace="a", pool="bad", state="free"}', values: 1x60}
  - {series: 'vesper_ippool_addresses{pool_namespace="a", pool="good", state="used"}', values: 8x60}
  - {series: 'vesper_ippool_addresses{pool_namespace="a", pool="good", state="free"}', values: 2x60}
  - {series: 'vesper_hosted_etcd_has_quorum{control_plane_namespace="a", control_plane="bad"}', values: 0x60}
  - {series: 'vesper_hosted_etcd_has_quorum{control_plane_namespace="a", control_plane="good"}', values: 1x36 0x2 1x20}
  - {series: 'vesper_hosted_etcd_unready_members{control_plane_namespace="a", control_plane="bad"}', values: 1x60}
  - {series: 'vesper_hosted_etcd_unready_members{control_plane_namespace="a", control_plane="good"}', values: 0x25 1x10 0x25}
  - {series: 'vesper_hosted_etcd_size_bytes{control_plane_namespace="a", control_plane="bad"}', values: 81x60}
  - {series: 'vesper_hosted_etcd_size_bytes{control_plane_namespace="a", control_plane="good"}', values: 79x60}
  - {series: 'vesper_hosted_etcd_quota_bytes{control_plane_namespace="a", control_plane="bad"}', values: 100x60}
  - {series: 'vesper_hosted_etcd_quota_bytes{control_plane_namespace="a", control_plane="good"}', values: 100x60}
  - {series: 'vesper_hosted_snapshot_timestamp_seconds{control_plane_namespace="a", control_plane="bad"}', values: 0x60}
  - {series: 'vesper_hosted_snapshot_timestamp_seconds{control_plane_namespace="a", control_plane="good"}', values: 0x60}
  - {series: 'vesper_hosted_snapshot_max_age_seconds{control_plane_namespace="a", control_plane="bad"}', values: 600x60}
  - {series: 'vesper_hosted_snapshot_max_age_seconds{control_plane_namespace="a", control_plane="good"}', values: 3600x60}
  - {series: 'vesper_hosted_certificate_expiry_timestamp_seconds{control_plane_namespace="a", control_plane="bad"}', values: 2500000x60}
  - {series: 'vesper_hosted_certificate_expiry_timestamp_seconds{control_plane_namespace="a", control_plane="good"}', values: 2700000x60}
  promql_expr_test:
  - expr: count by (alertname, server, pool, control_plane) (ALERTS{alertstate="firing"})
    eval_time: 39m
    exp_samples:
    - {value: 1, labels: '{alertname="VesperVCenterSessionDown", server="bad"}'}
    - {value: 1, labels: '{alertname="VesperVCenterRefusesLogins", server="bad"}'}
    - {value: 1, labels: '{alertname="VesperVCenterErrorRate", server="bad"}'}
    - {value: 1, labels: '{alertname="VesperTasksFailing", server="bad"}'}
    - {value: 1, labels: '{alertname="VesperCloneQueueStuck", server="bad"}'}
    - {value: 1, labels: '{alertname="VesperWatcherLag", server="bad"}'}
    - {value: 1, labels: '{alertname="VesperProvisioningSlow", server="bad"}'}
    - {value: 1, labels: '{alertname="VesperIPPoolNearlyFull", pool="bad"}'}
    - {value: 1, labels: '{alertname="VesperHostedEtcdNoQuorum", control_plane="bad"}'}
    - {value: 1, labels: '{alertname="VesperHostedEtcdMemberDown", control_plane="bad"}'}
    - {value: 1, labels: '{alertname="VesperHostedEtcdNearlyFull", control_plane="bad"}'}
    - {value: 1, labels: '{alertname="VesperHostedSnapshotOld", control_plane="bad"}'}
    - {value: 1, labels: '{alertname="VesperHostedCertificateExpiring", control_plane="bad"}'}
  - expr: count(ALERTS{alertname="VesperManagerAbsent", alertstate="firing"})
    eval_time: 60m
    exp_samples:
    - {value: 1, labels: '{}'}
