package evacuation

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
)

// promiseLife keeps a tenant's drain that never ends from holding room against other namespaces.
const promiseLife = time.Hour

// promises has the room that each cluster's next successor needs, so that two clusters do not give up a machine for one free GPU.
// A restart loses it. Its zero value is ready.
type promises struct {
	servers loop.PerObject[sync.Mutex]

	mu        sync.Mutex
	byCluster map[client.ObjectKey]promise
}

type promise struct {
	server      string
	destination inventory.Destination
	made        time.Time
}

// turnOn makes the clusters of one server look for room in turn.
func (p *promises) turnOn(server string) *sync.Mutex {
	return p.servers.Of(client.ObjectKey{Name: server})
}

func (p *promises) on(server string, now time.Time) (promised []inventory.Destination) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, given := range p.byCluster {
		if given.server == server && now.Sub(given.made) < promiseLife {
			promised = append(promised, given.destination)
		}
	}
	return promised
}

func (p *promises) give(cluster client.ObjectKey, server string, destination inventory.Destination, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byCluster == nil {
		p.byCluster = map[client.ObjectKey]promise{}
	}
	p.byCluster[cluster] = promise{server, destination, now}
}

func (p *promises) release(cluster client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byCluster, cluster)
}
