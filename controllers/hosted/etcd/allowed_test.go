package etcd

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

func TestJobsGetOnlyTheClustersOwnClaimAndAnAllowedImage(t *testing.T) {
	f := newServed(t)
	cron := &batchv1.CronJob{ObjectMeta: f.Meta("a-snapshots")}
	sync := func() error {
		s := f.observe()
		s.Pods[hosted.Etcd] = f.readyMembers()
		_, err := SyncJobs(f.ctx, s)
		f.Expect(f.Get(cron)).To(Succeed())
		return err
	}
	f.Expect(sync()).To(Succeed())

	f.ctx.Object.Spec.Etcd.Snapshots.ClaimName = "b-snapshots"
	f.Expect(sync()).To(MatchError(ContainSubstring(`"b-snapshots" not found`)), "it may yet become a neighbour's")
	neighbour := f.observe().Plane
	neighbour.Cluster = &clusterv1.Cluster{ObjectMeta: f.Meta("b")}
	claim := hosted.SnapshotClaim(neighbour)
	f.Create(claim)
	f.Expect(sync()).To(MatchError(ContainSubstring("PersistentVolumeClaim b-snapshots is not mounted, since it lacks the label cluster.x-k8s.io/cluster-name=a")))
	f.Expect(cron.Spec).To(And(HaveField("Suspend", HaveValue(BeTrue())),
		HaveField("JobTemplate.Spec.Template.Spec.Volumes", Not(ContainElement(HaveField("PersistentVolumeClaim", And(Not(BeNil()), HaveField("ClaimName", claim.Name))))))))

	f.ctx.Object.Spec.Etcd.Restore = infrav1.EtcdRestore{ID: "theirs", Snapshot: "snapshot-0.db"}
	_, stopAll, err := Restore(f.ctx, f.observe(), f.ca)
	f.Expect(err).To(MatchError(ContainSubstring("is not mounted")))
	f.Expect(stopAll).To(BeFalse())

	f.ctx.Object.Spec.Etcd.Restore = infrav1.EtcdRestore{}
	f.Edit(claim, func() { claim.Labels[clusterv1.ClusterNameLabel] = "a" })
	f.Expect(sync()).To(Succeed())
	f.Expect(*cron.Spec.Suspend).To(BeFalse())

	f.ctx.Object.Spec.ImageRepository = "other.example"
	f.Expect(sync()).To(MatchError(ContainSubstring("other.example is not allowed")))
	f.Expect(cron.Spec.JobTemplate.Spec.Template.Spec.Containers).To(HaveEach(HaveField("Image", Not(HavePrefix("other.example")))))
}

func TestNoJobGetsAnS3ServerThatTheOperatorHasNotAllowed(t *testing.T) {
	f := newServed(t)
	refusal := MatchError(ContainSubstring("s3.example:443 is not allowed"))
	f.ctx.Object.Spec.Etcd.Snapshots.S3 = &infrav1.SnapshotS3{Endpoint: "s3.example", Bucket: "backups", SecretName: "s3"}
	f.Expect(f.syncSnapshots(f.observeHealthy())).To(refusal)
	cron := &batchv1.CronJob{ObjectMeta: f.Meta("a-snapshots")}
	f.Expect(f.Get(cron)).To(Succeed())
	f.Expect(cron.Spec.Suspend).To(HaveValue(BeFalse()), "the volume still gets its snapshots")
	f.Expect(cron.Spec.JobTemplate.Spec.Template.Spec).NotTo(Satisfy(hosted.DialsS3))

	f.ctx.Object.Spec.Etcd.Restore = infrav1.EtcdRestore{ID: "first", Snapshot: "snapshot-0.db"}
	_, _, err := Restore(f.ctx, f.observe(), f.ca)
	f.Expect(err).To(refusal)
}
