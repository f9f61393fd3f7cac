package vcenter

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// UsedBytes is how much of each disk holds data, and so what a full clone copies of it.
const UsedBytes = 6 << 30

// Copied is what full clones have written to a datastore.
type Copied struct {
	Disks int
	Bytes int64
}

// Loss is a VM that was destroyed, or lost a snapshot, while others depended on it.
type Loss struct {
	Parent string
	// Method is the call that did it, and ByClient is false if that was the administrator's.
	Method   string
	ByClient bool
	// Children are its linked clones, and Cloning the clones of it whose tasks had not ended.
	Children, Cloning []string
}

// Clones knows which VM depends on which, and what was copied. Unlike vCenter it cannot be kept from seeing a child.
type Clones struct {
	guard

	// children has the names of each VM's linked clones, and parents is the way back.
	children map[moRef]map[moRef]string
	parents  map[moRef]moRef
	running  map[moRef][]string
	// making has the names that clones have taken for VMs that are not there yet.
	making sets.Set[place]
	copied map[string]Copied
	losses []Loss
}

type place struct {
	folder moRef
	name   string
}

func newClones() *Clones {
	return &Clones{
		children: map[moRef]map[moRef]string{}, parents: map[moRef]moRef{}, running: map[moRef][]string{},
		making: sets.New[place](), copied: map[string]Copied{},
	}
}

// Copied returns the totals so far, by datastore.
func (c *Clones) Copied() map[string]Copied {
	return lockedGet(c, func() map[string]Copied { return maps.Clone(c.copied) })
}

// Children lists the linked clones of a VM by name, even if that VM is gone.
func (c *Clones) Children(parent moRef) []string {
	return lockedGet(c, func() []string { return slices.Sorted(maps.Values(c.children[parent])) })
}

// Running lists the clones of a VM whose tasks have not ended.
func (c *Clones) Running(source moRef) []string {
	return lockedGet(c, func() []string { return slices.Clone(c.running[source]) })
}

// Losses lists every one so far.
func (c *Clones) Losses() []Loss {
	return lockedGet(c, func() []Loss { return slices.Clone(c.losses) })
}

func (c *Clones) begin(source moRef, name string) (end func()) {
	c.locked(func() { c.running[source] = append(c.running[source], name) })
	return func() {
		c.locked(func() {
			at := slices.Index(c.running[source], name)
			c.running[source] = slices.Delete(c.running[source], at, at+1)
		})
	}
}

// takeName reports whether no other clone has the name.
func (c *Clones) takeName(p place) (free bool) {
	c.locked(func() {
		free = !c.making.Has(p)
		c.making.Insert(p)
	})
	return free
}

func (c *Clones) releaseName(p place) { c.locked(func() { c.making.Delete(p) }) }

func (c *Clones) noteCopy(datastore string, disks int) {
	c.locked(func() {
		total := c.copied[datastore].Disks + disks
		c.copied[datastore] = Copied{Disks: total, Bytes: int64(total) * UsedBytes}
	})
}

func (c *Clones) noteChild(parent, child moRef, name string) {
	c.locked(func() {
		if c.children[parent] == nil {
			c.children[parent] = map[moRef]string{}
		}
		c.children[parent][child] = name
		c.parents[child] = parent
	})
}

func (c *Clones) forgetChild(child moRef) {
	c.locked(func() {
		delete(c.children[c.parents[child]], child)
		delete(c.parents, child)
	})
}

// noteLoss records it if anything depends on the VM.
func (c *Clones) noteLoss(parent moRef, loss Loss) {
	c.locked(func() {
		loss.Children = slices.Sorted(maps.Values(c.children[parent]))
		loss.Cloning = slices.Clone(c.running[parent])
		if len(loss.Children)+len(loss.Cloning) > 0 {
			c.losses = append(c.losses, loss)
		}
	})
}
