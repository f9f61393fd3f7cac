package integration_test

import (
	"net/netip"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	vim "github.com/vmware/govmomi/vim25/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/guests"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

func addressesOf(name string, ips ...string) (addresses []clusterv1.MachineAddress) {
	for _, kind := range []clusterv1.MachineAddressType{clusterv1.MachineInternalIP, clusterv1.MachineExternalIP} {
		for _, ip := range ips {
			addresses = append(addresses, clusterv1.MachineAddress{Type: kind, Address: ip})
		}
	}
	return append(addresses, clusterv1.MachineAddress{Type: clusterv1.MachineInternalDNS, Address: name})
}

func prefixes(texts ...string) (parsed []netip.Prefix) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParsePrefix(text))
	}
	return parsed
}

// report has the guest report addresses on its first NIC.
func (m *testMachine) report(addresses ...string) {
	vm := m.inVCenter()
	vm.NICs[0].Addresses = prefixes(addresses...)
	vc.Report(vm.Ref, m.name, vm.NICs)
}

var _ = Describe("A VSphereMachine", Label("core"), func() {
	It("gets one VM in three tasks, and fulfils the contract", func() {
		m := newCluster().runningMachine()
		vm := m.inVCenter()
		Expect(m.history()).To(Equal(creation))
		Expect(m.infra.Spec.ProviderID).To(Equal("vsphere://" + vm.BIOSUUID))
		Expect(m.infra.Status.Initialization.Provisioned).To(HaveValue(BeTrue()))
		Expect(m.infra.Status.Addresses).To(Equal(addressesOf(m.name, vm.Addresses[0])))
		Expect(guests.GuestInfo(vm, "guestinfo.userdata")).To(BeEquivalentTo(userData))
		Expect(m.metadata()).To(And(HaveField("InstanceID", m.name), HaveField("LocalHostname", m.name), HaveField("Hostname", m.name)))

		for _, kind := range []string{"vspheremachines", "vspherevms"} {
			Expect(box.Run(ctx, "", nil, "kubectl", "get", kind, "-n", namespace)).To(
				MatchRegexp(`%s\s+True\s+poweredOn\s+%s\s+%s\s+Provisioned`, m.core.Spec.ClusterName, vm.Addresses[0], vm.Host))
		}
		remove(m.infra)
		expectGone(m.infra, m.vm)
		Expect(m.history()[len(creation):]).To(Equal([]string{powerOff, destroy}))
	})

	It("waits for the cluster, the control plane and its bootstrap data, in that order", func() {
		c := draftCluster().submit()
		m := c.draftMachine()
		m.core.Spec.Bootstrap = clusterv1.Bootstrap{ConfigRef: infraRef("SomeConfig", m.name)}
		m.submit().reports(clusterv1.WaitingForClusterInfrastructureReadyReason)

		c.provision()
		m.reports(clusterv1.WaitingForControlPlaneInitializedReason)
		Eventually(komega.UpdateStatus(c.core, func() {
			conditions.Set(c.core, metav1.Condition{Type: clusterv1.ClusterControlPlaneInitializedCondition, Status: metav1.ConditionTrue, Reason: "Initialized"})
		})).Should(Succeed())
		m.reports(clusterv1.WaitingForBootstrapDataReason)

		edit(m.core, func() { m.core.Spec.Bootstrap.DataSecretName = &m.name })
		m.ready()
	})

	It("gets a host name without the dots of its name", func() {
		m := newCluster().draftMachine()
		m.name = "md-v1.36-" + m.name
		m.core.Name = m.name
		hostName := strings.ReplaceAll(m.name, ".", "-")
		Expect(m.submit().ready().inVCenter().HostName).To(Equal(hostName))
		Expect(m.infra.Status.Addresses).To(ContainElement(clusterv1.MachineAddress{Type: clusterv1.MachineInternalDNS, Address: hostName}))
	})

	DescribeTable("names its VSphereVM, VM and guest", func(template string, os infrav1.OS, want func(suffix string) string) {
		m := newCluster().draftMachine(func(s *spec) { s.Naming.Template, s.OS = template, os })
		m.core.Name = "workload-md-0-" + m.name
		m.name = want(m.name[len(m.name)-5:])
		m.vm.Name = m.name
		Expect(m.submit().ready().inVCenter().HostName).To(Equal(m.name))
		Expect(komega.Get(m.vm)()).To(Succeed())
	},
		Entry("by a template", `vm-{{ trunc 9 .machine.name | trimSuffix "-" }}{{ trunc -5 .machine.name }}`, infrav1.Linux,
			func(suffix string) string { return "vm-workload" + suffix }),
		Entry("in 15 characters for Windows", "", infrav1.Windows, func(suffix string) string { return "workload-" + suffix }),
	)

	It("never shares a VSphereVM when a naming template gives two machines one name", func() {
		c, name := newCluster(), unique("same")
		sameName := func(s *spec) { s.Naming.Template = name }
		first, second := c.runningMachine(sameName), c.draftMachine(sameName).submit()
		second.reports(infrav1.NotProvisionedReason, name, "belongs to something else")
		remove(second.infra)
		expectGone(second.infra)
		Expect(vc.History(name)).To(Equal(creation))
		first.ready()
	})

	It("labels its Machine with the host, and follows a vMotion", func() {
		m := newCluster().runningMachine()
		first := m.inVCenter().Host
		Eventually(komega.Object(m.core)).Should(HaveField("Labels", HaveKeyWithValue(infrav1.ESXiHostLabel, first)))

		hosts, err := vc.Finder.HostSystemList(ctx, "DC0_C0/*")
		Expect(err).NotTo(HaveOccurred())
		other := hosts[slices.IndexFunc(hosts, func(h *object.HostSystem) bool { return h.Name() != first })]
		Expect(vcenter.Done(m.byHand().Relocate(ctx, vim.VirtualMachineRelocateSpec{Host: new(other.Reference())}, ""))).To(Succeed())
		Eventually(komega.Object(m.core)).Should(HaveField("Labels", HaveKeyWithValue(infrav1.ESXiHostLabel, other.Name())))
	})

	It("tells its VSphereVM that the Node has joined, if the bootstrap data is to go", func() {
		c := newCluster()
		kept, removed := c.runningMachine(func(s *spec) { s.RemoveBootstrapData = new(false) }), c.runningMachine()
		joined := HaveField("Annotations", HaveKey(infrav1.NodeJoinedAnnotation))
		Expect(komega.Object(removed.vm)()).NotTo(joined)
		for _, m := range []*testMachine{kept, removed} {
			Eventually(komega.UpdateStatus(m.core, func() { m.core.Status.NodeRef.Name = m.name })).Should(Succeed())
		}
		Eventually(komega.Object(removed.vm)).Should(joined)
		Expect(komega.Object(kept.vm)()).NotTo(joined)
	})

	It("reports only the node's own addresses, and follows them", func() {
		c := draftCluster()
		c.infra.Spec.ControlPlaneEndpoint.Host = "192.0.2.100" // Data: no guest here runs kubeadm.
		m := c.submit().provision().draftMachine()
		never, _ := gate()
		box.Guests.Hold(m.name, never)
		m.submit().reports(infrav1.WaitingForIPAllocationReason, "VMware Tools", "eth0")

		m.report("fe80::1/64", "169.254.0.9/16", "192.0.2.100/24")
		Consistently(komega.Object(m.infra)).Should(HaveField("Spec.ProviderID", BeEmpty()))
		m.report("fe80::1/64", "192.0.2.100/24", "192.0.2.200/32", "2001:db8::7/64", "192.0.2.7/24")
		Expect(m.ready().infra.Status.Addresses).To(Equal(addressesOf(m.name, "192.0.2.7", "2001:db8::7")))

		By("taking a new lease")
		m.report("192.0.2.8/24")
		Eventually(komega.Object(m.infra)).Should(HaveField("Status.Addresses", addressesOf(m.name, "192.0.2.8")))

		By("staying ready while VMware Tools restart")
		vc.Report(m.inVCenter().Ref, "", nil)
		Consistently(komega.Object(m.infra)).Should(And(
			HaveField("Status.Addresses", addressesOf(m.name, "192.0.2.8")), haveCondition(clusterv1.ReadyCondition, metav1.ConditionTrue, clusterv1.ReadyReason)))
	})

	It("costs vCenter nothing once it is settled, whatever its pods do", func() {
		m := newCluster().runningMachine()
		requests := func() map[string]int {
			calls := vc.Calls()
			delete(calls, "WaitForUpdatesEx") // Earlier specs' sessions end in the meantime.
			delete(calls, "Logout")
			delete(calls, "DestroyView")
			delete(calls, "DestroyPropertyCollector")
			delete(calls, "RESTLogout")
			return calls
		}
		Eventually(func(g Gomega) { g.Consistently(requests, "3500ms").Should(Equal(requests())) }).Should(Succeed()) // The watcher tidies its views.
		before, vm := requests(), m.inVCenter()
		vm.NICs[0].Addresses = prefixes(vm.Addresses[0] + "/16")
		vc.Report(vm.Ref, m.name, append(vm.NICs, vcenter.NIC{Key: -1, MAC: "ee:ee:ee:ee:ee:01"}))
		edit(m.vm, func() { m.vm.Labels["poke"] = "1" })
		Consistently(requests).Should(Equal(before))
	})

	It("causes no change in vCenter while its Cluster is paused", func() {
		c := newCluster()
		m := c.runningMachine()
		edit(c.core, func() { c.core.Spec.Paused = new(true) })
		for _, paused := range []client.Object{c.infra, m.infra, m.vm} {
			Eventually(komega.Object(paused)).Should(haveCondition(clusterv1.PausedCondition, metav1.ConditionTrue, clusterv1.PausedReason))
		}
		Expect(vcenter.Done(m.byHand().PowerOff(ctx))).To(Succeed())
		remove(m.infra, m.vm)
		Consistently(m.history).Should(Equal(creation))

		edit(c.core, func() { c.core.Spec.Paused = new(false) })
		expectGone(m.infra)
	})

	It("keeps its VM when clusterctl move deletes it, and finds it again from metadata and spec alone", func() {
		c := newCluster()
		m := c.runningMachine()
		Expect(komega.Get(m.vm)()).To(Succeed())
		machine, vm, addresses := m.infra.DeepCopy(), m.vm.DeepCopy(), m.infra.Status.Addresses
		for _, source := range []client.Object{m.vm, m.infra} { // It deletes owners last.
			edit(source, func() { source.SetAnnotations(map[string]string{"clusterctl.cluster.x-k8s.io/delete-for-move": ""}) })
			remove(source)
			Consistently(m.history).Should(Equal(creation))
			edit(source, func() { source.SetFinalizers(nil) })
		}
		machine.ResourceVersion, vm.ResourceVersion = "", ""
		create(machine)
		vm.OwnerReferences[0].UID = machine.UID
		create(vm)
		Expect(m.ready().infra.Status.Addresses).To(Equal(addresses))
		Expect(m.history()).To(Equal(creation))
	})

	It("does not replace a VSphereVM that someone deleted", func() {
		m := newCluster().runningMachine()
		remove(m.vm)
		m.reports(infrav1.NotFoundByBIOSUUIDReason, "delete the Machine")
		Consistently(vc.VMs).Should(BeEmpty())
	})

	It("is deleted with every owner already gone", func() {
		c := newCluster()
		m := c.runningMachine()
		remove(m.core, c.core, c.infra)
		Eventually(func() error {
			return client.IgnoreNotFound(komega.Update(c.infra, func() { c.infra.Finalizers = nil })())
		}).Should(Succeed())
		Expect(client.IgnoreNotFound(box.Client.Delete(ctx, m.infra))).To(Succeed())
		expectGone(m.infra)
	})
})

var _ = DescribeTable("A VSphereMachineTemplate describes its Nodes to the autoscaler", func(change func(*spec), want string) {
	template := draftTemplate()
	template.ObjectMeta = named("workers")
	change(&template.Spec.Template.Spec)
	create(template)
	// The autoscaler reads the JSON, and takes only strings.
	Eventually(func() (string, error) {
		return box.Run(ctx, "", nil, "kubectl", "get", "vspheremachinetemplate", "workers", "-n", namespace, "-o", "jsonpath={.status}")
	}).Should(MatchJSON(want))
},
	Entry("by default", func(*spec) {}, `{"capacity": {"cpu": "2", "memory": "2Gi"}, "nodeInfo": {"architecture": "amd64", "operatingSystem": "linux"}}`),
	Entry("with graphics cards", func(s *spec) {
		from := func(vendor int32) infrav1.PCIDeviceSpec {
			return infrav1.PCIDeviceSpec{VendorID: &vendor, DeviceID: new(int32(1))}
		}
		s.NumCPUs, s.MemoryMiB, s.OS = 8, 6000, "windows"
		s.PCIDevices = []infrav1.PCIDeviceSpec{{VGPUProfile: "grid_t4-4q"}, from(0x10de), from(0x1002), from(0x8086)}
	}, `{"capacity": {"cpu": "8", "memory": "6000Mi", "nvidia.com/gpu": "2", "amd.com/gpu": "1"}, "nodeInfo": {"architecture": "amd64", "operatingSystem": "windows"}}`),
)
