package hosted

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

// Keys is the component of the Secret that has a cluster's backup.Keys.
const Keys Component = "keys"

const (
	snapshotDir = "/var/lib/snapshots"
	keysDir     = "/etc/keys"
	s3Dir       = "/etc/s3"
	s3Volume    = "s3"
)

// ManagerImage is the one that has vesper-backup.
type ManagerImage struct {
	Name        string
	PullSecrets []corev1.LocalObjectReference
}

// NewSeries is that of a cluster that has none on record. It is the same for each try, and another for the next Cluster of this name.
func (p Plane) NewSeries() backup.Series {
	return backup.Series(p.Name(Component(Digest([]byte(p.Cluster.UID))[:8])))
}

// TakesSnapshots is false if they are turned off.
func (p Plane) TakesSnapshots() bool {
	return p.Spec.Etcd.Snapshots != nil && !ptr.Deref(p.Spec.Etcd.Snapshots.Disabled, false)
}

// useBackupImage has a container of the pod run vesper-backup. The manager's pull secrets are
// named and never copied, since whoever may edit this namespace could read a copy.
func (p Plane) useBackupImage(pod *corev1.PodSpec, container *corev1.Container, args ...string) {
	container.Image, container.Command = p.ManagerImage.Name, append([]string{"/vesper-backup"}, args...)
	pod.ImagePullSecrets = slices.Clone(pod.ImagePullSecrets)
	for _, secret := range p.ManagerImage.PullSecrets {
		if !slices.Contains(pod.ImagePullSecrets, secret) {
			pod.ImagePullSecrets = append(pod.ImagePullSecrets, secret)
		}
	}
}

// backupJob runs vesper-backup on the snapshots' volume, with the cluster's keys and any S3.
func (p Plane) backupJob(c Component, args []string, flags ...flag) batchv1.JobSpec {
	s3 := p.Spec.Etcd.Snapshots.S3
	flags = append(flags, flag{"dir", snapshotDir}, flag{"keys", path.Join(keysDir, backup.KeysFile)})
	if s3 != nil {
		flags = append(flags, flag{"endpoint", literal(s3.Endpoint)}, flag{"bucket", s3.Bucket},
			flag{"prefix", literal(s3.Prefix)}, flag{"region", literal(s3.Region)}, flag{"secret-dir", s3Dir})
	}
	job := p.job(c, nil, flags...)
	p.useBackupImage(&job.Template.Spec, &job.Template.Spec.Containers[0], args...)
	mountSnapshots(p, &job)
	mount(&job.Template, "keys", keysDir, secretVolume(p.Data.Series.KeysSecret()))
	if s3 != nil {
		mount(&job.Template, s3Volume, s3Dir, secretVolume(s3.SecretName))
	}
	return job
}

func mountSnapshots(p Plane, job *batchv1.JobSpec) {
	mount(&job.Template, "snapshots", snapshotDir, claimVolume(cmp.Or(p.Spec.Etcd.Snapshots.ClaimName, p.Name(Snapshots))))
}

// snapshotJob asks any member that is ready or, if given, the survivor of a lost quorum.
func (p Plane) snapshotJob(survivor string) batchv1.JobSpec {
	source := fmt.Sprintf("https://%s:%d", p.host(etcdClient), etcdClientPort)
	if survivor != "" {
		source = p.memberURL(survivor, etcdClientPort)
	}
	job := p.backupJob(Snapshots, []string{"snapshot"},
		flag{"etcd", source}, flag{"cacert", pki("ca.crt")}, flag{"cert", pki("client.crt")}, flag{"key", pki("client.key")},
		flag{"keep", fmt.Sprint(p.Spec.Etcd.Snapshots.Keep)}, flag{"report", corev1.TerminationMessagePathDefault})
	mount(&job.Template, "pki", pkiDir, secretVolume(p.secretName(etcdClient)))
	job.BackoffLimit = new(int32(2))
	job.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
		Action:      batchv1.PodFailurePolicyActionFailJob,
		OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpIn, Values: []int32{backup.NotCopiedStatus}},
	}}}
	return job
}

// SnapshotCronJob is daily by default.
func SnapshotCronJob(p Plane, survivor string) *batchv1.CronJob {
	return p.scheduled(Snapshots, cmp.Or(strings.TrimSpace(p.Spec.Etcd.Snapshots.Schedule), spreadTime(p, Snapshots)+" * * *"), p.snapshotJob(survivor))
}

// FinalSnapshotJob is for a control plane that has stopped. Other data, or another place for it, takes another Job.
func FinalSnapshotJob(p Plane) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: p.meta(Snapshots), Spec: p.snapshotJob("")}
	job.Name = p.finalPrefix() + Digest([]byte(p.Data.Restore + DigestOf(p.Spec.Etcd.Snapshots.S3)))[:8]
	return job
}

// IsFinalSnapshot picks any FinalSnapshotJob.
func (p Plane) IsFinalSnapshot(job *batchv1.Job) bool {
	return strings.HasPrefix(job.Name, p.finalPrefix())
}

func (p Plane) finalPrefix() string { return p.Name(Snapshots) + "-final-" }

// s3Policy lets a component's Jobs reach the port of S3, if there is one that is allowed.
func (p Plane) s3Policy(c Component) *networkingv1.NetworkPolicy {
	policy := p.policy(c)
	if p.TakesSnapshots() && p.Spec.Etcd.Snapshots.S3 != nil && p.Allowed.CheckS3(nil, p.Spec.HostedSettings) == nil {
		policy.Spec.Egress = egressTo("//" + s3Server(p.Spec.Etcd.Snapshots.S3.Endpoint))
	}
	return policy
}

// DialsS3 is true of a Job's pod that has an S3 server.
func DialsS3(pod corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == s3Volume })
}

// SnapshotClaim is the snapshots' volume, unless the user has given one.
func SnapshotClaim(p Plane) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: p.meta(Snapshots), Spec: claimSpec(p.Spec.Etcd.Snapshots.Storage)}
}

// ReportOf returns the snapshots that a Job's pod has left on the volume, or nil.
func ReportOf(pod *corev1.Pod) []backup.Snapshot {
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Terminated != nil {
			return backup.ParseReport(c.State.Terminated.Message)
		}
	}
	return nil
}

// LatestReport is the newest among the one on record and those of the pods, so that it never goes back when pods go.
func LatestReport(recorded []backup.Snapshot, pods []*corev1.Pod) []backup.Snapshot {
	for _, pod := range pods {
		if report := ReportOf(pod); len(report) > 0 && (len(recorded) == 0 || report[0].Time.After(recorded[0].Time)) {
			recorded = report
		}
	}
	return recorded
}

// SnapshotStatus is a report as the status has it.
func SnapshotStatus(report []backup.Snapshot) []infrav1.EtcdSnapshot {
	status := make([]infrav1.EtcdSnapshot, len(report))
	for i, snapshot := range report {
		status[i] = infrav1.EtcdSnapshot{File: snapshot.File, Time: metav1.NewTime(snapshot.Time.Local()), InS3: snapshot.InS3}
	}
	return status
}
