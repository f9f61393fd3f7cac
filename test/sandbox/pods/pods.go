// Package pods stands in for the kubelet, the scheduler, the network and the storage of a management cluster.
// It runs each Pod's own command as a process, with its paths moved below a folder and its addresses to loopback.
// The Pods come from Kubernetes' real controllers.
package pods

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const interval = 300 * time.Millisecond

// Node runs every Pod that is not a provider's.
type Node struct {
	api            client.Client
	bin, dir, logs string
	stop           context.CancelFunc
	running        sync.WaitGroup

	mu       sync.Mutex
	nodes    int
	pods     map[types.UID]*pod
	withheld map[*int]func(*corev1.Pod) bool

	portsMu sync.Mutex
	ports   map[address]int
	// proxies belong to the loop that Start runs.
	proxies map[exposure]context.CancelFunc
}

// Start runs the programs in bin. dir takes the Pods' files and volumes, and logs their output.
func Start(api client.Client, bin, dir, logs string) *Node {
	n := newNode(api, bin, dir, logs)
	n.run(func(ctx context.Context) error {
		return errors.Join(n.syncClaims(ctx), n.syncServices(ctx), n.syncPods(ctx))
	})
	return n
}

// StartWorkload runs some of a workload cluster's Pods, once its own scheduler has placed them. The caller stops it.
func (n *Node) StartWorkload(api client.Client, selector client.MatchingLabels) *Node {
	workers := newNode(api, n.bin, n.dir, n.logs)
	workers.run(func(ctx context.Context) error {
		return workers.syncPods(ctx, selector, client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("spec.nodeName", "")})
	})
	return workers
}

func newNode(api client.Client, bin, dir, logs string) *Node {
	return &Node{
		api: api, bin: bin, dir: dir, logs: logs, nodes: defaultNodes,
		pods: map[types.UID]*pod{}, withheld: map[*int]func(*corev1.Pod) bool{}, ports: map[address]int{}, proxies: map[exposure]context.CancelFunc{},
	}
}

func (n *Node) run(sync func(context.Context) error) {
	ctx, stop := context.WithCancel(context.Background())
	n.stop = stop
	n.running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := sync(ctx); err != nil && ctx.Err() == nil {
				_ = os.WriteFile(filepath.Join(n.logs, "pods.log"), []byte(err.Error()+"\n"), 0o600) // Most pass, so only the latest is kept.
			}
		}, interval)
	})
}

// Stop ends every process.
func (n *Node) Stop() {
	n.stop()
	n.running.Wait()
}

// Withhold kills the containers of the Pods that match, and starts none, until the returned function is called.
func (n *Node) Withhold(match func(*corev1.Pod) bool) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := new(int)
	n.withheld[key] = match
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.withheld, key)
	}
}

func (n *Node) withholds(p *corev1.Pod) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, match := range n.withheld {
		if match(p) {
			return true
		}
	}
	return false
}

// Log returns what the first container of the Pods of that name has printed. Another's is under POD_CONTAINER.
func (n *Node) Log(namespace, name string) (string, error) {
	text, err := os.ReadFile(n.logOf(namespace, name))
	return string(text), err
}

func (n *Node) logOf(namespace, name string) string {
	return filepath.Join(n.logs, namespace+"_"+name+".log")
}

func (n *Node) syncPods(ctx context.Context, only ...client.ListOption) error {
	var all corev1.PodList
	if err := n.api.List(ctx, &all, only...); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	var failures []error
	lasting := map[types.UID]*pod{}
	for i := range all.Items {
		object := &all.Items[i]
		switch {
		case object.Labels[clusterv1.ProviderNameLabel] != "":
		case object.Spec.NodeName == "":
			failures = append(failures, n.schedule(ctx, object, all.Items))
		case object.DeletionTimestamp != nil:
			failures = append(failures, n.finishDeletion(ctx, object, lasting))
		case n.pods[object.UID] == nil:
			lasting[object.UID] = n.startPod(ctx, object)
		default:
			lasting[object.UID] = n.pods[object.UID]
		}
	}
	for uid, p := range n.pods {
		if lasting[uid] == nil {
			p.cancel()
		}
	}
	n.pods = lasting
	return errors.Join(failures...)
}

// finishDeletion lets a Pod go once its process has ended.
func (n *Node) finishDeletion(ctx context.Context, object *corev1.Pod, lasting map[types.UID]*pod) error {
	if p := n.pods[object.UID]; p != nil && !p.ended.Load() {
		p.cancel()
		lasting[object.UID] = p
		return nil
	}
	return client.IgnoreNotFound(n.api.Delete(ctx, object, client.GracePeriodSeconds(0), client.Preconditions{UID: &object.UID}))
}
