package vcenter

import (
	"time"

	"github.com/vmware/govmomi/vim25/types"
)

// A host has 16 units for provisioning. A clone takes some on its source's host and on its own.
const (
	hostUnits       = 16
	linkedUnits     = 1
	fullUnitsPerEnd = 2

	// turnBytes is what one copy writes before the datastore's others have their turn.
	turnBytes = 64 << 20
)

// Cost says how long clients' tasks take. With the zero Cost they take no time, and hosts run any number of clones.
type Cost struct {
	// Tasks has the time of each method's task, such as CloneVM_Task. A full clone takes its copy's time more.
	Tasks map[string]time.Duration
	// BytesPerSecond is the rate that the copies to one datastore share.
	BytesPerSecond int64
	// Speedup is how many times faster than that the clock runs.
	Speedup int
}

// Scaled returns the real time that stands for a time of the model.
func (c Cost) Scaled(d time.Duration) time.Duration { return d / time.Duration(max(c.Speedup, 1)) }

// costs makes tasks wait for hosts and datastores.
type costs struct {
	guard

	cost   Cost
	closed <-chan struct{}
	// taken has each host's units that are in use, and waiting the clones that found too few, oldest first.
	taken   map[moRef]int
	waiting []*admission
	// busyUntil is when each datastore will have written what it has been given.
	busyUntil map[string]time.Time
}

type admission struct {
	units    map[moRef]int
	admitted chan struct{}
}

// cloneJob is what the time of a clone depends on. A linked one copies no disks.
type cloneJob struct {
	source, target moRef
	datastore      string
	linked         bool
	disks          int
}

func (j cloneJob) units() map[moRef]int {
	if j.linked {
		return map[moRef]int{j.source: linkedUnits, j.target: linkedUnits}
	}
	units := map[moRef]int{j.source: fullUnitsPerEnd}
	units[j.target] += fullUnitsPerEnd
	return units
}

func newCosts(closed <-chan struct{}) *costs {
	return &costs{closed: closed, taken: map[moRef]int{}, busyUntil: map[string]time.Time{}}
}

// SetCost applies to the tasks that start from now on.
func (v *VCenter) SetCost(cost Cost) { v.costs.locked(func() { v.costs.cost = cost }) }

func (c *costs) current() Cost { return lockedGet(c, func() Cost { return c.cost }) }

// payTask takes the fixed time of a method's task.
func (c *costs) payTask(method string) {
	cost := c.current()
	c.sleep(cost.Scaled(cost.Tasks[method]))
}

// payClone waits for the hosts' units, and holds them for the clone's time. It reports each change of the task's state.
func (c *costs) payClone(job cloneJob, report func(types.TaskInfoState)) {
	cost := c.current()
	if cost.BytesPerSecond == 0 {
		return
	}
	a := &admission{units: job.units(), admitted: make(chan struct{})}
	c.locked(func() {
		c.waiting = append(c.waiting, a)
		c.admit()
	})
	select {
	case <-a.admitted:
	default:
		report(types.TaskInfoStateQueued)
		<-a.admitted
		report(types.TaskInfoStateRunning)
	}
	c.payTask(cloneMethod)
	c.write(cost, job.datastore, int64(job.disks)*UsedBytes)
	c.locked(func() {
		c.take(a, -1)
		c.admit()
	})
}

// admit starts each waiting clone for which its hosts have room.
func (c *costs) admit() {
	var left []*admission
	for _, a := range c.waiting {
		if c.fits(a) {
			c.take(a, 1)
			close(a.admitted)
		} else {
			left = append(left, a)
		}
	}
	c.waiting = left
}

func (c *costs) fits(a *admission) bool {
	for host, units := range a.units {
		if c.taken[host]+units > hostUnits {
			return false
		}
	}
	return true
}

func (c *costs) take(a *admission, sign int) {
	for host, units := range a.units {
		c.taken[host] += sign * units
	}
}

// write books its turns by the datastore's own timetable, so that a late wake-up does not lower the rate.
func (c *costs) write(cost Cost, datastore string, bytes int64) {
	turn := cost.Scaled(turnBytes * time.Second / time.Duration(cost.BytesPerSecond))
	at := time.Now()
	for ; bytes > 0; bytes -= turnBytes {
		c.locked(func() {
			if busy := c.busyUntil[datastore]; busy.After(at) {
				at = busy
			}
			at = at.Add(turn)
			c.busyUntil[datastore] = at
		})
		c.sleep(time.Until(at))
	}
}

func (c *costs) sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-c.closed:
	}
}
