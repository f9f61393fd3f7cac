package etcd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted/etcdclient"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted/repair"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// No watch shows what happens within etcd, so it is asked again this soon after an action, and during a wait.
const afterAction, duringWait = time.Second, 5 * time.Second

// Heal takes one step towards an etcd that has the spec's members, and room to write. It comes after Probe and SyncVolumes.
// It does nothing during a restore, which makes a new etcd.
func Heal(ctx *objects.Context, s State, ca *corev1.Secret, recorder events.EventRecorder) (State, error) {
	switch {
	case s.restoring():
		return s, nil
	case !s.Data.Served():
		return foundAgain(ctx, s, ca)
	case s.live.err != nil && s.HasQuorum():
		return s, outcome.Wait(infrav1.EtcdUnreachableReason, "the manager cannot check or repair etcd, whose pods are ready: %s", s.live.err).WithRetry(duringWait)
	}
	step := repair.Next(s.live.Cluster)
	if step.Action == repair.None {
		return s, s.waitOf(step)
	}
	if step.Reason == infrav1.ChangingMembersReason {
		if err := checkAdmitsLearners(ctx, s, step); err != nil {
			return s, err
		}
	}
	s.healing = true
	s, err := take(ctx, s, ca, step)
	if err != nil {
		return s, err
	}
	ctrl.LoggerFrom(ctx).Info("Changed etcd", "change", step.Message)
	recorder.Eventf(ctx.Object, nil, corev1.EventTypeNormal, infrav1.EtcdChangedReason, "Repair", "%s", step.Message)
	if step.Reason == "" {
		return s, nil
	}
	return s, outcome.Wait(step.Reason, "%s", step.Message).WithRetry(afterAction)
}

// checkAdmitsLearners holds a change back while new pods would come from a template with a fixed list of members.
func checkAdmitsLearners(ctx *objects.Context, s State, step repair.Step) error {
	set := &appsv1.StatefulSet{}
	if err := ctx.Get(s.Name(hosted.Etcd), set); client.IgnoreNotFound(err) != nil {
		return err
	}
	if !hosted.AdmitsLearners(set) {
		return outcome.Wait(step.Reason, "waiting for the update of StatefulSet %s before %s", s.Name(hosted.Etcd), step.Message).WithRetry(duringWait)
	}
	return nil
}

// waitOf adds what the awaited member's pod shows.
func (s State) waitOf(step repair.Step) error {
	if step.Reason == "" {
		return nil
	}
	if pod := s.memberPod(s.AllMembers()[step.Ordinal]); step.Reason == infrav1.ChangingMembersReason && pod != nil && !isEmpty(pod) {
		step.Message += ", and its Pod " + hosted.WhyNotReady(pod)
	}
	return outcome.Wait(step.Reason, "%s", step.Message).WithRetry(duringWait)
}

func take(ctx *objects.Context, s State, ca *corev1.Secret, step repair.Step) (State, error) {
	member := s.AllMembers()[step.Ordinal]
	switch step.Action {
	case repair.RecordData:
		return recordData(ctx, s, ca, step.Ordinal)
	case repair.DropOrdinals:
		return dropOrdinals(ctx, s, ca, step.Ordinal)
	case repair.DeleteClaim:
		return s, deleteClaims(ctx, s, member)
	case repair.DeletePod:
		// Its ID was removed, so it can do no harm even if it still runs on a node that is cut off.
		pod := s.memberPod(member)
		return s, client.IgnoreNotFound(ctx.Live.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}, client.GracePeriodSeconds(0)))
	case repair.Defragment:
		if err := s.withMember(step.Ordinal, func(m *etcdclient.Client) error { return m.Defragment(ctx) }); err != nil {
			return s, fmt.Errorf("%s: %w", step.Message, err)
		}
		return s, nil
	}
	except := -1
	if step.Action == repair.Remove {
		except = step.Ordinal
	}
	// etcd refuses a change for some seconds after the last, and a promotion until the learner has caught up.
	if err := s.withVoter(except, func(voter *etcdclient.Client) error { return s.send(ctx, voter, step) }); err != nil {
		return s, outcome.Wait(step.Reason, "%s: %s", step.Message, err).WithRetry(afterAction)
	}
	return s, nil
}

func (s State) send(ctx *objects.Context, voter *etcdclient.Client, step repair.Step) error {
	switch id := s.live.ids[step.Ordinal]; step.Action {
	case repair.MoveLeader:
		return voter.MoveLeader(ctx, id)
	case repair.Remove:
		return voter.Remove(ctx, id)
	case repair.AddLearner:
		return voter.AddLearner(ctx, s.PeerURL(s.AllMembers()[step.Ordinal]))
	case repair.Promote:
		return voter.Promote(ctx, id)
	case repair.Compact:
		return voter.Compact(ctx, s.live.revision)
	case repair.DisarmNoSpace:
		return s.disarm(ctx, voter, etcdserverpb.AlarmType_NOSPACE)
	case repair.DisarmCorrupt:
		return s.disarm(ctx, voter, etcdserverpb.AlarmType_CORRUPT)
	}
	return fmt.Errorf("action %d is no call to etcd", step.Action)
}

func (s State) disarm(ctx *objects.Context, voter *etcdclient.Client, kind etcdserverpb.AlarmType) error {
	for _, alarm := range s.live.alarms {
		if alarm.Alarm != kind {
			continue
		}
		if err := voter.Disarm(ctx, alarm); err != nil {
			return err
		}
	}
	return nil
}

func recordData(ctx *objects.Context, s State, ca *corev1.Secret, ordinal int) (State, error) {
	data := s.Data
	data.Members = max(data.Members, int32(ordinal)+1) //nolint:gosec // It is below five.
	next := s
	next.records = maps.Clone(s.records)
	next.records[hosted.ClaimName(s.AllMembers()[ordinal])] = data
	return writeRecords(ctx, next, ca, data)
}

// dropOrdinals deletes the claims last, so a crash leaves one too many at worst.
func dropOrdinals(ctx *objects.Context, s State, ca *corev1.Secret, from int) (State, error) {
	data, dropped := s.Data, s.Members(s.Data.Members)[from:]
	data.Members = int32(from) //nolint:gosec // It is below five.
	s, err := writeRecords(ctx, s, ca, data)
	if err != nil {
		return s, err
	}
	if err := deleteClaims(ctx, s, dropped...); err != nil {
		return s, err
	}
	return readRecords(ctx, s)
}

func deleteClaims(ctx *objects.Context, s State, members ...string) (err error) {
	for _, claim := range s.claims {
		if slices.ContainsFunc(members, func(member string) bool { return hosted.ClaimName(member) == claim.Name }) {
			err = errors.Join(err, ctx.Delete(claim))
		}
	}
	return err
}
