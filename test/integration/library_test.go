package integration_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	vim "github.com/vmware/govmomi/vim25/types"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

var _ = Describe("A content library", func() {
	It("has its VM template cloned like any other", func() {
		m := newCluster().runningMachine(func(s *spec) { s.Template = "/" + vcenter.Library + "/" + vcenter.LibraryTemplate })
		Expect(m.history()).To(Equal(creation))
		Expect(m.inVCenter()).To(And(HaveField("InstanceUUID", Not(BeEmpty())), HaveField("Disks", ConsistOf(HaveField("Linked", true)))))
	})

	DescribeTable("refuses what it cannot give, before there is a VM", func(change func(*spec), words ...string) {
		m := newCluster().draftMachine(change).submit()
		m.reports(infrav1.NotProvisionedReason, words...)
		Expect(m.history()).To(BeEmpty())
	},
		Entry("a name that two libraries have", func(s *spec) { s.Template = vcenter.LibraryTwin }, "matches 2 objects", "/images/rocky", "/mirror/rocky"),
		Entry("an item of another library", func(s *spec) { s.Template = "mirror/" + vcenter.LibraryOVF }, "was not found", "content library"),
		Entry("a snapshot of an OVF item", func(s *spec) { s.Template, s.Snapshot = vcenter.LibraryOVF, "base" }, `snapshot "base"`, "OVF item"),
		Entry("encryption of an OVF item", func(s *spec) { s.Template, s.CryptoProfile = vcenter.LibraryOVF, vcenter.EncryptionPolicy }, "need a VM template"),
	)

	Describe("OVF item", func() {
		fromOVF := func(s *spec) {
			s.Template, s.NumCPUs, s.DiskGiB = vcenter.LibraryOVF, 4, 40
			s.DataDisks = []infrav1.VSphereDisk{{Name: "data", SizeGiB: 5}}
		}
		expectOneShapedVM := func(m *testMachine) {
			GinkgoHelper()
			m.ready()
			Expect(komega.Get(m.vm)()).To(Succeed())
			Expect(vc.VMs()).To(ConsistOf(And(HaveField("InstanceUUID", string(m.vm.UID)), HaveField("CPUs", int32(4)),
				HaveField("NICs", HaveLen(1)), HaveField("Disks", ConsistOf(sized(40), sized(5))))))
		}
		// deployHeldAt starts a machine, and returns once its deploy has reached a phase.
		deployHeldAt := func(phase string) (_ *testMachine, finish func()) {
			finish = holdTask(phase)
			m := newCluster().draftMachine(fromOVF).submit()
			m.reports(infrav1.WaitingForCloneReason, "deploying OVF item")
			Eventually(m.history).Should(Equal([]string{vcenter.DeployOVF}))
			if phase == vcenter.TransferOVF {
				Eventually(vc.VMs).Should(HaveLen(1))
			}
			return m, finish
		}

		It("is deployed, shaped like a clone, and destroyed with its disks", func() {
			m := newCluster().draftMachine(fromOVF, func(s *spec) {
				s.Template, s.CloneMode, s.Datastore = vcenter.LibraryOVFID, infrav1.LinkedClone, vcenter.SecondMember
				s.ResourcePool, s.Network.Devices[0].NetworkName = vcenter.SecondPool, vcenter.PortGroup
			}).submit()
			expectOneShapedVM(m)
			vm := m.inVCenter()
			Expect(vm).To(And(HaveField("Datastore", vcenter.SecondMember), HaveField("Host", HavePrefix(vcenter.SecondCluster)),
				HaveField("NICs", ConsistOf(HaveField("Network", vcenter.PortGroup))), HaveField("ExtraConfig", HaveKeyWithValue("vesper.vspherevm", namespace+"/"+m.name))))
			expectEvent("SettingNotApplied", "is an OVF item")

			remove(m.infra)
			expectGone(m.infra)
			Expect(m.history()).To(Equal([]string{vcenter.DeployOVF, reconfigure, reconfigure, powerOn, powerOff, destroy}))
			Expect(vc.DestroyedDisks()).To(ContainElements(diskFiles(vm)))
		})

		DescribeTable("gives one VM though an answer is lost", func(method string) {
			inject(vcenter.Fault{Method: method, Times: 1, LoseAnswer: true})
			expectOneShapedVM(newCluster().draftMachine(fromOVF).submit())
		}, Entry("the deploy's", vcenter.DeployOVF), Entry("the claim's", reconfigure))

		phases := []TableEntry{Entry("before its VM exists", vcenter.DeployOVF), Entry("while its disks are copied", vcenter.TransferOVF)}

		DescribeTable("gives one VM though the manager is killed", func(phase string) {
			m, finish := deployHeldAt(phase)
			crashManager()
			finish()
			expectOneShapedVM(m)
			Expect(m.history()[1:]).NotTo(ContainElement(vcenter.DeployOVF))
		}, phases)

		DescribeTable("leaves no VM when its machine is deleted while the manager is down", func(phase string) {
			m, finish := deployHeldAt(phase)
			crashManager(func() { remove(m.infra) })
			Eventually(komega.Object(m.vm)).Should(HaveField("DeletionTimestamp", Not(BeNil())))
			Consistently(komega.Get(m.vm)).Should(Succeed())
			finish()
			expectGone(m.infra)
			Expect(m.history()).To(And(ContainElement(destroy), Not(ContainElement(powerOn))))
			Expect(vc.VMs()).To(BeEmpty())
		}, phases)

		It("reports a failed deploy, and tries again", func() {
			repair := inject(vcenter.Fault{Method: vcenter.TransferOVF, FailTask: &vim.NoDiskSpace{}})
			m := newCluster().draftMachine(fromOVF).submit()
			m.reports(infrav1.TaskFailedReason, "deploying OVF item", "NoDiskSpace")
			repair()
			expectOneShapedVM(m)
		})

		It("can be deleted while the library answers every deploy with an error of its own", func() {
			inject(vcenter.Fault{Method: vcenter.DeployOVF, Status: http.StatusInternalServerError})
			m := newCluster().draftMachine(fromOVF).submit()
			m.reports(infrav1.TaskFailedReason, "deploying OVF item", "500")
			remove(m.infra)
			expectGone(m.infra)
		})

		It("is not deployed for a machine that was deleted while it waited in the queue", func() {
			until, finish := gate()
			inject(vcenter.Fault{Method: vcenter.DeployOVF, HoldTask: until})
			c := newCluster()
			var first [6]*testMachine
			for i := range first {
				first[i] = c.draftMachine(fromOVF).submit()
			}
			for _, m := range first {
				m.reports(infrav1.WaitingForCloneReason)
			}
			last := c.draftMachine(fromOVF).submit()
			last.reports(infrav1.WaitingForCloneTurnReason, "OVF deploys")
			remove(last.infra)
			expectGone(last.infra)
			finish()
			Eventually(vc.VMs).Should(And(HaveLen(6), HaveEach(HaveField("ToolsRunning", true))))
			Expect(last.history()).To(BeEmpty())
		})

		It("leaves alone someone else's VM of the same name", func() {
			m := newCluster().draftMachine(fromOVF)
			folder, err := vc.Finder.Folder(ctx, "/DC0/vm/"+vcenter.Folder)
			Expect(err).NotTo(HaveOccurred())
			other, err := vc.CreateVM(ctx, folder, m.name)
			Expect(err).NotTo(HaveOccurred())
			m.submit().reports(infrav1.TaskFailedReason, "deploying OVF item")
			remove(m.infra)
			expectGone(m.infra)
			Expect(m.history()).To(HaveEach(vcenter.DeployOVF))
			Expect(vcenter.Done(other.Destroy(ctx))).To(Succeed())
		})
	})
})
