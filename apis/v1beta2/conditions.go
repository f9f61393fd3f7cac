package v1beta2

// VCenterAvailableCondition says whether the manager has a verified session with vCenter.
const (
	VCenterAvailableCondition = "VCenterAvailable"

	VCenterAvailableReason   = "Available"
	VCenterUnreachableReason = "VCenterUnreachable"
)

// ClusterModulesReadyCondition says whether a VSphereCluster has the cluster modules that it needs.
const (
	ClusterModulesReadyCondition = "ClusterModulesReady"

	InvalidVCenterVersionReason = "InvalidVCenterVersion"
)

// VirtualMachineProvisionedCondition says whether a VM runs, or what it waits for.
// A VSphereMachine mirrors its VSphereVM's.
const (
	VirtualMachineProvisionedCondition = "VirtualMachineProvisioned"

	ProvisionedReason                  = "Provisioned"
	NotProvisionedReason               = "NotProvisioned"
	WaitingForOwnerReason              = "WaitingForOwner"
	WaitingForVCenterReason            = "WaitingForVCenter"
	WaitingForStaticIPAllocationReason = "WaitingForStaticIPAllocation"
	WaitingForIPAddressReason          = "WaitingForIPAddress"
	WaitingForCloneReason              = "WaitingForClone"
	ConfiguringReason                  = "Configuring"
	WaitingForClusterModuleReason      = "WaitingForClusterModule"
	ClusterModuleJoinFailedReason      = "ClusterModuleJoinFailed"
	PoweringOnReason                   = "PoweringOn"
	WaitingForIPAllocationReason       = "WaitingForIPAllocation"
	TaskFailedReason                   = "TaskFailed"
	NotFoundByBIOSUUIDReason           = "NotFoundByBIOSUUID"
	InaccessibleReason                 = "Inaccessible"
)

// IPAddressClaimsFulfilledCondition says whether every claim of a VSphereVM has its address.
const (
	IPAddressClaimsFulfilledCondition = "IPAddressClaimsFulfilled"

	FulfilledReason    = "Fulfilled"
	NotFulfilledReason = "NotFulfilled"
)

// GuestSoftPowerOffSucceededCondition follows the guest's shutdown while a VSphereVM is deleted.
const (
	GuestSoftPowerOffSucceededCondition = "GuestSoftPowerOffSucceeded"

	GuestSoftPowerOffSucceededReason  = "Succeeded"
	GuestSoftPowerOffInProgressReason = "InProgress"
	GuestSoftPowerOffFailedReason     = "Failed"
)
