package hosted

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/metrics"
)

// publish sets a control plane's gauge, or drops it if the value is not known.
func publish(object *controlPlane, gauge *prometheus.GaugeVec, value int64, known bool) {
	if !known {
		gauge.DeleteLabelValues(object.Namespace, object.Name)
		return
	}
	gauge.WithLabelValues(object.Namespace, object.Name).Set(float64(value))
}

func forgetMetrics(key client.ObjectKey) { metrics.ForgetControlPlane(key.Namespace, key.Name) }

// publishEtcd says nothing of a cluster that has yet to serve.
func publishEtcd(object *controlPlane, s etcd.State) {
	var quorum int64
	if s.HasQuorum() {
		quorum = 1
	}
	size, quota := s.Usage()
	publish(object, metrics.EtcdQuorum, quorum, s.Data.Served())
	publish(object, metrics.EtcdUnready, int64(max(int(s.Data.Members)-len(s.Pods.Ready(hosted.Etcd)), 0)), s.Data.Served())
	publish(object, metrics.EtcdSize, size, quota > 0)
	publish(object, metrics.EtcdQuota, quota, quota > 0)
}

// publishSnapshots takes the schedule from the CronJob, which has the default filled in.
func publishSnapshots(ctx *objects.Context, plane hosted.Plane) {
	job := &batchv1.CronJob{}
	getErr := ctx.Cached.Get(ctx, loop.KeyInNamespace(ctx.Object, plane.Name(hosted.Snapshots)), job)
	newest := job.CreationTimestamp.Time
	if taken := ctx.Object.Status.Snapshots; len(taken) > 0 {
		newest = taken[0].Time.Time
	}
	age, err := maxSnapshotAge(job.Spec.Schedule, newest)
	publish(ctx.Object, metrics.SnapshotTime, newest.Unix(), getErr == nil)
	publish(ctx.Object, metrics.SnapshotMaxAge, int64(age.Seconds()), getErr == nil && err == nil)
}

// maxSnapshotAge lets one run fail, whatever the schedule.
func maxSnapshotAge(schedule string, newest time.Time) (time.Duration, error) {
	runs, err := cron.ParseStandard(schedule)
	if err != nil {
		return 0, err
	}
	return runs.Next(runs.Next(newest.UTC())).Sub(newest), nil
}

// publishExpiry comes before any Secret of the user's is read. Each CA is in some component's Secret.
func publishExpiry(object *controlPlane, s *secrets) {
	var earliest time.Time
	for _, secret := range s.byName {
		for file, content := range secret.Data {
			if !strings.HasSuffix(file, ".crt") {
				continue
			}
			if cert, err := certs.DecodeCertPEM(content); err == nil && (earliest.IsZero() || cert.NotAfter.Before(earliest)) {
				earliest = cert.NotAfter
			}
		}
	}
	publish(object, metrics.CertificateExpiry, earliest.Unix(), !earliest.IsZero())
}
