package v1beta1

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/conversion"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// Each version has its own conditions at the top of the status, and the other's below.

func Convert_v1beta1_VSphereClusterStatus_To_v1beta2_VSphereClusterStatus(in *VSphereClusterStatus, out *infrav1.VSphereClusterStatus, s conversion.Scope) error {
	out.Conditions, out.Deprecated.V1Beta1, out.Initialization.Provisioned = in.V1Beta2.Conditions, in.V1Beta1Status, in.Ready
	out.FailureDomains = listZones(in.FailureDomains)
	return autoConvert_v1beta1_VSphereClusterStatus_To_v1beta2_VSphereClusterStatus(in, out, s)
}

func Convert_v1beta2_VSphereClusterStatus_To_v1beta1_VSphereClusterStatus(in *infrav1.VSphereClusterStatus, out *VSphereClusterStatus, s conversion.Scope) error {
	out.V1Beta2.Conditions, out.V1Beta1Status, out.Ready = in.Conditions, in.Deprecated.V1Beta1, in.Initialization.Provisioned
	out.FailureDomains = mapZones(in.FailureDomains)
	return autoConvert_v1beta2_VSphereClusterStatus_To_v1beta1_VSphereClusterStatus(in, out, s)
}

func Convert_v1beta1_VSphereClusterIdentityStatus_To_v1beta2_VSphereClusterIdentityStatus(in *VSphereClusterIdentityStatus, out *infrav1.VSphereClusterIdentityStatus, s conversion.Scope) error {
	out.Conditions, out.Deprecated.V1Beta1 = in.V1Beta2.Conditions, in.V1Beta1Status
	return autoConvert_v1beta1_VSphereClusterIdentityStatus_To_v1beta2_VSphereClusterIdentityStatus(in, out, s)
}

func Convert_v1beta2_VSphereClusterIdentityStatus_To_v1beta1_VSphereClusterIdentityStatus(in *infrav1.VSphereClusterIdentityStatus, out *VSphereClusterIdentityStatus, s conversion.Scope) error {
	out.V1Beta2.Conditions, out.V1Beta1Status = in.Conditions, in.Deprecated.V1Beta1
	return autoConvert_v1beta2_VSphereClusterIdentityStatus_To_v1beta1_VSphereClusterIdentityStatus(in, out, s)
}

func Convert_v1beta1_VSphereDeploymentZoneStatus_To_v1beta2_VSphereDeploymentZoneStatus(in *VSphereDeploymentZoneStatus, out *infrav1.VSphereDeploymentZoneStatus, s conversion.Scope) error {
	out.Conditions, out.Deprecated.V1Beta1 = in.V1Beta2.Conditions, in.V1Beta1Status
	return autoConvert_v1beta1_VSphereDeploymentZoneStatus_To_v1beta2_VSphereDeploymentZoneStatus(in, out, s)
}

func Convert_v1beta2_VSphereDeploymentZoneStatus_To_v1beta1_VSphereDeploymentZoneStatus(in *infrav1.VSphereDeploymentZoneStatus, out *VSphereDeploymentZoneStatus, s conversion.Scope) error {
	out.V1Beta2.Conditions, out.V1Beta1Status = in.Conditions, in.Deprecated.V1Beta1
	return autoConvert_v1beta2_VSphereDeploymentZoneStatus_To_v1beta1_VSphereDeploymentZoneStatus(in, out, s)
}

func Convert_v1beta1_VSphereMachineStatus_To_v1beta2_VSphereMachineStatus(in *VSphereMachineStatus, out *infrav1.VSphereMachineStatus, s conversion.Scope) error {
	out.Conditions, out.Deprecated.V1Beta1, out.Initialization.Provisioned = in.V1Beta2.Conditions, in.V1Beta1MachineStatus, in.Ready
	return autoConvert_v1beta1_VSphereMachineStatus_To_v1beta2_VSphereMachineStatus(in, out, s)
}

func Convert_v1beta2_VSphereMachineStatus_To_v1beta1_VSphereMachineStatus(in *infrav1.VSphereMachineStatus, out *VSphereMachineStatus, s conversion.Scope) error {
	out.V1Beta2.Conditions, out.V1Beta1MachineStatus, out.Ready = in.Conditions, in.Deprecated.V1Beta1, in.Initialization.Provisioned
	return autoConvert_v1beta2_VSphereMachineStatus_To_v1beta1_VSphereMachineStatus(in, out, s)
}

func Convert_v1beta1_VSphereVMStatus_To_v1beta2_VSphereVMStatus(in *VSphereVMStatus, out *infrav1.VSphereVMStatus, s conversion.Scope) error {
	out.Conditions, out.Deprecated.V1Beta1 = in.V1Beta2.Conditions, in.V1Beta1MachineStatus
	return autoConvert_v1beta1_VSphereVMStatus_To_v1beta2_VSphereVMStatus(in, out, s)
}

func Convert_v1beta2_VSphereVMStatus_To_v1beta1_VSphereVMStatus(in *infrav1.VSphereVMStatus, out *VSphereVMStatus, s conversion.Scope) error {
	out.V1Beta2.Conditions, out.V1Beta1MachineStatus = in.Conditions, in.Deprecated.V1Beta1
	return autoConvert_v1beta2_VSphereVMStatus_To_v1beta1_VSphereVMStatus(in, out, s)
}

func listZones(zones FailureDomains) (list []clusterv1.FailureDomain) {
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		list = append(list, clusterv1.FailureDomain{Name: name, ControlPlane: zones[name].ControlPlane, Attributes: zones[name].Attributes})
	}
	return list
}

func mapZones(list []clusterv1.FailureDomain) FailureDomains {
	zones := FailureDomains{}
	for _, zone := range list {
		zones[zone.Name] = FailureDomainSpec{ControlPlane: zone.ControlPlane, Attributes: zone.Attributes}
	}
	return zones
}
