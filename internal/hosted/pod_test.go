package hosted

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// servers returns etcd's pod, the API server's, the controller manager's and the scheduler's.
func (p Plane) servers() []corev1.PodSpec {
	return []corev1.PodSpec{
		EtcdStatefulSet(p).Spec.Template.Spec, APIServerDeployment(p).Spec.Template.Spec,
		ControllerManagerDeployment(p, p.Spec.Version).Spec.Template.Spec, SchedulerDeployment(p, p.Spec.Version).Spec.Template.Spec,
	}
}

func (p Plane) everyPod() []corev1.PodSpec {
	pods := append(p.servers(),
		DefragmentationCronJob(p, p.Members(3)).Spec.JobTemplate.Spec.Template.Spec, SnapshotCronJob(p, "").Spec.JobTemplate.Spec.Template.Spec)
	for _, job := range RestoreJobs(p) {
		pods = append(pods, job.Spec.Template.Spec)
	}
	return pods
}

func TestEveryPodTakesTheRegistryAndItsSecrets(t *testing.T) {
	p := newPlane("prod")
	p.Spec.ImageRepository, p.Spec.ImagePullSecrets = "mirror.example", []corev1.LocalObjectReference{{Name: "pull"}}
	p.ManagerImage = ManagerImage{Name: "mirror.example/vesper:v2", PullSecrets: p.Spec.ImagePullSecrets}
	NewWithT(t).Expect(p.everyPod()).To(HaveEach(And(
		HaveField("Containers", ConsistOf(HaveField("Image", HavePrefix("mirror.example/")))), HaveField("ImagePullSecrets", p.Spec.ImagePullSecrets),
		HaveField("AutomountServiceAccountToken", HaveValue(BeFalse())))))
}

func TestSettingsReachTheirComponentAlone(t *testing.T) {
	g := NewWithT(t)
	for i := range 4 {
		p := newPlane("prod")
		limits := requests("1", "1Gi").Requests
		*[]*infrav1.HostedComponent{&p.Spec.Etcd.HostedComponent, &p.Spec.APIServer.HostedComponent, &p.Spec.ControllerManager, &p.Spec.Scheduler}[i] = infrav1.HostedComponent{
			Resources: infrav1.HostedResources{Limits: limits}, ExtraArgs: []infrav1.HostedArg{{Name: "v", Value: "4"}}, ExtraSecrets: []string{"files"},
		}
		changed, plain := p.servers(), newPlane("prod").servers()
		g.Expect(changed[i].Containers).To(ConsistOf(And(
			HaveField("Resources", corev1.ResourceRequirements{Limits: limits}), HaveField("Args", ContainElement("--v=4")),
			HaveField("VolumeMounts", ContainElement(HaveField("MountPath", "/etc/extra/files"))))))
		g.Expect(slices.Delete(changed, i, i+1)).To(Equal(slices.Delete(plain, i, i+1)))
	}
}

func TestArguments(t *testing.T) {
	defaults := []flag{{"leader-elect", "true"}, {"name", "$(POD_NAME)"}}
	for want, extra := range map[string][]infrav1.HostedArg{
		"--leader-elect=true --name=$(POD_NAME)":             nil,
		"--name=$(POD_NAME) --leader-elect=false":            {{Name: "--leader_elect", Value: "false"}},
		"--leader-elect=true --name=$(POD_NAME) --a=1 --a=2": {{Name: "a", Value: "1"}, {Name: "a", Value: "2"}},
		"--leader-elect=true --name=$$(POD_NAME)$$$$":        {{Name: "name", Value: "$(POD_NAME)$$"}},
	} {
		NewWithT(t).Expect(strings.Join(arguments(defaults, extra), " ")).To(Equal(want))
	}
}

func TestBudgets(t *testing.T) {
	for size, want := range map[int32]int{1: 1, 2: 1, 3: 1, 4: 2, 5: 2} {
		NewWithT(t).Expect(Budget(newPlane("prod"), APIServer, size).Spec.MaxUnavailable.IntValue()).To(Equal(want), "of %d", size)
	}
	for size, want := range map[int32]int{2: 2, 3: 2, 4: 3, 5: 3} {
		NewWithT(t).Expect(Budget(newPlane("prod"), Etcd, size).Spec.MinAvailable.IntValue()).To(Equal(want), "the quorum of %d", size)
	}
	NewWithT(t).Expect(Budget(newPlane("prod"), Etcd, 1).Spec.MaxUnavailable.IntValue()).To(Equal(1), "a single member blocks no drain")
}

func TestService(t *testing.T) {
	g, p := NewWithT(t), newPlane("prod")
	p.Spec.Service = infrav1.HostedService{Type: corev1.ServiceTypeLoadBalancer, Annotations: map[string]string{"pool": "a"}}
	g.Expect(APIServerService(p)).To(And(HaveField("Annotations", p.Spec.Service.Annotations),
		HaveField("Spec.Ports", ContainElement(And(HaveField("Port", int32(443)), HaveField("NodePort", BeZero()), HaveField("TargetPort.IntVal", int32(6443)))))))
	p.Spec.Service.Type, p.Spec.ControlPlaneEndpoint.Port = corev1.ServiceTypeNodePort, 30443
	g.Expect(APIServerService(p).Spec.Ports).To(ContainElement(And(HaveField("Port", int32(6443)), HaveField("NodePort", int32(30443)))))
}

func TestAnOIDCBundleAlwaysGivesTheSameBytes(t *testing.T) {
	p := newPlane("a")
	p.Allowed.Flags = []string{directOIDCFlag}
	for _, bundle := range []infrav1.CABundle{"a\nb\n", "a\nb", "\ufeffa\r\nb\r\n", "\n  a\n  b\n\n"} {
		p.Spec.APIServer.OIDC = &infrav1.HostedOIDC{CABundle: bundle}
		NewWithT(t).Expect(APIServerDeployment(p).Spec.Template.Annotations).To(HaveKeyWithValue(oidcCAAnnotation, "a\nb\n"))
	}
}
