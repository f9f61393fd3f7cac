package vsphere

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
)

// locator finds a Tracker's VM, and keeps to it.
type locator struct {
	created   time.Time
	ref       client.Ref // zero while the VM has not been found
	hintTried bool
	// certain means that ref has been proved to be our VM, even if vCenter gives it a new instance UUID.
	certain bool
	// nameTaken means that a clone may have failed for a VM of its name, and searchedByMarker that no VM had the object's marker.
	nameTaken, searchedByMarker bool
	succeeded                   Operation
	// expected is the power state that our last task led to, until the watcher has caught up.
	expected watch.Power
	// noStrayClone is true once no clone of ours can be running unobserved.
	noStrayClone bool
	// earlierClones may include such a clone. It is nil until they have been listed.
	earlierClones []client.Ref
	// cloneLogin tells apart the login under which such a clone was started or last looked for. A restart of vCenter ends it.
	cloneLogin time.Time
	// interrupted means that vCenter may have restarted during the clone. From 8.0 U3 it then takes the clone up again, in its own time.
	interrupted bool
}

func (l *locator) recordSuccess(operation Operation, result client.Ref) {
	l.succeeded = operation
	switch operation {
	case Clone:
		l.ref, l.certain, l.noStrayClone = result, result != client.Ref{}, true
		l.interrupted = false
	case PowerOn:
		l.expected = watch.PoweredOn
	case PowerOff:
		l.expected = watch.PoweredOff
	case Destroy:
		l.ref, l.certain, l.noStrayClone = client.Ref{}, false, true
	default:
	}
}

// followedVM returns the VM that is already known by reference, or nil if there is none or it is not ours.
func (l *locator) followedVM(ctx context.Context, c *connection, id Identity) (*watch.VM, error) {
	if !l.hintTried && l.ref == (client.Ref{}) {
		l.ref = id.lastRef()
	}
	l.hintTried = true
	if l.ref == (client.Ref{}) {
		return nil, nil
	}
	vm, err := l.currentVM(ctx, c)
	if err != nil && !client.IsNotFound(err) {
		return nil, err
	}
	switch {
	case vm == nil:
	case vm.InstanceUUID == "" && vm.ConnectionState == watch.Connected:
		return nil, fmt.Errorf("vCenter has VM %s, but cannot read its configuration", vm.Ref.Value)
	case vm.InstanceUUID == "": // A broken VM has no UUIDs to check, and is only reported.
		return vm, nil
	case id.matches(vm) || l.certain && id.hasBIOSUUIDOf(vm):
		return l.ifOwned(ctx, c, id, vm)
	}
	l.ref, l.certain = client.Ref{}, false
	return nil, nil
}

// ifOwned holds the followed VM to the proof, on each reconcile: an operator may have handed it to another object.
func (l *locator) ifOwned(ctx context.Context, c *connection, id Identity, vm *watch.VM) (*watch.VM, error) {
	if id.refusal(vm) == nil && (!id.needsMetadata(vm) || l.certain && id.checkRivals(vm) == nil) {
		l.certain = true
		return vm, nil
	}
	// A refusal lets a deletion end, so it never rests on the watcher, which may lag.
	vm, _, err := c.readVM(ctx, l.ref, watch.LiveProperties...)
	if err == nil {
		err = c.prove(ctx, id, vm)
	}
	switch wasOurs := l.certain; {
	case err == nil:
		l.certain = true
		return vm, nil
	case IsNotOwned(err):
		l.ref, l.certain = client.Ref{}, false
		if !wasOurs {
			return nil, nil // It was only a hint, and a search may find the object's own.
		}
	}
	return nil, err
}

// currentVM takes the watcher's word, unless it has lost the VM or lags behind our own task.
func (l *locator) currentVM(ctx context.Context, c *connection) (*watch.VM, error) {
	watched := c.watcher.Get(l.ref)
	switch {
	case watched.Status == watch.Pending:
		return nil, ErrPending
	case watched.Status == watch.Current && (l.expected == "" || l.expected == watched.VM.Power):
		l.expected = ""
		return &watched.VM, nil
	}
	vm, _, err := c.readVM(ctx, l.ref, watch.LiveProperties...)
	if err != nil {
		return nil, err
	}
	if vm.Power == watched.VM.Power {
		l.expected = ""
	}
	if watched.Status == watch.Lost {
		c.watcher.WatchAgain(l.ref)
	}
	return vm, nil
}

// awaitEarlierClones returns a clone task that may be ours, while there is one. A VM that is
// still being created has no UUID to be found by, so a search proves nothing until then.
func (l *locator) awaitEarlierClones(ctx context.Context, c *connection, id Identity) (*Task, error) {
	if l.noStrayClone || id.Blank() && !id.Restored || id.BIOSUUID != "" || id.LibraryItem != "" {
		return nil, nil
	}
	if err := l.noteInterruption(ctx, c, id); err != nil {
		return nil, err
	}
	if l.earlierClones == nil {
		running, err := c.runningClones(ctx, id)
		if err != nil {
			return nil, err
		}
		l.earlierClones = running
	}
	l.earlierClones = slices.DeleteFunc(l.earlierClones, func(ref client.Ref) bool {
		watched := c.watcher.Get(ref)
		return watched.Status == watch.Lost || watch.Ended(watched.Task.State)
	})
	if len(l.earlierClones) > 0 {
		first := c.watcher.Get(l.earlierClones[0]).Task
		return &Task{
			Operation: Clone, ID: l.earlierClones[0].Value, Action: "letting the template's running clones end, since one may be this VM's",
			Queued: first.State == types.TaskInfoStateQueued, started: first.Queued,
		}, nil
	}
	l.noStrayClone, l.earlierClones = true, nil
	return nil, nil
}

// noteInterruption is for a clone whose outcome is unknown. A restart of vCenter shows in a new
// login or, to a manager that has restarted too, in that vCenter has forgotten the clone's task.
func (l *locator) noteInterruption(ctx context.Context, c *connection, id Identity) error {
	switch {
	case l.cloneLogin.IsZero() && id.Template != "" && isTaskID(id.LastTask):
		_, err := c.Read(ctx, client.Ref{Type: client.TypeTask, Value: id.LastTask}, client.PropTaskState)
		l.interrupted = client.IsNotFound(err) || client.IsFault[*types.NoPermission](err)
		if err != nil && !l.interrupted {
			return c.Failed("reading task "+id.LastTask, err)
		}
	case l.cloneLogin.IsZero() && id.Template != "" && id.Unreported:
		l.interrupted = true // The earlier manager stopped before it had reported its task, so a restart cannot be ruled out.
	case !l.cloneLogin.IsZero() && !l.cloneLogin.Equal(c.loggedInAt):
		l.interrupted, l.earlierClones = true, nil
	}
	l.cloneLogin = c.loggedInAt
	return nil
}

// LookAgain has the next observation list the template's clones anew.
func (l *locator) LookAgain() { l.noStrayClone = false }

// locate searches for the VM. It returns nil only on proof that there is none, and ErrPending on finding it.
func (l *locator) locate(ctx context.Context, c *connection, id Identity) error {
	vm, err := c.findRecorded(ctx, id)
	if vm == nil && err == nil {
		vm, err = l.findUnrecorded(ctx, c, id)
	}
	switch {
	case err != nil:
		return err
	case vm != nil:
		l.ref, l.certain, l.interrupted = vm.Ref, true, false
		return ErrPending
	case id.Blank() || l.succeeded == Destroy:
		return nil
	}
	if err := c.checkNoLookalike(ctx, id); err != nil {
		return err
	}
	return c.checkFolderVisible(ctx, id)
}

// findUnrecorded returns the object's VM if that has other UUIDs than the object knows, or else nil.
// An object that comes from a backup may be older than its VM, and have no UUID to find that by.
func (l *locator) findUnrecorded(ctx context.Context, c *connection, id Identity) (*watch.VM, error) {
	if id.BIOSUUID != "" || l.succeeded == Destroy || !l.nameTaken && (!id.Restored || l.searchedByMarker) {
		return nil, nil
	}
	refs, err := l.candidates(ctx, c, id)
	if err != nil {
		return nil, err
	}
	// A new object has none of CAPV's VMs, and no object has one that was made for its namesake in another management cluster.
	found, err := c.owned(ctx, id, refs, func(vm *watch.VM, lineage record.Lineage) bool {
		return (vm.Marker != "" || id.Restored) && id.Owner.Lineage.Admits(lineage)
	})
	switch {
	case err != nil && !IsNotOwned(err):
		return nil, err
	case len(found) > 1:
		return nil, ambiguous(found)
	case len(found) == 1:
		return found[0], nil
	}
	l.nameTaken, l.searchedByMarker = false, true
	return nil, nil
}

// candidates are the VM that has the object's name in its folder, and those that have its marker anywhere.
func (l *locator) candidates(ctx context.Context, c *connection, id Identity) ([]client.Ref, error) {
	refs, err := c.namesake(ctx, id)
	if err != nil || !id.Restored {
		return refs, err
	}
	marked, err := c.markedSince(ctx, l.created)
	for _, vm := range marked {
		if vm.Marker == id.Owner.Marker() && !vm.HalfDeployed && !slices.Contains(refs, vm.Ref) {
			refs = append(refs, vm.Ref)
		}
	}
	return refs, err
}
