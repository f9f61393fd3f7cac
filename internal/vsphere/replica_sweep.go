package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

const (
	// retireTime lies between a replica's renaming and its last check. It outlasts any manager's read of the old name, and the clone call after that.
	retireTime = 5 * time.Minute
	// maxDoubts is how often a folder or a replica is tried in vain, a grace period apart, before it is forgotten.
	maxDoubts    = 24
	loginWait    = 30 * time.Second
	sweepsAtOnce = 4
)

// sweeper deletes the replicas that are no longer used. It keeps the account of each folder with replicas,
// since a cluster's Secret goes with the cluster, and so before the grace period ends.
type sweeper struct {
	folderNotes

	// folders belong to the goroutine that sweeps.
	folders map[ReplicaFolder]*sweptFolder
}

// sweptFolder is one account's replicas in one folder, by their holds.
type sweptFolder struct {
	ReplicaFolder

	target   Target
	replicas map[string]*sweptReplica
	// listings are the times at which it is to be searched for replicas.
	listings []time.Time
	// notBefore follows a sweep that failed.
	notBefore time.Time
	doubts    int
}

type sweptReplica struct {
	ref client.Ref
	// retired means that this process has seen it with its last name.
	retired bool
	// due is when vCenter is asked about it. It is zero while it is in use.
	due    time.Time
	doubts int
}

// Sweep is one look at the replicas.
type Sweep struct {
	Now   time.Time
	Grace time.Duration
	// Held reports whether any VSphereVM's record has a ReplicaHold.
	Held func(hold string) bool
}

// SweepReplicas takes the next step in deleting each replica that has been unused for the grace period. It
// makes no request while every replica is held. It is for one goroutine at a time.
func (p *Pool) SweepReplicas(ctx context.Context, sweep Sweep) {
	s := &p.sweeper
	p.resumeFolders()
	s.takeNotes(sweep)
	var group errgroup.Group
	group.SetLimit(sweepsAtOnce)
	for _, f := range s.folders {
		if f.schedule(sweep) {
			group.Go(func() error {
				f.conclude(ctx, sweep, f.sweep(ctx, p, sweep))
				return nil
			})
		}
	}
	_ = group.Wait() // Each folder has dealt with its own error.
	s.dropIdle(sweep)
}

// dropIdle drops the password of each folder that has nothing left to do. One that was given up on waits for another.
func (s *sweeper) dropIdle(sweep Sweep) {
	for key, f := range s.folders {
		if len(f.replicas)+len(f.listings) > 0 {
			continue
		}
		delete(s.folders, key)
		if failed := sweep.Now.Before(f.notBefore); !failed {
			s.swept(key)
		}
	}
}

func (s *sweeper) takeNotes(sweep Sweep) {
	for key, note := range s.take() {
		f := cmp.Or(s.folders[key], &sweptFolder{ReplicaFolder: key, replicas: map[string]*sweptReplica{}})
		s.folders[key], f.target, f.doubts = f, note.target, 0
		for hold := range note.used {
			if r := f.replicas[hold]; r != nil {
				r.due = time.Time{}
			} else {
				f.listings = []time.Time{sweep.Now, sweep.Now.Add(sweep.Grace)} // The second finds a copy that outlives its build.
			}
		}
	}
}

// schedule starts and stops the replicas' grace periods, and reports whether vCenter has to be asked.
func (f *sweptFolder) schedule(sweep Sweep) (due bool) {
	for hold, r := range f.replicas {
		switch {
		case sweep.Held(hold):
			r.due, r.doubts = time.Time{}, 0
		case r.due.IsZero() && r.retired:
			r.due = sweep.Now.Add(min(retireTime, sweep.Grace))
		case r.due.IsZero():
			r.due = sweep.Now.Add(sweep.Grace)
		}
		due = due || r.isDue(sweep)
	}
	return (due || f.listingIsDue(sweep)) && !sweep.Now.Before(f.notBefore)
}

func (r *sweptReplica) isDue(sweep Sweep) bool { return !r.due.IsZero() && !sweep.Now.Before(r.due) }

func (f *sweptFolder) listingIsDue(sweep Sweep) bool {
	return len(f.listings) > 0 && !sweep.Now.Before(f.listings[0])
}

// conclude gives up at once on a password that no longer works, so that it locks no account.
func (f *sweptFolder) conclude(ctx context.Context, sweep Sweep, err error) {
	if err == nil {
		f.doubts = 0
		return
	}
	f.doubts, f.notBefore = f.doubts+1, sweep.Now.Add(sweep.Grace)
	givesUp := f.doubts >= maxDoubts || errors.Is(err, ErrLoginRefused)
	if givesUp {
		// Those in use are swept once their machines have gone, by when the account may work again.
		maps.DeleteFunc(f.replicas, func(hold string, _ *sweptReplica) bool { return !sweep.Held(hold) })
		f.listings, f.doubts = nil, 0
	}
	f.logKept(ctx, err.Error(), !givesUp)
}

func (f *sweptFolder) sweep(ctx context.Context, p *Pool, sweep Sweep) error {
	c, release, err := p.borrow(ctx, f.target)
	defer release()
	if err != nil {
		return err
	}
	for hold, r := range f.replicas {
		if !r.isDue(sweep) {
			continue
		}
		if err := f.collect(ctx, c, sweep, hold); err != nil {
			f.keep(ctx, sweep, hold, err.Error())
		}
	}
	if !f.listingIsDue(sweep) {
		return nil
	}
	err = f.list(ctx, c)
	f.schedule(sweep)
	return err
}

// borrow waits for a session.
func (p *Pool) borrow(ctx context.Context, target Target) (c *connection, release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, loginWait)
	defer cancel()
	woken := newSignal()
	h := p.NewHandle(woken.send)
	for err = h.Connect(target); errors.Is(err, ErrPending) && ctx.Err() == nil; err = h.Connect(target) {
		select {
		case <-woken:
		case <-ctx.Done():
		}
	}
	if err == nil {
		c, err = h.connection()
	}
	return c, h.Release, err
}

func (f *sweptFolder) list(ctx context.Context, c *connection) error {
	vms, err := c.Retrieve(ctx, client.Through(client.Ref{Type: client.TypeFolder, Value: f.Folder}, "childEntity"), onlyNames)
	if err != nil && !client.IsNotFound(err) {
		return c.Failed("listing the VMs of "+f.Folder, err)
	}
	replicas, err := c.replicasAmong(ctx, vms)
	if err != nil {
		return err
	}
	for _, r := range lists.Filter(replicas, f.owns) {
		hold := record.RetiredName(r.Name, r.Ref.Value)
		f.replicas[hold] = cmp.Or(f.replicas[hold], &sweptReplica{ref: r.Ref})
	}
	f.listings = f.listings[1:]
	return nil
}

func (f *sweptFolder) owns(r *Replica) bool {
	return r != nil && r.Marker.Account == f.Account
}

// collect retires a replica that vCenter shows to be unused, or destroys one that has been retired for a while and still is.
func (f *sweptFolder) collect(ctx context.Context, c *connection, sweep Sweep, hold string) error {
	swept := f.replicas[hold]
	r, err := c.readReplica(ctx, swept.ref)
	if err != nil {
		return err
	}
	if !f.owns(r) {
		delete(f.replicas, hold)
		return nil
	}
	use, err := c.useOf(ctx, r)
	switch {
	case err != nil:
		return err
	case !use.Unused():
		f.keep(ctx, sweep, hold, fmt.Sprintf("replica %s %s", r.Name, use))
		return nil
	case sweep.Held(hold):
		return nil
	case r.Retired && swept.retired:
		if err := c.await(ctx, "destroying replica "+r.Name, r.Ref, c.vm(r.Ref).Destroy); err != nil {
			return err
		}
		delete(f.replicas, hold)
		return nil
	case !r.Retired:
		err = c.await(ctx, "retiring replica "+r.Name, r.Ref, func(ctx context.Context) (*object.Task, error) { return c.vm(r.Ref).Rename(ctx, hold) })
	}
	if err == nil {
		swept.retired, swept.due = true, time.Time{}
	}
	return err
}

// keep is for a replica that something else than this manager's machines uses, or may use, or that vCenter has failed on. Another manager deletes it after its own machines.
func (f *sweptFolder) keep(ctx context.Context, sweep Sweep, hold, why string) {
	swept := f.replicas[hold]
	swept.due, swept.doubts = sweep.Now.Add(sweep.Grace), swept.doubts+1
	if swept.doubts >= maxDoubts {
		delete(f.replicas, hold)
	}
	f.logKept(ctx, why, swept.doubts < maxDoubts)
}

func (f *sweptFolder) logKept(ctx context.Context, why string, triesAgain bool) {
	klog.FromContext(ctx).Info("Keeping replicas that no machine holds", "target", f.target.String(), "folder", f.Folder, "cause", why, "triesAgain", triesAgain)
}

// String ends a sentence about the replica.
func (u ReplicaUse) String() string {
	var reasons []string
	if len(u.Children) > 0 {
		reasons = append(reasons, "has the linked clones "+lists.Abbreviate(u.Children, 5))
	}
	if len(u.Clones) > 0 {
		reasons = append(reasons, "is being cloned by "+lists.Abbreviate(u.Clones, 5))
	}
	if u.Doubt != "" {
		reasons = append(reasons, "may be in use: "+u.Doubt)
	}
	return cmp.Or(strings.Join(reasons, ", and "), "is unused")
}

// signal wakes one goroutine, and never blocks its sender.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
