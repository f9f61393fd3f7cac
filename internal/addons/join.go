// Package addons renders what a hosted control plane puts into its workload cluster: what kubeadm init would have, less the control plane.
package addons

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/blang/semver/v4"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	kubeadmtypes "sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types/upstream"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// Cluster is all that the objects are made from.
type Cluster struct {
	hosted.Plane

	// Version is that of the oldest API server, since nothing on a node may be newer.
	Version string
	// CA is the cluster's CA certificate, as PEM.
	CA []byte
	// Addresses are where pods reach the API server, on the endpoint's port.
	Addresses []netip.Addr
	// TunnelPort is where the Konnectivity agents connect, with the certificate in AgentFiles. At 0 they are left as they are.
	TunnelPort int32
	AgentFiles map[string][]byte
}

// Objects returns them in the order in which to apply them.
func (c Cluster) Objects() ([]client.Object, error) {
	settings, err := c.joinSettings()
	objects := slices.Concat(joinRoles(), []client.Object{c.endpointSlice()}, settings)
	if c.TunnelPort != 0 {
		objects = append(objects, c.konnectivityAgents()...)
	}
	if !ptr.Deref(c.Spec.SkipKubeProxy, false) {
		proxy, proxyErr := c.kubeProxy()
		objects = append(objects, proxy...)
		err = errors.Join(err, proxyErr)
	}
	if !ptr.Deref(c.Spec.SkipCoreDNS, false) {
		objects = append(objects, c.coreDNS()...)
	}
	return objects, err
}

func (c Cluster) endpoint() string {
	return clusterv1.APIEndpoint(c.Spec.ControlPlaneEndpoint).String()
}

func inSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
}

// joinSettings are the three ConfigMaps that kubeadm join reads. The controller manager signs cluster-info for each token.
func (c Cluster) joinSettings() ([]client.Object, error) {
	info, infoErr := clientcmd.Write(clientcmdapi.Config{Clusters: map[string]*clientcmdapi.Cluster{"": {Server: "https://" + c.endpoint(), CertificateAuthorityData: c.CA}}})
	kubeadm, kubeadmErr := c.clusterConfiguration()
	kubelet, kubeletErr := yaml.Marshal(c.kubeletConfiguration())
	return []client.Object{
		&corev1.ConfigMap{ObjectMeta: inSystem("kubeadm-config"), Data: map[string]string{"ClusterConfiguration": kubeadm}},
		&corev1.ConfigMap{ObjectMeta: inSystem("kubelet-config"), Data: map[string]string{"kubelet": string(kubelet)}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "cluster-info"}, Data: map[string]string{"kubeconfig": string(info)}},
	}, errors.Join(infoErr, kubeadmErr, kubeletErr)
}

func (c Cluster) clusterConfiguration() (string, error) {
	version, err := semver.ParseTolerant(c.Version)
	if err != nil {
		return "", err
	}
	return kubeadmtypes.MarshalClusterConfigurationForVersion(
		&bootstrapv1.ClusterConfiguration{ControlPlaneEndpoint: c.endpoint(), ImageRepository: c.Repository()}, version,
		&upstream.AdditionalData{
			KubernetesVersion: &c.Version, ClusterName: &c.Cluster.Name,
			DNSDomain: &c.Network.Domain, ServiceSubnet: &c.Network.Services, PodSubnet: &c.Network.Pods,
		})
}

// kubeletConfiguration has the settings that kubeadm gives every cluster.
func (c Cluster) kubeletConfiguration() *kubeletv1beta1.KubeletConfiguration {
	return &kubeletv1beta1.KubeletConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: kubeletv1beta1.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"},
		ClusterDNS: []string{c.Network.DNS.String()}, ClusterDomain: c.Network.Domain,
		Authentication: kubeletv1beta1.KubeletAuthentication{
			X509:      kubeletv1beta1.KubeletX509Authentication{ClientCAFile: "/etc/kubernetes/pki/ca.crt"},
			Webhook:   kubeletv1beta1.KubeletWebhookAuthentication{Enabled: new(true)},
			Anonymous: kubeletv1beta1.KubeletAnonymousAuthentication{Enabled: new(false)},
		},
		Authorization:      kubeletv1beta1.KubeletAuthorization{Mode: kubeletv1beta1.KubeletAuthorizationModeWebhook},
		RotateCertificates: true, CgroupDriver: "systemd", StaticPodPath: "/etc/kubernetes/manifests",
		HealthzBindAddress: "127.0.0.1", HealthzPort: new(int32(10248)),
	}
}

// endpointSlice backs the Service through which pods reach the API server.
func (c Cluster) endpointSlice() *discoveryv1.EndpointSlice {
	const name = "kubernetes"
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("https"), Port: new(c.Spec.ControlPlaneEndpoint.Port), Protocol: new(corev1.ProtocolTCP)}},
	}
	if c.Network.APIServer.Is6() {
		slice.AddressType = discoveryv1.AddressTypeIPv6
	}
	for _, address := range c.Addresses {
		address = address.Unmap()
		// Kubernetes refuses any other.
		if address.IsGlobalUnicast() && address.Is6() == c.Network.APIServer.Is6() {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address.String()}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}})
		}
	}
	return slice
}

// joinRoles have kubeadm's names. They let a token find the cluster, read its settings and get a kubelet's certificate, and a kubelet renew that.
func joinRoles() []client.Object {
	tokens, nodes := group("system:bootstrappers:kubeadm:default-node-token"), group("system:nodes")
	const getNodes = "kubeadm:get-nodes"
	objects := []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: getNodes}, Rules: []rbacv1.PolicyRule{rule("", []string{"get"}, "nodes")}},
		bind(getNodes, getNodes, tokens),
		bind("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", tokens),
		bind("kubeadm:node-autoapprove-bootstrap", "system:certificates.k8s.io:certificatesigningrequests:nodeclient", tokens),
		bind("kubeadm:node-autoapprove-certificate-rotation", "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient", nodes),
		bind("kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", user(hosted.KubeletClientName)),
	}
	objects = append(objects, letRead(metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "kubeadm:bootstrap-signer-clusterinfo"}, "cluster-info", user("system:anonymous"))...)
	objects = append(objects, letRead(inSystem("kubeadm:nodes-kubeadm-config"), "kubeadm-config", tokens, nodes)...)
	objects = append(objects, letRead(inSystem("kubeadm:kubelet-config"), "kubelet-config", tokens, nodes)...)
	return append(objects, letRead(inSystem("kube-proxy"), "kube-proxy", tokens)...)
}
