package repair

import (
	"slices"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// clearCorruption removes the members whose data differs from the majority's, and then lets etcd take writes again.
func (c Cluster) clearCorruption() Step {
	const reason = infrav1.EtcdCorruptReason
	agreed := c.agreedHash()
	if agreed == "" {
		return step(None, 0, reason, "etcd has the alarm CORRUPT and takes no writes, and no majority of its members has the same data: restore a snapshot with spec.etcd.restore")
	}
	if i := slices.IndexFunc(c.Members, func(m Member) bool { return m.votes() && m.Hash != "" && m.Hash != agreed }); i >= 0 {
		return c.remove(i, reason, "its data differs from the majority's")
	}
	// One that is down compares its data with the others' when it starts.
	if i := slices.IndexFunc(c.Members, func(m Member) bool { return m.votes() && m.Hash == "" }); i >= 0 {
		return step(None, i, reason, "etcd has the alarm CORRUPT and takes no writes: waiting for the hash of %s", c.Members[i].Name)
	}
	// A learner gives no hash, and may have copied the corrupt member.
	if i := slices.IndexFunc(c.Members, func(m Member) bool { return m.Role == Added || m.Role == Learner }); i >= 0 {
		return step(Remove, i, reason, "removing the learner %s, which may have copied corrupt data", c.Members[i].Name)
	}
	return step(DisarmCorrupt, 0, reason, "clearing the alarm CORRUPT, since all members that serve have the same data")
}
