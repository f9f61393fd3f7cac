package repair

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

type content int

const (
	nothing content = iota
	theData
	corruptData
	// staleData is that of a member that was removed.
	staleData
)

// slot is the truth about one ordinal.
type slot struct {
	role                          Role
	volume                        content
	recorded, deleting            bool
	hasPod, down, nodeGone, bloat bool
}

// model is etcd, the StatefulSet and the kubelets, as far as Next depends on them.
type model struct {
	*WithT

	random                      *rand.Rand
	slots                       [5]slot
	wanted, recorded, leader    int
	corrupt, noSpace, compacted bool
}

func (s slot) runs() bool {
	return s.hasPod && !s.down && !s.nodeGone && s.role >= Learner && (s.volume == theData || s.volume == corruptData)
}

func (s slot) isMerelyDown() bool {
	return s.role == Voter && s.down && s.volume == theData && !s.deleting && !s.nodeGone
}

// isMajority reports whether most voters match.
func (m *model) isMajority(matches func(slot) bool) bool {
	margin := 0
	for _, s := range m.slots {
		if s.role == Voter && matches(s) {
			margin++
		} else if s.role == Voter {
			margin--
		}
	}
	return margin > 0
}

func (m *model) dataSurvives() bool {
	return m.isMajority(func(s slot) bool { return s.volume == theData && !s.nodeGone })
}

func (s slot) pod() Pod {
	switch {
	case !s.hasPod:
		return NoPod
	case s.nodeGone:
		return Stranded
	case s.down || s.runs():
		return Scheduled
	case s.volume == nothing:
		return Empty
	}
	return Dismissed
}

func (m *model) observe() Cluster {
	c := Cluster{Wanted: m.wanted, Recorded: m.recorded, Corrupt: m.corrupt, NoSpace: m.noSpace, Compacted: m.compacted}
	for i, s := range m.slots {
		seen := Member{Name: fmt.Sprint(i), Role: s.role, Pod: s.pod(), HasData: s.recorded, Deleting: s.deleting}
		if s.runs() && m.isMajority(slot.runs) {
			seen.Serves, seen.Leader, seen.Size, seen.InUse, seen.Quota = true, i == m.leader, 100, 100, 1000
		}
		if seen.Serves && s.bloat {
			seen.Size = 1000
		}
		if seen.Serves && m.noSpace && !m.compacted {
			seen.InUse = seen.Size
		}
		if seen.Serves && m.corrupt && s.role == Voter {
			seen.Hash = fmt.Sprint(s.volume)
		}
		c.Members = append(c.Members, seen)
	}
	return c
}

// take checks that a step is safe, and takes it.
func (m *model) take(step Step) {
	if step.Action == None {
		return
	}
	m.Expect(m.isMajority(slot.runs)).To(BeTrue(), "a step without a quorum")
	switch s := &m.slots[step.Ordinal]; step.Action {
	case RecordData:
		m.Expect(s.runs()).To(BeTrue())
		s.recorded, m.recorded = true, max(m.recorded, step.Ordinal+1)
	case DropOrdinals:
		for i := step.Ordinal; i < len(m.slots); i++ {
			m.Expect(m.slots[i].role).To(Equal(Outside), "a member's volume is deleted")
			m.slots[i] = slot{}
		}
		m.recorded = step.Ordinal
	case DeleteClaim:
		m.Expect(s.role).To(Equal(Outside), "a member's volume is deleted")
		s.deleting = true
	case DeletePod:
		m.Expect(s.role).To(Equal(Outside), "a member's pod is deleted")
		s.hasPod = false
	case MoveLeader, Remove, AddLearner, Promote:
		m.changeMembers(step, s)
	default:
		m.maintain(step, s)
	}
	m.Expect(m.isMajority(slot.runs)).To(BeTrue(), "a step has taken the quorum")
	m.Expect(m.dataSurvives()).To(BeTrue(), "a step has left the data with a minority")
}

func (m *model) changeMembers(step Step, s *slot) {
	switch step.Action {
	case MoveLeader:
		m.Expect(s.runs() && s.role == Voter && s.volume == theData).To(BeTrue(), "an unfit leader")
		m.leader = step.Ordinal
	case Remove:
		m.Expect(s.isMerelyDown() && step.Ordinal < m.wanted).To(BeFalse(), "it is merely down")
		m.Expect(step.Ordinal == m.leader && s.runs()).To(BeFalse(), "the leader has not handed over")
		if s.role = Outside; s.volume != nothing {
			s.volume = staleData
		}
	case AddLearner:
		m.Expect(m.slots).NotTo(ContainElement(Satisfy(func(s slot) bool { return s.role == Added || s.role == Learner })), "a second learner")
		m.Expect(s.role == Outside && s.volume == nothing && step.Ordinal < m.wanted).To(BeTrue())
		s.role = Added
	default:
		m.Expect(s.role == Learner && s.recorded && s.volume == theData).To(BeTrue(), "an unfit voter")
		s.role = Voter
	}
}

func (m *model) maintain(step Step, s *slot) {
	needs := func(s slot) bool { return s.role == Voter && s.runs() && s.bloat }
	switch step.Action {
	case Compact:
		m.compacted = true
	case Defragment:
		m.Expect(m.noSpace || !slices.ContainsFunc(m.slots[:], func(s slot) bool { return s.role == Voter && !s.runs() })).To(BeTrue(), "another is down")
		s.bloat = false
		m.Expect(step.Ordinal == m.leader && slices.ContainsFunc(m.slots[:], needs)).To(BeFalse(), "the leader is not the last")
	case DisarmNoSpace:
		m.Expect(m.slots).NotTo(ContainElement(Satisfy(needs)))
		m.noSpace = false
	default:
		m.Expect(m.slots).NotTo(ContainElement(Satisfy(func(s slot) bool { return s.runs() && s.volume == corruptData })))
		m.corrupt = false
	}
}

// tick is what happens by itself to one ordinal.
func (m *model) tick(i int) {
	s := &m.slots[i]
	switch {
	case i >= max(m.wanted, m.recorded):
		s.hasPod = false
	case !s.hasPod && s.deleting:
		*s = slot{role: s.role}
	case !s.hasPod:
		s.hasPod = true
	case s.role == Added && s.pod() == Empty && m.slots[m.leader].runs():
		s.role, s.volume = Learner, m.slots[m.leader].volume
	}
	if leader := m.slots[m.leader]; (leader.role != Voter || !leader.runs()) && s.role == Voter && s.runs() {
		m.leader = i
	}
	m.corrupt = m.corrupt || s.runs() && s.volume == corruptData
}

// fault is taken back unless the data survives it.
func (m *model) fault() {
	before := *m
	switch s := &m.slots[m.random.IntN(max(m.wanted, m.recorded))]; m.random.IntN(9) {
	case 0, 1:
		s.down = !s.down
	case 2:
		s.volume = nothing
	case 3:
		s.deleting = true
	case 4:
		*s = slot{role: s.role}
	case 5:
		s.nodeGone = s.hasPod
	case 6:
		if s.runs() && !m.corrupt && m.isMajority(slot.runs) && m.observe().Voters() > 2 {
			s.volume, m.corrupt = corruptData, true
		}
	case 7:
		m.wanted = []int{1, 3, 5}[m.random.IntN(3)]
	default:
		s.bloat, m.noSpace, m.compacted = true, m.random.IntN(2) == 0, false
	}
	if !m.dataSurvives() {
		*m = before
	}
}

// expectWhole lets a sole member keep a claim that is being deleted, since nothing can replace it.
func (m *model) expectWhole() {
	m.Expect(Next(m.observe())).To(BeZero())
	m.Expect(m.recorded == m.wanted && !m.corrupt && !m.noSpace).To(BeTrue())
	for i, s := range m.slots {
		if i >= m.wanted {
			m.Expect(s.role).To(Equal(Outside), "ordinal %d", i)
			continue
		}
		m.Expect(s).To(Equal(slot{role: Voter, volume: theData, recorded: true, hasPod: true, deleting: s.deleting && m.wanted == 1}), "ordinal %d", i)
	}
}

func TestEveryStepIsSafeAndTheClusterEndsWhole(t *testing.T) {
	taken := map[Action]bool{}
	for seed := range uint64(300) {
		m := &model{random: rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // It must repeat.
		m.WithT = NewWithT(t)
		m.Fail = func(message string, _ ...int) { t.Fatalf("seed %d: %s\n%+v", seed, message, m.slots) }
		m.wanted = []int{1, 3, 5}[seed%3]
		m.recorded = m.wanted
		for i := range m.wanted {
			m.slots[i] = slot{role: Voter, volume: theData, recorded: true, hasPod: true}
		}
		for round := range 900 {
			if round < 300 && m.random.IntN(8) == 0 {
				m.fault()
			}
			i := m.random.IntN(len(m.slots))
			m.slots[i].down = m.slots[i].down && round < 300
			m.tick(i)
			// Otherwise the manager has crashed, or etcd has refused.
			if step := Next(m.observe()); m.random.IntN(3) > 0 {
				m.take(step)
				taken[step.Action] = true
			}
		}
		m.expectWhole()
	}
	NewWithT(t).Expect(taken).To(HaveLen(int(DisarmCorrupt)+1), "each action has been taken")
}
