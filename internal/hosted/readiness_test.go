package hosted

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestACrashIsTheCauseUntilTheNextRunHasStarted(t *testing.T) {
	for started, why := range map[bool]string{false: "has ended with status 1 (Error): unknown flag", true: "is not ready"} {
		pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Started: &started, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: "usage\nunknown flag\n"}},
		}}}}
		NewWithT(t).Expect(WhyNotReady(pod)).To(Equal(why))
	}
}
