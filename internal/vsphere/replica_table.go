package vsphere

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

const (
	// foundLife is how long a build's replica is remembered. It is read again before each clone, so this only bounds the table.
	foundLife = time.Hour
	// obstacleLife is how long the cause of a full clone is, so that a fleet shares one check of its privileges.
	obstacleLife = 10 * time.Second
)

// replicaTable has the last build of each of a server's replicas, by key, so that any number of machines share one.
type replicaTable struct {
	mu     sync.Mutex
	builds map[string]*replicaBuild
}

// foundReplica is a whole replica, and what a clone needs to know of it.
type foundReplica struct {
	*Replica

	source *vmspec.Template
}

// replicaBuild is one search for a replica, which makes the replica if there is none.
type replicaBuild struct {
	table   *replicaTable
	plan    *vmspec.ReplicaPlan
	starter *Tracker
	began   time.Time
	// waiters are guarded by the table.
	waiters map[*Tracker]bool

	// The rest may be read once done is closed. startersOwn means that err may be due to the starter's pool or host,
	// or to the replicas that it shuns, and so says nothing of the other machines.
	done        chan struct{}
	ended       time.Time
	found       *foundReplica
	err         error
	startersOwn bool
	copyFailed  bool
}

func (b *replicaBuild) running() bool {
	select {
	case <-b.done:
		return false
	default:
		return true
	}
}

// serves reports whether a further machine can take the build's result.
func (b *replicaBuild) serves() bool {
	if b.running() {
		return true
	}
	_, obstacle := errors.AsType[*cannotLinkError](b.err)
	return b.found != nil && time.Since(b.ended) < foundLife || obstacle && !b.startersOwn && time.Since(b.ended) < obstacleLife
}

func (b *replicaBuild) wanted() bool {
	b.table.mu.Lock()
	defer b.table.mu.Unlock()
	return len(b.waiters) > 0
}

// leave does nothing for nil.
func (b *replicaBuild) leave(t *Tracker) {
	if b == nil {
		return
	}
	b.table.mu.Lock()
	defer b.table.mu.Unlock()
	delete(b.waiters, t)
}

func (b *replicaBuild) end(found *foundReplica, err error) {
	b.table.mu.Lock()
	defer b.table.mu.Unlock()
	b.found, b.err, b.ended = found, err, time.Now()
	close(b.done)
	for t := range b.waiters {
		t.wakeOwner()
	}
	b.waiters = nil
}

func (table *replicaTable) knows(plan *vmspec.ReplicaPlan) bool {
	table.mu.Lock()
	defer table.mu.Unlock()
	b := table.builds[plan.Marker.Key]
	return b != nil && (b.running() || b.found != nil)
}

// forget has the next machine look for its replica anew.
func (b *replicaBuild) forget() {
	b.table.mu.Lock()
	defer b.table.mu.Unlock()
	if b.table.builds[b.plan.Marker.Key] == b {
		delete(b.table.builds, b.plan.Marker.Key)
	}
}

// join returns the build of a plan's replica, which it starts if there is none. The tracker's owner is woken when a running one ends.
func (table *replicaTable) join(ctx context.Context, t *Tracker, plan *vmspec.ReplicaPlan) *replicaBuild {
	table.mu.Lock()
	defer table.mu.Unlock()
	b := table.builds[plan.Marker.Key]
	if b == nil || !b.serves() || !b.running() && b.found != nil && t.link.shunned.Has(b.found.Ref) {
		maps.DeleteFunc(table.builds, func(_ string, old *replicaBuild) bool { return !old.serves() })
		b = &replicaBuild{table: table, plan: plan, starter: t, began: time.Now(), waiters: map[*Tracker]bool{}, done: make(chan struct{})}
		table.builds[plan.Marker.Key] = b
		b.start(ctx, t)
	}
	if b.running() {
		b.waiters[t] = true
	}
	return b
}

// start gives the build a handle of its own, since the machine that starts it may be deleted while others wait.
func (b *replicaBuild) start(ctx context.Context, t *Tracker) {
	worker := &builder{
		replicaBuild: b, woken: newSignal(), priority: t.priority, copyMayRun: true,
		shunned: sets.New[client.Ref]().Union(t.link.shunned), taken: sets.New[string](),
	}
	pool, target := t.pool, t.session.target
	worker.handle = pool.NewHandle(worker.woken.send)
	go func() {
		defer worker.handle.Release()
		if worker.handle.Connect(target) == nil {
			worker.c, _ = worker.handle.connection()
		}
		if worker.c == nil {
			b.end(nil, errBuildStopped)
			return
		}
		pool.sweeper.note(target, b.plan.Folder.Value, "") // A copy outlives a manager that stops.
		found, err := worker.build(context.WithoutCancel(ctx))
		pool.sweeper.note(target, b.plan.Folder.Value, "")
		b.end(found, err)
	}()
}
