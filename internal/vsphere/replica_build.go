package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inspect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
)

const (
	// replicaSlots is the number of names that one key's replicas may have. A broken replica keeps its name while it has children.
	replicaSlots = 3
	// maxBuildSteps is far more than a build takes, unless someone keeps undoing it.
	maxBuildSteps = 20
	// strangerWait is how long a build waits for others' clones of its source, while nothing shows that one of them is its copy.
	strangerWait = 10 * time.Minute
)

// errBuildStopped means that the session has ended, or that no machine waits any more. The next build goes on from there.
var errBuildStopped = errors.New("the work on the replica was stopped")

// cannotLinkError is a cause for a full clone that holds for every machine that needs a replica.
type cannotLinkError struct{ why string }

func (e *cannotLinkError) Error() string { return e.why }

// builder finds or makes one replica, in a goroutine. It keeps nothing that vCenter does not show,
// and the replica's name is the lock: between restarts and managers, vCenter lets one copy have it.
type builder struct {
	*replicaBuild

	handle   *Handle
	c        *connection
	woken    signal
	priority Priority
	// shunned are the replicas that a clone has shown to be broken, and taken the names that vCenter has refused.
	shunned sets.Set[client.Ref]
	taken   sets.Set[string]
	// copyMayRun means that one of the source's running clones may be the copy, from an earlier build or another manager.
	copyMayRun bool
	// lookedAgain means that the clones were listed after a slot was seen in progress.
	lookedAgain bool
}

// build takes the steps that the replica lacks, and returns it whole.
func (b *builder) build(ctx context.Context) (*foundReplica, error) {
	if err := b.c.checkUnchanged(ctx, b.plan.Template, nil); err != nil {
		return nil, err
	}
	permitted := sync.OnceValue(func() error { return b.checkPrivileges(ctx) })
	for range maxBuildSteps {
		// The clones are listed first, so that one which ends meanwhile is found in its slot.
		strangers, err := b.strangers(ctx)
		if err != nil {
			return nil, err
		}
		found, err := b.survey(ctx)
		if err != nil {
			return nil, err
		}
		if found.whole != nil {
			return b.read(ctx, found.whole)
		}
		if err := permitted(); err != nil {
			return nil, err
		}
		if err := b.step(ctx, found, strangers); err != nil {
			return nil, err
		}
	}
	return nil, &cannotLinkError{"someone keeps changing its replica in " + b.plan.FolderPath}
}

func (b *builder) step(ctx context.Context, found slots, strangers []client.Ref) error {
	b.copyMayRun = false
	switch {
	case len(strangers) > 0:
		return b.awaitStrangers(strangers, found.inProgress || len(b.taken) > 0)
	case found.unfinished != nil:
		return b.finish(ctx, found.unfinished)
	case found.inProgress && !b.lookedAgain:
		b.lookedAgain, b.copyMayRun = true, true // Another manager's copy may have begun since the clones were listed.
		return nil
	case found.free != "":
		return b.copy(ctx, found.free)
	}
	b.startersOwn = len(b.shunned) > 0
	return &cannotLinkError{fmt.Sprintf("in %s, every name that its replica may have is in use: %s", b.plan.FolderPath, strings.Join(found.unusable, "; "))}
}

// checkPrivileges spares a copy that could then not be finished, cloned or deleted.
func (b *builder) checkPrivileges(ctx context.Context) error {
	lacking, err := b.c.Lacks(ctx, lists.Map(inspect.ReplicaPrivileges, func(id string) client.Permission { return client.Permission{Privilege: id, On: b.plan.Folder} }))
	if err != nil || len(lacking) == 0 {
		return b.c.Failed("asking whether the account may make a replica", err)
	}
	ids := lists.Map(lacking, func(p client.Permission) string { return p.Privilege })
	return &cannotLinkError{fmt.Sprintf("the account lacks %s on %s, to keep a replica there", strings.Join(ids, ", "), b.plan.FolderPath)}
}

// slots is what has the names that a replica may have.
type slots struct {
	// whole is the newest, since an older one was passed over for a reason.
	whole, unfinished *Replica
	free              string
	// inProgress means that a VM there may still be being copied.
	inProgress bool
	unusable   []string
}

func (b *builder) survey(ctx context.Context) (found slots, _ error) {
	for slot := replicaSlots; slot > 0; slot-- {
		name := b.plan.Name(slot)
		refs, err := b.c.FindVM(ctx, b.plan.Folder, name)
		if err != nil {
			return found, b.c.names.InvalidateOn(b.c.Failed("looking for replica "+name, err))
		}
		if len(refs) == 0 && !b.taken.Has(name) {
			found.free = name
			continue
		}
		var r *Replica
		if len(refs) > 0 {
			r, err = b.c.readReplica(ctx, refs[0])
		}
		if err != nil {
			return found, err
		}
		found.add(name, r, b.flaw(r))
	}
	return found, nil
}

func (s *slots) add(name string, r *Replica, flaw string) {
	s.inProgress = s.inProgress || r == nil || !r.Whole
	switch {
	case flaw != "":
		s.unusable = append(s.unusable, name+" "+flaw)
	case !r.Whole:
		s.unfinished = r
	case s.whole == nil || r.Marker.Created.After(s.whole.Marker.Created):
		s.whole = r
	}
}

// flaw ends a sentence that says why what has a slot's name is of no use, or is "".
func (b *builder) flaw(r *Replica) string {
	switch {
	case r == nil || r.Marker.Key != b.plan.Marker.Key:
		return "is not a replica, or cannot be read"
	case r.Broken != "":
		return r.Broken
	case r.Retired:
		return "is being deleted"
	case b.shunned.Has(r.Ref):
		return "could not be cloned"
	case !b.plan.Fits(r.devices):
		return "has been moved or resized"
	case r.template && !r.Whole:
		return "has lost its snapshot"
	}
	return ""
}

func (b *builder) read(ctx context.Context, r *Replica) (*foundReplica, error) {
	props, err := b.c.Read(ctx, r.snapshot, inventory.SourceProperties...)
	if err != nil {
		return nil, b.c.Failed("reading the snapshot of replica "+r.Name, err)
	}
	source := inventory.SourceOf(props)
	return &foundReplica{r, &vmspec.Template{Ref: r.Ref, Name: r.Name, Path: b.plan.Template.Path, Current: source, Snapshot: &r.snapshot, AtSnapshot: source}}, nil
}

// strangers lists the source's running clones that this process does not follow, if one of them may be the copy.
func (b *builder) strangers(ctx context.Context) ([]client.Ref, error) {
	if !b.copyMayRun {
		return nil, nil
	}
	running, err := b.c.runningTasks(ctx, b.plan.Template.Ref, cloneTask)
	return slices.DeleteFunc(running, b.handle.session.server.changes.has), err
}

func (b *builder) awaitStrangers(tasks []client.Ref, copyBegun bool) error {
	giveUp := time.Now().Add(strangerWait)
	defer time.AfterFunc(strangerWait, b.woken.send).Stop()
	return b.follow(tasks, func(task client.Ref) bool {
		// A clone of this process may have been listed before its call was answered.
		return b.handle.session.server.changes.has(task) || !copyBegun && !time.Now().Before(giveUp)
	})
}

func (b *builder) copy(ctx context.Context, name string) error {
	server := b.handle.session.server
	permit := server.clones.join(b.priority, b.woken.send)
	defer permit.leave()
	if err := b.await(func() bool { return permit.hasPermit() || !b.wanted() }); err != nil {
		return err
	}
	action := fmt.Sprintf("copying %s to replica %s/%s", b.plan.Template.Path, b.plan.FolderPath, name)
	err := b.run(ctx, action, client.Ref{}, func(ctx context.Context) (*object.Task, error) {
		server.reserved.Reserve(b.plan)
		return b.c.vm(b.plan.Template.Ref).Clone(ctx, object.NewFolder(b.c.VIM, b.plan.Folder), name, b.plan.CloneSpec(time.Now()))
	})
	switch {
	case client.IsFault[*types.DuplicateName](err):
		b.taken.Insert(name)
		b.copyMayRun = true
		return nil
	case errors.Is(err, client.ErrUnseen):
		b.copyMayRun = true
		return nil
	case err != nil:
		b.c.names.Invalidate()
		// A full datastore would fail each waiting machine's copy in turn.
		b.copyFailed, b.startersOwn = true, !client.IsFault[*types.NoDiskSpace](err)
	}
	return err
}

// finish takes the next step with a copy. It becomes a template last, which nobody can start or reconfigure by mistake.
func (b *builder) finish(ctx context.Context, r *Replica) error {
	running, err := b.c.runningTasks(ctx, r.Ref, "")
	switch {
	case err != nil:
		return err
	case len(running) > 0:
		return b.follow(running, func(client.Ref) bool { return false })
	case r.snapshot == client.Ref{}:
		err := b.run(ctx, "taking a snapshot of replica "+r.Name, r.Ref, func(ctx context.Context) (*object.Task, error) {
			return b.c.vm(r.Ref).CreateSnapshot(ctx, record.ReplicaSnapshot, "Linked clones depend on this snapshot.", false, false)
		})
		if errors.Is(err, client.ErrUnseen) {
			return nil
		}
		return err
	case !b.wanted():
		return errBuildStopped
	}
	action := "marking replica " + r.Name + " as a template"
	return b.c.Failed(action, b.c.Change(ctx, action, r.Ref, b.c.vm(r.Ref).MarkAsTemplate))
}

// run starts a task, and follows it through the watcher. It returns client.ErrUnseen if the task vanishes.
func (b *builder) run(ctx context.Context, action string, vm client.Ref, start func(context.Context) (*object.Task, error)) (err error) {
	if !b.wanted() {
		return errBuildStopped
	}
	ctx, change := b.c.Begin(ctx, action)
	started, err := start(ctx)
	if err != nil {
		change.End(vm, "", err)
		return b.c.Failed(action, err)
	}
	task := started.Reference()
	open := b.handle.session.server.changes.add(change, vm, task.Value)
	if err := b.follow([]client.Ref{task}, func(client.Ref) bool { return false }); err != nil {
		open.end(vm, task.Value, client.ErrUnseen)
		return err
	}
	switch info := b.c.watcher.Get(task).Task; {
	case !watch.Ended(info.State):
		err = client.ErrUnseen
	case info.State != types.TaskInfoStateSuccess:
		err = b.c.Failed(action, asError(info.Fault))
	default:
		vm = cmp.Or(vm, info.Result)
	}
	open.end(vm, task.Value, err)
	return err
}

// follow waits until each task has ended, has vanished or can be skipped.
func (b *builder) follow(tasks []client.Ref, skip func(client.Ref) bool) error {
	b.c.watcher.Follow(&b.handle.subscriber, tasks)
	return b.await(func() bool {
		return !slices.ContainsFunc(tasks, func(task client.Ref) bool {
			watched := b.c.watcher.Get(task)
			return watched.Status != watch.Lost && !watch.Ended(watched.Task.State) && !skip(task)
		})
	})
}

// await ends with the connection, whose end wakes every handle.
func (b *builder) await(done func() bool) error {
	for !done() {
		if c, _ := b.handle.connection(); c != b.c {
			return errBuildStopped
		}
		<-b.woken
	}
	return nil
}
