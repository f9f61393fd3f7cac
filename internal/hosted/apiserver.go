package hosted

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

const (
	apiServerPort = infrav1.DefaultAPIServerPort
	// VersionAnnotation has a pod's Kubernetes version.
	VersionAnnotation = "vsphere.infrastructure.cluster.x-k8s.io/version"
	// KubeletClientName is the user as which the API server calls kubelets.
	KubeletClientName = "kube-apiserver-kubelet-client"
	frontProxyName    = "front-proxy-client"
)

func apiServerFlags(p Plane) []flag {
	return append([]flag{
		{"bind-address", "0.0.0.0"},
		{"secure-port", fmt.Sprint(apiServerPort)},
		{"tls-cert-file", pki("server.crt")},
		{"tls-private-key-file", pki("server.key")},
		{"client-ca-file", pki("ca.crt")},
		{"authorization-mode", "Node,RBAC"},
		{"enable-admission-plugins", "NodeRestriction"},
		{"enable-bootstrap-token-auth", "true"},
		{"allow-privileged", "true"},
		// Rounded up to an odd number, so that no pod is replaced for the two or four members in the midst of a change.
		{"etcd-servers", p.clientURLs(p.Members(p.Data.Members | 1))},
		{"etcd-cafile", pki("etcd-ca.crt")},
		{"etcd-certfile", pki("etcd-client.crt")},
		{"etcd-keyfile", pki("etcd-client.key")},
		{"service-cluster-ip-range", p.Network.Services},
		{"service-account-issuer", "https://kubernetes.default.svc." + literal(p.Network.Domain)},
		{"service-account-key-file", pki("sa.pub")},
		{"service-account-signing-key-file", pki("sa.key")},
		{"kubelet-client-certificate", pki("kubelet-client.crt")},
		{"kubelet-client-key", pki("kubelet-client.key")},
		{"kubelet-preferred-address-types", "InternalIP,ExternalIP,Hostname"},
		{"proxy-client-cert-file", pki("front-proxy-client.crt")},
		{"proxy-client-key-file", pki("front-proxy-client.key")},
		{"requestheader-client-ca-file", pki("front-proxy-ca.crt")},
		{"requestheader-allowed-names", frontProxyName},
		{"requestheader-username-headers", "X-Remote-User"},
		{"requestheader-group-headers", "X-Remote-Group"},
		{"requestheader-extra-headers-prefix", "X-Remote-Extra-"},
		// A pod's own address means nothing to the workers, so the manager publishes the endpoint.
		{"endpoint-reconciler-type", "none"},
		{"egress-selector-config-file", egressDir + "/config.json"},
		// Webhooks and aggregated APIs are called at their pods, which an agent reaches without kube-proxy.
		{"enable-aggregator-routing", "true"},
		// It goes on serving until the Service has dropped it.
		{"shutdown-delay-duration", "10s"},
		{"shutdown-send-retry-after", "true"},
	}, p.oidcFlags()...)
}

// APIServerDeployment runs the spec's version.
func APIServerDeployment(p Plane) *appsv1.Deployment {
	container := p.kubernetes("kube-apiserver", p.Spec.Version, apiServerPort, "/livez", "/readyz")
	container.Resources = requests("250m", "512Mi")
	pod := p.server(APIServer, container, apiServerFlags(p), p.Spec.APIServer.HostedComponent)
	// The program's file has this capability, and cannot be started without it.
	pod.Spec.Containers[0].SecurityContext.Capabilities.Add = []corev1.Capability{"NET_BIND_SERVICE"}
	p.encryptSecrets(&pod)
	p.addTunnel(&pod)
	p.mountOIDC(&pod)
	return p.deployment(APIServer, p.Spec.Version, pod)
}

// APIServerService gives the endpoint, and the tunnel its port.
func APIServerService(p Plane) *corev1.Service {
	https := servicePort("https", p.servicePort())
	https.TargetPort = intstr.FromInt32(apiServerPort)
	if p.Spec.Service.Type == corev1.ServiceTypeNodePort {
		https.NodePort = p.Spec.ControlPlaneEndpoint.Port
	}
	service := &corev1.Service{ObjectMeta: p.meta(APIServer), Spec: corev1.ServiceSpec{
		Type: p.Spec.Service.Type, Selector: p.Labels(APIServer), Ports: []corev1.ServicePort{https, p.tunnelServicePort()},
	}}
	service.Annotations = p.Spec.Service.Annotations
	return service
}

func (p Plane) servicePort() int32 {
	if p.Spec.Service.Type == corev1.ServiceTypeNodePort {
		return apiServerPort
	}
	return cmp.Or(p.Spec.ControlPlaneEndpoint.Port, apiServerPort)
}

func servicePort(name string, port int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: port, TargetPort: intstr.FromInt32(port), Protocol: corev1.ProtocolTCP}
}
