package hosted

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// wholePlane names the policy that selects every pod.
const wholePlane Component = "control-plane"

const (
	httpsPort = 443
	dnsPort   = 53
	// openShiftDNSPort is that of its DNS pods, and a policy sees the pod's port.
	openShiftDNSPort = 5353
)

// NetworkPolicies let a control plane's pods reach each other and DNS. The others each add what one component needs.
// They select by the cluster's label, since clusters share namespaces.
// dialsDirectly is for an API server that has no tunnel yet, and so no other way to its kubelets and webhooks.
func NetworkPolicies(p Plane, dialsDirectly bool, managerNamespace string) []*networkingv1.NetworkPolicy {
	own := []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: Selector(p.Cluster.Name)}}}
	inner := ports(corev1.ProtocolTCP, apiServerPort, etcdClientPort, etcdPeerPort)
	// A node's own DNS cache is no pod, so no selector would have it.
	dns := append(ports(corev1.ProtocolUDP, dnsPort, openShiftDNSPort), ports(corev1.ProtocolTCP, dnsPort, openShiftDNSPort)...)
	whole := p.policy(wholePlane)
	whole.Spec.PodSelector.MatchLabels = Selector(p.Cluster.Name)
	whole.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{From: own, Ports: inner}}
	whole.Spec.Egress = []networkingv1.NetworkPolicyEgressRule{{To: own, Ports: inner}, {Ports: dns}}

	manager := []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: managerNamespace}}}}
	etcd := p.policy(Etcd)
	etcd.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{From: manager, Ports: ports(corev1.ProtocolTCP, etcdClientPort, etcdMetricsPort)}}

	apiServer := p.policy(APIServer)
	apiServer.Spec.Ingress = []networkingv1.NetworkPolicyIngressRule{{Ports: ports(corev1.ProtocolTCP, apiServerPort, tunnelPort)}}
	apiServer.Spec.Egress = p.apiServerEgress(dialsDirectly)

	return []*networkingv1.NetworkPolicy{whole, apiServer, etcd, p.s3Policy(Snapshots), p.s3Policy(Restore)}
}

func (p Plane) apiServerEgress(dialsDirectly bool) []networkingv1.NetworkPolicyEgressRule {
	switch oidc := p.Spec.APIServer.OIDC; {
	case dialsDirectly:
		return []networkingv1.NetworkPolicyEgressRule{{}}
	case oidc != nil && p.Allowed.directOIDC():
		return egressTo(oidc.IssuerURL)
	}
	return nil
}

// AllHaveTunnel is false while an API server runs that dials directly.
func (p Pods) AllHaveTunnel() bool {
	return !slices.ContainsFunc(p[APIServer], func(pod *corev1.Pod) bool { return IsLive(pod) && !HasTunnel(pod) })
}

// egressTo opens a URL's port to any address, since a policy cannot name a host.
func egressTo(address string) []networkingv1.NetworkPolicyEgressRule {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return nil // Nothing can dial it.
	}
	number := int32(httpsPort)
	if given, err := strconv.ParseUint(parsed.Port(), 10, 16); err == nil && given > 0 {
		number = int32(given)
	}
	return []networkingv1.NetworkPolicyEgressRule{{Ports: ports(corev1.ProtocolTCP, number)}}
}

// policy has both types, so that it opens only what its rules say.
func (p Plane) policy(c Component) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{ObjectMeta: p.meta(c), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: *p.selector(c), PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
	}}
}

func ports(protocol corev1.Protocol, numbers ...int32) (all []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		all = append(all, networkingv1.NetworkPolicyPort{Protocol: &protocol, Port: new(intstr.FromInt32(number))})
	}
	return all
}
