package v1beta2

// FastClonedCondition is present, and false, on a VSphereVM and its VSphereMachine if the VM is a full clone in spite of fastClone.
const (
	FastClonedCondition = "FastCloned"

	CannotLinkReason = "CannotLink"
)

// The reasons of a VM with fastClone that has no replica to be cloned from yet.
const (
	WaitingForReplicaReason = "WaitingForReplica"
	ReplicaFailedReason     = "ReplicaFailed"
)
