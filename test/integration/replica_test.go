package integration_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	infrav1beta1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta1"
	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

func replicas() []vcenter.VM {
	return slices.DeleteFunc(vc.Templates(), func(t vcenter.VM) bool { return !record.IsReplicaName(t.Name) })
}

var _ = Describe("With fastClone,", func() {
	fast := func(s *spec) { s.Template, s.DiskGiB, s.FastClone = vcenter.FlatTemplate, 40, new(true) }

	It("machines share one replica through a crash, which outlasts them and their Secret by its grace period", func() {
		redeploy(func(c *corev1.Container) { c.Args = append(c.Args, "--replica-grace-period=2s") })
		c, clones, losses := newCluster(), vc.Calls()[clone], vc.Clones.Losses()
		finish := holdTask(clone)
		first, second := c.draftMachine(fast).submit(), c.draftMachine(fast).submit()
		first.reports(infrav1.WaitingForReplicaReason, "/DC0/vm/"+vcenter.FlatTemplate)
		first.crashManagerAndReconcile()
		Consistently(vc.Calls).Should(HaveKeyWithValue(clone, clones+1))
		finish()
		for _, m := range []*testMachine{first, second} {
			Expect(m.ready().inVCenter().Disks).To(ConsistOf(And(HaveField("Linked", true), HaveField("GiB", BeEquivalentTo(40)))))
			Expect(replicas()).To(ConsistOf(HaveField("Name", m.infra.Status.Replica)))
		}
		Expect(vc.Calls()).To(HaveKeyWithValue(clone, clones+3))

		By("asking vCenter nothing about a replica that a record names")
		remove(first.infra)
		expectGone(first.infra)
		second.crashManagerAndReconcile()
		Eventually(func(g Gomega) {
			reads := vc.Calls()["RetrievePropertiesEx"]
			g.Consistently(vc.Calls, "3s").Should(HaveKeyWithValue("RetrievePropertiesEx", reads))
		}).Should(Succeed())

		remove(second.infra)
		expectGone(second.infra)
		remove(c.infra, c.secret)
		Eventually(replicas).Should(BeEmpty())
		Expect(vc.Clones.Losses()).To(Equal(losses))
	})

	It("a replica is deleted by a manager that has never seen its machines", func() {
		m := newCluster().runningMachine(fast, func(s *spec) { s.DiskGiB = 41 })
		Eventually(komega.ObjectList(&corev1.ConfigMapList{}, client.InNamespace(managerNamespace))).Should(HaveField("Items", ContainElement(And(
			HaveField("Name", HavePrefix("vesper-replica-folders")),
			HaveField("Data", HaveKeyWithValue("folders", And(ContainSubstring(vc.Server), Not(ContainSubstring(vcenter.Password))))),
		))))
		itsReplica := ContainElement(HaveField("Name", m.infra.Status.Replica))
		remove(m.infra)
		expectGone(m.infra)
		Expect(replicas()).To(itsReplica)
		redeploy(func(c *corev1.Container) { c.Args = append(c.Args, "--replica-grace-period=2s") })
		Eventually(replicas).ShouldNot(itsReplica)
	})

	It("a machine that cannot be linked says why", func() {
		m := newCluster().runningMachine(fast, func(s *spec) { s.CryptoProfile = vcenter.EncryptionPolicy })
		Eventually(komega.Object(m.infra)).Should(haveCondition(infrav1.FastClonedCondition, metav1.ConditionFalse, infrav1.CannotLinkReason, "a key of its own"))
		expectEvent(infrav1.CannotLinkReason, "a key of its own")
	})

	It("a machine says so while it is stuck before its first boot, too", func() {
		inject(vcenter.Fault{Method: powerOn, FailTask: &types.NoCompatibleHost{}})
		card := infrav1.PCIDeviceSpec{VendorID: new(int32(0x10de)), DeviceID: new(int32(0x1eb8))}
		m := newCluster().draftMachine(fast, func(s *spec) { s.HardwareVersion, s.PCIDevices = "vmx-19", []infrav1.PCIDeviceSpec{card} }).submit()
		Eventually(komega.Object(m.infra)).Should(haveCondition(infrav1.FastClonedCondition, metav1.ConditionFalse, infrav1.CannotLinkReason, "DirectPath"))
		Expect(m.infra).To(And(HaveField("Spec.ProviderID", ""), HaveField("Status.PowerState", "poweredOff"), HaveField("Status.Host", Not(BeEmpty()))))
	})

	It("a dry run with a number for it gets the schema's answer", func() {
		template := &infrav1.VSphereMachineTemplate{ObjectMeta: named(unique("workers"))}
		template.Spec.Template.Spec.VirtualMachineCloneSpec = cloneSpec()
		create(template)
		patch := client.RawPatch(client.Merge.Type(), []byte(`{"spec": {"template": {"spec": {"fastClone": 1}}}}`))
		Expect(box.Client.Patch(ctx, template, patch, client.DryRunAll)).To(beRefused("spec.template.spec.fastClone", "must be of type boolean"))
	})

	It("a template keeps the field through v1beta1, and cannot ask for a full clone too", func() {
		template := &infrav1.VSphereMachineTemplate{ObjectMeta: named(unique("workers"))}
		template.Spec.Template.Spec.VirtualMachineCloneSpec = cloneSpec()
		fast(&template.Spec.Template.Spec)
		full := template.DeepCopy()
		full.Spec.Template.Spec.CloneMode = infrav1.FullClone
		Expect(box.Client.Create(ctx, full)).To(MatchError(ContainSubstring("fastClone: Invalid value")))
		create(template)

		api, old := newOlderAPI(), &infrav1beta1.VSphereMachineTemplate{}
		Eventually(func(g Gomega) {
			g.Expect(api.read(template, old)()).To(HaveField("Spec.Template.Spec.FastClone", HaveValue(BeTrue())))
			old.Labels["edited"] = "true"
			g.Expect(api.Update(ctx, old)).To(Succeed())
		}).Should(Succeed())
		Expect(komega.Object(template)()).To(HaveField("Spec.Template.Spec.FastClone", HaveValue(BeTrue())))
		old.ObjectMeta, old.Spec.Template.Spec.CloneMode = named(unique("workers")), "Full"
		Expect(api.Create(ctx, old)).To(MatchError(ContainSubstring("fastClone: Invalid value")))
	})
})
