package orphans

import (
	"context"
	"errors"
	"time"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// replicaStep changes a replica, after checks of its own.
type replicaStep func(*vsphere.ReadOnlySession, context.Context, *vsphere.Replica) error

func (r *Replica) check(ctx context.Context) error {
	if r.Status != Unused {
		return errors.New(r.Note)
	}
	return r.found.checkWith(ctx, r.found.judges())
}

func (f *foundReplica) checkWith(ctx context.Context, judges []*source) error {
	for _, judge := range judges {
		if err := judge.session.CheckReplica(ctx, f.Replica); err != nil {
			return err
		}
	}
	return nil
}

// deleteReplicas does as the manager does: it retires them, lets a clone that was just being asked for begin, and checks again.
func (s Search) deleteReplicas(ctx context.Context, report *Report) {
	if s.stepReplicas(ctx, report, (*vsphere.ReadOnlySession).RetireReplica, Deletable) == 0 {
		return
	}
	select {
	case <-time.After(s.ReplicaGracePeriod):
	case <-ctx.Done(): // The next step then fails.
	}
	s.stepReplicas(ctx, report, (*vsphere.ReadOnlySession).DestroyReplica, Deleted)
}

// stepReplicas takes a step with each deletable replica that no record names, and returns how often that worked.
func (s Search) stepReplicas(ctx context.Context, report *Report, step replicaStep, done Verdict) (worked int) {
	for i := range report.Replicas {
		if r := &report.Replicas[i]; r.Deletion.Verdict == Deletable {
			r.Deletion = deletionOf(done, Failed, nil, s.stepReplica(ctx, r.found, step))
			if r.Deletion.Verdict == done {
				worked++
			}
		}
	}
	return worked
}

// stepReplica acts with the last judge, which is the operator's account if there is one.
func (s Search) stepReplica(ctx context.Context, f *foundReplica, step replicaStep) error {
	holders, err := s.holders(ctx)
	if err != nil {
		return err
	}
	if holder := holders[f.Hold()]; holder != "" {
		return heldError(holder)
	}
	judges := f.judges()
	last := len(judges) - 1
	if err := f.checkWith(ctx, judges[:last]); err != nil {
		return err
	}
	return step(judges[last].session, ctx, f.Replica)
}
