package templates_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	addonsv1 "sigs.k8s.io/cluster-api/api/addons/v1beta2"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/cloudinit"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

type variables map[string]string

// ordinary holds every required variable and no other.
var ordinary = variables{
	"CLUSTER_NAME":                "prod",
	"NAMESPACE":                   "default",
	"KUBERNETES_VERSION":          "v1.36.3",
	"CONTROL_PLANE_MACHINE_COUNT": "1",
	"WORKER_MACHINE_COUNT":        "2",
	"CONTROL_PLANE_ENDPOINT_IP":   "192.0.2.10",
	"CPI_IMAGE_K8S_VERSION":       "v1.36.0",
	"VSPHERE_SERVER":              "vcenter.example",
	"VSPHERE_TLS_THUMBPRINT":      strings.Repeat("AB:", 19) + "01",
	"VSPHERE_USERNAME":            "capi@vsphere.local",
	"VSPHERE_PASSWORD":            "secret",
	"VSPHERE_DATACENTER":          "DC0",
	"VSPHERE_DATASTORE":           "LocalDS_0",
	"VSPHERE_FOLDER":              "/DC0/vm",
	"VSPHERE_NETWORK":             "VM Network",
	"VSPHERE_RESOURCE_POOL":       "*/Resources",
	"VSPHERE_STORAGE_POLICY":      "gold",
	"VSPHERE_TEMPLATE":            "ubuntu-2404-kube-v1.36.3",
	"VSPHERE_SSH_AUTHORIZED_KEY":  "ssh-ed25519 AAAA me@laptop",
}

func with(changes variables) variables {
	vars := maps.Clone(ordinary)
	maps.Copy(vars, changes)
	return vars
}

// freeText gives one value to every variable that takes free text.
func freeText(value string) variables {
	vars := variables{}
	for _, name := range []string{
		"USERNAME", "PASSWORD", "DATACENTER", "DATASTORE", "FOLDER", "NETWORK",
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
		"padded password":   {"VSPHERE_PASSWORD": "  secret "},
		"numeric names":     {"CLUSTER_NAME": "123", "NAMESPACE": "1e3"},
		"small thumbprint":  {"VSPHERE_TLS_THUMBPRINT": strings.Repeat("ab:", 19) + "01"},
		"digits thumbprint": {"VSPHERE_TLS_THUMBPRINT": strings.Repeat("12:", 19) + "01"},
		"empty": {
			"VSPHERE_SSH_AUTHORIZED_KEY": "", "VSPHERE_TLS_THUMBPRINT": "", "VSPHERE_STORAGE_POLICY": "",
			"VSPHERE_FOLDER": "", "VSPHERE_DATASTORE": "", "VSPHERE_RESOURCE_POOL": "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			vars := with(changes)
			objects := render(g, vars)
			expectVSphereObjects(g, objects, vars)
			expectAddonSettings(g, addons(g, objects), vars, "vcenter.example", 443)

			controlPlane := find[*controlplanev1.KubeadmControlPlane](g, objects, vars["CLUSTER_NAME"])
			workers := find[*bootstrapv1.KubeadmConfigTemplate](g, objects, vars["CLUSTER_NAME"]+"-md-0")
			for _, spec := range []bootstrapv1.KubeadmConfigSpec{controlPlane.Spec.KubeadmConfigSpec, workers.Spec.Template.Spec} {
				g.Expect(spec.Users[0].SSHAuthorizedKeys).NotTo(ContainElement(""), "the API server refuses an empty key")
				g.Expect(guestKeys(g, spec)).To(ConsistOf(vars["VSPHERE_SSH_AUTHORIZED_KEY"]))
			}
		})
	}
}

func TestServerForms(t *testing.T) {
	for name, tc := range map[string]struct {
		changes variables
		host    string
		port    int
	}{
		"URL": {variables{"VSPHERE_SERVER": "https://vc.example"}, "vc.example", 443},
		"port, given apart": {
			variables{"VSPHERE_SERVER": "vc.example:8443", "VSPHERE_SERVER_HOST": "vc.example", "VSPHERE_SERVER_PORT": "8443"},
			"vc.example", 8443,
		},
		// The add-ons cannot connect with this, but their objects are valid.
		"port, not given apart": {variables{"VSPHERE_SERVER": "127.0.0.1:8989"}, "127.0.0.1:8989", 443},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			vars := with(tc.changes)
			objects := render(g, vars)
			expectVSphereObjects(g, objects, vars)
			expectAddonSettings(g, addons(g, objects), vars, tc.host, tc.port)
		})
	}
}

func TestControlPlaneEndpoint(t *testing.T) {
	for name, tc := range map[string]struct {
		changes variables
		port    int32
		nic     string
	}{
		"defaults": {nil, 6443, ""},
		"chosen":   {variables{"CONTROL_PLANE_ENDPOINT_PORT": "443", "VIP_NETWORK_INTERFACE": "eth1"}, 443, "eth1"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			objects := render(g, with(tc.changes))
			g.Expect(find[*infrav1.VSphereCluster](g, objects, "prod").Spec.ControlPlaneEndpoint).
				To(Equal(infrav1.APIEndpoint{Host: "192.0.2.10", Port: tc.port}))

			spec := find[*controlplanev1.KubeadmControlPlane](g, objects, "prod").Spec.KubeadmConfigSpec
			g.Expect(spec.InitConfiguration.LocalAPIEndpoint.BindPort).To(Equal(tc.port))
			g.Expect(spec.JoinConfiguration.ControlPlane.LocalAPIEndpoint.BindPort).To(Equal(tc.port))

			manifest := spec.Files[1].Content
			g.Expect(find[*corev1.Pod](g, decode(g, manifest), "kube-vip").Spec.Containers[0].Env).To(ContainElements(
				corev1.EnvVar{Name: "address", Value: "192.0.2.10"},
				corev1.EnvVar{Name: "port", Value: fmt.Sprint(tc.port)},
				corev1.EnvVar{Name: "vip_interface", Value: tc.nic},
			))
			// The first node's sed must change the host's path and not the container's.
			const hostPath = "path: /etc/kubernetes/admin.conf"
			g.Expect(spec.PreKubeadmCommands).To(ContainElement(And(ContainSubstring("s|"+hostPath+"|"), ContainSubstring(spec.Files[1].Path))))
			g.Expect(strings.Count(manifest, hostPath)).To(Equal(1))
		})
	}
}

func TestRequiredVariables(t *testing.T) {
	g := NewWithT(t)
	defaults, err := yamlprocessor.NewSimpleProcessor().GetVariableMap(source(g))
	g.Expect(err).NotTo(HaveOccurred())
	manual, err := os.ReadFile("../docs/cluster-template.md")
	g.Expect(err).NotTo(HaveOccurred())

	for name, fallback := range defaults {
		_, required := ordinary[name]
		g.Expect(fallback == nil).To(Equal(required), "whether %s is required", name)
		g.Expect(string(manual)).To(ContainSubstring("`" + name + "`"))
	}
}

func TestClustersShareANamespace(t *testing.T) {
	g := NewWithT(t)
	seen := map[string]bool{}
	var clusters []*clusterv1.Cluster
	var sets []*addonsv1.ClusterResourceSet
	for _, name := range []string{"prod", "prod-md-0", "prod-control-plane", "prod-vsphere"} {
		objects := render(g, with(variables{"CLUSTER_NAME": name}))
		for _, object := range objects {
			key := fmt.Sprintf("%T %s", object, object.GetName())
			g.Expect(seen).NotTo(HaveKey(key))
			seen[key] = true
		}
		clusters = append(clusters, find[*clusterv1.Cluster](g, objects, name))
		sets = append(sets, find[*addonsv1.ClusterResourceSet](g, objects, name+"-vsphere"))
	}

	for i, set := range sets {
		selector, err := metav1.LabelSelectorAsSelector(&set.Spec.ClusterSelector)
		g.Expect(err).NotTo(HaveOccurred())
		for j, cluster := range clusters {
			g.Expect(selector.Matches(labels.Set(cluster.Labels))).To(Equal(i == j), "%s selects %s", set.Name, cluster.Name)
		}
	}
}

func TestAddonPodsFindWhatTheyName(t *testing.T) {
	g := NewWithT(t)
	objects := addons(g, render(g, ordinary))
	controller := find[*appsv1.Deployment](g, objects, "vsphere-csi-controller")
	g.Expect(controller.Spec.Replicas).To(HaveValue(BeEquivalentTo(1)), "one control-plane node holds one pod")

	for _, pod := range []corev1.PodSpec{
		controller.Spec.Template.Spec,
		find[*appsv1.DaemonSet](g, objects, "vsphere-csi-node").Spec.Template.Spec,
		find[*appsv1.DaemonSet](g, objects, "vsphere-cloud-controller-manager").Spec.Template.Spec,
	} {
		find[*corev1.ServiceAccount](g, objects, pod.ServiceAccountName)
		for _, volume := range pod.Volumes {
			if volume.Secret != nil {
				find[*corev1.Secret](g, objects, volume.Secret.SecretName)
			}
			if volume.ConfigMap != nil {
				find[*corev1.ConfigMap](g, objects, volume.ConfigMap.Name)
			}
		}
		for _, container := range pod.Containers {
			for _, from := range container.EnvFrom {
				find[*corev1.Secret](g, objects, from.SecretRef.Name)
			}
		}
	}
}

func expectVSphereObjects(g *WithT, objects []metav1.Object, vars variables) {
	cluster := find[*infrav1.VSphereCluster](g, objects, vars["CLUSTER_NAME"])
	g.Expect(cluster.Spec.Server).To(BeEquivalentTo(vars["VSPHERE_SERVER"]))
	g.Expect(cluster.Spec.Thumbprint).To(BeEquivalentTo(vars["VSPHERE_TLS_THUMBPRINT"]))
	g.Expect(find[*corev1.Secret](g, objects, cluster.Spec.IdentityRef.Name).StringData).To(Equal(map[string]string{
		"username": vars["VSPHERE_USERNAME"], "password": vars["VSPHERE_PASSWORD"],
	}))

	for _, name := range []string{
		find[*controlplanev1.KubeadmControlPlane](g, objects, cluster.Name).Spec.MachineTemplate.Spec.InfrastructureRef.Name,
		find[*clusterv1.MachineDeployment](g, objects, cluster.Name+"-md-0").Spec.Template.Spec.InfrastructureRef.Name,
	} {
		g.Expect(find[*infrav1.VSphereMachineTemplate](g, objects, name).Spec.Template.Spec.VirtualMachineCloneSpec).
			To(Equal(infrav1.VirtualMachineCloneSpec{
				Template:          vars["VSPHERE_TEMPLATE"],
				Datacenter:        vars["VSPHERE_DATACENTER"],
				Folder:            vars["VSPHERE_FOLDER"],
				ResourcePool:      vars["VSPHERE_RESOURCE_POOL"],
				Datastore:         vars["VSPHERE_DATASTORE"],
				StoragePolicyName: vars["VSPHERE_STORAGE_POLICY"],
				Network: infrav1.NetworkSpec{Devices: []infrav1.NetworkDeviceSpec{
					{NetworkName: vars["VSPHERE_NETWORK"], DHCP4: new(true)},
				}},
				NumCPUs: 2, MemoryMiB: 8192, CloneMode: infrav1.LinkedClone, DiskGiB: 25,
			}))
	}
}

// cloudConfig is the part of the cloud provider's vsphere.conf that the template may use.
// It has no insecureFlag, so a strict decode fails if the template ever sets one.
type cloudConfig struct {
	Global struct {
		SecretName      string `json:"secretName"`
		SecretNamespace string `json:"secretNamespace"`
	} `json:"global"`
	VCenter map[string]cloudVCenter `json:"vcenter"`
	Nodes   map[string]string       `json:"nodes"`
}

type cloudVCenter struct {
	Server      string   `json:"server"`
	Port        int      `json:"port"`
	Thumbprint  string   `json:"thumbprint"`
	Datacenters []string `json:"datacenters"`
}

func expectAddonSettings(g *WithT, objects []metav1.Object, vars variables, host string, port int) {
	user, password, datacenter := vars["VSPHERE_USERNAME"], vars["VSPHERE_PASSWORD"], vars["VSPHERE_DATACENTER"]
	thumbprint := strings.ToUpper(vars["VSPHERE_TLS_THUMBPRINT"])

	var config cloudConfig
	g.Expect(yaml.UnmarshalStrict([]byte(find[*corev1.ConfigMap](g, objects, "vsphere-cloud-config").Data["vsphere.conf"]), &config)).To(Succeed())
	g.Expect(config.VCenter).To(ConsistOf(cloudVCenter{host, port, thumbprint, []string{datacenter}}))
	g.Expect(config.Nodes).To(ConsistOf("192.0.2.10/32", "192.0.2.10/32"))
	secret := find[*corev1.Secret](g, objects, config.Global.SecretName)
	g.Expect(secret.Namespace).To(Equal(config.Global.SecretNamespace))
	g.Expect(secret.StringData).To(Equal(map[string]string{"server_0": host, "username_0": user, "password_0": password}))

	g.Expect(find[*corev1.Secret](g, objects, "vsphere-config-secret").StringData).To(HaveKeyWithValue("csi-vsphere.conf",
		fmt.Sprintf("[Global]\nthumbprint = %q\n\n[VirtualCenter %q]\nport = %q\n", thumbprint, host, strconv.Itoa(port))))
	g.Expect(find[*corev1.Secret](g, objects, "vsphere-csi-env").StringData).To(Equal(map[string]string{
		"VSPHERE_USER": user, "VSPHERE_PASSWORD": password, "VSPHERE_DATACENTER": datacenter,
	}))
}

// guestKeys returns the SSH keys in the user data that the bootstrap provider writes for spec.
func guestKeys(g *WithT, spec bootstrapv1.KubeadmConfigSpec) []string {
	data, err := cloudinit.NewNode(&cloudinit.NodeInput{BaseUserData: cloudinit.BaseUserData{
		Users: spec.Users, AdditionalFiles: spec.Files, PreKubeadmCommands: spec.PreKubeadmCommands,
	}})
	g.Expect(err).NotTo(HaveOccurred())
	text := strings.ReplaceAll(string(data), "{{ local_hostname }}", "node")
	g.Expect(text).NotTo(MatchRegexp(`\{[{%#]`), "cloud-init would read this as Jinja")

	var config struct {
		Users []struct {
			Keys []string `json:"ssh_authorized_keys"`
		} `json:"users"`
	}
	g.Expect(json.Unmarshal(toJSON(g, text), &config)).To(Succeed())
	g.Expect(config.Users).To(HaveLen(1))
	return config.Users[0].Keys
}

func source(g *WithT) []byte {
	raw, err := os.ReadFile("cluster-template.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	return raw
}

func render(g *WithT, vars variables) []metav1.Object {
	text, err := yamlprocessor.NewSimpleProcessor().Process(source(g), func(name string) (string, error) {
		if value, ok := vars[name]; ok {
			return value, nil
		}
		return "", fmt.Errorf("%s is not set", name)
	})
	g.Expect(err).NotTo(HaveOccurred())
	objects := decode(g, string(text))
	g.Expect(objects).To(HaveEach(HaveField("GetNamespace()", vars["NAMESPACE"])))
	return objects
}

// addons returns the objects that the ClusterResourceSet applies to the workload cluster.
func addons(g *WithT, objects []metav1.Object) []metav1.Object {
	var applied []metav1.Object
	set := find[*addonsv1.ClusterResourceSet](g, objects, objects[0].GetName()+"-vsphere")
	for _, ref := range set.Spec.Resources {
		var payloads map[string]string
		if ref.Kind == string(addonsv1.SecretClusterResourceSetResourceKind) {
			secret := find[*corev1.Secret](g, objects, ref.Name)
			g.Expect(secret.Type).To(Equal(addonsv1.ClusterResourceSetSecretType))
			payloads = secret.StringData
		} else {
			payloads = find[*corev1.ConfigMap](g, objects, ref.Name).Data
		}
		for _, payload := range payloads {
			applied = append(applied, decode(g, payload)...)
		}
	}
	return applied
}

// decode parses a YAML stream, refusing unknown fields and values of the wrong type.
func decode(g *WithT, stream string) []metav1.Object {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, rbacv1.AddToScheme, storagev1.AddToScheme, infrav1.AddToScheme,
		clusterv1.AddToScheme, addonsv1.AddToScheme, bootstrapv1.AddToScheme, controlplanev1.AddToScheme,
	)
	g.Expect(builder.AddToScheme(scheme)).To(Succeed())
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()

	var objects []metav1.Object
	for document := range strings.SplitSeq(stream, "\n---\n") {
		decoded, _, err := decoder.Decode(toJSON(g, document+"\n"), nil, nil)
		g.Expect(err).NotTo(HaveOccurred(), document)
		object, ok := decoded.(metav1.Object)
		g.Expect(ok).To(BeTrue(), document)
		objects = append(objects, object)
	}
	return objects
}

// toJSON converts with no Go type in view, which would turn a number into the string that a field wants.
func toJSON(g *WithT, document string) []byte {
	data, err := yaml.YAMLToJSONStrict([]byte(document))
	g.Expect(err).NotTo(HaveOccurred(), document)
	return data
}

func find[T metav1.Object](g *WithT, objects []metav1.Object, name string) T {
	var found T
	g.Expect(slices.ContainsFunc(objects, func(object metav1.Object) bool {
		var ok bool
		found, ok = object.(T)
		return ok && object.GetName() == name
	})).To(BeTrue(), "no %T named %s", found, name)
	return found
}
