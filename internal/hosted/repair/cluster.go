// Package repair decides what a hosted etcd needs next. Next is a pure function of what was observed,
// and each step leaves a state from which it goes on, so the manager may end at any point.
package repair

import "slices"

// Role is a member's place in etcd's own list.
type Role int

// In the order in which a member joins.
const (
	// Outside is not in the list.
	Outside Role = iota
	// Added is a learner that has never started.
	Added
	// Learner has started, and has no vote.
	Learner
	// Voter counts towards the quorum.
	Voter
)

// Pod is what a member's pod shows.
type Pod int

// A pod is in one of these states.
const (
	// NoPod also stands for one that is on its way out.
	NoPod Pod = iota
	// Unscheduled has no node yet.
	Unscheduled
	// Scheduled is any other pod on a node. If it fails, nothing shows that its volume is the cause.
	Scheduled
	// Empty has ended because its volume has no data.
	Empty
	// Dismissed has ended because its data is that of a member that was removed.
	Dismissed
	// Broken keeps failing on its volume's data.
	Broken
	// Stranded is held by a node or a volume that is gone.
	Stranded
)

// Member is one ordinal of the StatefulSet, whether or not etcd lists it.
type Member struct {
	Name string
	Role Role
	// Serves means that a voter has answered a linearizable read, or that a learner has answered at all.
	Serves, Leader bool

	Pod        Pod
	SharesNode bool
	// HasData means that its claim is on record as holding the data, and Deleting that the claim goes with the pod.
	HasData, Deleting bool

	// Size is that of the database's file, of which InUse is not free.
	Size, InUse, Quota int64
	// Hash is a digest of its data. It is read only if Cluster.NeedsHashes, and is "" if that failed.
	Hash string
}

// Cluster is one etcd.
type Cluster struct {
	// Members has every ordinal that a member can have.
	Members []Member
	// Wanted is the spec's number of members, and Recorded that of the volumes' record.
	Wanted, Recorded int
	// NoSpace and Corrupt are etcd's alarms. Compacted means that no history is left, and is read only with NoSpace.
	NoSpace, Corrupt, Compacted bool
	// HasSchedule means that a CronJob does the routine defragmentation.
	HasSchedule bool
}

// HasQuorum counts only members whose volumes are on record, since empty ones may have founded a cluster of their own.
func (c Cluster) HasQuorum() bool {
	return c.count(func(m Member) bool { return m.votes() && m.HasData }) > c.Voters()/2
}

// NeedsHashes is true when a member is suspected. etcd's own checks blame whoever differs from the checker, which may be the corrupt one.
func (c Cluster) NeedsHashes() bool {
	return c.Corrupt || slices.ContainsFunc(c.Members, func(m Member) bool { return m.Role == Voter && !m.Serves && m.Pod == Broken })
}

// LargestSize is 0 if no member has answered.
func (c Cluster) LargestSize() (size int64) {
	for _, m := range c.Members {
		size = max(size, m.Size)
	}
	return size
}

// agreedHash is the one that most voters have, and at least two, or else "".
func (c Cluster) agreedHash() string {
	for _, m := range c.Members {
		if m.Hash != "" && c.count(func(other Member) bool { return other.votes() && other.Hash == m.Hash }) > max(c.Voters()/2, 1) {
			return m.Hash
		}
	}
	return ""
}

func (m Member) votes() bool { return m.Role == Voter && m.Serves }

// Voters counts those that are down too.
func (c Cluster) Voters() int { return c.count(func(m Member) bool { return m.Role == Voter }) }

func (c Cluster) count(matches func(Member) bool) (n int) {
	for _, m := range c.Members {
		if matches(m) {
			n++
		}
	}
	return n
}

// firstNotVoting returns the first of n ordinals that is no serving voter, or -1.
func (c Cluster) firstNotVoting(n int) int {
	return slices.IndexFunc(c.Members[:n], func(m Member) bool { return !m.votes() })
}
