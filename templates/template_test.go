package templates_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	addonsv1 "sigs.k8s.io/cluster-api/api/addons/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"
	capiadmission "sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// freeText gives one value to every variable that takes free text.
func freeText(value string) variables {
	vars := variables{}
	for _, name := range []string{
		"USERNAME", "PASSWORD", "ADDONS_USERNAME", "ADDONS_PASSWORD", "DATACENTER", "DATASTORE", "FOLDER", "NETWORK",
		"RESOURCE_POOL", "STORAGE_POLICY", "TEMPLATE", "SSH_AUTHORIZED_KEY",
	} {
		vars["VSPHERE_"+name] = value
	}
	return vars
}

func TestValuesArriveIntact(t *testing.T) {
	for name, changes := range map[string]variables{
		"ordinary":          nil,
		"punctuation":       freeText(`a"b'c\d\n $e ${F} $(G) $$ #h; i: j=k\`),
		"YAML syntax":       freeText(`[lab] "A" &b *c`),
		"document marker":   freeText("---"),
		"digits":            freeText("0012345"),
		"null":              freeText("null"),
		"not ASCII":         freeText("Zürich 東京"),
		"padded":            freeText("  secret "),
		"comment":           freeText("# a"),
		"numeric names":     {"CLUSTER_NAME": "123", "NAMESPACE": "1e3"},
		"small thumbprint":  {"VSPHERE_TLS_THUMBPRINT": strings.Repeat("ab:", 19) + "01"},
		"digits thumbprint": {"VSPHERE_TLS_THUMBPRINT": strings.Repeat("12:", 19) + "01"},
		"empty": {
			"VSPHERE_SSH_AUTHORIZED_KEY": "", "VSPHERE_TLS_THUMBPRINT": "", "VSPHERE_STORAGE_POLICY": "",
			"VSPHERE_FOLDER": "", "VSPHERE_DATASTORE": "", "VSPHERE_RESOURCE_POOL": "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachFlavour(t, func(g *WithT, f flavour) {
				c := f.generate(g, changes)
				c.expectVSphereObjects(g)
				c.expectAddonsAccount(g)
				c.expectSSHKey(g)
				c.expectStorageClass(g)
			})
		})
	}
}

// As from $(cat file) with CRLF, or a YAML block in clusterctl's configuration.
func TestAMachinesValuesMayEndInALineBreak(t *testing.T) {
	clean := variables{
		"VSPHERE_TEMPLATE": "", "VSPHERE_IMAGE_URL": "https://images.example/node.ova", "VSPHERE_IMAGE_SHA256": strings.Repeat("ab", 32),
		"VSPHERE_FOLDER": "nodes", "VSPHERE_DATASTORE": "fast", "VSPHERE_RESOURCE_POOL": "pool", "VSPHERE_STORAGE_POLICY": "gold",
		"VSPHERE_DISK_GIB": "30", "VSPHERE_WORKER_NUM_CPUS": "4", "VSPHERE_CONTROL_PLANE_MEMORY_MIB": "4096",
	}
	forEachFlavour(t, func(g *WithT, f flavour) {
		want := f.generate(g, clean)
		for _, end := range []string{"\n", "\r", "\r\n"} {
			typed := variables{}
			for name, value := range clean {
				typed[name] = value + end
			}
			typed["VSPHERE_TEMPLATE"] = ""
			g.Expect(f.generate(g, typed).machines).To(Equal(want.machines), "%q", end)
		}
	})
}

func TestServerForms(t *testing.T) {
	forEachFlavour(t, func(g *WithT, f flavour) {
		for _, server := range []string{"vc.example:8443", "fd00::10", "https://[fd00::10]:8443/sdk"} {
			f.generate(g, variables{"VSPHERE_SERVER": server}).expectVSphereObjects(g)
		}
	})
}

func TestACopyOfTheWorkersNeedsOnlyAName(t *testing.T) {
	forEachFlavour(t, func(g *WithT, f flavour) {
		for _, object := range f.generate(g, nil).objects {
			if copied, ok := object.(*clusterv1.MachineDeployment); ok {
				copied.Name = "second"
				ctx := admission.NewContextWithRequest(t.Context(), admission.Request{})
				g.Expect(new(capiadmission.MachineDeployment).Default(ctx, copied)).To(Succeed())
				// Cluster API labels the Machines with this name, whatever the selector says.
				g.Expect(copied.Spec.Selector.MatchLabels).To(Equal(map[string]string{clusterv1.ClusterNameLabel: "prod", clusterv1.MachineDeploymentNameLabel: "second"}))
			}
		}
	})
}

// Cluster API gives owners to the rest, and the manager looks for these by name.
func TestWhatHasNoOwnerGoesWithTheCluster(t *testing.T) {
	forEachFlavour(t, func(g *WithT, f flavour) {
		objects := f.generate(g, nil).objects
		set := find[*addonsv1.ClusterResourceSet](g, objects, "prod-vsphere")
		names := map[string][]string{
			"Secret":    {"prod-vsphere-credentials", "prod-vsphere-addons", "prod-vsphere-cni", "prod-vsphere-storage"},
			set.Kind:    {set.Name, "prod-vsphere-cni", "prod-vsphere-storage"},
			"ConfigMap": nil, infrav1.VSphereIPPoolKind: {"prod"},
		}
		for _, object := range objects {
			kind := object.GetObjectKind().GroupVersionKind().Kind
			if known, unowned := names[kind]; unowned && !slices.Contains(set.Spec.Resources, addonsv1.ResourceRef{Kind: kind, Name: object.GetName()}) {
				g.Expect(known).To(ContainElement(object.GetName()))
				g.Expect(object.GetLabels()).To(HaveKeyWithValue(infrav1.DeleteWithClusterLabel, "prod"))
			}
		}
	})
}

func TestCertificatesAreRenewed(t *testing.T) {
	forEachFlavour(t, func(g *WithT, f flavour) {
		var rollout controlplanev1.KubeadmControlPlaneRolloutSpec
		switch f {
		case hosted:
			return // The manager renews its certificates.
		case topology:
			class := render(g, "clusterclass-template.yaml", f.with(nil))
			name := find[*clusterv1.ClusterClass](g, class, "template").Spec.ControlPlane.TemplateRef.Name
			rollout = find[*controlplanev1.KubeadmControlPlaneTemplate](g, class, name).Spec.Template.Spec.Rollout
		default:
			rollout = find[*controlplanev1.KubeadmControlPlane](g, f.generate(g, nil).objects, "prod").Spec.Rollout
		}
		g.Expect(rollout.Before.CertificatesExpiryDays).To(BeEquivalentTo(21))
	})
}

func TestEveryFileIsTested(t *testing.T) {
	files := []string{"clusterclass-template.yaml"}
	for f := range flavours {
		files = append(files, f.file())
	}
	NewWithT(t).Expect(filepath.Glob("*.yaml")).To(ConsistOf(files))
}

func TestRequiredVariables(t *testing.T) {
	forEachFlavour(t, func(g *WithT, f flavour) {
		defaults, err := yamlprocessor.NewSimpleProcessor().GetVariableMap(read(g, f.file()))
		g.Expect(err).NotTo(HaveOccurred())
		manual := string(read(g, "../docs/reference/template-variables.md"))
		var required []string
		for name, fallback := range defaults {
			g.Expect(strings.Contains(manual, "`"+name+"`")).To(BeTrue(), "the manual lacks %s", name)
			if fallback == nil {
				required = append(required, name)
			}
		}
		g.Expect(required).To(ConsistOf(slices.Collect(maps.Keys(f.required()))))
	})
}

func TestClustersShareANamespace(t *testing.T) {
	forEachFlavour(t, func(g *WithT, f flavour) {
		seen := map[string]bool{}
		var all []client.Object
		names := []string{"prod", "prod-md-0", "prod-control-plane", "prod-vsphere", "prod-vsphere-cni"}
		for _, name := range names {
			objects := f.generate(g, variables{"CLUSTER_NAME": name}).objects
			for _, object := range objects {
				key := fmt.Sprintf("%T %s", object, object.GetName())
				g.Expect(seen).NotTo(HaveKey(key))
				seen[key] = true
			}
			all = append(all, objects...)
		}
		for _, name := range names {
			g.Expect(setsOf(g, all, name)).To(ConsistOf(
				HaveField("Name", name+"-vsphere"), HaveField("Name", name+"-vsphere-cni"), HaveField("Name", name+"-vsphere-storage")))
		}
	})
}

func (c cluster) expectVSphereObjects(g *WithT) {
	g.Expect(c.vsphere.Server).To(BeEquivalentTo(c.vars["VSPHERE_SERVER"]))
	g.Expect(c.vsphere.Thumbprint).To(BeEquivalentTo(c.vars["VSPHERE_TLS_THUMBPRINT"]))
	g.Expect(c.vsphere.IdentityRef.Kind).To(Equal(infrav1.SecretKind))
	g.Expect(find[*corev1.Secret](g, c.objects, c.vsphere.IdentityRef.Name).StringData).To(Equal(map[string]string{
		"username": c.vars["VSPHERE_USERNAME"], "password": c.vars["VSPHERE_PASSWORD"],
	}))

	for _, machine := range c.machines {
		g.Expect(machine.Network.Devices).To(ConsistOf(HaveField("NetworkName", c.vars["VSPHERE_NETWORK"])))
		g.Expect(machine.VirtualMachineCloneSpec).To(Equal(infrav1.VirtualMachineCloneSpec{
			Template:          c.vars["VSPHERE_TEMPLATE"],
			FastClone:         machine.FastClone,
			Datacenter:        c.vars["VSPHERE_DATACENTER"],
			Folder:            c.vars["VSPHERE_FOLDER"],
			ResourcePool:      c.vars["VSPHERE_RESOURCE_POOL"],
			Datastore:         c.vars["VSPHERE_DATASTORE"],
			StoragePolicyName: c.vars["VSPHERE_STORAGE_POLICY"],
			Network:           machine.Network,
			NumCPUs:           2, MemoryMiB: 8192, DiskGiB: 25, RemoveBootstrapData: new(true),
		}))
	}
}
