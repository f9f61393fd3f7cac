package etcd

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

func (f *fixture) observeHealthy() State {
	s := f.observe()
	s.Pods[hosted.Etcd] = f.readyMembers()
	return s
}

func (f *fixture) syncSnapshots(s State) error {
	_, err := syncSnapshots(f.ctx, s)
	return err
}

func TestTheSnapshotsClaimOutlastsAllElse(t *testing.T) {
	f := newServed(t)
	cluster := &clusterv1.Cluster{ObjectMeta: f.Meta("a"), Spec: clusterv1.ClusterSpec{Paused: new(false)}}
	f.Create(cluster)
	claim := hosted.SnapshotClaim(f.observe().Plane)
	claim.OwnerReferences = []metav1.OwnerReference{objects.OwnedByCluster(cluster)}
	claim.Spec.StorageClassName, claim.Spec.Resources.Requests[corev1.ResourceStorage] = new("earlier"), resource.MustParse("20Gi")
	f.Create(claim)
	f.Expect(f.syncSnapshots(f.observeHealthy())).To(Succeed())
	cron := &batchv1.CronJob{ObjectMeta: f.Meta("a-snapshots")}
	f.Expect(f.Get(cron)).To(Succeed())

	f.ctx.Object.Spec.Etcd.Snapshots.Disabled = new(true)
	f.Expect(f.syncSnapshots(f.observeHealthy())).To(Succeed())
	f.Expect(f.Get(cron)).To(MatchError(ContainSubstring("not found")))
	f.Expect(ReleaseVolumes(f.ctx, f.Context.Recorder, "a")).To(Succeed())
	f.Delete(cluster)
	f.Expect(ReleaseVolumes(f.ctx, f.Context.Recorder, "a")).To(Succeed())
	f.Expect(f.Get(claim)).To(Succeed())
	f.Expect(claim).To(And(HaveField("DeletionTimestamp", BeNil()), HaveField("OwnerReferences", BeEmpty())))
}

func TestWhatKeepsASnapshotBackIsReported(t *testing.T) {
	f := newServed(t)
	s := f.observeHealthy()
	pod := &corev1.Pod{ObjectMeta: f.Meta("now"), Status: corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{
		{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}},
	}}}
	s.Pods[hosted.Snapshots] = []*corev1.Pod{pod}
	f.Expect(f.syncSnapshots(s)).To(steps.BeWait(infrav1.WaitingForPodsReason, "ImagePullBackOff"))

	f.ctx.Object.Spec.Etcd.Snapshots.S3 = &infrav1.SnapshotS3{Endpoint: "s3.example", Bucket: "backups", SecretName: "s3"}
	f.ctx.Allowed.S3Endpoints = []string{"s3.example"}
	f.Expect(f.syncSnapshots(f.observeHealthy())).To(MatchError(ContainSubstring("s3.secretName")))
	cron := &batchv1.CronJob{ObjectMeta: f.Meta("a-snapshots")}
	f.Expect(f.Get(cron)).To(Succeed())
	f.Expect(*cron.Spec.Suspend).To(BeFalse(), "the volume still gets its snapshots")
	secret := &corev1.Secret{ObjectMeta: f.Meta("s3"), StringData: map[string]string{"accessKeyID": "a", "secretAccessKey": "b"}}
	f.Create(secret)
	f.Expect(f.syncSnapshots(f.observeHealthy())).To(MatchError(ContainSubstring("lacks the label")))
	f.Edit(secret, func() { secret.Labels = map[string]string{clusterv1.ClusterNameLabel: "a"} })
	f.Expect(f.syncSnapshots(f.observeHealthy())).To(MatchError(ContainSubstring("passphrase is missing")))
}

func TestTheFinalSnapshotWaitsForTheLastAPIServer(t *testing.T) {
	f := newServed(t)
	jobsAfter := func(replicas int32, apiServersGone bool) []*batchv1.Job {
		f.ctx.Object.Spec.Replicas = &replicas
		f.Expect(SyncFinalSnapshot(f.ctx, f.observeHealthy(), apiServersGone)).To(Succeed())
		return f.observe().jobs[hosted.Snapshots]
	}
	f.Expect(jobsAfter(0, false)).To(BeEmpty())
	f.Expect(jobsAfter(0, true)).To(HaveLen(1))

	f.ctx.Object.Status.FinalSnapshot = "earlier.db"
	f.Expect(jobsAfter(1, true)).To(BeEmpty())
	f.Expect(f.ctx.Object.Status.FinalSnapshot).To(BeEmpty())
}
