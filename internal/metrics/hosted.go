package metrics

import "github.com/prometheus/client_golang/prometheus"

func hostedGauge(name, help string) *prometheus.GaugeVec {
	return gauge(name, help, "control_plane_namespace", "control_plane")
}

// The metrics of one VSphereHostedControlPlane, by its namespace and name.
var (
	EtcdQuorum        = hostedGauge("vesper_hosted_etcd_has_quorum", "1 while most members of etcd are ready, and otherwise 0.")
	EtcdUnready       = hostedGauge("vesper_hosted_etcd_unready_members", "Members of etcd that are not ready.")
	EtcdSize          = hostedGauge("vesper_hosted_etcd_size_bytes", "Size of the largest member's database.")
	EtcdQuota         = hostedGauge("vesper_hosted_etcd_quota_bytes", "Size at which etcd stops taking writes.")
	SnapshotTime      = hostedGauge("vesper_hosted_snapshot_timestamp_seconds", "When the newest snapshot was taken, or the schedule began if there is none.")
	SnapshotMaxAge    = hostedGauge("vesper_hosted_snapshot_max_age_seconds", "Age of the newest snapshot at which the second run after it is due.")
	CertificateExpiry = hostedGauge("vesper_hosted_certificate_expiry_timestamp_seconds", "When the first of the certificates and CAs expires.")
)

// ForgetControlPlane drops the series of a control plane that is gone or paused.
func ForgetControlPlane(namespace, name string) {
	for _, vector := range []*prometheus.GaugeVec{EtcdQuorum, EtcdUnready, EtcdSize, EtcdQuota, SnapshotTime, SnapshotMaxAge, CertificateExpiry} {
		vector.DeleteLabelValues(namespace, name)
	}
}
