package v1beta2

// The reasons of EtcdReady that are about etcd's members and their data.
const (
	ChangingMembersReason = "ChangingMembers"
	TooFewNodesReason     = "TooFewNodes"
	EtcdFullReason        = "EtcdFull"
	EtcdCorruptReason     = "EtcdCorrupt"
	EtcdUnreachableReason = "EtcdUnreachable"
	// EtcdChangedReason is that of the Event for each change that the manager makes to etcd.
	EtcdChangedReason = "EtcdChanged"
)
