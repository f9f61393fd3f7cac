package etcd

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/steps"
)

// newRestoring has served, and has started the Job that checks the snapshot.
func newRestoring(t *testing.T) *fixture {
	f := newServed(t)
	f.ctx.Object.Spec.Etcd.Restore = infrav1.EtcdRestore{ID: "b", Snapshot: "b.db"}
	_, stopAll, err := Restore(f.ctx, f.observe(), f.ca)
	f.Expect(stopAll).To(BeFalse(), "the snapshot has not been checked")
	f.Expect(err).To(steps.BeWait(infrav1.RestoringReason, "-check"))
	return f
}

// observeEnded shows each Job of the restore as having ended in one way.
func (f *fixture) observeEnded(how batchv1.JobConditionType) State {
	s := f.observe()
	for _, job := range s.jobs[hosted.Restore] {
		job.Status.Conditions = []batchv1.JobCondition{{Type: how, Status: corev1.ConditionTrue}}
	}
	return s
}

func TestARestoreIsRecordedOnlyAfterEveryMembersJob(t *testing.T) {
	f := newRestoring(t)
	for i := range members {
		s, stopAll, err := Restore(f.ctx, f.observeEnded(batchv1.JobComplete), f.ca)
		f.Expect(err).To(steps.BeWait(infrav1.RestoringReason, "waiting for Job"))
		f.Expect(stopAll).To(BeTrue())
		f.Expect(s.Data.Restore).To(BeEmpty())
		f.Expect(f.observe().jobs[hosted.Restore]).To(HaveLen(i + 2))
	}
	s, stopAll, err := Restore(f.ctx, f.observeEnded(batchv1.JobComplete), f.ca)
	restored := hosted.Data{Restore: "b", Members: 3, Version: version, Series: series}
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(stopAll).To(BeFalse())
	f.Expect(s.Data).To(Equal(restored))
	f.Expect(f.observe().records).To(HaveEach(restored))
	f.Expect(f.ctx.Object.Status.Restored).To(Equal("b"))

	_, _, err = Restore(f.ctx, f.observe(), f.ca)
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(f.observe().jobs).To(BeEmpty())
}

func TestAFailedRestoreStopsOnlyAnEtcdWithoutData(t *testing.T) {
	f := newRestoring(t)
	s := f.observeEnded(batchv1.JobFailed)
	for _, lost := range []bool{false, true} {
		s.Data.Lost = lost
		_, stopAll, err := Restore(f.ctx, s, f.ca)
		f.Expect(err).To(steps.BeWait(infrav1.JobFailedReason, "a new id"))
		f.Expect(stopAll).To(Equal(lost))
	}
}

func TestNoVolumeIsRestoredWhileAPodMayRun(t *testing.T) {
	f := newRestoring(t)
	pod := &corev1.Pod{ObjectMeta: f.Meta(members[1])}
	pod.DeletionTimestamp = new(metav1.NewTime(f.Clock.Now()))
	restore := func() (stopAll bool, err error) {
		s := f.observeEnded(batchv1.JobComplete)
		s.Pods[hosted.Etcd] = []*corev1.Pod{pod}
		_, stopAll, err = Restore(f.ctx, s, f.ca)
		return stopAll, err
	}
	stopAll, err := restore()
	f.Expect(err).To(steps.BeWait(infrav1.RestoringReason, "waiting for Pod a-etcd-1"))
	f.Expect(stopAll).To(BeTrue())

	f.Clock.Step(2 * stuckAfter)
	stopAll, err = restore()
	f.Expect(err).To(steps.BeWait(infrav1.RestoringReason, "Pod a-etcd-1 does not end"))
	f.Expect(stopAll).To(BeFalse(), "the control plane runs on")
	f.Expect(f.observe().jobs[hosted.Restore]).To(HaveLen(1))
}
