package repair

import (
	"fmt"
	"slices"
)

// Action is one change to etcd or to its objects.
type Action int

// The actions.
const (
	// None changes nothing. With a Reason, the step says what the cluster waits for.
	None Action = iota
	// RecordData records that the member's volume holds the data.
	RecordData
	// DropOrdinals lowers the recorded number of members to the step's ordinal, and deletes the claims from there on.
	DropOrdinals
	// MoveLeader makes the member the leader.
	MoveLeader
	Remove
	DeleteClaim
	DeletePod
	AddLearner
	Promote
	Compact
	Defragment
	DisarmNoSpace
	DisarmCorrupt
)

// Step is an action on the member of an ordinal. The zero Step means that there is nothing to do, or to add to what the pods show.
type Step struct {
	Action  Action
	Ordinal int
	// Reason is that of the condition EtcdReady, or "" for routine work.
	Reason, Message string
}

func step(action Action, ordinal int, reason, format string, args ...any) Step {
	return Step{action, ordinal, reason, fmt.Sprintf(format, args...)}
}

// Next returns the most urgent action, or else the first wait. It does nothing without a quorum.
func Next(c Cluster) Step {
	if !c.HasQuorum() {
		return Step{}
	}
	// While it is not known whose data is right, no member is given up, and none is copied.
	if c.Corrupt {
		return c.clearCorruption()
	}
	steps := []Step{c.record(), c.removeLost(), c.freeSpace(), c.clearVolume(), c.join(), c.removeServing(), c.defragment()}
	if i := slices.IndexFunc(steps, func(s Step) bool { return s.Action != None }); i >= 0 {
		return steps[i]
	}
	if i := slices.IndexFunc(steps, func(s Step) bool { return s.Reason != "" }); i >= 0 {
		return steps[i]
	}
	return Step{}
}
