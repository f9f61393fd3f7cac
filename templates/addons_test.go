package templates_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	addonsv1 "sigs.k8s.io/cluster-api/api/addons/v1beta2"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cloudconfig"
	hostedplane "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

func TestAddonPodsFindWhatTheyName(t *testing.T) {
	g := NewWithT(t)
	objects := defaultFlavour.generate(g, nil).addons(g)
	controller := find[*appsv1.Deployment](g, objects, "vsphere-csi-controller")
	g.Expect(controller.Spec.Replicas).To(HaveValue(BeEquivalentTo(1)), "one control-plane node holds one pod")

	for _, pod := range []corev1.PodSpec{
		controller.Spec.Template.Spec,
		find[*appsv1.DaemonSet](g, objects, "vsphere-csi-node").Spec.Template.Spec,
		find[*appsv1.DaemonSet](g, objects, "vsphere-cloud-controller-manager").Spec.Template.Spec,
		find[*appsv1.DaemonSet](g, objects, "kube-flannel-ds").Spec.Template.Spec,
	} {
		g.Expect(pod.Tolerations).To(ContainElement(And(HaveField("Operator", corev1.TolerationOpExists),
			HaveField("Key", BeElementOf("", "node-role.kubernetes.io/control-plane")))), "clusterctl's default is no worker")
		find[*corev1.ServiceAccount](g, objects, pod.ServiceAccountName)
		for _, volume := range pod.Volumes {
			isSettings := func(m corev1.VolumeMount) bool { return m.Name == volume.Name && m.MountPath == cloudconfig.MountPath }
			if volume.ConfigMap != nil && !slices.ContainsFunc(pod.Containers[0].VolumeMounts, isSettings) {
				find[*corev1.ConfigMap](g, objects, volume.ConfigMap.Name)
			}
			g.Expect(volume.Secret == nil || slices.ContainsFunc(pod.Containers[0].VolumeMounts, isSettings)).To(BeTrue(), "nothing would write %s", volume.Name)
		}
		g.Expect(pod.Containers).To(HaveEach(HaveField("EnvFrom", BeEmpty())))
	}
	find[*corev1.Namespace](g, objects, controller.Namespace)
}

func TestCSIRollsOutOnFewerNodesThanPods(t *testing.T) {
	forEachFlavour(t, func(g *WithT, f flavour) {
		if f == hosted {
			return
		}
		apart := find[*appsv1.Deployment](g, f.generate(g, nil).addons(g), "vsphere-csi-controller").Spec.Template.Spec.Affinity.PodAntiAffinity
		g.Expect(apart.RequiredDuringSchedulingIgnoredDuringExecution).To(BeEmpty())
		g.Expect(apart.PreferredDuringSchedulingIgnoredDuringExecution).To(HaveLen(1))
	})
}

// The flag adds the claim's name to a volume's parameters, and the driver refuses those that it does not know.
func TestCSIProvisionerAddsNoParameters(t *testing.T) {
	g := NewWithT(t)
	controller := find[*appsv1.Deployment](g, defaultFlavour.generate(g, nil).addons(g), "vsphere-csi-controller")
	g.Expect(controller.Spec.Template.Spec.Containers).To(ContainElement(And(
		HaveField("Name", "csi-provisioner"), HaveField("Args", Not(ContainElement(HavePrefix("--extra-create-metadata")))))))
}

func TestCSIIsTheReleaseThatTheManualNames(t *testing.T) {
	g := NewWithT(t)
	release := regexp.MustCompile(`vSphere CSI (v[\d.]+\d)`).FindStringSubmatch(string(read(g, "../docs/tasks/flavours.md")))[1]
	var images []string
	g.Expect(defaultFlavour.generate(g, nil).images(g)).To(ContainElement(ContainSubstring("/csi-vsphere/"), &images))
	g.Expect(images).To(HaveEach(HaveSuffix(":" + release)))
}

func TestTheCloudProviderFollowsKubernetes(t *testing.T) {
	g := NewWithT(t)
	for _, tc := range []struct{ kubernetes, given, want string }{
		{"v1.35.12", "", "v1.35.0"}, {"1.36.1", "", "v1.36.0"}, {"v1.37.0-rc.1", "", "v1.37.0"}, {"v1.34.4+vmware.1", "", "v1.34.0"}, {"v1.35.2", "v1.35.1", "v1.35.1"},
	} {
		c := defaultFlavour.generate(g, variables{"KUBERNETES_VERSION": tc.kubernetes, "CPI_IMAGE_K8S_VERSION": tc.given})
		g.Expect(c.images(g)).To(ContainElement(HaveSuffix("/cloud-provider-vsphere:" + tc.want)))
	}
}

func TestHostedNeedsNoControlPlaneNode(t *testing.T) {
	g := NewWithT(t)
	c := hosted.generate(g, nil)
	g.Expect(c.vsphere.ControlPlaneEndpoint).To(BeZero())
	g.Expect(c.objects).NotTo(ContainElement(HaveField("GetName()", HaveSuffix("-control-plane"))))
	g.Expect(c.vsphere.Addons.HostedCSI).To(HaveValue(BeTrue()))
	g.Expect(c.addons(g)).NotTo(ContainElement(Or(BeAssignableToTypeOf(&appsv1.Deployment{}), HaveField("GetName()", "vsphere-cloud-controller-manager"))))
	find[*appsv1.DaemonSet](g, c.addons(g), "vsphere-csi-node")
}

func TestTheHostedCSIControllerIsThatOfTheOtherFlavours(t *testing.T) {
	g := NewWithT(t)
	theirs := find[*appsv1.Deployment](g, defaultFlavour.generate(g, nil).addons(g), "vsphere-csi-controller").Spec.Template.Spec.Containers
	ours := hostedplane.CSIDeployment(hostedplane.Plane{Cluster: &clusterv1.Cluster{}}).Spec.Template.Spec.Containers
	g.Expect(ours).To(HaveLen(len(theirs)))
	for i, container := range theirs {
		plain := slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil })
		g.Expect(ours[i]).To(And(HaveField("Image", container.Image), HaveField("Args", ContainElements(container.Args)), HaveField("Env", ContainElements(plain))))
	}
}

func TestMirrorsRedirectEveryImage(t *testing.T) {
	forEachFlavour(t, func(g *WithT, f flavour) {
		public := f.generate(g, nil).images(g)
		g.Expect(public).To(HaveEach(MatchRegexp(`^(registry\.k8s\.io|ghcr\.io)(/|$)`)))
		g.Expect(public).To(ContainElement("registry.k8s.io"))
		g.Expect(slices.Contains(public, "registry.k8s.io/coredns")).To(Equal(f != hosted), "kubeadm would leave that out of CoreDNS's path")
		g.Expect(slices.Contains(public, "registry.k8s.io/cloud-pv-vsphere/cloud-provider-vsphere:v1.36.0")).To(Equal(f != noCloudProvider && f != hosted))

		const k8s, github = "mirror.example:5000/k8s", "mirror.example:5000/github"
		var want []string
		for _, image := range public {
			want = append(want, strings.NewReplacer("registry.k8s.io", k8s, "ghcr.io", github).Replace(image))
		}
		mirrored := f.generate(g, variables{"REGISTRY_K8S_IO_MIRROR": k8s, "GHCR_IO_MIRROR": github})
		g.Expect(mirrored.images(g)).To(ConsistOf(want))
	})
}

var imageField = regexp.MustCompile(`"image(?:Repository)?":"([^"]*)"`)

// images lists every image and image repository that is named, in any kind of object.
func (c cluster) images(g *WithT) (images []string) {
	objects := append(c.addons(g), &bootstrapv1.KubeadmConfig{Spec: c.controlPlane}, &bootstrapv1.KubeadmConfig{Spec: c.workers}, c.hosted)
	for _, file := range slices.Concat(c.controlPlane.Files, c.workers.Files) {
		if strings.HasPrefix(file.Path, "/etc/kubernetes/manifests/") {
			objects = append(objects, decode(g, file.Content)...)
		}
	}
	text, err := json.Marshal(objects)
	g.Expect(err).NotTo(HaveOccurred())
	for _, match := range imageField.FindAllStringSubmatch(string(text), -1) {
		images = append(images, match[1])
	}
	return images
}

func (c cluster) expectAddonsAccount(g *WithT) {
	g.Expect(find[*corev1.Secret](g, c.objects, string(c.vsphere.Addons.SecretName)).StringData).To(Equal(map[string]string{
		"username": c.vars["VSPHERE_ADDONS_USERNAME"], "password": c.vars["VSPHERE_ADDONS_PASSWORD"],
	}))
}

// The manager writes the settings, and a set that had them too would put old ones back.
func TestTheSetsHaveNoSettingsAndNoAccount(t *testing.T) {
	forEachFlavour(t, func(g *WithT, f flavour) {
		c := f.generate(g, variables{"VSPHERE_PASSWORD": "makes-vms"})
		g.Expect(c.addons(g)).NotTo(ContainElement(Or(BeAssignableToTypeOf(&corev1.Secret{}), HaveField("GetName()", "vsphere-cloud-config"))))
		text, err := json.Marshal(c.addons(g))
		g.Expect(string(text), err).NotTo(Or(ContainSubstring("makes-vms"), ContainSubstring(c.vars["VSPHERE_SERVER"])))
	})
}

// setsOf returns the ClusterResourceSets that select a Cluster.
func setsOf(g *WithT, objects []client.Object, name string) (sets []*addonsv1.ClusterResourceSet) {
	for _, object := range objects {
		if set, ok := object.(*addonsv1.ClusterResourceSet); ok {
			selector, err := metav1.LabelSelectorAsSelector(&set.Spec.ClusterSelector)
			g.Expect(err).NotTo(HaveOccurred())
			if selector.Matches(labels.Set(find[*clusterv1.Cluster](g, objects, name).Labels)) {
				sets = append(sets, set)
			}
		}
	}
	return sets
}

// addons returns the objects that the ClusterResourceSets apply to the workload cluster.
func (c cluster) addons(g *WithT) []client.Object {
	var applied []client.Object
	var resources []addonsv1.ResourceRef
	for _, set := range setsOf(g, c.objects, c.vars["CLUSTER_NAME"]) {
		resources = append(resources, set.Spec.Resources...)
	}
	for _, ref := range resources {
		var payloads map[string]string
		if ref.Kind == string(addonsv1.SecretClusterResourceSetResourceKind) {
			secret := find[*corev1.Secret](g, c.objects, ref.Name)
			g.Expect(secret.Type).To(Equal(addonsv1.ClusterResourceSetSecretType))
			payloads = secret.StringData
		} else {
			payloads = find[*corev1.ConfigMap](g, c.objects, ref.Name).Data
		}
		for _, payload := range payloads {
			applied = append(applied, decode(g, payload)...)
		}
	}
	return applied
}
