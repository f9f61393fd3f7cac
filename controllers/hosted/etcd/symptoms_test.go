package etcd

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted/etcdclient"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted/repair"
)

func TestOnlyEvidenceAgainstAVolumeMakesAMemberLost(t *testing.T) {
	type change = func(*corev1.Pod, *corev1.PersistentVolumeClaim)
	start := metav1.Now()
	crashed := func(reason, message string) change {
		return func(pod *corev1.Pod, _ *corev1.PersistentVolumeClaim) {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "etcd", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: reason, Message: message}},
			}}
		}
	}
	unscheduled := func(message string) change {
		return func(pod *corev1.Pod, _ *corev1.PersistentVolumeClaim) {
			pod.Spec.NodeName, pod.Status.Conditions = "", []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: message}}
		}
	}
	const elsewhere = "2 node(s) didn't match PersistentVolume's node affinity"
	for name, test := range map[string]struct {
		change        change
		atOnce, later repair.Pod
	}{
		"empty":            {crashed("Error", `couldn't find local name "a"`), repair.Empty, repair.Empty},
		"a damaged log":    {crashed("Error", "walpb: crc mismatch"), repair.Scheduled, repair.Broken},
		"a lost log":       {crashed("Error", "go.etcd.io/raft/v3.(*raftLog).commitTo(0xdd239d49680, 0x3b)"), repair.Broken, repair.Broken},
		"short of memory":  {crashed("OOMKilled", ""), repair.Scheduled, repair.Scheduled},
		"a volume's node":  {unscheduled(elsewhere), repair.Unscheduled, repair.Stranded},
		"a cordoned node":  {unscheduled("1 node(s) were unschedulable, " + elsewhere), repair.Unscheduled, repair.Unscheduled},
		"no room anywhere": {unscheduled("3 Insufficient cpu"), repair.Unscheduled, repair.Unscheduled},
		"a dead node":      {func(pod *corev1.Pod, _ *corev1.PersistentVolumeClaim) { pod.DeletionTimestamp = &start }, repair.NoPod, repair.Stranded},
		"a deleted volume": {func(_ *corev1.Pod, c *corev1.PersistentVolumeClaim) { c.Status.Phase = corev1.ClaimLost }, repair.Scheduled, repair.Stranded},
		"a bad flag": {func(pod *corev1.Pod, _ *corev1.PersistentVolumeClaim) {
			crashed("Error", "flag provided but not defined")(pod, nil)
			pod.Labels = map[string]string{appsv1.StatefulSetRevisionLabel: "new"}
		}, repair.Scheduled, repair.Scheduled},
		"started since it was empty": {func(pod *corev1.Pod, _ *corev1.PersistentVolumeClaim) {
			crashed("Error", "couldn't find local name")(pod, nil)
			pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		}, repair.Scheduled, repair.Scheduled},
	} {
		meta := metav1.ObjectMeta{CreationTimestamp: start}
		pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "a"}}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: meta, Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound}}
		test.change(pod, claim)
		for after, want := range map[time.Duration]repair.Pod{time.Minute: test.atOnce, 2 * lostAfter: test.later} {
			s := State{Pods: hosted.Pods{hosted.Etcd: {pod, ready(&corev1.Pod{})}}, now: start.Add(after)}
			NewWithT(t).Expect(s.symptomOf(pod, claim)).To(Equal(want), "%s, after %s", name, after)
		}
	}
}

func TestOnlyARunningPodOnThePodNetworkIsDialled(t *testing.T) {
	f := newFixture(t)
	s := f.observe()
	for _, pod := range []*corev1.Pod{
		{Spec: corev1.PodSpec{HostNetwork: true}, Status: corev1.PodStatus{Phase: corev1.PodRunning}}, {Status: corev1.PodStatus{Phase: corev1.PodFailed}},
	} {
		pod.Name, pod.Status.PodIP = members[0], "127.0.0.1"
		s.Pods[hosted.Etcd] = []*corev1.Pod{pod}
		f.Expect(s.withMember(0, func(*etcdclient.Client) error { return nil })).To(MatchError(ContainSubstring("no running pod on the pod network")))
	}
}
