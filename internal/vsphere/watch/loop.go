package watch

import (
	"context"
	"reflect"
	"time"

	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/utils/ptr"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

const (
	// Each loop may run in a short burst, so one machine is quick, and then at a pace that makes a fleet share requests.
	loopInterval = 200 * time.Millisecond
	loopBurst    = 10
	// networkRefresh finds the address changes that guest.ipAddress does not show, such as a second NIC's.
	networkRefresh = 5 * time.Minute
	// tidyInterval is how often objects are taken out of a view that has gained none, and unreported ones are looked for.
	tidyInterval = 3 * time.Second
)

// Run keeps the copies current until ctx ends or vCenter fails, and returns how long that was. It calls ready once the watch is set up.
func (w *Watcher) Run(ctx context.Context, vim *vim25.Client, ready func()) (time.Duration, error) {
	c := &collector{vim: vim}
	defer c.destroy(ctx)
	if err := c.create(ctx); err != nil {
		return 0, client.Explain("starting to watch VMs", err)
	}
	w.reset()
	ready()
	since := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.receiveUpdates(ctx, c) })
	group.Go(func() error { return w.sendEdits(ctx, c) })
	err := group.Wait()
	return time.Since(since), client.Explain("watching VMs", err)
}

func (w *Watcher) receiveUpdates(ctx context.Context, c *collector) error {
	pace := rate.NewLimiter(rate.Every(loopInterval), loopBurst)
	for {
		set, err := c.wait(ctx)
		if err != nil {
			return err
		}
		w.applyAll(c, set)
		if !ptr.Deref(set.Truncated, false) {
			if err := pace.Wait(ctx); err != nil {
				return err
			}
		}
	}
}

// applyAll holds the lock throughout, so that nobody sees one view's half of a change.
func (w *Watcher) applyAll(c *collector, set types.UpdateSet) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.behind = ptr.Deref(set.Truncated, false)
	for _, filter := range set.FilterSet {
		id, ofView := c.filters[filter.Filter]
		for _, update := range filter.ObjectSet {
			if ofView {
				w.apply(id, update)
			} else {
				w.applyToHosts(filter.Filter, update)
			}
		}
	}
}

// apply takes in one update, and wakes the object's followers if it is news to them.
func (w *Watcher) apply(id viewID, update types.ObjectUpdate) {
	o := w.object(update.Obj)
	before := *o
	o.take(id, update)
	changed := o.vm.PrimaryIP != before.vm.PrimaryIP || o.vm.Power != before.vm.Power || !reflect.DeepEqual(o.vm.Adapters, before.vm.Adapters)
	if changed && o.vm.Power == PoweredOn { // Nobody reads the addresses of a VM that is off.
		o.refreshNetwork()
	}
	if len(o.followers) == 0 || o.wantedIn(networkView) != o.views[networkView].asked {
		w.touch(update.Obj)
	}
	if o.status() != Pending && (o.status() != before.status() || o.task.State != before.task.State || !o.vm.sameAs(before.vm)) {
		o.wake()
	}
}

func (o *watched) take(id viewID, update types.ObjectUpdate) {
	present := update.Kind != types.ObjectUpdateKindLeave
	o.views[id].reported = present
	if id == stateView {
		o.lost = !present || len(update.MissingSet) > 0
	} else if present {
		o.networkKnown, o.networkStale = true, false
	}
	if present && len(o.followers) == 0 {
		o.views[id].asked = true // Whatever we last asked for, it is in the view and must come out.
	}
	if update.Kind == types.ObjectUpdateKindEnter {
		// An enter may leave unset properties out, and the object may have been here before.
		for _, spec := range viewProperties[id] {
			for _, name := range spec.PathSet {
				o.set(name, nil)
			}
		}
	}
	for _, change := range update.ChangeSet {
		o.set(change.Name, change.Val)
	}
	if o.vm.Power != PoweredOff {
		o.devices = nil
	}
}

func (o *watched) set(name string, value types.AnyType) {
	o.vm.set(name, value)
	o.task.set(name, value)
	if name == client.PropDevices {
		o.devices = client.As[types.ArrayOfVirtualDevice](value).VirtualDevice
	}
}

func (o *watched) refreshNetwork() {
	if view := o.views[networkView]; !view.asked || !view.reported {
		o.networkStale = true
	}
}

func (w *Watcher) sendEdits(ctx context.Context, c *collector) error {
	pace := rate.NewLimiter(rate.Every(loopInterval), loopBurst)
	refresh, check := time.Tick(networkRefresh), time.Tick(tidyInterval)
	for {
		tidy := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-refresh:
			w.refreshNetworks()
			if err := w.refreshHosts(ctx, c); err != nil {
				return err
			}
		case <-check:
			w.askAgainForOverdue()
			tidy = true
		case <-w.changed:
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		add, remove := w.takeEdits(tidy)
		for id := range viewCount {
			unresolved, err := c.edit(ctx, id, add[id], remove[id])
			if err != nil {
				return err
			}
			w.markLost(unresolved)
		}
	}
}

func (w *Watcher) refreshNetworks() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for ref, o := range w.objects {
		o.refreshNetwork()
		w.dirty[ref] = true
	}
}

// askAgainForOverdue finds an object that was deleted just after it was added:
// vCenter reports neither an enter nor a leave of it, but refuses to add it again.
func (w *Watcher) askAgainForOverdue() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.behind {
		return // After a login, most of a large fleet is unreported for a while.
	}
	for ref, o := range w.objects {
		view := &o.views[stateView]
		unreported := view.asked && !view.reported && !o.lost
		if unreported && o.overdue {
			view.asked, w.dirty[ref] = false, true
		}
		o.overdue = unreported
	}
}

// takeEdits returns what each view lacks and has too much of, and counts it as asked for.
// Nobody waits for a removal, so unless tidy is set, that waits to share the request of an addition.
func (w *Watcher) takeEdits(tidy bool) (add, remove [viewCount][]client.Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id := range viewCount {
		add[id] = w.takeAdditions(id)
		if tidy || len(add[id]) > 0 {
			remove[id] = w.takeRemovals(id)
		}
	}
	for ref := range w.dirty {
		o := w.object(ref)
		if !o.leaves(stateView) && !o.leaves(networkView) {
			delete(w.dirty, ref)
		}
		// It is kept until vCenter reports it gone: were it added back first, no new enter would come.
		if len(o.followers) == 0 && o.views == [viewCount]membership{} {
			delete(w.objects, ref)
		}
	}
	return add, remove
}

func (w *Watcher) takeAdditions(id viewID) (refs []client.Ref) {
	for ref := range w.dirty {
		if o := w.object(ref); o.enters(id) {
			o.views[id].asked = true
			refs = append(refs, ref)
		}
	}
	return refs
}

func (w *Watcher) takeRemovals(id viewID) (refs []client.Ref) {
	for ref := range w.dirty {
		if o := w.object(ref); o.leaves(id) {
			o.views[id].asked = false
			if o.views[id].reported || !o.lost { // A deleted object leaves by itself.
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

func (w *Watcher) markLost(refs []client.Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ref := range refs {
		if o := w.objects[ref]; o != nil && !o.lost {
			o.lost = true
			o.wake()
		}
	}
}
