// Package watch keeps copies of VMs and tasks, as an informer does of objects, so that nothing polls vCenter.
package watch

import (
	"cmp"
	"slices"
	"sync"

	"github.com/vmware/govmomi/object"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

// Subscriber follows some objects. Wake, which must not block, is called when one of them changes.
type Subscriber struct{ Wake func() }

// Watcher keeps copies of the VMs and tasks that the subscribers of one session follow.
type Watcher struct {
	changed chan struct{} // tells the edit loop that a view lacks an object

	mu          sync.Mutex
	subscribers map[*Subscriber][]client.Ref
	objects     map[client.Ref]*watched
	dirty       map[client.Ref]bool // objects whose place in the views may have to change
	behind      bool                // vCenter's last answer left updates out

	maintenance   map[client.Ref]maintenanceTask // by the task
	hostsRevision int
}

// watched is one VM or task.
type watched struct {
	followers []*Subscriber
	views     [viewCount]membership
	vm        VM
	task      Task
	devices   object.VirtualDeviceList // only while the VM is off, since they would be most of a fleet's memory

	lost         bool // vCenter stopped reporting it; only a direct read can say why
	overdue      bool // it was asked for, and still unreported at the last check
	networkKnown bool
	networkStale bool // guest.net is wanted once
	hasAddresses bool // the follower has the addresses that it waited for
}

// membership tells what we asked of a view from what vCenter has reported, which lags behind.
type membership struct{ asked, reported bool }

func (o *watched) wantedIn(id viewID) bool {
	if id == networkView && (o.vm.Ref.Type != client.TypeVM || o.hasAddresses && !o.networkStale) {
		return false
	}
	return len(o.followers) > 0
}

// enters and leaves report whether a view has to be edited for the object.
func (o *watched) enters(id viewID) bool { return o.wantedIn(id) && !o.views[id].asked }
func (o *watched) leaves(id viewID) bool { return !o.wantedIn(id) && o.views[id].asked }

// Status is how far the watcher's copy of an object can be trusted.
type Status int

// The copy is not there yet, is up to date, or is no longer reported.
const (
	Pending Status = iota
	Current
	Lost
)

func (o *watched) status() Status {
	switch {
	case o.lost:
		return Lost
	case o.views[stateView].reported && (o.networkKnown || o.vm.Ref.Type != client.TypeVM):
		return Current
	default:
		return Pending
	}
}

func (o *watched) wake() {
	for _, subscriber := range o.followers {
		subscriber.Wake()
	}
}

// New returns a watcher with no subscribers.
func New() *Watcher {
	return &Watcher{
		changed:     make(chan struct{}, 1),
		subscribers: map[*Subscriber][]client.Ref{}, objects: map[client.Ref]*watched{}, dirty: map[client.Ref]bool{},
		maintenance: map[client.Ref]maintenanceTask{},
	}
}

// Follow registers a subscriber, and replaces the objects that it follows.
func (w *Watcher) Follow(subscriber *Subscriber, refs []client.Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.subscribers[subscriber]
	w.subscribers[subscriber] = refs
	for _, ref := range before {
		if !slices.Contains(refs, ref) {
			o := w.objects[ref]
			o.followers = slices.DeleteFunc(o.followers, func(s *Subscriber) bool { return s == subscriber })
			w.touch(ref)
		}
	}
	for _, ref := range refs {
		if !slices.Contains(before, ref) {
			o := w.object(ref)
			o.followers = append(o.followers, subscriber)
			w.touch(ref)
			if o.status() != Pending { // It was there already, so no update will announce it.
				subscriber.Wake()
			}
		}
	}
}

// Unsubscribe undoes Follow.
func (w *Watcher) Unsubscribe(subscriber *Subscriber) {
	w.Follow(subscriber, nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.subscribers, subscriber)
}

// Idle reports whether there is no subscriber.
func (w *Watcher) Idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.subscribers) == 0
}

// WakeAll wakes every subscriber.
func (w *Watcher) WakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for subscriber := range w.subscribers {
		subscriber.Wake()
	}
}

// Copy is what the watcher has of a VM or a task.
type Copy struct {
	VM     VM
	Task   Task
	Status Status
	// Devices are for reading only, and nil unless the VM is off.
	Devices object.VirtualDeviceList
}

// Get returns the copy of an object.
func (w *Watcher) Get(ref client.Ref) Copy {
	w.mu.Lock()
	defer w.mu.Unlock()
	o := cmp.Or(w.objects[ref], &watched{})
	return Copy{VM: o.vm, Task: o.task, Status: o.status(), Devices: o.devices}
}

// AwaitAddresses resumes or ends the close watch on a VM's guest.net.
func (w *Watcher) AwaitAddresses(ref client.Ref, await bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if o := w.objects[ref]; o != nil && o.hasAddresses == await {
		o.hasAddresses = !await
		w.touch(ref)
	}
}

// WatchAgain asks again for an object that was lost and has turned out to exist.
func (w *Watcher) WatchAgain(ref client.Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if o := w.objects[ref]; o != nil {
		o.views[stateView].asked, o.views[networkView].asked, o.networkStale = false, false, true
		w.touch(ref)
	}
}

// reset forgets all that the last collector reported, so that the next starts from nothing.
func (w *Watcher) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.behind = false
	clear(w.maintenance)
	w.hostsRevision++
	for ref, o := range w.objects {
		*o = watched{followers: o.followers, vm: VM{Ref: ref}}
		w.touch(ref)
	}
}

// object and touch need the lock held.
func (w *Watcher) object(ref client.Ref) *watched {
	if w.objects[ref] == nil {
		w.objects[ref] = &watched{vm: VM{Ref: ref}}
	}
	return w.objects[ref]
}

func (w *Watcher) touch(ref client.Ref) {
	w.dirty[ref] = true
	if o := w.object(ref); !o.enters(stateView) && !o.enters(networkView) {
		return
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}
