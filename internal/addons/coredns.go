package addons

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	coreDNS, kubeDNS = "coredns", "kube-dns"
	// coreDNSTag is kubeadm v1.36's.
	coreDNSTag = "v1.14.2"
	// corefile takes the cluster's domain. Users add server blocks through the ConfigMap coredns-custom.
	corefile = `.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    prometheus :9153
    kubernetes %q in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }
    forward . /etc/resolv.conf
    cache 30
    loop
    reload
    loadbalance
}
import /etc/coredns-custom/*.server
`
)

var dnsPorts = []corev1.ContainerPort{
	{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolUDP},
	{Name: "dns-tcp", ContainerPort: 53, Protocol: corev1.ProtocolTCP},
	{Name: "metrics", ContainerPort: 9153, Protocol: corev1.ProtocolTCP},
}

func (c Cluster) coreDNS() []client.Object {
	const role = "system:coredns"
	follow := []string{"list", "watch"}
	settings := &corev1.ConfigMap{ObjectMeta: inSystem(coreDNS), Data: map[string]string{"Corefile": fmt.Sprintf(corefile, c.Network.Domain)}}
	pod := c.pod(kubeDNS, settings, "/etc/coredns", c.coreDNSContainer())
	pod.Spec.DNSPolicy, pod.Spec.PriorityClassName = corev1.DNSDefault, "system-cluster-critical"
	pod.Spec.Tolerations = []corev1.Toleration{{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "custom", VolumeSource: configMapVolume("coredns-custom", true)})
	selector := &metav1.LabelSelector{MatchLabels: pod.Labels}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector},
	}
	service := &corev1.Service{ObjectMeta: labelled(kubeDNS, kubeDNS), Spec: corev1.ServiceSpec{ClusterIP: c.Network.DNS.String(), Selector: pod.Labels}}
	for _, port := range dnsPorts {
		service.Spec.Ports = append(service.Spec.Ports,
			corev1.ServicePort{Name: port.Name, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort), Protocol: port.Protocol})
	}
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: inSystem(coreDNS)},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: role}, Rules: []rbacv1.PolicyRule{
			rule("", follow, "services", "pods", "namespaces"), rule(discoveryv1.GroupName, follow, "endpointslices"),
		}},
		bind(role, role, account(coreDNS)), settings, service,
		&appsv1.Deployment{ObjectMeta: labelled(coreDNS, kubeDNS), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2)), Selector: selector, Template: pod}},
	}
}

func (c Cluster) coreDNSContainer() corev1.Container {
	probe := func(path string, port int32) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}, TimeoutSeconds: 5}
	}
	alive := probe("/health", 8080)
	alive.InitialDelaySeconds = 60
	return corev1.Container{
		Name: coreDNS, Image: c.Image("coredns/coredns", coreDNSTag), Args: []string{"-conf", "/etc/coredns/Corefile"}, Ports: dnsPorts,
		LivenessProbe: alive, ReadinessProbe: probe("/ready", 8181),
		Resources:    corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("70Mi")}},
		VolumeMounts: []corev1.VolumeMount{{Name: "custom", MountPath: "/etc/coredns-custom", ReadOnly: true}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_BIND_SERVICE"}},
		},
	}
}
