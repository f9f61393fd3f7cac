package templates_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/manifest"
)

// classValues are a ClusterClass's variables, as JSON.
type classValues map[string]string

func (values classValues) list() (list []clusterv1.ClusterVariable) {
	for name, value := range values {
		list = append(list, clusterv1.ClusterVariable{Name: name, Value: apiextensionsv1.JSON{Raw: []byte(value)}})
	}
	return list
}

// withPool gives the topology flavour more variables and a second pool, and reads it as vesper doctor does:
// with Cluster API's defaults, checks and patches, and the CRDs' rules for the result.
func withPool(t *testing.T, shared, overrides classValues) *manifest.Manifest {
	g := NewWithT(t)
	c := topology.generate(g, nil)
	root := find[*clusterv1.Cluster](g, c.objects, "prod")
	pool := clusterv1.MachineDeploymentTopology{Name: "second", Class: "template-worker"}
	pool.Variables.Overrides = overrides.list()
	root.Spec.Topology.Variables = append(root.Spec.Topology.Variables, shared.list()...)
	root.Spec.Topology.Workers.MachineDeployments = append(root.Spec.Topology.Workers.MachineDeployments, pool)

	var stream bytes.Buffer
	for _, object := range append(render(g, "clusterclass-template.yaml", c.vars), root) {
		g.Expect(json.NewEncoder(&stream).Encode(object)).To(Succeed())
	}
	m := &manifest.Manifest{}
	g.Expect(m.Read(t.Context(), "generated", &stream)).To(Succeed())
	m.ExpandTopologies(t.Context())
	return m
}

func machineOf(m *manifest.Manifest, pool string) infrav1.VSphereMachineSpec {
	return manifest.Find[*infrav1.VSphereMachineTemplate](m, "default", "prod-"+pool).Spec.Template.Spec
}

// everyVariable gives each variable that a pool can override a value for the whole cluster.
var everyVariable = classValues{
	"workerNumCPUs": "4", "workerMemoryMiB": "4096", "workerDiskGiB": "40", "image": `{"name": "shared"}`, "network": `"shared"`,
	"addressPool": `{"name": "shared"}`, "nameservers": `["192.0.2.1"]`, "gpus": `[{"vGPUProfile": "shared"}]`,
	"datastore": `"shared"`, "storagePolicy": `"shared"`, "resourcePool": `"shared"`, "folder": `"shared"`,
}

func TestAPoolOverridesOneThingAlone(t *testing.T) {
	type spec = *infrav1.VSphereMachineSpec
	addresses := func(group, kind string) func(spec) {
		return func(s spec) {
			s.Network.Devices[0].DHCP4 = new(false)
			s.Network.Devices[0].AddressesFromPools = []infrav1.IPPoolReference{{APIGroup: group, Kind: kind, Name: "100"}}
		}
	}
	for _, tc := range []struct {
		name, value string
		change      func(spec)
	}{
		{"workerNumCPUs", "16", func(s spec) { s.NumCPUs = 16 }},
		{"workerMemoryMiB", "1048576", func(s spec) { s.MemoryMiB = 1 << 20 }},
		{"workerDiskGiB", "100", func(s spec) { s.DiskGiB = 100 }},
		{"workerFastClone", "false", func(s spec) { s.FastClone = nil }},
		{"image", `{"name": "123"}`, func(s spec) { s.Template, s.ImageRef.Name = "", "123" }},
		{"image", `{"template": "a: \"b\" #c"}`, func(s spec) { s.Template, s.ImageRef.Name = `a: "b" #c`, "" }},
		{"network", `"null"`, func(s spec) { s.Network.Devices[0].NetworkName = "null" }},
		{"addressPool", `{"name": "100"}`, addresses(infrav1.GroupVersion.Group, infrav1.VSphereIPPoolKind)},
		{"addressPool", `{"name": "100", "kind": "InClusterIPPool", "apiGroup": "ipam.cluster.x-k8s.io"}`, addresses("ipam.cluster.x-k8s.io", "InClusterIPPool")},
		{"addressPool", `{"name": ""}`, func(s spec) { s.Network.Devices[0].DHCP4, s.Network.Devices[0].AddressesFromPools = new(true), nil }},
		{"nameservers", `["192.0.2.53"]`, func(s spec) { s.Network.Devices[0].Nameservers = []string{"192.0.2.53"} }},
		{"datastore", `"fast"`, func(s spec) { s.Datastore = "fast" }},
		{"datastore", `""`, func(s spec) { s.Datastore = "" }},
		{"storagePolicy", `"silver"`, func(s spec) { s.StoragePolicyName = "silver" }},
		{"resourcePool", `"batch"`, func(s spec) { s.ResourcePool = "batch" }},
		{"folder", `"batch"`, func(s spec) { s.Folder = "batch" }},
		{"gpus", `[{"vendorId": 4318, "deviceId": 7864}]`, func(s spec) {
			s.PCIDevices = []infrav1.PCIDeviceSpec{{VendorID: new(int32(4318)), DeviceID: new(int32(7864))}}
		}},
		{"gpus", `[]`, func(s spec) { s.PCIDevices = nil }},
	} {
		t.Run(tc.name+"="+tc.value, func(t *testing.T) {
			g := NewWithT(t)
			for _, shared := range []classValues{nil, everyVariable} {
				m := withPool(t, shared, classValues{tc.name: tc.value})
				g.Expect(m.Remarks).To(BeEmpty())
				want := machineOf(m, "md-0")
				tc.change(&want)
				g.Expect(machineOf(m, "second")).To(Equal(want))
			}
		})
	}
}

func TestTheControlPlaneGetsNoWorkersSizeOrGPU(t *testing.T) {
	m := withPool(t, everyVariable, nil)
	want := machineOf(m, "md-0")
	want.NumCPUs, want.MemoryMiB, want.DiskGiB, want.PCIDevices, want.FastClone = 2, 8192, 25, nil, nil
	NewWithT(t).Expect(machineOf(m, "control-plane")).To(And(Equal(want), HaveField("Datastore", "shared")))
}

func TestZonesOfTheControlPlane(t *testing.T) {
	selector := func(shared classValues) *metav1.LabelSelector {
		return manifest.Find[*infrav1.VSphereCluster](withPool(t, shared, nil), "default", "prod").Spec.FailureDomainSelector
	}
	g := NewWithT(t)
	g.Expect(selector(nil)).To(BeNil())
	g.Expect(selector(classValues{"zones": "{}"})).To(HaveField("MatchLabels", BeEmpty()))
	g.Expect(selector(classValues{"zones": `{"site": "1"}`})).To(HaveField("MatchLabels", map[string]string{"site": "1"}))
}

func TestTheClassRefusesWhatNoVMCanHave(t *testing.T) {
	for _, bad := range []classValues{
		{"image": `{}`}, {"image": `{"name": "a", "template": "b"}`}, {"workerNumCPUs": "1"}, {"gpus": `[{"vendorId": 4318}]`},
	} {
		NewWithT(t).Expect(withPool(t, nil, bad).Remarks).To(ContainElement(HaveField("Message", ContainSubstring("overrides"))), "%v", bad)
	}
}

// A class that is there already is not replaced, and would refuse a variable that it lacks. Without addons, no Node would be initialized,
// and workerFastClone can have no default, which would roll the class's running clusters.
func TestTheFlavourNeedsANewerClassOnlyForNewerVariables(t *testing.T) {
	g := NewWithT(t)
	known := []string{"addons", "workerFastClone", "infraServer", "credsSecretName", "controlPlaneIpAddr", "controlPlanePort", "kubeVipPodManifest", "sshKey", "imageRepository", "vm"}
	for _, variable := range topologyOf(g, topology.generate(g, variables{"VSPHERE_DISK_GIB": "30"})).Variables {
		g.Expect(slices.Contains(known, variable.Name)).To(BeTrue(), variable.Name)
	}
}
