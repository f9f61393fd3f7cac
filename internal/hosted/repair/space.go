package repair

import (
	"slices"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

const (
	mebibyte = 1 << 20
	// leastWaste is the least that routine defragmentation is worth a member's pause for.
	leastWaste = 100 * mebibyte
)

func (m Member) waste() int64 { return m.Size - m.InUse }

// freeSpace repairs NOSPACE. It compacts by itself, since the API server's compaction starts with a write.
func (c Cluster) freeSpace() Step {
	if !c.NoSpace {
		return Step{}
	}
	const reason = infrav1.EtcdFullReason
	full := slices.IndexFunc(c.Members, func(m Member) bool { return m.Serves && m.Size > m.Quota/10*9 })
	if full < 0 {
		return step(DisarmNoSpace, 0, reason, "clearing the alarm NOSPACE, since every member has room again")
	}
	if !c.Compacted {
		return step(Compact, 0, reason, "etcd is full and takes no writes: compacting its history")
	}
	if i := c.leaderLast(func(m Member) bool { return m.waste() > m.Quota/20 }); i >= 0 {
		return step(Defragment, i, reason, "etcd is full and takes no writes: defragmenting %s", c.Members[i].Name)
	}
	m := c.Members[full]
	return step(None, full, reason, "etcd is full and takes no writes: %s holds %d MiB, and its quota is %d MiB: raise spec.etcd.storage.size, or delete objects",
		m.Name, m.InUse/mebibyte, m.Quota/mebibyte)
}

// defragment blocks a member, so it waits until all serve. With a schedule, it only averts NOSPACE.
func (c Cluster) defragment() Step {
	if c.Recorded != c.Wanted || c.firstNotVoting(c.Recorded) >= 0 {
		return Step{}
	}
	i := c.leaderLast(func(m Member) bool {
		nearQuota := m.Size > m.Quota/4*3 && m.waste() > m.Quota/10
		return nearQuota || !c.HasSchedule && m.waste() > max(leastWaste, m.Size/2)
	})
	if i < 0 {
		return Step{}
	}
	m := c.Members[i]
	return step(Defragment, i, "", "defragmenting %s, which uses %d of its %d MiB", m.Name, m.InUse/mebibyte, m.Size/mebibyte)
}

// leaderLast returns a serving voter that needs something, or -1.
func (c Cluster) leaderLast(needs func(Member) bool) int {
	if i := slices.IndexFunc(c.Members, func(m Member) bool { return m.votes() && !m.Leader && needs(m) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(c.Members, func(m Member) bool { return m.votes() && needs(m) })
}
