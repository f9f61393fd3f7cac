package hosted

import "slices"

// Health is how far a member has come.
type Health int

// In rising order.
const (
	// Absent is a member without a pod, or with one that is on its way out.
	Absent Health = iota
	// Down is one whose program does not answer.
	Down
	// Running is one that answers, but is not part of a quorum.
	Running
	// Ready is one that serves.
	Ready
)

// Member is one of etcd's.
type Member struct {
	Name   string
	Health Health
	// Outdated means that its pod is from an earlier template.
	Outdated bool
}

// NextToReplace returns the outdated member whose pod may go now, or else the member that this waits for. Both are "" if none is outdated.
//
// A StatefulSet's own rollout would stop a member while another is down, and could never repair members that are
// all down, since the first new one is not ready without a quorum.
func NextToReplace(members []Member) (next, awaited string) {
	outdated := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !m.Outdated })
	if len(outdated) == 0 {
		return "", ""
	}
	worst := slices.MinFunc(outdated, func(a, b Member) int { return int(a.Health - b.Health) })
	// One that is not ready has nothing to lose, but takes no template that fails on another.
	needed := Running
	if worst.Health == Ready {
		needed = Ready
	}
	if i := slices.IndexFunc(members, func(m Member) bool { return m.Health == Absent || !m.Outdated && m.Health < needed }); i >= 0 {
		return "", members[i].Name
	}
	return worst.Name, ""
}
