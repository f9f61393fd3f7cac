package repair

import (
	"slices"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

const changing = infrav1.ChangingMembersReason

// record makes the volumes' record follow etcd's list. A learner is recorded before it is promoted, so every voter is.
func (c Cluster) record() Step {
	needed := min(c.Recorded, c.Wanted)
	for i, m := range c.Members {
		if m.Serves && !m.HasData {
			return step(RecordData, i, changing, "recording that %s has the data", m.Name)
		}
		if m.Role != Outside {
			needed = max(needed, i+1)
		}
	}
	if needed < c.Recorded {
		return step(DropOrdinals, needed, changing, "deleting the volumes of the members that were removed, from %s on", c.Members[needed].Name)
	}
	return Step{}
}

// removeLost comes before any join, since etcd adds no member while a voter is down.
func (c Cluster) removeLost() Step {
	for i, m := range c.Members {
		why := c.whyLost(m)
		if i >= c.Wanted && (m.Role == Added || m.Role == Learner) {
			why = "the spec has no place for it"
		}
		if why != "" {
			return step(Remove, i, changing, "removing %s from etcd: %s", m.Name, why)
		}
	}
	return Step{}
}

// whyLost is "" for a member that is merely down, since its volume may yet be needed.
func (c Cluster) whyLost(m Member) string {
	switch {
	case m.Role == Outside || m.Serves:
		return ""
	case m.Deleting:
		return "its claim is being deleted"
	case m.Role == Voter && !m.HasData, m.Role != Added && m.Pod == Empty:
		return "its volume has lost the data"
	case m.Pod == Stranded:
		return "its node or its volume is gone"
	case m.Pod == Broken && (m.Role != Voter || c.agreedHash() != ""):
		return "it cannot start from its data"
	case m.Role == Added && m.Pod == Dismissed:
		return "its volume has an earlier member's data"
	}
	return ""
}

// clearVolume gives a removed member an empty volume. etcd's image has no program that could wipe the old one.
func (c Cluster) clearVolume() Step {
	for i, m := range c.Members[:c.Wanted] {
		switch {
		case m.Role != Outside || m.Pod == NoPod:
		case m.Deleting:
			return step(DeletePod, i, changing, "deleting Pod %s, which is no member and holds a deleted claim", m.Name)
		case m.Pod == Dismissed || m.Pod == Broken || m.Pod == Stranded:
			return step(DeleteClaim, i, changing, "deleting the volume of %s, which is no member any more", m.Name)
		}
	}
	return Step{}
}

// join takes one member at a time through learning to voting. It adds only one that is known to be empty.
func (c Cluster) join() Step {
	if i := slices.IndexFunc(c.Members, func(m Member) bool { return m.Role == Added || m.Role == Learner }); i >= 0 {
		if m := c.Members[i]; m.Serves {
			return step(Promote, i, changing, "promoting the learner %s", m.Name)
		}
		return step(None, i, changing, "waiting for the learner %s to start", c.Members[i].Name)
	}
	var waiting Step
	for i, m := range c.Members[:min(c.Wanted, c.Recorded+1)] {
		if m.Role != Outside {
			continue
		}
		if blocked := c.whyNoGrowth(); i == c.Recorded && blocked.Reason != "" {
			return blocked
		}
		if m.Pod == Empty && !m.Deleting {
			return step(AddLearner, i, changing, "adding %s to etcd as a learner", m.Name)
		}
		waiting = step(None, i, changing, "waiting for %s to start on an empty volume", m.Name)
	}
	return waiting
}

// whyNoGrowth keeps etcd from stopping at two or four members, which fail sooner than one or three.
func (c Cluster) whyNoGrowth() Step {
	if i := c.firstNotVoting(c.Recorded); i >= 0 {
		return step(None, i, changing, "etcd grows to %d members once %s serves", c.Wanted, c.Members[i].Name)
	}
	for i := c.Recorded; i < c.Wanted; i++ {
		switch m := c.Members[i]; {
		case m.SharesNode:
			return step(None, i, infrav1.TooFewNodesReason,
				"etcd does not grow to %d members while %s shares a node with another: add nodes, then delete its claim and its pod", c.Wanted, m.Name)
		case m.Pod == NoPod || m.Pod == Unscheduled:
			return step(None, i, changing, "etcd grows to %d members once %s has a node", c.Wanted, m.Name)
		}
	}
	return Step{}
}

// removeServing retires a member whose claim is being deleted, or one too many, while all that are to stay serve.
func (c Cluster) removeServing() Step {
	leaving, why := c.nextToLeave()
	if leaving < 0 {
		return Step{}
	}
	name := c.Members[leaving].Name
	if i := c.firstNotVoting(min(c.Wanted, c.Recorded)); i >= 0 {
		return step(None, i, changing, "%s leaves etcd once %s serves: %s", name, c.Members[i].Name, why)
	}
	return c.remove(leaving, changing, why)
}

// nextToLeave takes those that are down first, so that the rest keep a quorum. It never takes the last voter.
func (c Cluster) nextToLeave() (ordinal int, why string) {
	ordinal, why = -1, "the spec has no place for it"
	for i, m := range c.Members {
		if i >= c.Wanted && m.Role == Voter && !m.Serves {
			return i, why
		}
		if i >= c.Wanted && m.Role == Voter {
			ordinal = i
		}
	}
	if i := slices.IndexFunc(c.Members[:c.Wanted], func(m Member) bool { return m.votes() && m.Deleting }); i >= 0 && c.Voters() > 1 {
		return i, "its claim is being deleted"
	}
	return ordinal, why
}

// remove has a leader hand over first, which spares the cluster an election.
func (c Cluster) remove(ordinal int, reason, why string) Step {
	leaving := c.Members[ordinal]
	for i, m := range c.Members {
		if leaving.Leader && i != ordinal && m.votes() && m.Hash == c.agreedHash() {
			return step(MoveLeader, i, reason, "making %s the leader, so that %s can leave: %s", m.Name, leaving.Name, why)
		}
	}
	return step(Remove, ordinal, reason, "removing %s from etcd: %s", leaving.Name, why)
}
