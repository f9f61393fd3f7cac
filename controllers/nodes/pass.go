package nodes

import (
	stdcontext "context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// pass is one reconcile of one cluster's Nodes.
type pass struct {
	*context.ControllerContext

	connections *connections
	controller  controller.Controller

	key            client.ObjectKey
	cluster        *clusterv1.Cluster
	vsphereCluster *infrav1.VSphereCluster
	// members are all of the cluster's machines, and active those whose Node may be changed.
	members, active []*member
	// pools are those with an egress annotation.
	pools []*pool

	// workload is the workload cluster, and live the same without a cache.
	workload, live client.Client
	nodes          []*corev1.Node
	plugIns        plugIns
	// antrea is nil without that plug-in, or if its pools could not be read.
	antrea *antrea
	egress findings
	// leftovers means that the workload cluster has something that we may have to remove later.
	leftovers bool

	// failures are retried with back-off. Without any, again is when the next pass comes, unless it is zero.
	failures []error
	again    time.Duration
}

func (p *pass) links() bool {
	return ptr.Deref(p.vsphereCluster.Spec.Nodes.Link, p.initializes())
}

func (p *pass) initializes() bool {
	return ptr.Deref(p.vsphereCluster.Spec.Nodes.NoCloudProvider, false)
}

func (p *pass) approves() bool {
	return ptr.Deref(p.vsphereCluster.Spec.Nodes.ApproveServingCertificates, false)
}

// asked reports whether anything in the cluster asks for this controller.
func (p *pass) asked() bool {
	return p.links() || p.approves() || len(p.pools) > 0 || slices.ContainsFunc(p.members, func(m *member) bool { return optsIn(m.infra) })
}

func (p *pass) connected() bool {
	return metav1.HasAnnotation(p.vsphereCluster.ObjectMeta, infrav1.ConnectedAnnotation)
}

func (p *pass) run() error {
	if err := errors.Join(p.readMembers(), p.readPools()); err != nil {
		return err
	}
	// The record comes before any change to a Node, so that the change is undone even after a restart or a move.
	if err := p.keepConnection(p.asked() || p.connected()); err != nil {
		return err
	}
	if !p.connected() {
		return p.report(nil)
	}
	for _, m := range p.active {
		m.readDeclared()
	}
	if err := p.syncWorkloadCluster(); err != nil {
		return p.reportUnreachable(err)
	}
	if err := p.keepConnection(p.asked() || p.leftovers || len(p.failures) > 0 || p.again > 0 || !p.provenClean()); err != nil {
		return err
	}
	return p.report(nil)
}

// provenClean asks the API server before the connection ends, since a stale cache is no proof that nothing is left.
func (p *pass) provenClean() bool {
	var nodes corev1.NodeList
	if err := p.live.List(p, &nodes); err != nil {
		p.note(err)
		return false
	}
	ours := indexBy(p.members, func(m **member) string { return (*m).infra.Spec.ProviderID })
	return !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool {
		return n.Spec.ProviderID != "" && ours[n.Spec.ProviderID] != nil && hasPoolValues(&n)
	})
}

func (p *pass) keepConnection(keep bool) (err error) {
	p.vsphereCluster, err = patch(p, p.Client, p.vsphereCluster, func(c *infrav1.VSphereCluster) {
		if delete(c.Annotations, infrav1.ConnectedAnnotation); keep {
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, infrav1.ConnectedAnnotation, "true")
		}
	})
	p.connections.want(p.key, p.connected())
	return err
}

// syncWorkloadCluster returns an error only if it could do nothing. What goes wrong with one Node is noted, and stops no other.
func (p *pass) syncWorkloadCluster() error {
	unlimited := p.ControllerContext
	limited, cancel := stdcontext.WithTimeout(unlimited, passTimeout)
	p.ControllerContext = unlimited.WithContext(limited)
	defer func() { cancel(); p.ControllerContext = unlimited }()

	if err := p.readNodes(); err != nil {
		return err
	}
	if err := p.findPlugIns(); err != nil {
		return err
	}
	p.findNodes()
	p.planExternalIPPools()
	for _, m := range p.active {
		if m.node != nil {
			p.syncNode(m)
			p.syncHostSubnet(m)
		}
	}
	p.leftovers = slices.ContainsFunc(p.members, func(m *member) bool { return m.node != nil && hasPoolValues(m.node) })
	p.syncExternalIPPools()
	p.approveServingCertificates()
	return nil
}

func (p *pass) readNodes() (err error) {
	if p.live, err = p.connections.GetUncachedClient(p, p.key); err != nil {
		return err
	}
	if p.workload, err = p.connections.GetClient(p, p.key); err != nil {
		return err
	}
	if err := p.watch("nodes", &corev1.Node{}, nodeChanged); err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := p.workload.List(p, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range nodes.Items {
		p.nodes = append(p.nodes, &nodes.Items[i])
	}
	slices.SortFunc(p.nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// reportUnreachable says nothing while the first attempt to connect is under way, as after each start of the manager.
func (p *pass) reportUnreachable(err error) error {
	if !errors.Is(err, clustercache.ErrClusterNotConnected) {
		p.note(err)
		return p.report(outcome.Wait(infrav1.NotConnectedReason, "reading the workload cluster: %s", err))
	}
	p.retryIn(pollInterval)
	if p.connections.GetHealthCheckingState(p, p.key).ConsecutiveFailures == 0 {
		return nil
	}
	return p.report(outcome.Wait(infrav1.NotConnectedReason,
		"waiting to reach the workload cluster's API server with Secret %s-kubeconfig; if that is up, the manager's log has the cause under \"Connect failed\"", p.key.Name))
}

// note has the pass tried again, and reports whether the error is a failure. A conflict means only that the cache was behind.
func (p *pass) note(err error) (failed bool) {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		p.retryIn(time.Second)
		return false
	}
	p.failures = append(p.failures, err)
	return true
}

func (p *pass) retryIn(after time.Duration) {
	if p.again == 0 || after < p.again {
		p.again = after
	}
}
