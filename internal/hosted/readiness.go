package hosted

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// Pods has a control plane's pods by component, sorted by name.
type Pods map[Component][]*corev1.Pod

// Ready returns those of a component that are ready.
func (p Pods) Ready(c Component) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p[c]), func(pod *corev1.Pod) bool { return !IsReady(pod) })
}

// IsReady is false for a pod that is being deleted.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp.IsZero() &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// IsLive is false for a pod that has ended for good, such as an evicted one.
func IsLive(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

// WhyNotReady ends a sentence that starts with the pod's name.
func WhyNotReady(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "is not scheduled: " + c.Message
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.Ready || c.State.Terminated != nil && c.State.Terminated.ExitCode == 0 && !IsLive(pod) {
			continue
		}
		// A container that keeps crashing also runs for moments, in which the cause must not vanish.
		if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); ended != nil && !ptr.Deref(c.Started, false) {
			lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
			const mostOfLog = 400
			return fmt.Sprintf("has ended with status %d (%s): %s", ended.ExitCode, ended.Reason, outcome.Shorten(lines[len(lines)-1], mostOfLog))
		}
		if waiting := c.State.Waiting; waiting != nil {
			return strings.TrimSuffix("waits: "+waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	return "is not ready"
}
