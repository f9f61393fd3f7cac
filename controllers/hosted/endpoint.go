package hosted

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// endpoint is where the API server is reached.
type endpoint struct {
	address infrav1.HostedEndpoint
	// ingress has the load balancer's IP addresses.
	ingress []netip.Addr
	// tunnelPort is 0 if the Service could not be applied.
	tunnelPort int32
}

// syncEndpoint applies the Service, and saves its address in the spec. The endpoint is nil until then, so that
// no certificate is signed for one that is not on record. Afterwards it may come with an error.
func syncEndpoint(ctx *objects.Context, plane hosted.Plane) (*endpoint, error) {
	// The workers have the Cluster's, as they do after this object was deleted and made again.
	address, ofCluster := &plane.Spec.ControlPlaneEndpoint, plane.Cluster.Spec.ControlPlaneEndpoint
	address.Host = cmp.Or(address.Host, ofCluster.Host)
	address.Port = cmp.Or(address.Port, ofCluster.Port)

	service := hosted.APIServerService(plane)
	// A new Service might get another address, so this one lasts as long as the Cluster.
	service.OwnerReferences = []metav1.OwnerReference{objects.OwnedByCluster(plane.Cluster)}
	err := ctx.ApplyUnowned(service)
	switch ingress := service.Status.LoadBalancer.Ingress; {
	case err != nil:
	case service.Spec.Type == corev1.ServiceTypeNodePort:
		address.Port = service.Spec.Ports[0].NodePort
	default:
		address.Port = service.Spec.Ports[0].Port
		if len(ingress) > 0 {
			address.Host = cmp.Or(address.Host, ingress[0].IP, ingress[0].Hostname)
		}
	}
	if address.Host == "" || address.Port == 0 {
		return nil, cmp.Or(err, waitForLoadBalancer(service))
	}
	ctx.Object.Spec.ControlPlaneEndpoint = *address
	if err := ctx.Save(); err != nil {
		return nil, err
	}
	saved := &endpoint{address: *address}
	if err == nil {
		saved.tunnelPort = hosted.TunnelPort(service)
	}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ip, err := netip.ParseAddr(ingress.IP); err == nil {
			saved.ingress = append(saved.ingress, ip)
		}
	}
	return saved, cmp.Or(err, saved.check(plane.Cluster, service))
}

func waitForLoadBalancer(service *corev1.Service) error {
	return outcome.Wait(infrav1.WaitingForLoadBalancerReason,
		"waiting for a load balancer to give Service %s an address; if the management cluster has none, use service.type NodePort", service.Name)
}

// check compares the endpoint with the Cluster's, and with the load balancer's addresses.
func (e *endpoint) check(cluster *clusterv1.Cluster, service *corev1.Service) error {
	if theirs, ours := cluster.Spec.ControlPlaneEndpoint, clusterv1.APIEndpoint(e.address); theirs.IsValid() && theirs != ours {
		return outcome.Wait(infrav1.EndpointMismatchReason,
			"Cluster %s has the endpoint %s, and this control plane %s: remove it from the Cluster and its VSphereCluster", cluster.Name, theirs, ours)
	}
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return nil
	}
	if len(service.Status.LoadBalancer.Ingress) == 0 {
		return waitForLoadBalancer(service)
	}
	if ip, err := netip.ParseAddr(e.address.Host); err == nil && len(e.ingress) > 0 && !slices.Contains(e.ingress, ip) {
		return outcome.Wait(infrav1.EndpointMismatchReason,
			"Service %s has the address %s, and the endpoint is %s: ask the load balancer for that in service.annotations", service.Name, e.ingress[0], ip)
	}
	return nil
}
