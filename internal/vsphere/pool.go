// Package vsphere keeps the sessions with vCenter, limits the load on each server, and takes one VM through its
// life. It never waits for a task, and turns faults into errors that a person can act on.
package vsphere

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/metrics"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
)

// linger is how long a session outlives its last handle.
const linger = 5 * time.Second

// Pool keeps one session for each Target that is in use.
type Pool struct {
	// MaxClones is the most clones in flight on each server, or 0 for no limit. Set it before the first handle.
	MaxClones int

	running sync.WaitGroup
	logins  *loginGate
	sweeper sweeper

	mu       sync.Mutex
	closed   bool
	sessions map[Target]*session
	servers  map[string]*serverState
}

// serverState is what all sessions with one server share.
type serverState struct {
	sessions                    int // guarded by the Pool
	reconciles, clones, deploys *queue
	reserved                    *inventory.Reservations
	groupEdit                   sync.Mutex
	changes                     openChanges
	replicas                    replicaTable

	modulesMu sync.Mutex
	// moduleHolders has, for each cluster module, the cluster that this process made it for or proved it to belong to.
	moduleHolders map[string]string
}

func newServerState(server string, maxClones int) *serverState {
	return &serverState{
		reconciles: newQueue(server, "reconcile", maxReconciles), clones: newQueue(server, "clone", maxClones), deploys: newQueue(server, "deploy", maxDeploys),
		reserved: inventory.NewReservations(), moduleHolders: map[string]string{}, changes: openChanges{all: map[*openChange]bool{}},
		replicas: replicaTable{builds: map[string]*replicaBuild{}},
	}
}

// NewPool returns an empty pool.
func NewPool() *Pool {
	return &Pool{
		sessions: map[Target]*session{}, logins: newLoginGate(), servers: map[string]*serverState{},
		sweeper: sweeper{
			folderNotes: folderNotes{notes: map[ReplicaFolder]*folderNote{}, unswept: sets.New[ReplicaFolder]()},
			folders:     map[ReplicaFolder]*sweptFolder{},
		},
	}
}

// Start waits for ctx to end, and then logs every session out.
func (p *Pool) Start(ctx context.Context) error {
	<-ctx.Done()
	p.mu.Lock()
	p.closed = true
	for _, s := range p.sessions {
		s.stop()
	}
	p.mu.Unlock()
	p.running.Wait()
	return nil
}

func (p *Pool) acquire(target Target, subscriber *watch.Subscriber) (*session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrPending
	}
	s := p.sessions[target]
	if s == nil {
		soapClient, err := target.newClient()
		if err != nil {
			return nil, &UnavailableError{Server: target.Server, Err: err}
		}
		if p.servers[target.Server] == nil {
			p.servers[target.Server] = newServerState(target.Server, p.MaxClones)
		}
		p.servers[target.Server].sessions++
		ctx, stop := context.WithCancel(context.Background())
		s = newSession(target, soapClient, p.logins, p.servers[target.Server], stop)
		p.sessions[target] = s
		p.running.Go(func() {
			defer p.leaveServer(target.Server)
			s.run(ctx)
		})
	}
	s.watcher.Follow(subscriber, nil)
	return s, nil
}

func (p *Pool) leaveServer(server string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.servers[server].sessions--
	if p.servers[server].sessions == 0 {
		p.servers[server].changes.abandon()
		delete(p.servers, server)
		metrics.ForgetServer(server)
	}
}

func (p *Pool) release(s *session, subscriber *watch.Subscriber) {
	s.watcher.Unsubscribe(subscriber)
	if !s.watcher.Idle() {
		return
	}
	time.AfterFunc(linger, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if s.watcher.Idle() && p.sessions[s.target] == s {
			delete(p.sessions, s.target)
			s.stop()
		}
	})
}
