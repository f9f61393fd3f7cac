package vsphere

import (
	"slices"
	"sync"
)

// watcher mirrors the VMs and tasks that a session's leases follow, as an informer mirrors an API server.
type watcher struct {
	nudge chan struct{} // tells the edit loop that dirty is not empty

	mu      sync.Mutex
	leases  map[*Lease][]moRef
	objects map[moRef]*watched
	dirty   map[moRef]bool // objects whose place in the views may have to change
}

// watched is one VM or task.
type watched struct {
	followers []*Lease
	views     [viewCount]membership
	vm        VM
	task      taskInfo

	lost         bool // vCenter stopped reporting it; only a direct read can say why
	overdue      bool // it was asked for, and still unreported at the last check
	networkKnown bool
	networkStale bool // guest.net is wanted once
	addressesSet bool // the follower has the addresses that it waited for
}

// membership tells what we asked of a view from what vCenter has reported, which lags behind.
type membership struct{ asked, reported bool }

func (o *watched) wantedIn(id viewID) bool {
	if id == networkView && (o.vm.ref.Type != typeVM || o.addressesSet && !o.networkStale) {
		return false
	}
	return len(o.followers) > 0
}

// knowledge is how far the watcher's copy of an object can be trusted.
type knowledge int

const (
	pending knowledge = iota
	current
	lost
)

func (o *watched) knowledge() knowledge {
	switch {
	case o == nil:
		return pending
	case o.lost:
		return lost
	case o.views[stateView].reported && (o.networkKnown || o.vm.ref.Type != typeVM):
		return current
	default:
		return pending
	}
}

func (o *watched) wake() {
	for _, lease := range o.followers {
		lease.wake()
	}
}

func newWatcher() *watcher {
	return &watcher{
		nudge:  make(chan struct{}, 1),
		leases: map[*Lease][]moRef{}, objects: map[moRef]*watched{}, dirty: map[moRef]bool{},
	}
}

// follow registers a lease, and replaces the objects that it follows.
func (w *watcher) follow(lease *Lease, refs []moRef) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.leases[lease]
	w.leases[lease] = refs
	for _, ref := range before {
		if !slices.Contains(refs, ref) {
			o := w.objects[ref]
			o.followers = slices.DeleteFunc(o.followers, func(l *Lease) bool { return l == lease })
			w.touch(ref)
		}
	}
	for _, ref := range refs {
		if !slices.Contains(before, ref) {
			o := w.object(ref)
			o.followers = append(o.followers, lease)
			w.touch(ref)
			if o.knowledge() != pending { // It was there already, so no update will announce it.
				lease.wake()
			}
		}
	}
}

func (w *watcher) forget(lease *Lease) {
	w.follow(lease, nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.leases, lease)
}

func (w *watcher) idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.leases) == 0
}

func (w *watcher) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for lease := range w.leases {
		lease.wake()
	}
}

func (w *watcher) vm(ref moRef) (VM, knowledge) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if o := w.objects[ref]; o != nil {
		return o.vm, o.knowledge()
	}
	return VM{}, pending
}

func (w *watcher) task(ref moRef) (taskInfo, knowledge) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if o := w.objects[ref]; o != nil {
		return o.task, o.knowledge()
	}
	return taskInfo{}, pending
}

// setAddressesSet ends or resumes the close watch on a VM's guest.net.
func (w *watcher) setAddressesSet(ref moRef, set bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if o := w.objects[ref]; o != nil && o.addressesSet != set {
		o.addressesSet = set
		w.touch(ref)
	}
}

// regain asks again for an object that was lost and has turned out to exist.
func (w *watcher) regain(ref moRef) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if o := w.objects[ref]; o != nil {
		o.views[stateView].asked, o.views[networkView].asked, o.networkStale = false, false, true
		w.touch(ref)
	}
}

// reset forgets all that the last collector reported, so that the next starts from nothing.
func (w *watcher) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for ref, o := range w.objects {
		*o = watched{followers: o.followers, vm: VM{ref: ref}}
		w.touch(ref)
	}
}

// object and touch need the lock held.
func (w *watcher) object(ref moRef) *watched {
	if w.objects[ref] == nil {
		w.objects[ref] = &watched{vm: VM{ref: ref}}
	}
	return w.objects[ref]
}

func (w *watcher) touch(ref moRef) {
	w.dirty[ref] = true
	select {
	case w.nudge <- struct{}{}:
	default:
	}
}
