package hosted

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// peer is a pod or, with no namespace, an address outside the management cluster.
type peer struct {
	namespace string
	labels    labels.Set
}

func (p Plane) peer(c Component) peer { return peer{p.Cluster.Namespace, p.Labels(c)} }

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	return labels.SelectorFromSet(selector.MatchLabels).Matches(set)
}

func (other peer) isAmong(peers []networkingv1.NetworkPolicyPeer, namespace string, ports []networkingv1.NetworkPolicyPort, port int32) bool {
	hasPeer := len(peers) == 0 || slices.ContainsFunc(peers, func(p networkingv1.NetworkPolicyPeer) bool {
		if p.NamespaceSelector != nil {
			return selects(p.NamespaceSelector, labels.Set{corev1.LabelMetadataName: other.namespace})
		}
		return other.namespace == namespace && selects(p.PodSelector, other.labels)
	})
	return hasPeer && (len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool {
		return *p.Protocol == corev1.ProtocolTCP && p.Port.IntVal == port
	}))
}

// connects judges a TCP connection as the API documents it, for policies of both types. The sandbox has no CNI that would.
func connects(policies []*networkingv1.NetworkPolicy, from, to peer, port int32) bool {
	var fromIsolated, toIsolated, leaves, enters bool
	for _, policy := range policies {
		if from.namespace == policy.Namespace && selects(&policy.Spec.PodSelector, from.labels) {
			fromIsolated = true
			for _, rule := range policy.Spec.Egress {
				leaves = leaves || to.isAmong(rule.To, policy.Namespace, rule.Ports, port)
			}
		}
		if to.namespace == policy.Namespace && selects(&policy.Spec.PodSelector, to.labels) {
			toIsolated = true
			for _, rule := range policy.Spec.Ingress {
				enters = enters || from.isAmong(rule.From, policy.Namespace, rule.Ports, port)
			}
		}
	}
	return (leaves || !fromIsolated) && (enters || !toIsolated)
}

func TestPoliciesLetThroughOnlyWhatIsNeeded(t *testing.T) {
	p, neighbour := newPlane("prod"), newPlane("other")
	outside, manager, stranger := peer{}, peer{namespace: "capv-system"}, peer{namespace: "team"}
	policies := NetworkPolicies(p, false, manager.namespace)
	for name, test := range map[string]struct {
		from, to peer
		port     int32
		want     bool
	}{
		"a worker to the API server":    {outside, p.peer(APIServer), apiServerPort, true},
		"an agent to the tunnel":        {outside, p.peer(APIServer), tunnelPort, true},
		"the API server to etcd":        {p.peer(APIServer), p.peer(Etcd), etcdClientPort, true},
		"a member to another":           {p.peer(Etcd), p.peer(Etcd), etcdPeerPort, true},
		"a snapshot to etcd":            {p.peer(Snapshots), p.peer(Etcd), etcdClientPort, true},
		"the scheduler to its API":      {p.peer(Scheduler), p.peer(APIServer), apiServerPort, true},
		"the manager to etcd":           {manager, p.peer(Etcd), etcdClientPort, true},
		"a member to DNS":               {p.peer(Etcd), outside, dnsPort, true},
		"a stranger to etcd":            {stranger, p.peer(Etcd), etcdClientPort, false},
		"a stranger to etcd's metrics":  {stranger, p.peer(Etcd), etcdMetricsPort, false},
		"a stranger to the scheduler":   {stranger, p.peer(Scheduler), schedulerPort, false},
		"a neighbour to etcd":           {neighbour.peer(APIServer), p.peer(Etcd), etcdClientPort, false},
		"a namesake to etcd":            {peer{"elsewhere", p.Labels(APIServer)}, p.peer(Etcd), etcdClientPort, false},
		"the API server to a neighbour": {p.peer(APIServer), neighbour.peer(Etcd), etcdClientPort, false},
		"the API server to the outside": {p.peer(APIServer), outside, httpsPort, false},
		"the controllers to a stranger": {p.peer(ControllerManager), stranger, apiServerPort, false},
	} {
		NewWithT(t).Expect(connects(policies, test.from, test.to, test.port)).To(Equal(test.want), name)
	}
}

func TestAnAPIServerMayDialOutOnlyWhileItHasNoOtherWay(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	dials := func(port int32, pods ...*corev1.Pod) bool {
		return connects(NetworkPolicies(p, !Pods{APIServer: pods}.AllHaveTunnel(), "capv-system"), p.peer(APIServer), peer{}, port)
	}
	tunnelled, direct := &corev1.Pod{ObjectMeta: APIServerDeployment(p).Spec.Template.ObjectMeta}, &corev1.Pod{}
	g.Expect(dials(10250, tunnelled, direct)).To(BeTrue())
	direct.Status.Phase = corev1.PodFailed
	g.Expect(dials(10250, tunnelled, direct)).To(BeFalse())

	p.Spec.APIServer.OIDC = &infrav1.HostedOIDC{IssuerURL: " https://a.example:8443/realm"}
	g.Expect(dials(8443, tunnelled)).To(BeFalse())
	p.Allowed.Flags = []string{directOIDCFlag}
	g.Expect(dials(8443, tunnelled)).To(BeTrue())
	g.Expect(dials(10250, tunnelled)).To(BeFalse())
}
