package vsphere

import (
	"context"
	"errors"
	"fmt"

	"github.com/vmware/govmomi/object"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

// Hold is what the record of each VSphereVM that needs the replica has. It is the same once the replica is retired.
func (r *Replica) Hold() string { return record.RetiredName(r.Name, r.Ref.Value) }

// Made reports whether a replica is this account's. Only that account links to it, so no other is sure to see its children.
func (s *ReadOnlySession) Made(r *Replica) bool {
	return r.Marker.Account == accountOf(s.session.target).username
}

// CheckReplica fails unless vCenter shows this account that nothing depends on a replica, and that nothing is at work on it.
func (s *ReadOnlySession) CheckReplica(ctx context.Context, listed *Replica) error {
	_, err := s.c.idleReplica(ctx, listed)
	return err
}

// RetireReplica renames an unused replica as a manager would, after which none starts a clone of it.
func (s *ReadOnlySession) RetireReplica(ctx context.Context, listed *Replica) error {
	r, err := s.c.idleReplica(ctx, listed)
	if err != nil || r == nil || r.Retired {
		return err
	}
	return s.c.await(ctx, "retiring replica "+r.Name, r.Ref, func(ctx context.Context) (*object.Task, error) { return s.c.vm(r.Ref).Rename(ctx, r.Hold()) })
}

// DestroyReplica destroys a replica that is retired and still unused. One that a manager has destroyed meanwhile counts as done.
func (s *ReadOnlySession) DestroyReplica(ctx context.Context, listed *Replica) error {
	r, err := s.c.idleReplica(ctx, listed)
	switch {
	case err != nil || r == nil:
		return err
	case !r.Retired:
		return errors.New("someone has given it its name back")
	}
	return s.c.await(ctx, "destroying replica "+r.Name, r.Ref, s.c.vm(r.Ref).Destroy)
}

// idleReplica reads a replica anew. It returns nil for one that is gone.
func (c *connection) idleReplica(ctx context.Context, listed *Replica) (*Replica, error) {
	props, err := c.Read(ctx, listed.Ref, replicaProperties...)
	if client.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, c.Failed("reading replica "+listed.Name, err)
	}
	r := replicaOf(listed.Ref, props)
	if r == nil {
		return nil, errors.New("someone has renamed, moved or changed it")
	}
	running, err := c.runningTasks(ctx, r.Ref, "")
	if err != nil {
		return nil, err
	}
	if len(running) > 0 {
		return nil, fmt.Errorf("%s is at work on it", running[0].Value)
	}
	use, err := c.useOf(ctx, r)
	if err == nil && !use.Unused() {
		err = fmt.Errorf("it %s", use)
	}
	return r, err
}
