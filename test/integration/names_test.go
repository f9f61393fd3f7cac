package integration_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	vim "github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

var _ = Describe("Inventory names", func() {
	It("of every kind may have spaces, brackets, slashes, percent signs and any letters", func() {
		const odd, escaped = ` [ü] 10/24 50% 東`, ` [ü] 10%2f24 50%25 東`
		other := secondVCenter()
		find := func(path string) vim.ManagedObjectReference {
			found, err := object.NewSearchIndex(other.Admin.Client).FindByInventoryPath(ctx, path)
			Expect(found, err).NotTo(BeNil(), path)
			return found.Reference()
		}
		datacenter, folder, pool := find("/DC0"), find("/DC0/vm/"+vcenter.Folder), find(vcenter.ResourcePool)
		datastore, network := find("/DC0/datastore/"+vcenter.Datastore), find("/DC0/network/"+vcenter.Network)
		source, err := other.CreateVM(ctx, object.NewFolder(other.Admin.Client, folder), "source")
		Expect(err).NotTo(HaveOccurred())
		Expect(vcenter.Done(source.CreateSnapshot(ctx, "snapshot"+odd, "", false, false))).To(Succeed())
		for _, ref := range []vim.ManagedObjectReference{datacenter, folder, pool, datastore, network, source.Reference()} {
			other.Set(ref, vim.PropertyChange{Name: "name", Val: ref.Type + escaped})
		}
		// The simulator cannot keep files on a datastore of such a name, so the request is what counts.
		other.Inject(vcenter.Fault{Method: clone, FailTask: &vim.NoDiskSpace{}})

		c := draftCluster().on(other).submit().provision()
		for _, end := range []string{odd, escaped} {
			for _, template := range []string{"VirtualMachine" + end, "Folder" + end + "/VirtualMachine" + end} {
				m := c.draftMachine(func(s *spec) {
					s.Datacenter, s.Folder, s.ResourcePool, s.Datastore = "Datacenter"+end, "Folder"+end, "DC0_C0/ResourcePool"+end, "Datastore"+end
					s.Template, s.Snapshot, s.Network.Devices[0].NetworkName = template, "snapshot"+odd, "Network"+end
				}).submit()
				m.reports(infrav1.TaskFailedReason, "VirtualMachine"+escaped)
				Expect(other.CloneSpec(m.name)).To(And(
					HaveField("Location", And(HaveField("Folder", &folder), HaveField("Pool", &pool), HaveField("Datastore", &datastore))),
					HaveField("Snapshot", Not(BeNil())),
					HaveField("Config.DeviceChange", ContainElement(HaveField("Device.Backing.DeviceName", "Network"+escaped))),
				))
			}
		}
	})

	It("that clash say which VM is in the way, until that is moved", func() {
		m := newCluster().draftMachine()
		stranger := strangersVM(m.name, vim.VirtualMachineConfigSpec{})
		DeferCleanup(func() error { return vcenter.Done(stranger.Destroy(ctx)) })
		m.submit().reports(infrav1.TaskFailedReason, "cloning /DC0/vm/ubuntu", "DuplicateName", stranger.Reference().String())
		expectEvent(infrav1.TaskFailedReason, stranger.Reference().String())
		moveToRoot(stranger)
		m.ready()
	})

	It("do not matter to a VM that is moved to another folder", func() {
		m := newCluster().runningMachine()
		moveToRoot(m.byHand())
		crashManager()
		remove(m.infra)
		expectGone(m.infra)
		Expect(m.history()).To(Equal([]string{clone, reconfigure, powerOn, powerOff, destroy}))
	})
})

func moveToRoot(vm *object.VirtualMachine) {
	GinkgoHelper()
	root, err := vc.Finder.DefaultFolder(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(vcenter.Done(root.MoveInto(ctx, []vim.ManagedObjectReference{vm.Reference()}))).To(Succeed())
}
