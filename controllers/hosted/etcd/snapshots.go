package etcd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// startGrace is how long a snapshot's pod may take to start before that is reported.
const startGrace = 5 * time.Minute

// syncSnapshots applies their claim and CronJob. waiting is for the claim, without which all is still well.
// When snapshots are turned off, those that were taken stay.
func syncSnapshots(ctx *objects.Context, s State) (waiting, _ error) {
	if !s.TakesSnapshots() {
		cron := &batchv1.CronJob{}
		if err := ctx.Cached.Get(ctx, loop.KeyInNamespace(ctx.Object, s.Name(hosted.Snapshots)), cron); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return nil, ctx.Delete(cron)
	}
	waiting, claimErr := syncSnapshotClaim(ctx, s)
	s3Err := cmp.Or(ctx.CheckS3(), checkS3Secret(ctx, s))
	if s3Err != nil {
		// The volume still gets its snapshots.
		s.Spec.Etcd.Snapshots = s.Spec.Etcd.Snapshots.DeepCopy()
		s.Spec.Etcd.Snapshots.S3 = nil
	}
	cron := hosted.SnapshotCronJob(s.Plane, s.survivor())
	// Otherwise a good snapshot could be dropped for data that is empty, corrupt, about to be restored over, or the same each day.
	cron.Spec.Suspend = new(!s.hasGoodData() || s.isScaledToZero())
	return waiting, cmp.Or(errors.Join(claimErr, ctx.Apply(cron)), s3Err, s.lastFailure(hosted.Snapshots), s.checkSnapshotsStart())
}

func (s State) hasGoodData() bool { return !s.restoring() && !s.MayBeEmpty() && s.HasQuorum() }

func (s State) isScaledToZero() bool { return ptr.Deref(s.Spec.Replicas, 1) == 0 }

// syncSnapshotClaim makes none while a backup may still bring the one that has the snapshots. The claim outlasts the cluster.
func syncSnapshotClaim(ctx *objects.Context, s State) (waiting, _ error) {
	settings := s.Spec.Etcd.Snapshots
	if settings.ClaimName != "" {
		return nil, nil
	}
	claim := hosted.SnapshotClaim(s.Plane)
	stored, err := ctx.Present(claim)
	if err != nil {
		return nil, err
	}
	present, exists := stored.(*corev1.PersistentVolumeClaim)
	if fromS3 := s.restoring() && settings.S3 != nil; !exists && s.mayGetClaims() && !fromS3 {
		return outcome.Wait(clusterv1.ReadyReason, "waiting a minute for a backup to bring PersistentVolumeClaim %s", claim.Name).
			WithStatus(metav1.ConditionTrue).WithRetry(backupGrace / 4), nil
	}
	if exists {
		// One that an earlier cluster has left can neither shrink nor lose its class.
		claim.Spec.StorageClassName = cmp.Or(claim.Spec.StorageClassName, present.Spec.StorageClassName)
		if present.Spec.Resources.Requests.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) > 0 {
			claim.Spec.Resources = present.Spec.Resources
		}
		if err := disown(ctx, present); err != nil {
			return nil, err
		}
	}
	return nil, ctx.ApplyUnowned(claim)
}

// disown takes the snapshots' claim from the Cluster, to which an earlier Vesper may have handed it.
func disown(ctx *objects.Context, claim client.Object) error {
	owners := slices.DeleteFunc(slices.Clone(claim.GetOwnerReferences()), func(owner metav1.OwnerReference) bool { return owner.Kind == clusterv1.ClusterKind })
	return ctx.Patch(claim, func() { claim.SetOwnerReferences(owners) })
}

// checkS3Secret tells now what the next Job would find. It labels the Secret, so that a change to it causes a reconcile.
func checkS3Secret(ctx *objects.Context, s State) error {
	s3 := s.Spec.Etcd.Snapshots.S3
	if s3 == nil {
		return nil
	}
	secret := &corev1.Secret{}
	if err := ctx.Get(s3.SecretName, secret); err != nil {
		return fmt.Errorf("spec.etcd.snapshots.s3.secretName: %w", err)
	}
	if err := ctx.CheckMountable(secret); err != nil {
		return err
	}
	if err := ctx.Patch(secret, func() { metav1.SetMetaDataLabel(&secret.ObjectMeta, infrav1.HostedLabel, "true") }); err != nil {
		return err
	}
	if _, err := backup.ParseS3Secret(secret.Data); err != nil {
		return fmt.Errorf("the Secret %s, for S3: %w", s3.SecretName, err)
	}
	return nil
}

// checkSnapshotsStart reports a pod that lacks its image or volume, since the Job's deadline deletes it with the cause.
func (s State) checkSnapshotsStart() error {
	pod := find(s.Pods[hosted.Snapshots], func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodPending && s.now.Sub(pod.CreationTimestamp.Time) > startGrace
	})
	if pod == nil {
		return nil
	}
	return outcome.Wait(infrav1.WaitingForPodsReason, "a snapshot does not start: Pod %s %s", pod.Name, hosted.WhyNotReady(pod))
}

// SyncFinalSnapshot takes one snapshot of a control plane that is scaled to zero, once no API server is left to change the data.
func SyncFinalSnapshot(ctx *objects.Context, s State, apiServersGone bool) error {
	status := &ctx.Object.Status
	if !s.isScaledToZero() || !s.TakesSnapshots() || !apiServersGone || s.restoring() || s.Data.Lost || s.Data.Version == "" {
		status.FinalSnapshot = ""
		return deleteFinalSnapshotJobs(ctx, s, "")
	}
	wanted := hosted.FinalSnapshotJob(s.Plane)
	job := find(s.jobs[hosted.Snapshots], func(job *batchv1.Job) bool { return job.Name == wanted.Name })
	if hasCondition(job, batchv1.JobComplete) {
		for _, pod := range s.Pods[hosted.Snapshots] {
			if report := hosted.ReportOf(pod); metav1.IsControlledBy(pod, job) && len(report) > 0 {
				status.FinalSnapshot = report[0].File
			}
		}
		return nil
	}
	status.FinalSnapshot = ""
	if hasCondition(job, batchv1.JobFailed) {
		return outcome.Wait(infrav1.JobFailedReason, "%s; delete the Job to try the final snapshot again", s.failureOf(job))
	}
	if err := deleteFinalSnapshotJobs(ctx, s, wanted.Name); err != nil || job != nil || !s.hasGoodData() {
		return err
	}
	return ctx.Apply(wanted)
}

func deleteFinalSnapshotJobs(ctx *objects.Context, s State, except string) (err error) {
	for _, job := range s.jobs[hosted.Snapshots] {
		if s.IsFinalSnapshot(job) && job.Name != except {
			err = errors.Join(err, ctx.Delete(job))
		}
	}
	return err
}
