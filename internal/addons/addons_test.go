package addons

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

func newCluster(g *WithT, services string) Cluster {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "prod"}, Spec: clusterv1.ClusterSpec{ClusterNetwork: clusterv1.ClusterNetwork{
		Services: clusterv1.NetworkRanges{CIDRBlocks: []string{services}}, Pods: clusterv1.NetworkRanges{CIDRBlocks: []string{"10.8.0.0/16"}}, ServiceDomain: "prod.example",
	}}}
	network, err := hosted.NetworkOf(cluster)
	g.Expect(err).NotTo(HaveOccurred())
	c := Cluster{Plane: hosted.Plane{Cluster: cluster, Network: network}, Version: "v1.35.4"}
	c.Spec.ControlPlaneEndpoint = infrav1.HostedEndpoint{Host: "2001:db8::1", Port: 443}
	return c
}

func isA[T any](matchers ...OmegaMatcher) OmegaMatcher {
	return And(append([]OmegaMatcher{BeAssignableToTypeOf(new(T))}, matchers...)...)
}

func TestSettingsFollowTheCluster(t *testing.T) {
	g := NewWithT(t)
	c := newCluster(g, "10.9.0.0/24")
	c.Spec.ImageRepository = "mirror.example"
	for key, lines := range map[string][]string{
		"ClusterConfiguration": {
			"apiVersion: kubeadm.k8s.io/v1beta4", "kubernetesVersion: v1.35.4", "controlPlaneEndpoint: '[2001:db8::1]:443'", "clusterName: prod",
			"imageRepository: mirror.example", "dnsDomain: prod.example", "podSubnet: 10.8.0.0/16", "serviceSubnet: 10.9.0.0/24",
		},
		"kubelet":         {"- 10.9.0.10", "clusterDomain: prod.example", "cgroupDriver: systemd"},
		"kubeconfig":      {"server: https://[2001:db8::1]:443"},
		"kubeconfig.conf": {"server: https://[2001:db8::1]:443"},
		"config.conf":     {"clusterCIDR: 10.8.0.0/16"},
		"Corefile":        {`kubernetes "prod.example" `},
	} {
		for _, line := range lines {
			g.Expect(c.Objects()).To(ContainElement(isA[corev1.ConfigMap](HaveField("Data", HaveKeyWithValue(key, ContainSubstring(line))))), line)
		}
	}
}

func TestAddonsTakeTheRegistryOrAreSkipped(t *testing.T) {
	g := NewWithT(t)
	c := newCluster(g, "10.9.0.0/24")
	c.Spec.ImageRepository, c.Spec.ImagePullSecrets = "mirror.example", []corev1.LocalObjectReference{{Name: "pull"}}
	runs := func(image string) OmegaMatcher {
		return HaveField("Spec.Template.Spec", And(HaveField("ImagePullSecrets", c.Spec.ImagePullSecrets), HaveField("Containers", ConsistOf(HaveField("Image", image)))))
	}
	proxy, dns := isA[appsv1.DaemonSet](runs("mirror.example/kube-proxy:v1.35.4")), isA[appsv1.Deployment](runs("mirror.example/coredns/coredns:"+coreDNSTag))
	g.Expect(c.Objects()).To(ContainElements(proxy, dns))
	c.Spec.SkipKubeProxy = new(true)
	g.Expect(c.Objects()).To(And(ContainElement(dns), Not(ContainElement(proxy))))
	c.Spec.SkipKubeProxy, c.Spec.SkipCoreDNS = nil, new(true)
	g.Expect(c.Objects()).To(And(ContainElement(proxy), Not(ContainElement(dns))))
}

func TestEndpointsHaveTheServicesFamily(t *testing.T) {
	for services, want := range map[string]struct {
		family  discoveryv1.AddressType
		address string
	}{"10.9.0.0/24": {discoveryv1.AddressTypeIPv4, "192.0.2.1"}, "fd00::/108": {discoveryv1.AddressTypeIPv6, "2001:db8::1"}} {
		g := NewWithT(t)
		c := newCluster(g, services)
		for _, address := range []string{"127.0.0.1", "::ffff:192.0.2.1", "2001:db8::1", "fe80::1"} {
			c.Addresses = append(c.Addresses, netip.MustParseAddr(address))
		}
		g.Expect(c.endpointSlice()).To(And(HaveField("AddressType", want.family), HaveField("Endpoints", ConsistOf(HaveField("Addresses", ConsistOf(want.address))))))
	}
}
