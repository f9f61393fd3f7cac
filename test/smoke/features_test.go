package main

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

var _ = Describe("A feature", func() {
	runWithFolder := func() *run {
		GinkgoHelper()
		r := runWithoutManager()
		Expect(r.createFolder(ctx)).To(Succeed())
		return r
	}

	It("fails if vCenter does not show it", func() {
		r := runWithFolder()
		m, _ := addMachine(r)
		words := map[feature]string{
			linkedClone: "no disk of the linked clone has a parent", diskGrowth: "disk 1 has not grown to 21 GiB", dataDisks: "no data disk of 2 GiB",
			fastClone: "no disk of the fast clone has a parent", tagging: "the VM is not among them", storagePolicy: "the VM's home does not have the policy",
		}
		for f := range words {
			checkOptions(ctx, m, prepareOptions(ctx, r, f)...)
			Expect(r.report.results[f].Error).To(ContainSubstring(words[f]))
		}
		Expect(vc.Calls()).NotTo(HaveKey("CloneVM_Task"), "the template has a snapshot, so it needs no copy")

		vm, err := m.readVM(ctx)
		Expect(err).NotTo(HaveOccurred())
		disksOf(vm)[0].Backing = &types.VirtualDiskSeSparseBackingInfo{Parent: &types.VirtualDiskSeSparseBackingInfo{}}
		Expect(prepareOptions(ctx, r, fullClone)[0].check(ctx, vm)).To(MatchError(ContainSubstring("has a parent")))
	})

	It("fails if the foreign disk has gone with the VM", func() {
		r := runWithFolder()
		m, vm := addMachine(r)
		Expect(attachForeignDisk(ctx, m)).To(Succeed())
		Expect(vcenter.Done(vm.Destroy(ctx))).To(Succeed())
		Expect(returnForeignDisk(ctx, r)).To(MatchError(ContainSubstring("FileNotFound")))
	})

	It("uses VSPHERE_STORAGE_POLICY, and otherwise no policy that encrypts and no other datastore", func() {
		r := runWithFolder()
		spec := newMachine(r, prepareOptions(ctx, r, storagePolicy)...).vsphereMachine.Spec
		Expect(spec.Datastore).To(Equal(vc.Ref("Datastore", vcenter.Datastore).Value))
		Expect(plainPolicies(ctx, r.vc)).To(And(ContainElement(spec.StoragePolicyName), Not(ContainElement(vcenter.EncryptionPolicy))))

		r.machine.StoragePolicyName = vcenter.StoragePolicy
		spec = newMachine(r, prepareOptions(ctx, r, storagePolicy)...).vsphereMachine.Spec
		Expect(spec).To(And(HaveField("StoragePolicyName", vcenter.StoragePolicy), HaveField("Datastore", "")))
	})

	DescribeTable("is skipped with its reason", func(f feature, arrange func(*run), reason string) {
		r := runWithFolder()
		arrange(r)
		Expect(prepareOptions(ctx, r, f)).To(BeEmpty())
		Expect(r.report.results[f]).To(And(HaveField("Outcome", skipped), HaveField("Reason", ContainSubstring(reason))))
		Expect(cleanUp(ctx, r)).To(Succeed())
		expectNothingLeft()
	},
		Entry("a linked clone of an OVF item", linkedClone, func(r *run) { r.machine.Template = vcenter.LibraryOVF }, "OVF item"),
		Entry("a fast clone of an OVF item", fastClone, func(r *run) { r.machine.Template = vcenter.LibraryOVF }, "OVF item"),
		Entry("the disks of an OVF item", diskGrowth, func(r *run) { r.machine.Template = vcenter.LibraryOVF }, "OVF item"),
		Entry("a module on vCenter 6", clusterModule, func(r *run) { r.vc.visit.Version = "6.7.0" }, "vCenter 7"),
		Entry("a module", clusterModule, func(*run) {
			vc.Accounts.Deny(vcenter.Username, vc.Ref("ClusterComputeResource", vcenter.FirstCluster), "Host.Inventory.EditCluster")
		}, "Host.Inventory.EditCluster on the compute cluster"),
		Entry("a policy", storagePolicy, func(*run) {
			vc.Accounts.Deny(vcenter.Username, vc.Admin.ServiceContent.RootFolder, "StorageProfile.View")
		}, "StorageProfile.View on the vCenter"),
		Entry("tags with no global permission", tagging, func(*run) {
			vc.Inject(vcenter.Fault{Method: vcenter.CreateCategory, Status: http.StatusForbidden})
		}, "global permission"),
	)
})
