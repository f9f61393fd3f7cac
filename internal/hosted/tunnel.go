package hosted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
)

// The two ends of the tunnel.
const (
	KonnectivityServer Component = "konnectivity-server"
	KonnectivityAgent  Component = "konnectivity-agent"
)

const (
	konnectivityTag              = "v0.36.0"
	tunnelPort, tunnelHealthPort = 8132, 8134
	tunnelAdminPort              = 8133
	tunnelPortName               = "konnectivity"
	socketDir                    = "/var/run/konnectivity"
	socket                       = socketDir + "/socket"
	egressDir                    = "/etc/egress"
	egressAnnotation             = "vsphere.infrastructure.cluster.x-k8s.io/egress-selector"
	// Keepalive is the least that the server allows. It keeps a load balancer from dropping an idle tunnel.
	Keepalive = "30s"
)

// KonnectivityImage is that of proxy-server or proxy-agent.
func (p Plane) KonnectivityImage(program string) string {
	return p.Image("kas-network-proxy/"+program, konnectivityTag)
}

// TunnelBundles are the certificates of the tunnel's two ends. The server takes any certificate of their CA, so that signs nothing else.
// A token would need a TokenReview, which a webhook can hold up that is itself behind the tunnel.
func TunnelBundles(p Plane, ca CA) []Bundle {
	return []Bundle{
		p.bundle(KonnectivityServer, map[string][]byte{"ca.crt": ca.PEM.Cert}, leaf{"server", string(KonnectivityServer), ca, []string{p.Spec.ControlPlaneEndpoint.Host}}),
		p.bundle(KonnectivityAgent, map[string][]byte{"ca.crt": ca.PEM.Cert}, leaf{"client", string(KonnectivityAgent), ca, nil}),
	}
}

// AgentSecretName is that of the agents' certificate, which the manager copies to the workload cluster.
func (p Plane) AgentSecretName() string { return p.secretName(KonnectivityAgent) }

// HasTunnel is true of an API server's pod, or its template, that dials through Konnectivity.
func HasTunnel(pod metav1.Object) bool { return pod.GetAnnotations()[egressAnnotation] != "" }

// addTunnel gives the API server's pod the Konnectivity server as a sidecar, which starts before it and outlasts it.
func (p Plane) addTunnel(pod *corev1.PodTemplateSpec) {
	mountText(pod, "egress", egressDir, "config.json", egressAnnotation, egressSelector())
	mount(pod, "socket", socketDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	sidecar := p.pod(KonnectivityServer, p.konnectivityServer()).Spec.Containers[0]
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	sidecar.VolumeMounts = []corev1.VolumeMount{{Name: "socket", MountPath: socketDir}, {Name: "tunnel-pki", MountPath: pkiDir}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "tunnel-pki", VolumeSource: secretVolume(p.secretName(KonnectivityServer))})
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, sidecar)
}

// konnectivityServer has no count of servers, which scaling would change and a surge exceed. The agents keep looking for new ones.
func (p Plane) konnectivityServer() corev1.Container {
	container := corev1.Container{
		Image: p.KonnectivityImage("proxy-server"), Command: []string{"/proxy-server"}, Resources: requests("10m", "32Mi"),
		Ports: []corev1.ContainerPort{port(tunnelPortName, tunnelPort)},
		Args: arguments([]flag{
			{"mode", "grpc"},
			{"uds-name", socket},
			{"server-port", "0"},
			{"agent-bind-address", "0.0.0.0"},
			{"agent-port", fmt.Sprint(tunnelPort)},
			{"health-bind-address", "0.0.0.0"},
			{"health-port", fmt.Sprint(tunnelHealthPort)},
			{"admin-port", fmt.Sprint(tunnelAdminPort)},
			{"cluster-cert", pki("server.crt")},
			{"cluster-key", pki("server.key")},
			{"cluster-ca-cert", pki("ca.crt")},
			{"keepalive-time", Keepalive},
		}, nil),
	}
	// Its /readyz needs an agent, and agents come only through a Service that has the pod.
	addProbes(&container, corev1.URISchemeHTTP, tunnelHealthPort, "/healthz", "/healthz")
	return container
}

// egressSelector leaves only etcd to be dialled directly. A webhook that has a URL goes by controlplane.
func egressSelector() string {
	tunnel := apiserverv1beta1.Connection{
		ProxyProtocol: apiserverv1beta1.ProtocolGRPC, Transport: &apiserverv1beta1.Transport{UDS: &apiserverv1beta1.UDSTransport{UDSName: socket}},
	}
	return toJSON(apiserverv1beta1.EgressSelectorConfiguration{
		TypeMeta:         metav1.TypeMeta{APIVersion: apiserverv1beta1.SchemeGroupVersion.String(), Kind: "EgressSelectorConfiguration"},
		EgressSelections: []apiserverv1beta1.EgressSelection{{Name: "cluster", Connection: tunnel}, {Name: "controlplane", Connection: tunnel}},
	})
}

func toJSON[T any](configuration T) string {
	text, _ := json.Marshal(configuration) //nolint:errchkjson // Kubernetes' types can always be encoded.
	return string(text)
}

// mountText keeps a file in the pod itself, so that it comes and goes with the flag that names it, however long an update waits.
func mountText(pod *corev1.PodTemplateSpec, name, dir, file, annotation, text string) {
	pod.Annotations[annotation] = text
	mount(pod, name, dir, corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{
		{Path: file, FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotation + "']"}},
	}}})
}

// tunnelServicePort follows from the endpoint's port, so that clusters that share an address differ in both.
func (p Plane) tunnelServicePort() corev1.ServicePort {
	exposed := servicePort(tunnelPortName, (p.servicePort()-1+tunnelPort-apiServerPort)%math.MaxUint16+1)
	exposed.TargetPort = intstr.FromInt32(tunnelPort)
	if p.Spec.Service.Type == corev1.ServiceTypeNodePort {
		exposed.NodePort = p.Spec.Service.TunnelPort
	} else {
		exposed.Port = cmp.Or(p.Spec.Service.TunnelPort, exposed.Port)
	}
	return exposed
}

// TunnelPort is where agents reach a stored Service, or 0.
func TunnelPort(service *corev1.Service) int32 {
	for _, exposed := range service.Spec.Ports {
		switch {
		case exposed.Name != tunnelPortName:
		case service.Spec.Type == corev1.ServiceTypeNodePort:
			return exposed.NodePort
		default:
			return exposed.Port
		}
	}
	return 0
}
