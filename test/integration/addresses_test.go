package integration_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

var _ = Describe("Addresses that a Machine declares", Label("nodes"), func() {
	address := func(kind clusterv1.MachineAddressType, value string) clusterv1.MachineAddress {
		return clusterv1.MachineAddress{Type: kind, Address: value}
	}

	It("replace those of their type, outlast a bad edit and a lost status, and go with the annotation", func() {
		m := newCluster().runningMachine()
		reported, leased := m.infra.Status.Addresses, m.infra.Status.Network[0].IPAddrs[0]

		edit(m.core, func() {
			m.core.Annotations = map[string]string{infrav1.InternalIPAnnotation: "192.0.2.7, 192.0.2.7\n", infrav1.HostnameAnnotation: "Seven"}
		})
		declared := HaveField("Status.Addresses", ConsistOf(
			address(clusterv1.MachineInternalIP, "192.0.2.7"), address(clusterv1.MachineHostName, "seven"),
			address(clusterv1.MachineExternalIP, leased), address(clusterv1.MachineInternalDNS, m.name),
		))
		Eventually(komega.Object(m.infra)).Should(And(declared, haveCondition(infrav1.AddressesDeclaredCondition, metav1.ConditionTrue, infrav1.AddressesDeclaredReason)))

		edit(m.core, func() { m.core.Annotations[infrav1.InternalIPAnnotation] = "192.0.2.8/24" })
		refused := haveCondition(infrav1.AddressesDeclaredCondition, metav1.ConditionFalse, infrav1.InvalidAnnotationReason, infrav1.InternalIPAnnotation, "192.0.2.8/24")
		Eventually(komega.Object(m.infra)).Should(And(declared, refused))
		Eventually(komega.UpdateStatus(m.infra, func() { m.infra.Status = infrav1.VSphereMachineStatus{Host: "forgotten"} })).Should(Succeed())
		Eventually(komega.Object(m.ready().infra)).Should(And(declared, refused))

		edit(m.core, func() { m.core.Annotations = nil })
		Eventually(komega.Object(m.infra)).Should(HaveField("Status.Addresses", Equal(reported)))
		Expect(m.infra.Status.Conditions).NotTo(ContainElement(HaveField("Type", infrav1.AddressesDeclaredCondition)))
		Expect(m.history()).To(Equal(creation))
	})

	It("let a guest without VMware Tools be provisioned", func() {
		m := newCluster().draftMachine()
		silent, _ := gate()
		box.Guests.Hold(m.name, silent)
		m.submit().reports(infrav1.WaitingForIPAllocationReason)

		edit(m.core, func() { m.core.Annotations = map[string]string{infrav1.InternalIPAnnotation: "192.0.2.7"} })
		Expect(m.ready().infra.Spec.ProviderID).To(Equal("vsphere://" + m.inVCenter().BIOSUUID))
		Expect(m.infra.Status.Addresses).To(ConsistOf(address(clusterv1.MachineInternalIP, "192.0.2.7"), address(clusterv1.MachineInternalDNS, m.name)))
	})
})

var _ = Describe("A cluster whose Nodes need the manager", Label("nodes"), func() {
	It("says that it cannot be reached, and names a bad annotation all the same", func() {
		c := newCluster()
		m := c.runningMachine()
		edit(m.infra, func() {
			m.infra.Annotations = map[string]string{infrav1.NodeTaintsAnnotation: "gpu=true", infrav1.EgressCIDRsAnnotation: "none"}
		})
		Eventually(komega.Object(c.infra)).Should(And(
			haveCondition(infrav1.WorkloadClusterConnectedCondition, metav1.ConditionFalse, infrav1.NotConnectedReason, c.core.Name+"-kubeconfig"),
			haveCondition(clusterv1.ReadyCondition, metav1.ConditionTrue, clusterv1.ReadyReason),
		))
		Eventually(komega.Object(m.infra)).Should(And(
			haveCondition(infrav1.NodeSyncedCondition, metav1.ConditionFalse, infrav1.InvalidAnnotationReason, `"gpu=true"`, "not in a machine template"),
			haveCondition(clusterv1.ReadyCondition, metav1.ConditionTrue, clusterv1.ReadyReason),
		))
	})

	It("cannot refuse linking if it has no cloud provider", func() {
		c := draftCluster()
		c.infra.Spec.Nodes = infrav1.NodesSpec{NoCloudProvider: new(true), Link: new(false)}
		Expect(box.Client.Create(ctx, c.infra)).To(MatchError(ContainSubstring("spec.nodes.link: Invalid value")))
	})
})
