package etcd

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// SyncJobs applies the CronJobs, and reports one whose last Job has failed. waiting is for a claim, without which all is still well.
func SyncJobs(ctx *objects.Context, s State) (waiting, _ error) {
	defragErr := syncDefragmentationCronJob(ctx, s)
	waiting, snapshotsErr := syncSnapshots(ctx, s)
	return waiting, cmp.Or(snapshotsErr, defragErr, s.lastFailure(hosted.Defragmentation))
}

func (s State) lastFailure(c hosted.Component) error {
	ended := slices.DeleteFunc(slices.Clone(s.jobs[c]), func(job *batchv1.Job) bool {
		return !hasCondition(job, batchv1.JobComplete) && !hasCondition(job, batchv1.JobFailed)
	})
	slices.SortStableFunc(ended, func(a, b *batchv1.Job) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	if len(ended) == 0 || !hasCondition(ended[0], batchv1.JobFailed) {
		return nil
	}
	return outcome.Wait(infrav1.JobFailedReason, "%s", s.failureOf(ended[0]))
}

// hasCondition is false for nil.
func hasCondition(job *batchv1.Job, kind batchv1.JobConditionType) bool {
	return job != nil && slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}

func (s State) failureOf(job *batchv1.Job) string {
	text := "Job " + job.Name + " has failed"
	for _, c := range job.Status.Conditions {
		if c.Type == batchv1.JobFailed {
			text += " (" + c.Reason + ")"
		}
	}
	return text + s.whyNotRunning(job)
}

// whyNotRunning continues a sentence about a Job, if its pod is not running.
func (s State) whyNotRunning(job *batchv1.Job) string {
	for _, pod := range s.Pods[hosted.Component(job.Labels[hosted.ComponentLabel])] {
		if pod.Labels[batchv1.JobNameLabel] == job.Name && (pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodFailed) {
			return ", whose Pod " + pod.Name + " " + hosted.WhyNotReady(pod)
		}
	}
	return ""
}
