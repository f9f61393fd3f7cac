package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted/etcdclient"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted/repair"
)

// live is what etcd itself has said. Its zero value is an etcd that was not asked.
type live struct {
	repair.Cluster

	// credentials are the files of the client's Secret.
	credentials map[string][]byte
	// ids are the members' by ordinal.
	ids      []uint64
	alarms   []*etcdserverpb.AlarmMember
	revision int64
	joining  hosted.Joining
	// err says why the answers are missing or of no use.
	err error
}

// answer is one pod's. Only a voter that is part of a quorum gives members.
type answer struct {
	status  *etcdserverpb.StatusResponse
	members []*etcdserverpb.Member
	err     error
}

// Probe asks the members how they are. credentials are the data of hosted.Plane.EtcdClientSecret.
// It comes before SyncVolumes, which lets the learner that it finds start.
func Probe(ctx context.Context, s State, credentials map[string][]byte) State {
	if !s.Data.Served() || s.Data.Lost {
		return s
	}
	s.live.credentials = credentials
	answers := make([]answer, len(s.AllMembers()))
	s.forEachMember(func(i int) { answers[i] = s.ask(ctx, i) })
	found, err := s.interpret(answers)
	if err == nil {
		s.live = found
		err = s.readDetails(ctx, answers)
	}
	if err != nil {
		s.live = live{err: err}
		return s
	}
	for _, m := range s.live.Members {
		if m.Role != repair.Outside {
			s.live.joining.Members = append(s.live.joining.Members, m.Name)
		}
		if m.Role == repair.Added {
			s.live.joining.Learner = m.Name
		}
	}
	return s
}

// forEachMember runs them together, so that dead members cost one time limit in all.
func (s State) forEachMember(run func(ordinal int)) {
	var running sync.WaitGroup
	for i := range s.AllMembers() {
		running.Go(func() { run(i) })
	}
	running.Wait()
}

// withMember connects to the address that the kubelet gave a member's pod. A Service or a name could be pointed anywhere
// by whoever may edit the namespace, and so could etcd's own URLs. A pod on the host's network has its node's address.
func (s State) withMember(ordinal int, use func(*etcdclient.Client) error) error {
	name := s.AllMembers()[ordinal]
	pod := s.memberPod(name)
	if pod == nil || pod.Spec.HostNetwork || pod.Status.Phase != corev1.PodRunning {
		return fmt.Errorf("%s has no running pod on the pod network", name)
	}
	ip, err := netip.ParseAddr(pod.Status.PodIP)
	if err != nil {
		return fmt.Errorf("%s has no address", name)
	}
	address, serverName := s.EtcdEndpoint(name, ip)
	member, err := etcdclient.New(address, serverName, s.live.credentials)
	if err != nil {
		return err
	}
	defer member.Close()
	return use(member)
}

func (s State) ask(ctx context.Context, ordinal int) (a answer) {
	a.err = s.withMember(ordinal, func(member *etcdclient.Client) (err error) {
		a.status, err = member.Status(ctx)
		if err != nil || a.status.IsLearner {
			return err
		}
		if a.status.Leader == 0 {
			return errors.New("it knows no leader")
		}
		a.members, err = member.Members(ctx)
		return err
	})
	return a
}

// interpret joins the answers with the pods and the claims.
func (s State) interpret(answers []answer) (live, error) {
	first := slices.IndexFunc(answers, func(a answer) bool { return len(a.members) > 0 })
	if first < 0 {
		return live{}, fmt.Errorf("%s: %w", s.AllMembers()[0], cmp.Or(answers[0].err, errors.New("it is a learner")))
	}
	found := live{credentials: s.live.credentials, ids: make([]uint64, len(answers)), Cluster: repair.Cluster{
		Wanted: int(s.Spec.Etcd.Members), Recorded: int(s.Data.Members), HasSchedule: s.hasDefragmentationSchedule(),
	}}
	for _, name := range s.AllMembers() {
		found.Members = append(found.Members, s.describe(name))
	}
	for _, listed := range answers[first].members {
		i := slices.IndexFunc(found.Members, func(m repair.Member) bool { return slices.Equal(listed.PeerURLs, []string{s.PeerURL(m.Name)}) })
		if i < 0 {
			return live{}, fmt.Errorf("etcd lists the member %x at %v, which is none of its pods: remove it with etcdctl", listed.ID, listed.PeerURLs)
		}
		found.ids[i], found.Members[i].Role = listed.ID, roleOf(listed)
		if a := answers[i]; a.err == nil && a.status.GetHeader().GetClusterId() != answers[first].status.GetHeader().GetClusterId() {
			return live{}, fmt.Errorf("%s and %s are in different etcd clusters", found.Members[first].Name, found.Members[i].Name)
		}
		if a := answers[i]; a.err == nil && a.status.GetHeader().GetMemberId() == listed.ID {
			m := &found.Members[i]
			m.Serves, m.Leader = m.Role != repair.Added, a.status.Leader == listed.ID
			m.Size, m.InUse, m.Quota = a.status.DbSize, a.status.DbSizeInUse, a.status.DbSizeQuota
		}
	}
	return found, nil
}

// describe is what Kubernetes knows of a member.
func (s State) describe(name string) repair.Member {
	pod, claim := s.memberPod(name), s.memberClaim(name)
	record, recorded := s.records[hosted.ClaimName(name)]
	return repair.Member{
		Name: name, Pod: s.symptomOf(pod, claim), SharesNode: s.sharesNode(pod),
		HasData: recorded && !record.Lost, Deleting: claim != nil && !claim.DeletionTimestamp.IsZero(),
	}
}

func roleOf(member *etcdserverpb.Member) repair.Role {
	switch {
	case !member.IsLearner:
		return repair.Voter
	case member.Name == "":
		return repair.Added
	}
	return repair.Learner
}

// readDetails reads what costs more, and only if the answers call for it.
func (s *State) readDetails(ctx context.Context, answers []answer) error {
	var revisions []int64
	for _, a := range answers {
		if len(a.members) > 0 {
			revisions = append(revisions, a.status.GetHeader().GetRevision())
		}
	}
	s.live.revision = slices.Min(revisions)
	if slices.ContainsFunc(answers, func(a answer) bool { return len(a.members) > 0 && len(a.status.Errors) > 0 }) {
		if err := s.withVoter(-1, func(voter *etcdclient.Client) error { return s.live.readAlarms(ctx, voter) }); err != nil {
			return fmt.Errorf("reading etcd's alarms: %w", err)
		}
	}
	if s.live.NeedsHashes() {
		s.forEachMember(func(i int) { s.live.Members[i].Hash = s.hashOf(ctx, i) })
	}
	return nil
}

func (l *live) readAlarms(ctx context.Context, voter *etcdclient.Client) (err error) {
	l.alarms, err = voter.Alarms(ctx)
	for _, alarm := range l.alarms {
		l.NoSpace = l.NoSpace || alarm.Alarm == etcdserverpb.AlarmType_NOSPACE
		l.Corrupt = l.Corrupt || alarm.Alarm == etcdserverpb.AlarmType_CORRUPT
	}
	if l.NoSpace && !l.Corrupt {
		l.Compacted, err = voter.IsCompacted(ctx, l.revision)
	}
	return err
}

// hashOf is "" for a member that gives none. Under CORRUPT nothing is written, so the newest revisions must agree too.
func (s State) hashOf(ctx context.Context, ordinal int) (hash string) {
	if !s.live.Members[ordinal].Serves {
		return ""
	}
	revision := s.live.revision
	if s.live.Corrupt {
		revision = 0
	}
	_ = s.withMember(ordinal, func(member *etcdclient.Client) (err error) {
		hash, err = member.Hash(ctx, revision)
		return err
	})
	return hash
}

// withVoter connects to a voter that serves, the leader if it can, and not to the one of an ordinal.
func (s State) withVoter(except int, use func(*etcdclient.Client) error) error {
	voter := -1
	for i, m := range s.live.Members {
		if i != except && m.Role == repair.Voter && m.Serves && (voter < 0 || m.Leader) {
			voter = i
		}
	}
	if voter < 0 {
		return errors.New("no other member serves")
	}
	return s.withMember(voter, use)
}
