package etcd

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted/repair"
)

// lostAfter is how long a member may crash, or be held by a node, before it counts as lost.
const lostAfter = 5 * time.Minute

// What etcd prints last, which is its pod's termination message.
var (
	emptyMessages     = []string{"couldn't find local name", "cannot fetch cluster info from peer urls"}
	dismissedMessages = []string{"permanently removed", "server is stopping"}
	// commitTo panics if the log lacks entries that the member has acknowledged. The message may hold only the end of that stack.
	brokenMessages = []string{"found data inconsistency with peers", "(*raftLog).commitTo("}
)

// symptomOf reads a member's pod. Its claim may be nil.
func (s State) symptomOf(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) repair.Pod {
	if pod == nil {
		return repair.NoPod
	}
	switch ended := lastEnd(pod); {
	case s.isStranded(pod, claim):
		return repair.Stranded
	case !pod.DeletionTimestamp.IsZero():
		return repair.NoPod
	case pod.Spec.NodeName == "":
		return repair.Unscheduled
	case ended == nil:
		return repair.Scheduled
	case containsAny(ended.Message, emptyMessages):
		return repair.Empty
	case containsAny(ended.Message, brokenMessages) || ended.Reason != "OOMKilled" && s.failsAlone(pod):
		return repair.Broken
	case ended.ExitCode == 0 || containsAny(ended.Message, dismissedMessages):
		return repair.Dismissed
	}
	return repair.Scheduled
}

// isStranded picks a pod that a dead node never lets go, and one whose volume is gone or fits no node. A cordoned node may come back.
func (s State) isStranded(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) bool {
	if !pod.DeletionTimestamp.IsZero() {
		return s.now.Sub(pod.DeletionTimestamp.Time) > lostAfter
	}
	if claim == nil || claim.Status.Phase == corev1.ClaimPending || s.now.Sub(claim.CreationTimestamp.Time) < lostAfter {
		return false
	}
	scheduled := conditionOf(pod, corev1.PodScheduled)
	forVolume := containsAny(strings.ToLower(scheduled.Message), []string{"volume", "nodeinfo not found"}) && !strings.Contains(scheduled.Message, "were unschedulable")
	return claim.Status.Phase == corev1.ClaimLost || scheduled.Status == corev1.ConditionFalse && forVolume && s.failsAlone(pod)
}

// failsAlone means that a pod has long been unready while another of the same template is ready, so the spec is not the cause.
func (s State) failsAlone(pod *corev1.Pod) bool {
	since := cmp.Or(conditionOf(pod, corev1.PodReady).LastTransitionTime, pod.CreationTimestamp)
	return s.now.Sub(since.Time) > lostAfter && slices.ContainsFunc(s.Pods.Ready(hosted.Etcd), func(other *corev1.Pod) bool {
		return other.Labels[appsv1.StatefulSetRevisionLabel] == pod.Labels[appsv1.StatefulSetRevisionLabel]
	})
}

// isEmpty picks a member that has ended because its volume has no data.
func isEmpty(pod *corev1.Pod) bool {
	ended := lastEnd(pod)
	return ended != nil && pod.DeletionTimestamp.IsZero() && containsAny(ended.Message, emptyMessages)
}

// lastEnd is nil while etcd runs, and before it has run.
func lastEnd(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == string(hosted.Etcd) && c.State.Running == nil {
			return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		}
	}
	return nil
}

// conditionOf is empty if the pod has none of that kind.
func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
