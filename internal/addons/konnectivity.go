package addons

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

const (
	agent                           = string(hosted.KonnectivityAgent)
	agentDir                        = "/etc/konnectivity"
	agentHealthPort, agentAdminPort = 8093, 8094
	loopback                        = "127.0.0.1"
	nonRoot                         = 65532
)

// AgentLabels are those of the Konnectivity agents' pods, in kube-system.
func AgentLabels() map[string]string { return labelled(agent, agent).Labels }

// konnectivityAgents run on every Node's own network, so that logs and webhooks work before there is a CNI. They call no API.
func (c Cluster) konnectivityAgents() []client.Object {
	certificate := &corev1.Secret{ObjectMeta: labelled(agent, agent), Data: c.AgentFiles}
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: AgentLabels(), Annotations: map[string]string{hosted.MountsAnnotation: hosted.DigestOf(c.AgentFiles)}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{c.agentContainer()}, ImagePullSecrets: c.Spec.ImagePullSecrets, AutomountServiceAccountToken: new(false),
			HostNetwork: true, PriorityClassName: "system-node-critical",
			NodeSelector: map[string]string{corev1.LabelOSStable: "linux"}, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			// On a signal the agent only stops taking new connections, so it always uses all of this.
			TerminationGracePeriodSeconds: new(int64(5)),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(nonRoot)), FSGroup: new(int64(nonRoot)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Volumes: []corev1.Volume{{Name: "pki", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: agent, DefaultMode: new(int32(0o440))}}}},
		},
	}
	return []client.Object{
		certificate, &appsv1.DaemonSet{ObjectMeta: labelled(agent, agent), Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod}},
	}
}

func (c Cluster) agentContainer() corev1.Container {
	probe := func(path string) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Host: loopback, Port: intstr.FromInt32(agentHealthPort), Path: path}}, TimeoutSeconds: 10}
	}
	interval := syncInterval(ptr.Deref(ptr.Deref(c.Cluster.Status.Workers, clusterv1.WorkersStatus{}).DesiredReplicas, 0))
	return corev1.Container{
		Name: agent, Image: c.KonnectivityImage("proxy-agent"), Command: []string{"/proxy-agent"},
		Args: []string{
			"--proxy-server-host=" + c.Spec.ControlPlaneEndpoint.Host,
			fmt.Sprint("--proxy-server-port=", c.TunnelPort),
			"--ca-cert=" + agentDir + "/ca.crt",
			"--agent-cert=" + agentDir + "/client.crt",
			"--agent-key=" + agentDir + "/client.key",
			"--health-server-host=" + loopback,
			fmt.Sprint("--health-server-port=", agentHealthPort),
			fmt.Sprint("--admin-server-port=", agentAdminPort),
			"--keepalive-time=" + hosted.Keepalive,
			// Each API server has a server of its own, and only a new connection finds a new one.
			"--sync-forever",
			"--sync-interval=" + interval.String(),
			"--sync-interval-cap=" + (5 * interval).String(),
		},
		LivenessProbe: probe("/healthz"), ReadinessProbe: probe("/readyz"), TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "pki", MountPath: agentDir, ReadOnly: true}},
	}
}

// syncInterval keeps all agents together to about 16 new connections a second. It changes in few steps, since each replaces them.
func syncInterval(workers int32) time.Duration {
	interval := time.Second
	for ; workers > 16; workers /= 4 {
		interval *= 4
	}
	return interval
}
