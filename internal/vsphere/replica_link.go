package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

// maxLinkFailures is how often vCenter may refuse a machine its replica or its linked clone before it tries a full clone.
const maxLinkFailures = 3

// ErrReplicaStale means that a template or its replica is not as it was last read. A new plan a second later knows better.
var ErrReplicaStale = errors.New("the template or its replica has changed, and is being read again")

// ReplicaPendingError means that the replica is being looked for or made. The tracker's owner is woken when that ends.
type ReplicaPendingError struct{ build *replicaBuild }

func (e *ReplicaPendingError) Error() string {
	return fmt.Sprintf("waiting for the replica of %s in %s, which is copied once for all machines on its datastore; work on it began at %s",
		e.build.plan.Template.Path, e.build.plan.FolderPath, e.build.began.UTC().Format(time.RFC3339))
}

// ReplicaError is why a replica was not made.
type ReplicaError struct{ error }

// linker is what a Tracker keeps for a machine with fastClone. Failures count for that machine alone, since its own spec may cause them.
type linker struct {
	awaited *replicaBuild
	// planned has the replica of the last plan, or is nil if that was a full clone. source is the template that it must still be a copy of, or nil.
	planned *replicaBuild
	source  *vmspec.Template
	// fault is that of the last linked clone, until the next plan has judged it.
	fault       types.BaseMethodFault
	shunned     sets.Set[client.Ref]
	failures    int
	lastFailure string
	// notedIn is the session whose account the sweeper has for the machine's replica.
	notedIn *session
}

// cloneFailed takes the fault of any clone.
func (l *linker) cloneFailed(fault types.BaseMethodFault, message string) {
	switch {
	case fault == nil:
	case l.planned == nil:
		l.failures = 0 // A full clone does no better, so linking was not the cause.
	default:
		l.fault, l.failures, l.lastFailure = fault, l.failures+1, client.Describe(fault, message)
	}
}

// ReleasePermits also stops waiting for a replica, so that none is made for a machine that is paused or gone.
func (t *Tracker) ReleasePermits() {
	t.link.awaited.leave(t)
	t.link.awaited = nil
	t.scheduler.ReleasePermits()
}

// AwaitReplica returns a *ReplicaPendingError for as long as the last plan's would be repeated.
func (t *Tracker) AwaitReplica() error {
	if b := t.link.awaited; b != nil && b.running() {
		return &ReplicaPendingError{b}
	}
	return nil
}

// planFastClone returns the plan of a linked clone of a replica, or else that of a full clone with the cause.
func (t *Tracker) planFastClone(ctx context.Context, c *connection, spec infrav1.VSphereVMSpec, p inventory.Placement, name string) (*vmspec.Plan, error) {
	plan, err := t.planLinked(ctx, c, spec, p, name)
	obstacle, cannotLink := errors.AsType[*cannotLinkError](err)
	if !cannotLink {
		return plan, err
	}
	plan, err = c.names.Plan(ctx, spec, p, name, t.attempts)
	if err == nil {
		plan.NotLinked = obstacle.why
	}
	return plan, err
}

func (t *Tracker) planLinked(ctx context.Context, c *connection, spec infrav1.VSphereVMSpec, p inventory.Placement, name string) (*vmspec.Plan, error) {
	if err := t.judgeLastClone(ctx, c); err != nil {
		return nil, err
	}
	waitedFor, err := t.concludeBuild()
	if err != nil {
		return nil, err
	}
	if err := t.checkLinkable(ctx, c, spec, p); err != nil {
		return nil, err
	}
	table := &t.session.server.replicas
	linking := inventory.Linking{Account: accountOf(t.session.target).username, Known: table.knows}
	t.link.source = p.Template
	if waitedFor != nil {
		// Like a full clone, the machine gets the template as it was when the copy began. So it never waits for one copy after another.
		p.Template, linking.Datastore, t.link.source = waitedFor.plan.Template, waitedFor.plan.Datastore, nil
	}
	wanted, err := c.names.PlaceLinked(ctx, spec, p, name, t.attempts, linking)
	if err != nil {
		return nil, err
	}
	b := table.join(ctx, t, wanted)
	if b.running() {
		t.link.awaited = b
		return nil, &ReplicaPendingError{b}
	}
	if b.err != nil {
		t.link.awaited = b
		_, err := t.concludeBuild()
		return nil, cmp.Or(err, ErrReplicaStale)
	}
	t.link.planned = b
	return vmspec.NewLinkedPlan(spec, wanted.Placement, b.found.source)
}

func (t *Tracker) checkLinkable(ctx context.Context, c *connection, spec infrav1.VSphereVMSpec, p inventory.Placement) error {
	if t.link.failures >= maxLinkFailures {
		return &cannotLinkError{fmt.Sprintf("%d attempts have failed, the last with %s", t.link.failures, t.link.lastFailure)}
	}
	obstacle, err := c.names.LinkObstacle(ctx, spec.VirtualMachineCloneSpec, p)
	if obstacle != "" {
		return &cannotLinkError{obstacle}
	}
	return err
}

// judgeLastClone shuns a replica if a clone has failed on its files, or while its host is down.
func (t *Tracker) judgeLastClone(ctx context.Context, c *connection) error {
	l := &t.link
	if l.fault != nil && l.planned != nil {
		hostDown, err := c.names.HostObstacle(ctx, l.planned.found.host)
		if err != nil && !Refused(err) {
			return err
		}
		if hostDown != "" || blames(l.fault, l.planned.found.Name) {
			l.shunned = sets.New(l.planned.found.Ref).Union(l.shunned)
		}
	}
	l.fault, l.planned = nil, nil
	return nil
}

// blames leaves out the faults that a machine's own spec can cause, and a full datastore. A replica's files are named after it.
func blames(fault types.BaseMethodFault, replica string) bool {
	switch fault := fault.(type) {
	case *types.FileNotFound:
		return strings.Contains(fault.File, replica)
	case *types.CannotAccessFile:
		return strings.Contains(fault.File, replica)
	case types.BaseInvalidFormat:
		return true
	default:
		return false
	}
}

// concludeBuild returns the build that the machine has waited for, if that has a replica. With neither a build nor an error, it is to start anew.
func (t *Tracker) concludeBuild() (*replicaBuild, error) {
	if err := t.AwaitReplica(); err != nil {
		return nil, err
	}
	b := t.link.awaited
	t.link.awaited = nil
	if b == nil || b.err == nil {
		return b, nil
	}
	_, obstacle := errors.AsType[*cannotLinkError](b.err)
	switch {
	case errors.Is(b.err, errBuildStopped), errors.Is(b.err, ErrPending), b.startersOwn && b.starter != t:
		return nil, nil
	case obstacle, errors.Is(b.err, ErrReplicaStale):
		return nil, b.err
	case b.copyFailed:
		t.attempts[inventory.Attempt{Datastore: ptr.Deref(b.plan.Datastore, client.Ref{}).Value, Host: ptr.Deref(b.plan.Host, client.Ref{}).Value}]++
	}
	if Refused(b.err) {
		t.link.failures, t.link.lastFailure = t.link.failures+1, b.err.Error()
	}
	return nil, &ReplicaError{b.err}
}

// checkReplica is the last request before a linked clone. A replica is renamed long before it is deleted, so one that passes outlasts the call.
func (t *Tracker) checkReplica(ctx context.Context) error {
	b := t.link.planned
	if b == nil {
		return nil
	}
	c, err := t.connection()
	if err != nil {
		return err
	}
	err = c.checkUnchanged(ctx, t.link.source, b.found.Replica)
	if errors.Is(err, ErrReplicaStale) {
		b.forget()
	}
	if err == nil {
		t.pool.sweeper.note(t.session.target, b.found.Marker.Folder, record.RetiredName(b.found.Name, b.found.Ref.Value))
	}
	return err
}

// checkUnchanged reads a template and a replica, either of which may be nil, in one request.
func (c *connection) checkUnchanged(ctx context.Context, source *vmspec.Template, replica *Replica) error {
	var where []types.ObjectSpec
	if source != nil {
		where = append(where, types.ObjectSpec{Obj: source.Ref})
	}
	if replica != nil {
		where = append(where, types.ObjectSpec{Obj: replica.Ref})
	}
	paths := sets.List(sets.New(slices.Concat(inventory.VersionProperties, replicaProperties)...))
	vms, err := c.Retrieve(ctx, where, types.PropertySpec{Type: client.TypeVM, PathSet: paths})
	if err != nil && !client.IsNotFound(err) && !client.IsFault[*types.NoPermission](err) {
		return c.Failed("reading the template and its replica", err)
	}
	changed := func(vm types.ObjectContent) bool {
		if source != nil && vm.Obj == source.Ref {
			return inventory.VersionOf(vm.PropSet) != source.Version
		}
		return !replica.sameAs(replicaOf(vm.Obj, vm.PropSet))
	}
	if err != nil || len(vms) != len(where) || slices.ContainsFunc(vms, changed) {
		c.names.Invalidate()
		return ErrReplicaStale
	}
	return nil
}

func (r *Replica) sameAs(now *Replica) bool {
	return now != nil && now.Whole && now.Broken == "" && now.Name == r.Name && now.snapshot == r.snapshot && vmspec.ChainFiles(now.devices).Equal(vmspec.ChainFiles(r.devices))
}

// NoteReplica lets the sweeper delete, with this session's account, the replica that a record names once no machine needs it. It makes no request.
func (t *Tracker) NoteReplica(stored record.Record) {
	if stored.Replica != "" && t.link.notedIn != t.session {
		t.link.notedIn = t.session
		t.pool.sweeper.note(t.session.target, stored.Folder, stored.ReplicaHold())
	}
}
