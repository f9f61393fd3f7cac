package loop

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestDeprecatedStatusFollowsTheConditions(t *testing.T) {
	g, since, vm := NewWithT(t), metav1.Unix(1, 0), &infrav1.VSphereVM{}
	vm.Status.Deprecated.V1Beta1.FailureReason, vm.Status.Deprecated.V1Beta1.Conditions = "CreateError", clusterv1.Conditions{{Type: "Obsolete"}}
	vm.Status.Conditions = []metav1.Condition{
		{Type: "Ready", Status: "False", Reason: "NotReady", Message: "no space", LastTransitionTime: since},
		{Type: "IPAddressClaimsFulfilled", Status: "False", Reason: "WaitingForIPAddress", Message: "soon"},
		{Type: "VirtualMachineProvisioned", Status: "False", Reason: "TaskFailed", Message: "no space"},
		{Type: "VCenterAvailable", Status: "Unknown", Reason: "VCenterUnreachable", Message: strings.Repeat("a", 20000)},
		{Type: "GuestSoftPowerOffSucceeded", Status: "True", Reason: "Succeeded"},
		{Type: "Paused", Status: "False", Reason: "NotPaused"},
	}
	deriveDeprecatedStatus(vm)
	g.Expect(vm.Status.Deprecated.V1Beta1.FailureReason).To(BeEmpty())
	g.Expect(vm.Status.Deprecated.V1Beta1.Conditions).To(Equal(clusterv1.Conditions{
		{Type: "Ready", Status: "False", Severity: "Warning", Reason: "TaskFailed", Message: "no space", LastTransitionTime: since},
		{Type: "IPAddressClaimed", Status: "False", Severity: "Info", Reason: "WaitingForIPAddress", Message: "soon"},
		{Type: "VMProvisioned", Status: "False", Severity: "Warning", Reason: "TaskFailed", Message: "no space"},
		{Type: "VCenterAvailable", Status: "Unknown", Reason: "VCenterUnreachable", Message: strings.Repeat("a", 10237) + "..."},
		{Type: "GuestSoftPowerOffSucceeded", Status: "True"},
	}))
}
