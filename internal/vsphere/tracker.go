package vsphere

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/metrics"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
)

// Operation is a kind of task that a Tracker starts.
type Operation string

// The operations of a VM's life.
const (
	Clone         Operation = "clone"
	TakeOwnership Operation = "claim"
	Upgrade       Operation = "upgrade"
	Configure     Operation = "configure"
	JoinGroup     Operation = "join group"
	// AwaitOtherTask follows someone else's task, whose result does not matter.
	AwaitOtherTask      Operation = "await turn"
	RemoveBootstrapData Operation = "scrub"
	PowerOn             Operation = "power on"
	PowerOff            Operation = "power off"
	Detach              Operation = "detach"
	Destroy             Operation = "destroy"
)

// Task is a task that has not ended.
type Task struct {
	Operation Operation
	ID        string
	// Action says what it does, such as "cloning /dc/vm/ubuntu into /dc/vm".
	Action string
	// LastFailure is why the attempt before this one failed, or "" for a first attempt.
	LastFailure string
	// Queued means that vCenter has not begun it yet.
	Queued bool
	// Detached has the files of the disks that a Detach leaves on their datastores, and Directory is the VM's own.
	Detached  []string
	Directory string

	started time.Time
	// vm is the one that it changes, which a clone does not know until it ends.
	vm     client.Ref
	change *openChange
}

// Started is when it was asked for, or the zero time if that is not known yet.
func (t *Task) Started() time.Time { return t.started }

func (t *Task) ref() client.Ref { return client.Ref{Type: client.TypeTask, Value: t.ID} }

func (t *Task) count(server, result string) {
	metrics.TaskSeconds.WithLabelValues(server, string(t.Operation), result).Observe(time.Since(t.started).Seconds())
}

func (t *Task) log(err error) { t.change.end(t.vm, t.ID, err) }

// TaskError is a task that vCenter ran, and that failed.
type TaskError struct{ task Task }

func (e *TaskError) Error() string { return e.task.Action + ": " + e.task.LastFailure }

// Operation is the kind of task that failed.
func (e *TaskError) Operation() Operation { return e.task.Operation }

// Refused reports whether vCenter answered a call with a fault. After any other error, the call may have taken effect.
func Refused(err error) bool { return client.FaultOf(err) != nil }

// Observation is the state of one VM. With no VM, no Task and no Deploy, the VM is proven absent.
type Observation struct {
	VM     *watch.VM
	Task   *Task
	Deploy DeployState
	// Succeeded is the last operation that this process saw through.
	Succeeded Operation
	// CloneInterrupted means that vCenter may have restarted during the clone, and may yet take it up again.
	CloneInterrupted bool
}

// Tracker follows one VM through the watcher, and runs one task on it at a time.
// All that it remembers can be found again, at the price of a few requests.
type Tracker struct {
	*Handle
	scheduler
	locator

	begun  bool
	task   *Task
	failed Task // the last task, if it failed
	deploy deployAttempt
	link   linker
	// cloned is what the last clone was asked for, until ClonedHardware takes it.
	cloned *clonedAs
	// attempts are where its clones and deploys were sent, and starts the hosts that its power-ons have named.
	attempts, starts inventory.Attempts
}

// NewTracker returns a tracker that knows nothing yet. wake is as for NewHandle.
func (p *Pool) NewTracker(wake func()) *Tracker {
	t := &Tracker{locator: locator{created: time.Now()}, attempts: inventory.Attempts{}, starts: inventory.Attempts{}}
	t.Handle = p.NewHandle(func() {
		t.wokenAt.CompareAndSwap(nil, new(time.Now()))
		wake()
	})
	t.scheduler = scheduler{handle: t.Handle, wakeOwner: wake}
	return t
}

// Release lets go of the permits and the session.
func (t *Tracker) Release() {
	if t.task != nil {
		t.task.log(client.ErrUnseen)
	}
	t.ReleasePermits()
	t.Handle.Release()
}

// Observe returns the state of the VM that id describes, which for a settled VM takes no request.
// It returns a *TaskError once, when a task has failed, with the VM if that is known. It returns an error that IsNotOwned in the place of someone else's VM.
func (t *Tracker) Observe(ctx context.Context, id Identity) (Observation, error) {
	c, err := t.connection()
	if err != nil {
		return Observation{}, err
	}
	defer t.follow()
	if since := t.wokenAt.Swap(nil); since != nil {
		metrics.WatcherLagSeconds.WithLabelValues(t.session.target.Server).Observe(time.Since(*since).Seconds())
	}
	if !t.begun {
		t.task = id.earlierTask()
	}
	t.begun = true
	taskErr, deployErr := t.concludeTask(c), t.deploy.conclude(t.session.target.Server)
	t.blameHost(ctx, c, taskErr)
	if deployErr != nil {
		c.names.Invalidate()
		t.nameTaken = true // The library has no fault that says so.
	}
	if err := errors.Join(taskErr, deployErr); err != nil {
		return Observation{VM: t.watchedVM(c)}, err
	}
	if t.deploy.result != nil {
		return Observation{Task: &t.deploy.task}, nil
	}
	seen := Observation{Task: t.task, Succeeded: t.succeeded}
	if t.task != nil {
		t.task.Queued = c.watcher.Get(t.task.ref()).Task.State == types.TaskInfoStateQueued
		seen.VM = t.watchedVM(c)
		return seen, nil
	}
	seen.VM, err = t.followedVM(ctx, c, id)
	if seen.VM != nil || err != nil {
		return seen, err
	}
	seen.Task, err = t.awaitEarlierClones(ctx, c, id)
	if seen.Task != nil || err != nil {
		return seen, err
	}
	err = t.locate(ctx, c, id)
	seen.CloneInterrupted = t.interrupted
	if err == nil && id.Deployment != nil {
		seen.Deploy, err = t.deploy.locate(ctx, c, id)
	}
	return seen, err
}

// watchedVM is nil unless the VM has been found, and vCenter has reported it.
func (t *Tracker) watchedVM(c *connection) *watch.VM {
	if watched := c.watcher.Get(t.ref); watched.Status == watch.Current {
		return &watched.VM
	}
	return nil
}

// AwaitAddresses starts or ends the close watch on what the guest reports. It is on for a VM that was just found.
func (t *Tracker) AwaitAddresses(await bool) { t.session.watcher.AwaitAddresses(t.ref, await) }

func (t *Tracker) follow() {
	refs := slices.Clone(t.earlierClones)
	if t.ref != (client.Ref{}) {
		refs = append(refs, t.ref)
	}
	if t.task != nil {
		refs = append(refs, t.task.ref())
	}
	t.session.watcher.Follow(&t.subscriber, refs)
}

// taskCall is a request that starts a task.
type taskCall func(context.Context, *connection) (*object.Task, error)

// start follows the task that a call begins, which is logged when it ends.
func (t *Tracker) start(ctx context.Context, operation Operation, action string, call taskCall) (*Task, error) {
	c, err := t.connection()
	if err != nil {
		return nil, err
	}
	vm := cmp.Or(t.ref, t.deploy.vm)
	if operation == Clone {
		t.cloneLogin, vm = c.loggedInAt, client.Ref{}
	}
	ctx, change := c.Begin(ctx, action)
	started, err := call(ctx, c)
	if err != nil {
		change.End(vm, "", err)
		return nil, c.Failed(action, err)
	}
	t.task = &Task{Operation: operation, ID: started.Reference().Value, Action: action, started: time.Now(), vm: vm}
	if operation != AwaitOtherTask {
		t.task.change = t.session.server.changes.add(change, vm, t.task.ID)
	}
	if t.failed.Operation == operation {
		t.task.LastFailure = t.failed.LastFailure
	}
	t.follow()
	return t.task, nil
}

// concludeTask clears a task that has ended or vanished. After one that vanished, only the VM can tell what happened.
func (t *Tracker) concludeTask(c *connection) error {
	if t.task == nil {
		return nil
	}
	watched := c.watcher.Get(t.task.ref())
	info := t.afterPlacement(c, watched.Task)
	if watched.Status != watch.Lost && !watch.Ended(info.State) {
		return nil
	}
	task, server := *t.task, t.session.target.Server
	t.task, t.failed = nil, Task{}
	if !watch.Ended(info.State) {
		t.cloned = nil
		task.count(server, "vanished")
		task.log(client.ErrUnseen)
		return nil
	}
	task.count(server, string(info.State))
	if info.State == types.TaskInfoStateSuccess || harmless(task.Operation, info.Fault.Fault) {
		if task.Operation != Clone || c.watcher.Get(info.Result).Status != watch.Pending {
			t.cloned = nil // A copy that the watcher has already may be of the VM half made.
		}
		t.recordSuccess(task.Operation, info.Result)
		task.vm = cmp.Or(task.vm, t.ref)
		task.log(nil)
		return nil
	}
	client.CountFault(server, info.Fault.Fault)
	if task.Operation == Clone {
		// The name may be taken by a clone of ours whose answer was lost.
		_, t.nameTaken = info.Fault.Fault.(*types.DuplicateName)
		t.noStrayClone = !t.nameTaken
		t.link.cloneFailed(info.Fault.Fault, info.Fault.LocalizedMessage)
		c.names.Invalidate()
	}
	task.LastFailure = client.Describe(info.Fault.Fault, info.Fault.LocalizedMessage)
	task.log(errors.New(task.LastFailure))
	t.failed = task
	return &TaskError{task}
}

// harmless reports whether a task's failure leaves the VM as the task was to leave it.
func harmless(operation Operation, fault types.BaseMethodFault) bool {
	if wrong, ok := fault.(*types.InvalidPowerState); ok {
		return operation == PowerOn && watch.Power(wrong.ExistingState) == watch.PoweredOn || operation == PowerOff && watch.Power(wrong.ExistingState) == watch.PoweredOff
	}
	return operation == AwaitOtherTask
}
