package templates_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimehooksv1 "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/core/reconcilers/topology/cluster/patches/inline"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func TestClassMakesTheDefaultFlavour(t *testing.T) {
	g := NewWithT(t)
	changes := variables{"CONTROL_PLANE_ENDPOINT_PORT": "443", "CLUSTER_CLASS_NAME": "small", "REGISTRY_K8S_IO_MIRROR": "mirror.example"}
	want, got := defaultFlavour.generate(g, changes), topology.generate(g, changes)
	// The key is quoted in another way, and other tests follow it into the guest.
	for _, spec := range []bootstrapv1.KubeadmConfigSpec{want.controlPlane, want.workers, got.controlPlane, got.workers} {
		spec.Users[0].SSHAuthorizedKeys = nil
	}
	g.Expect(got.vsphere).To(Equal(want.vsphere))
	g.Expect(got.machines).To(Equal(want.machines))
	g.Expect(got.controlPlane).To(Equal(want.controlPlane))
	g.Expect(got.workers).To(Equal(want.workers))
}

func TestLaterClusterOfAClassGetsItsOwnValues(t *testing.T) {
	g := NewWithT(t)
	changes := freeText("other")
	changes["REGISTRY_K8S_IO_MIRROR"] = "mirror.example"
	alone := topology.generate(g, changes)
	later := alone.fromClass(g, topologyOf(g, alone), topology.with(nil))
	g.Expect(later).To(Equal(alone))
}

func TestClassNeedsOnlyCAPVsVariables(t *testing.T) {
	g := NewWithT(t)
	c := topology.generate(g, nil)
	spec := topologyOf(g, c)
	spec.Variables = slices.DeleteFunc(slices.Clone(spec.Variables), func(v clusterv1.ClusterVariable) bool {
		return v.Name == "vm" || v.Name == "imageRepository" || v.Name == "addons" || v.Name == "workerFastClone"
	})
	g.Expect(spec.Variables).To(ConsistOf(
		HaveField("Name", "sshKey"), HaveField("Name", "controlPlaneIpAddr"), HaveField("Name", "controlPlanePort"),
		HaveField("Name", "kubeVipPodManifest"), HaveField("Name", "infraServer"), HaveField("Name", "credsSecretName"),
	))
	c.vsphere.Addons, c.machines[1].FastClone = infrav1.AddonsSpec{}, nil
	g.Expect(c.fromClass(g, spec, c.vars)).To(Equal(c))
}

func TestClassKeepsWhatItsClusterTemplateSays(t *testing.T) {
	g := NewWithT(t)
	c := topology.generate(g, variables{"VSPHERE_TLS_THUMBPRINT": ""})
	objects := render(g, "clusterclass-template.yaml", c.vars)
	customize := func(spec *infrav1.VSphereClusterSpec) {
		spec.FailureDomainSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"site": "east"}}
		spec.DisableClusterModule, spec.Thumbprint = new(true), infrav1.Thumbprint(ordinary["VSPHERE_TLS_THUMBPRINT"])
	}
	customize(&find[*infrav1.VSphereClusterTemplate](g, objects, "template").Spec.Template.Spec)
	customize(&c.vsphere)
	g.Expect(c.fromClassIn(g, topologyOf(g, c), objects).vsphere).To(Equal(c.vsphere))
}

func TestClassTellsKubeVIPTheEndpoint(t *testing.T) {
	for style, env := range map[string]string{
		"flow":  `[{name: address, value: "198.51.100.1"}, {name: port, value: "1"}]`,
		"block": "\n    - name: address\n      value: 198.51.100.1\n    - name: port\n      value: '1'",
	} {
		t.Run(style, func(t *testing.T) {
			g := NewWithT(t)
			c := topology.generate(g, nil)
			spec := topologyOf(g, c)
			manifest := "apiVersion: v1\nkind: Pod\nmetadata: {name: kube-vip}\nspec:\n  containers:\n  - env: " + env
			at := slices.IndexFunc(spec.Variables, func(v clusterv1.ClusterVariable) bool { return v.Name == "kubeVipPodManifest" })
			spec.Variables[at].Value.Raw = []byte(strconv.Quote(manifest))
			g.Expect(c.fromClass(g, spec, c.vars).kubeVIP(g).Containers[0].Env).
				To(Equal([]corev1.EnvVar{{Name: "address", Value: endpointIP}, {Name: "port", Value: "6443"}}))
		})
	}
}

func topologyOf(g *WithT, c cluster) clusterv1.Topology {
	return find[*clusterv1.Cluster](g, c.objects, c.vars["CLUSTER_NAME"]).Spec.Topology
}

// fromClass fills c in from the class as it is generated with classVars.
func (c cluster) fromClass(g *WithT, spec clusterv1.Topology, classVars variables) cluster {
	return c.fromClassIn(g, spec, render(g, "clusterclass-template.yaml", classVars))
}

func (c cluster) fromClassIn(g *WithT, spec clusterv1.Topology, objects []client.Object) cluster {
	g.Expect(objects).To(HaveEach(HaveField("GetNamespace()", "")))
	p := patcher{objects: objects, class: find[*clusterv1.ClusterClass](g, objects, spec.ClassRef.Name).Spec}
	for _, variable := range spec.Variables {
		g.Expect(p.class.Variables).To(ContainElement(HaveField("Name", variable.Name)))
		p.variables = append(p.variables, runtimehooksv1.Variable{Name: variable.Name, Value: variable.Value})
	}
	controlPlane, workers := p.class.ControlPlane, p.class.Workers.MachineDeployments[0]
	g.Expect(spec.Workers.MachineDeployments).To(ConsistOf(HaveField("Class", workers.Class)))

	c.vsphere = patched[*infrav1.VSphereClusterTemplate](g, p, p.class.Infrastructure.TemplateRef, "Cluster", "spec.infrastructureRef").Spec.Template.Spec
	c.controlPlane = patched[*controlplanev1.KubeadmControlPlaneTemplate](g, p, controlPlane.TemplateRef,
		"Cluster", "spec.controlPlaneRef").Spec.Template.Spec.KubeadmConfigSpec
	c.workers = patched[*bootstrapv1.KubeadmConfigTemplate](g, p, workers.Bootstrap.TemplateRef,
		"MachineDeployment", "spec.template.spec.bootstrap.configRef").Spec.Template.Spec
	c.machines = []infrav1.VSphereMachineSpec{
		patched[*infrav1.VSphereMachineTemplate](g, p, controlPlane.MachineInfrastructure.TemplateRef,
			"KubeadmControlPlane", "spec.machineTemplate.spec.infrastructureRef").Spec.Template.Spec,
		patched[*infrav1.VSphereMachineTemplate](g, p, workers.Infrastructure.TemplateRef,
			"MachineDeployment", "spec.template.spec.infrastructureRef").Spec.Template.Spec,
	}
	return c
}

type patcher struct {
	objects   []client.Object
	class     clusterv1.ClusterClassSpec
	variables []runtimehooksv1.Variable
}

// patched runs the class's patches, with Cluster API's own generator, on the template that a holder's field refers to.
func patched[T client.Object](g *WithT, p patcher, ref clusterv1.ClusterClassTemplateReference, holder, field string) T {
	template := find[T](g, p.objects, ref.Name)
	g.Expect(template.GetObjectKind().GroupVersionKind()).To(Equal(ref.GroupVersionKind()))
	text, err := json.Marshal(template)
	g.Expect(err).NotTo(HaveOccurred())
	builtin := fmt.Appendf(nil, `{"machineDeployment": {"class": %q}}`, p.class.Workers.MachineDeployments[0].Class)
	request := &runtimehooksv1.GeneratePatchesRequest{Variables: p.variables, Items: []runtimehooksv1.GeneratePatchesRequestItem{{
		Object:          runtime.RawExtension{Object: template},
		HolderReference: runtimehooksv1.HolderReference{Kind: holder, FieldPath: field},
		Variables:       []runtimehooksv1.Variable{{Name: runtimehooksv1.BuiltinsName, Value: apiextensionsv1.JSON{Raw: builtin}}},
	}}}
	for _, patch := range p.class.Patches {
		response, err := inline.NewGenerator(&patch).Generate(context.Background(), nil, request)
		g.Expect(err).NotTo(HaveOccurred(), patch.Name)
		for _, item := range response.Items {
			operations, err := jsonpatch.DecodePatch(item.Patch)
			g.Expect(err).NotTo(HaveOccurred(), patch.Name)
			text, err = operations.Apply(text)
			g.Expect(err).NotTo(HaveOccurred(), patch.Name)
		}
	}
	return find[T](g, decode(g, string(text)), ref.Name)
}
