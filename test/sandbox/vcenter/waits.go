package vcenter

import (
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

// pageSize is the most object updates in one answer.
const pageSize = 100

// waits answers WaitForUpdatesEx in place of the simulator, whose answer resends
// everything when a view changes, never reports a leave, and can deadlock.
type waits struct {
	standIn

	closed <-chan struct{}

	mu        sync.Mutex
	tick      uint64
	changedAt map[moRef]uint64
	hostOf    map[moRef]moRef // of the VMs that have not changed since
	changed   chan struct{}   // closed, and replaced, on each change
	ended     map[string]bool
	clients   map[*simulator.PropertyCollector]*waiter
}

// waiter is what one collector's client has been sent.
type waiter struct {
	busy     sync.Mutex
	canceled atomic.Bool
	version  int
	// sent is by filter, and then by object.
	sent map[moRef]map[moRef]*sentObject
	pass uint64
}

type sentObject struct {
	// at is the tick of its values, and pass the last in which the filter selected it.
	at, pass uint64
	values   map[string]types.AnyType
}

func newWaits(registry *simulator.Registry, closed <-chan struct{}) *waits {
	w := &waits{
		closed: closed, changed: make(chan struct{}),
		changedAt: map[moRef]uint64{}, hostOf: map[moRef]moRef{}, ended: map[string]bool{}, clients: map[*simulator.PropertyCollector]*waiter{},
	}
	registry.AddHandler(w)
	return w
}

func (w *waits) PutObject(_ *simulator.Context, o mo.Reference) { w.touch(o.Reference()) }

// RemoveObject is told before the object is gone, so it waits for that.
func (w *waits) RemoveObject(ctx *simulator.Context, ref moRef) {
	go func() {
		for ctx.Map.Get(ref) != nil {
			time.Sleep(time.Millisecond)
		}
		w.touch(ref)
	}()
}

func (w *waits) UpdateObject(_ *simulator.Context, o mo.Reference, _ []types.PropertyChange) {
	w.touch(o.Reference())
}

func (w *waits) touch(ref moRef) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tick++
	w.changedAt[ref] = w.tick
	delete(w.hostOf, ref)
	close(w.changed)
	w.changed = make(chan struct{})
}

func (w *waits) endSessions(keys ...string) {
	w.mu.Lock()
	for _, key := range keys {
		w.ended[key] = true
	}
	w.mu.Unlock()
	w.touch(moRef{})
}

func (w *waits) waiter(ctx *simulator.Context, ref moRef) (*simulator.PropertyCollector, *waiter) {
	collector, ok := ctx.Session.Get(ref).(*simulator.PropertyCollector)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !ok || w.ended[ctx.Session.Key] {
		return nil, nil
	}
	if w.clients[collector] == nil {
		w.clients[collector] = &waiter{}
	}
	return collector, w.clients[collector]
}

func (w *waits) CancelWaitForUpdates(ctx *simulator.Context, req *types.CancelWaitForUpdates) soap.HasFault {
	if _, client := w.waiter(ctx, req.This); client != nil {
		client.canceled.Store(true)
		w.touch(req.This)
	}
	return &methods.CancelWaitForUpdatesBody{Res: &types.CancelWaitForUpdatesResponse{}}
}

func (w *waits) WaitForUpdatesEx(ctx *simulator.Context, req *types.WaitForUpdatesEx) soap.HasFault {
	set, fault := w.wait(ctx, req)
	if fault != nil {
		return &methods.WaitForUpdatesExBody{Fault_: simulator.Fault("", fault)}
	}
	return &methods.WaitForUpdatesExBody{Res: &types.WaitForUpdatesExResponse{Returnval: set}}
}

func (w *waits) wait(ctx *simulator.Context, req *types.WaitForUpdatesEx) (*types.UpdateSet, types.BaseMethodFault) {
	_, client := w.waiter(ctx, req.This)
	if client == nil {
		return nil, &types.ManagedObjectNotFound{Obj: req.This}
	}
	if !client.busy.TryLock() {
		return nil, &types.ConcurrentAccess{}
	}
	defer client.busy.Unlock()
	client.canceled.Store(false)
	if req.Version == "" {
		client.sent = map[moRef]map[moRef]*sentObject{}
	} else if req.Version != strconv.Itoa(client.version) {
		return nil, &types.InvalidCollectorVersion{}
	}
	var timeout <-chan time.Time
	if req.Options != nil && req.Options.MaxWaitSeconds != nil {
		timeout = time.After(time.Duration(*req.Options.MaxWaitSeconds) * time.Second)
	}
	return w.awaitChanges(ctx, req.This, timeout)
}

func (w *waits) awaitChanges(ctx *simulator.Context, ref moRef, timeout <-chan time.Time) (*types.UpdateSet, types.BaseMethodFault) {
	for {
		w.mu.Lock()
		changed := w.changed
		w.mu.Unlock()
		collector, client := w.waiter(ctx, ref)
		if client == nil || client.canceled.Load() {
			return nil, &types.RequestCanceled{}
		}
		started := time.Now()
		if set := w.changes(ctx, collector, client); len(set.FilterSet) > 0 {
			client.version++
			set.Version = strconv.Itoa(client.version)
			return set, nil
		}
		took := time.Since(started)
		select {
		case <-changed:
			time.Sleep(max(5*time.Millisecond, min(2*took, 100*time.Millisecond))) // Changes come in bursts, and a fleet takes time to look through.
		case <-timeout:
			return nil, nil
		case <-w.closed:
			return nil, &types.RequestCanceled{}
		}
	}
}

func (w *waits) changes(ctx *simulator.Context, collector *simulator.PropertyCollector, client *waiter) *types.UpdateSet {
	var filters []moRef
	ctx.WithLock(collector, func() { filters = slices.Clone(collector.Filter) })
	set, room := &types.UpdateSet{}, pageSize
	for _, ref := range filters {
		if filter, ok := ctx.Session.Get(ref).(*simulator.PropertyFilter); ok {
			if updates := w.filterChanges(ctx, filter, client, room); len(updates) > 0 {
				set.FilterSet = append(set.FilterSet, types.PropertyFilterUpdate{Filter: ref, ObjectSet: updates})
				room -= len(updates)
			}
		}
	}
	set.Truncated = new(room <= 0)
	return set
}

func (w *waits) filterChanges(ctx *simulator.Context, filter *simulator.PropertyFilter, client *waiter, room int) (updates []types.ObjectUpdate) {
	if client.sent[filter.Self] == nil {
		client.sent[filter.Self] = map[moRef]*sentObject{}
	}
	sent := client.sent[filter.Self]
	client.pass++
	for _, ref := range w.membersOf(ctx, filter.Spec) {
		if len(updates) < room {
			updates = append(updates, w.objectChange(ctx, filter, sent, ref)...)
		}
		if object := sent[ref]; object != nil {
			object.pass = client.pass
		}
	}
	for ref, object := range sent {
		if object.pass != client.pass {
			delete(sent, ref)
			updates = append(updates, types.ObjectUpdate{Kind: types.ObjectUpdateKindLeave, Obj: ref})
		}
	}
	return updates
}

// objectChange returns the one update that an object needs, or none.
func (w *waits) objectChange(ctx *simulator.Context, filter *simulator.PropertyFilter, sent map[moRef]*sentObject, ref moRef) []types.ObjectUpdate {
	before, known := ptr.Deref(sent[ref], sentObject{}), sent[ref] != nil
	w.mu.Lock()
	now, untouched := w.tick, w.changedAt[ref] <= before.at
	w.mu.Unlock()
	if known && untouched {
		return nil
	}
	contents := collect(ctx, []types.ObjectSpec{{Obj: ref}}, filter.Spec.PropSet)
	if len(contents) == 0 {
		return nil
	}
	values := map[string]types.AnyType{}
	for name := range before.values {
		values[name] = nil
	}
	for _, p := range contents[0].PropSet {
		values[p.Name] = p.Val
	}
	sent[ref] = &sentObject{at: now, values: values}
	update := types.ObjectUpdate{Kind: types.ObjectUpdateKindEnter, Obj: ref}
	for name, value := range values {
		if !reflect.DeepEqual(value, before.values[name]) {
			update.ChangeSet = append(update.ChangeSet, types.PropertyChange{Name: name, Op: types.PropertyChangeOpAssign, Val: value})
		}
	}
	if known {
		update.Kind = types.ObjectUpdateKindModify
		if len(update.ChangeSet) == 0 {
			return nil
		}
	}
	return []types.ObjectUpdate{update}
}

func collect(ctx *simulator.Context, objects []types.ObjectSpec, properties []types.PropertySpec) []types.ObjectContent {
	answer := (&simulator.PropertyCollector{}).RetrievePropertiesEx(ctx, &types.RetrievePropertiesEx{
		SpecSet: []types.PropertyFilterSpec{{ObjectSet: objects, PropSet: properties, ReportMissingObjectsInResults: new(true)}},
	})
	if body, ok := answer.(*methods.RetrievePropertiesExBody); ok && body.Res != nil {
		return body.Res.Returnval.Objects
	}
	return nil
}
