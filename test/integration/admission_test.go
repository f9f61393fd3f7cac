package integration_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func beRefused(words ...string) OmegaMatcher {
	all := []OmegaMatcher{MatchError(apierrors.IsInvalid, "IsInvalid")}
	for _, word := range words {
		all = append(all, MatchError(ContainSubstring(word)))
	}
	return And(all...)
}

// unwatched is the metadata of an object that only admission looks at.
func unwatched() metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: "checked"} }

func draftTemplate() *infrav1.VSphereMachineTemplate {
	template := &infrav1.VSphereMachineTemplate{ObjectMeta: unwatched()}
	template.Spec.Template.Spec.VirtualMachineCloneSpec = cloneSpec()
	return template
}

var _ = Describe("Admission", func() {
	device := func(change func(*infrav1.NetworkDeviceSpec)) func(*spec) {
		return func(s *spec) { change(&s.Network.Devices[0]) }
	}

	DescribeTable("refuses a machine, naming the field", func(change func(*spec), words ...string) {
		m := &infrav1.VSphereMachine{ObjectMeta: unwatched(), Spec: spec{VirtualMachineCloneSpec: cloneSpec()}}
		change(&m.Spec)
		Expect(box.Client.Create(ctx, m)).To(beRefused(words...))
	},
		Entry("blank template", func(s *spec) { s.Template = " " }, "spec.template"),
		Entry("plain http", func(s *spec) { s.Server = "http://vcenter.example.com" }, "spec.server", "https"),
		Entry("short thumbprint", func(s *spec) { s.Thumbprint = "AB:CD" }, "spec.thumbprint", "SHA-256"),
		Entry("odd memory", func(s *spec) { s.MemoryMiB = 4097 }, "spec.memoryMiB", "multiples of 4"),
		Entry("cores", func(s *spec) { s.NumCPUs, s.NumCoresPerSocket = 6, new(int32(4)) }, "spec.numCoresPerSocket"),
		Entry("timeout", func(s *spec) { s.GuestSoftPowerOffTimeoutSeconds = 30 }, "spec.guestSoftPowerOffTimeoutSeconds", "trySoft"),
		Entry("eleven cards", func(s *spec) { s.Network.Devices = slices.Repeat(s.Network.Devices, 11) }, "spec.network.devices", "10"),
		Entry("bare address", device(func(d *infrav1.NetworkDeviceSpec) { d.IPAddrs = []string{"192.0.2.10"} }), "ipAddrs[0]", "prefix length"),
		Entry("gateway", device(func(d *infrav1.NetworkDeviceSpec) { d.Gateway4 = "2001:db8::1" }), "gateway4"),
		Entry("name servers", device(func(d *infrav1.NetworkDeviceSpec) { d.Nameservers = []string{"192.0.2.1,192.0.2.2"} }), "nameservers[0]"),
		Entry("MAC", device(func(d *infrav1.NetworkDeviceSpec) { d.MACAddr = "00:50:56" }), "macAddr"),
		Entry("route across families", device(func(d *infrav1.NetworkDeviceSpec) {
			d.Routes = []infrav1.NetworkRouteSpec{{To: "2001:db8::/32", Via: "192.0.2.1", Metric: new(int32(0))}}
		}), "routes[0].via", "family"),
	)

	DescribeTable("refuses a cluster, naming the field", func(change func(*infrav1.VSphereClusterSpec), field string) {
		c := draftCluster().infra
		change(&c.Spec)
		Expect(box.Client.Create(ctx, c)).To(beRefused(field))
	},
		Entry("no server", func(s *infrav1.VSphereClusterSpec) { s.Server = "" }, "spec.server"),
		Entry("encoded bundle", func(s *infrav1.VSphereClusterSpec) { s.CABundle = "LS0tLS1CRUdJTg==" }, "spec.caBundle"),
		Entry("URL as endpoint", func(s *infrav1.VSphereClusterSpec) { s.ControlPlaneEndpoint.Host = "https://127.0.0.1" }, "spec.controlPlaneEndpoint.host"),
	)

	DescribeTable("refuses a pool, naming the field", func(pool func() *infrav1.VSphereIPPool, words ...string) {
		create(draftPool("first", 24, "192.0.2.1", "192.0.2.10-192.0.2.20"))
		Expect(box.Client.Create(ctx, pool())).To(beRefused(words...))
	},
		Entry("overlap", func() *infrav1.VSphereIPPool { return draftPool("p", 24, "", "192.0.2.16/28") }, "overlaps VSphereIPPool first at 192.0.2.16-192.0.2.20"),
		Entry("backwards range", func() *infrav1.VSphereIPPool { return draftPool("p", 24, "", "192.0.2.99-192.0.2.50") }, "spec.addresses[0]"),
		Entry("foreign gateway", func() *infrav1.VSphereIPPool { return draftPool("p", 24, "198.51.100.1", "192.0.2.99") }, "spec.gateway"),
	)

	It("lets a machine change only its provider ID, power-off settings and devices", func() {
		m := &infrav1.VSphereMachine{ObjectMeta: unwatched(), Spec: spec{VirtualMachineCloneSpec: cloneSpec()}}
		create(m)
		m.Spec.ProviderID, m.Spec.PowerOffMode, m.Spec.Network.Devices[0].DHCP6 = "vsphere://x", infrav1.VirtualMachinePowerOpModeSoft, new(true)
		Expect(box.Client.Update(ctx, m)).To(Succeed())
		m.Spec.NumCPUs = 4
		Expect(box.Client.Update(ctx, m)).To(beRefused("spec.numCPUs", "cannot change"))
	})

	It("lets a VSphereVM's BIOS UUID be set once", func() {
		vm := &infrav1.VSphereVM{ObjectMeta: unwatched(), Spec: infrav1.VSphereVMSpec{VirtualMachineCloneSpec: cloneSpec()}}
		create(vm)
		vm.Spec.BiosUUID = string(uuid.NewUUID())
		Expect(box.Client.Update(ctx, vm)).To(Succeed())
		vm.Spec.BiosUUID = ""
		Expect(box.Client.Update(ctx, vm)).To(beRefused("spec.biosUUID"))
	})

	It("refuses in a template what belongs to one machine", func() {
		template := draftTemplate()
		template.Spec.Template.Spec.ProviderID, template.Spec.Template.Spec.Network.Devices[0].IPAddrs = "vsphere://x", []string{"192.0.2.10/24"}
		Expect(box.Client.Create(ctx, template)).To(beRefused("providerID", "ipAddrs"))
	})

	It("keeps a template's spec, except in a dry run of the topology controller", func() {
		template := draftTemplate()
		create(template)
		template.Spec.Template.ObjectMeta.Labels = map[string]string{"may": "change"}
		Expect(box.Client.Update(ctx, template)).To(Succeed())

		template.Spec.Template.Spec.MemoryMiB = 8192
		Expect(box.Client.Update(ctx, template, client.DryRunAll)).To(beRefused("spec.template.spec.memoryMiB"))
		template.Annotations = map[string]string{clusterv1.TopologyDryRunAnnotation: ""}
		Expect(box.Client.Update(ctx, template)).To(beRefused("spec.template.spec.memoryMiB"))
		Expect(box.Client.Update(ctx, template, client.DryRunAll)).To(Succeed())
	})
})
