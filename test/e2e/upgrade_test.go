package e2e_test

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

var _ = Describe("A highly available cluster", Label("upgrade"), SpecPriority(200), Ordered, func() {
	const name, workers = "rolled", 2
	const oldVersion, newVersion = "v1.35.4", sandbox.KubernetesVersion
	var modules []string

	reports := func(version string) OmegaMatcher { return HaveField("Status.NodeInfo.KubeletVersion", version) }
	isOld := func(machine clusterv1.Machine) bool { return machine.Spec.Version == oldVersion }

	BeforeAll(func(ctx context.Context) {
		useSharedSandbox(ctx)
		useNamespace(ctx, "upgrade")
	})

	It("has three Available control-plane Machines", func(ctx context.Context) {
		// The pool has one address to spare, so one that is not given back stops the roll.
		manifest, err := box.GenerateFlavour(ctx, namespace, name, workers, "static-ip", map[string]string{
			"KUBERNETES_VERSION": oldVersion, "NAMESERVER": nameserver,
			"IP_POOL_ADDRESSES": "127.0.9.11-127.0.9.17", "IP_POOL_PREFIX": "24", "IP_POOL_GATEWAY": "127.0.9.1",
		})
		Expect(err).NotTo(HaveOccurred())
		Expect(startHighlyAvailable(ctx, name, manifest, workers)).To(HaveEach(reports(oldVersion)))
		modules = expectOnlyMachinesHeld(ctx, name)
	})

	It("rolls the control plane and then the workers when both get a new version and image", func(ctx context.Context) {
		roll := func(kind, object, patch string) {
			template := &infrav1.VSphereMachineTemplate{}
			Expect(box.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name + "-md-0"}, template)).To(Succeed())
			template.ObjectMeta, template.Spec.Template.Spec.Template = metav1.ObjectMeta{Namespace: namespace, Name: object + "-next"}, vcenter.FlatTemplate
			template.Spec.Template.Spec.FastClone = new(kind == "machinedeployment")
			Expect(box.Client.Create(ctx, template)).To(Succeed())
			kubectl(ctx, "patch", kind, object, "--type", "merge", "--patch", fmt.Sprintf(patch, newVersion, template.Name))
		}
		roll("kubeadmcontrolplane", name, `{"spec": {"version": %q, "machineTemplate": {"spec": {"infrastructureRef": {"name": %q}}}}}`)
		roll("machinedeployment", name+"-md-0", `{"spec": {"template": {"spec": {"version": %q, "infrastructureRef": {"name": %q}}}}}`)

		for left := controlPlaneSize - 1; left >= 0; left-- {
			By(fmt.Sprintf("waiting until %d old control-plane Machines are left", left))
			Eventually(ctx, func(g Gomega) {
				Expect(box.Guests.Failures()).To(Succeed())
				controlPlane, others := machinesByRole(ctx, g, name)
				Expect(controlPlane).To(Or(HaveLen(controlPlaneSize), HaveLen(controlPlaneSize+1)))
				old := slices.DeleteFunc(controlPlane, func(machine clusterv1.Machine) bool { return !isOld(machine) })
				if len(old) > 0 {
					Expect(others).To(And(HaveLen(workers), HaveEach(And(Satisfy(isOld), HaveField("DeletionTimestamp", BeNil())))))
				}
				g.Expect(len(old)).To(BeNumerically("<=", left))
			}).Should(Succeed())
		}
		By("waiting for the workers")
		Eventually(ctx, func(g Gomega) {
			_, others := machinesByRole(ctx, g, name)
			g.Expect(others).NotTo(ContainElement(Satisfy(isOld)))
		}).Should(Succeed())
		Expect(expectHighlyAvailable(ctx, name, workers)).To(HaveEach(reports(newVersion)))
		linked := slices.DeleteFunc(vmsOf(name), func(vm vcenter.VM) bool { return !vm.Disks[0].Linked })
		Expect(linked).To(And(HaveLen(workers), HaveEach(HaveField("Disks", HaveEach(HaveField("Base", ContainSubstring("replica_"+vcenter.FlatTemplate)))))))
	})

	It("holds no VM, address or module member of the old Machines", func(ctx context.Context) {
		Expect(expectOnlyMachinesHeld(ctx, name)).To(ConsistOf(modules))
	})

	It("gives its API servers no address to dial but localhost", func(ctx context.Context) {
		var nodes corev1.NodeList
		Expect(workloadClient(ctx, name).List(ctx, &nodes)).To(Succeed())
		Expect(nodes.Items).To(HaveEach(HaveField("Status.Addresses", Or(BeEmpty(), ConsistOf(HaveField("Address", "127.0.0.1"))))))
	})

	It("is deleted, and leaves nothing behind", func(ctx context.Context) {
		kubectl(ctx, "delete", "cluster", name, "--timeout", "4m")
		expectNothingLeft(ctx, name)
		Expect(box.VCenter.Modules.All()).NotTo(HaveKey(BeElementOf(modules)))
	})
})

// expectOnlyMachinesHeld checks a settled cluster's addresses and cluster modules against its VMs, and returns the modules' UUIDs.
func expectOnlyMachinesHeld(ctx context.Context, name string) (modules []string) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		var addresses ipamv1.IPAddressList
		g.Expect(box.Client.List(ctx, &addresses, client.InNamespace(namespace))).To(Succeed())
		var leased []string
		for _, address := range addresses.Items {
			leased = append(leased, address.Spec.Address)
		}
		g.Expect(leased).To(ConsistOf(append(staticAddresses(name), endpointOf(ctx, name).Host)))
	}).Should(Succeed())

	cluster := &infrav1.VSphereCluster{}
	Expect(box.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, cluster)).To(Succeed())
	var found []vcenter.Module
	for _, module := range cluster.Spec.ClusterModules {
		modules, found = append(modules, module.ModuleUUID), append(found, box.VCenter.Modules.All()[module.ModuleUUID])
	}
	controlPlane, workers := machinesByRole(ctx, Default, name)
	Expect(found).To(ConsistOf(HaveField("Members", ConsistOf(vmIDsOf(controlPlane))), HaveField("Members", ConsistOf(vmIDsOf(workers)))))
	return modules
}

func vmIDsOf(machines []clusterv1.Machine) (ids []string) {
	GinkgoHelper()
	for _, machine := range machines {
		ids = append(ids, vmBehind(machine).Ref.Value)
	}
	return ids
}
