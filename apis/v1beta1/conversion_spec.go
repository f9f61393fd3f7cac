package v1beta1

import (
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/conversion"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// conversion-gen finds these functions by their names, and writes the rest.
// None fails on a value, since one stored object that cannot be converted makes its whole kind unreadable.

func Convert_v1beta1_VSphereMachine_To_v1beta2_VSphereMachine(in *VSphereMachine, out *infrav1.VSphereMachine, s conversion.Scope) error {
	defer storeRemainder(in, out)
	return autoConvert_v1beta1_VSphereMachine_To_v1beta2_VSphereMachine(in, out, s)
}

func Convert_v1beta2_VSphereMachine_To_v1beta1_VSphereMachine(in *infrav1.VSphereMachine, out *VSphereMachine, s conversion.Scope) error {
	defer restoreRemainder(out)
	return autoConvert_v1beta2_VSphereMachine_To_v1beta1_VSphereMachine(in, out, s)
}

func Convert_v1beta1_VSphereMachineTemplate_To_v1beta2_VSphereMachineTemplate(in *VSphereMachineTemplate, out *infrav1.VSphereMachineTemplate, s conversion.Scope) error {
	defer storeRemainder(in, out)
	return autoConvert_v1beta1_VSphereMachineTemplate_To_v1beta2_VSphereMachineTemplate(in, out, s)
}

func Convert_v1beta2_VSphereMachineTemplate_To_v1beta1_VSphereMachineTemplate(in *infrav1.VSphereMachineTemplate, out *VSphereMachineTemplate, s conversion.Scope) error {
	defer restoreRemainder(out)
	return autoConvert_v1beta2_VSphereMachineTemplate_To_v1beta1_VSphereMachineTemplate(in, out, s)
}

func Convert_v1beta1_VSphereVM_To_v1beta2_VSphereVM(in *VSphereVM, out *infrav1.VSphereVM, s conversion.Scope) error {
	defer storeRemainder(in, out)
	return autoConvert_v1beta1_VSphereVM_To_v1beta2_VSphereVM(in, out, s)
}

func Convert_v1beta2_VSphereVM_To_v1beta1_VSphereVM(in *infrav1.VSphereVM, out *VSphereVM, s conversion.Scope) error {
	defer restoreRemainder(out)
	return autoConvert_v1beta2_VSphereVM_To_v1beta1_VSphereVM(in, out, s)
}

func Convert_v1beta1_VSphereFailureDomain_To_v1beta2_VSphereFailureDomain(in *VSphereFailureDomain, out *infrav1.VSphereFailureDomain, s conversion.Scope) error {
	defer storeRemainder(in, out)
	return autoConvert_v1beta1_VSphereFailureDomain_To_v1beta2_VSphereFailureDomain(in, out, s)
}

func Convert_v1beta2_VSphereFailureDomain_To_v1beta1_VSphereFailureDomain(in *infrav1.VSphereFailureDomain, out *VSphereFailureDomain, s conversion.Scope) error {
	defer restoreRemainder(out)
	return autoConvert_v1beta2_VSphereFailureDomain_To_v1beta1_VSphereFailureDomain(in, out, s)
}

func Convert_v1beta1_VirtualMachineCloneSpec_To_v1beta2_VirtualMachineCloneSpec(in *VirtualMachineCloneSpec, out *infrav1.VirtualMachineCloneSpec, s conversion.Scope) error {
	err := autoConvert_v1beta1_VirtualMachineCloneSpec_To_v1beta2_VirtualMachineCloneSpec(in, out, s)
	out.CloneMode = in.CloneMode.Meaning()
	if in.NumCPUs == 1 {
		out.NumCPUs = infrav1.DefaultNumCPUs
	}
	return err
}

// Meaning returns the mode as v1beta2 has it.
func (m CloneMode) Meaning() infrav1.CloneMode {
	switch word := strings.TrimSpace(string(m)); {
	case word == "":
		return ""
	case strings.EqualFold(word, string(infrav1.LinkedClone)):
		return infrav1.LinkedClone
	default:
		return infrav1.FullClone
	}
}

func Convert_v1beta1_PowerOffSpec_To_v1beta2_PowerOffSpec(in *PowerOffSpec, out *infrav1.PowerOffSpec, s conversion.Scope) error {
	out.GuestSoftPowerOffTimeoutSeconds = toSeconds(in.GuestSoftPowerOffTimeout)
	return autoConvert_v1beta1_PowerOffSpec_To_v1beta2_PowerOffSpec(in, out, s)
}

func Convert_v1beta2_PowerOffSpec_To_v1beta1_PowerOffSpec(in *infrav1.PowerOffSpec, out *PowerOffSpec, s conversion.Scope) error {
	out.GuestSoftPowerOffTimeout = toDuration(in.GuestSoftPowerOffTimeoutSeconds)
	return autoConvert_v1beta2_PowerOffSpec_To_v1beta1_PowerOffSpec(in, out, s)
}

// toSeconds rounds up, so that a short timeout does not become the default.
func toSeconds(duration string) int32 {
	parsed, _ := time.ParseDuration(duration) // What is no duration is unset.
	return int32(min(max(math.Ceil(parsed.Seconds()), 0), math.MaxInt32))
}

func toDuration(seconds int32) string {
	if seconds == 0 {
		return ""
	}
	return (time.Duration(seconds) * time.Second).String()
}

func Convert_v1beta1_NetworkSpec_To_v1beta2_NetworkSpec(in *NetworkSpec, out *infrav1.NetworkSpec, _ conversion.Scope) error {
	*out = in.NetworkSpec
	return nil
}

func Convert_v1beta2_NetworkSpec_To_v1beta1_NetworkSpec(in *infrav1.NetworkSpec, out *NetworkSpec, _ conversion.Scope) error {
	out.NetworkSpec = *in
	return nil
}

func Convert_v1beta1_FailureDomain_To_v1beta2_FailureDomain(in *FailureDomain, out *infrav1.FailureDomain, _ conversion.Scope) error {
	*out = in.FailureDomain
	return nil
}

func Convert_v1beta2_FailureDomain_To_v1beta1_FailureDomain(in *infrav1.FailureDomain, out *FailureDomain, _ conversion.Scope) error {
	out.FailureDomain = *in
	return nil
}

func Convert_v1beta1_APIEndpoint_To_v1beta2_APIEndpoint(in *APIEndpoint, out *infrav1.APIEndpoint, s conversion.Scope) error {
	err := autoConvert_v1beta1_APIEndpoint_To_v1beta2_APIEndpoint(in, out, s)
	if in.Host != "" && in.Port == 0 {
		out.Port = infrav1.DefaultAPIServerPort // The API server does not default a 0.
	}
	return err
}

func Convert_v1_ObjectReference_To_v1beta2_VSphereVMBootstrapReference(in *corev1.ObjectReference, out *infrav1.VSphereVMBootstrapReference, _ conversion.Scope) error {
	out.Name = in.Name
	return nil
}

func Convert_v1beta2_VSphereVMBootstrapReference_To_v1_ObjectReference(in *infrav1.VSphereVMBootstrapReference, out *corev1.ObjectReference, _ conversion.Scope) error {
	out.Name = in.Name
	return nil
}
