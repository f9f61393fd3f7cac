package integration_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/orphans"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

var _ = Describe("vesper orphans", func() {
	It("lists replicas with their children, and deletes only one that nothing depends on, then or a moment later", func() {
		c := newCluster()
		machines, replicas := map[string]*testMachine{}, map[string]types.ManagedObjectReference{}
		for i, name := range []string{"live", "orphaned", "recorded", "doubtful", "wanted", "unused"} {
			machines[name] = c.draftMachine(func(s *spec) { s.Template, s.FastClone, s.DiskGiB = vcenter.FlatTemplate, new(true), int32(70+i) }).submit()
		}
		byHand := func(name string) *object.VirtualMachine {
			return object.NewVirtualMachine(vc.Admin.Client, replicas[name])
		}
		for name, m := range machines {
			replicas[name] = vc.Ref("VirtualMachine", m.ready().infra.Status.Replica)
			vm := m.byHand()
			DeferCleanup(func() {
				_ = vcenter.Done(vm.PowerOff(ctx)) // It may be off, or gone.
				_ = vcenter.Done(vm.Destroy(ctx))
				_ = vcenter.Done(byHand(name).Destroy(ctx))
			})
		}
		forceAway(machines["orphaned"].infra, machines["orphaned"].vm, machines["orphaned"].core)
		Eventually(vc.DestroyRunning).WithArguments(ctx, machines["recorded"].inVCenter().Ref).Should(BeTrue())
		for _, name := range []string{"doubtful", "wanted", "unused"} {
			remove(machines[name].infra)
			expectGone(machines[name].infra)
		}
		vc.Set(replicas["doubtful"], types.PropertyChange{Name: "runtime.connectionState", Val: types.VirtualMachineConnectionStateInaccessible})

		replica := func(name string, also ...OmegaMatcher) OmegaMatcher {
			return And(append(also, HaveField("Ref", replicas[name].String()))...)
		}
		parentOf := func(name string) OmegaMatcher {
			return replica(name, HaveField("Status", orphans.InUse), HaveField("Children", ConsistOf(machines[name].name)))
		}
		Expect(listOrphans(nil)).To(And(HaveField("VMs", ConsistOf(HaveField("Path", HaveSuffix(machines["orphaned"].name)))), HaveField("Replicas", ContainElements(
			parentOf("live"), parentOf("orphaned"), replica("recorded", HaveField("Status", orphans.InUse), HaveField("Note", ContainSubstring("VSphereVM "+namespace))),
			replica("doubtful", HaveField("Status", orphans.Uncertain)), replica("unused", HaveField("Status", orphans.Unused), HaveField("Source", "/DC0/vm/"+vcenter.FlatTemplate)),
		))))
		Expect(box.Run(ctx, "", nil, "vesper", "orphans")).To(MatchRegexp(`in-use .*/vesper_replica_.* 1 +it has the linked clones ` + machines["live"].name))

		By("another management cluster starting a clone just as the replica is retired")
		done := make(chan *orphans.Report, 1)
		search := orphans.Search{Client: box.Client, ManagerNamespace: managerNamespace, ReplicaGracePeriod: 3 * time.Second, Confirm: func(*orphans.Report) error { return nil }}
		go func() {
			report, _ := search.Run(klog.NewContext(ctx, GinkgoLogr)) // Without one, the spec fails.
			done <- report
		}()
		Eventually(byHand("wanted").ObjectName).WithArguments(ctx).Should(HavePrefix("vesper_retired_"))
		snapshot, err := byHand("wanted").FindSnapshot(ctx, "replica")
		Expect(err).NotTo(HaveOccurred())
		pool, err := vc.Finder.ResourcePool(ctx, vcenter.ResourcePool)
		Expect(err).NotTo(HaveOccurred())
		late, where := unique("late"), types.VirtualMachineRelocateSpec{Pool: new(pool.Reference()), DiskMoveType: "createNewChildDiskBacking"}
		folder := object.NewFolder(vc.Admin.Client, vc.Ref("Folder", vcenter.Folder))
		Expect(vcenter.Done(byHand("wanted").Clone(ctx, folder, late, types.VirtualMachineCloneSpec{Snapshot: snapshot, Location: where}))).To(Succeed())
		DeferCleanup(func() error {
			return vcenter.Done(object.NewVirtualMachine(vc.Admin.Client, vc.Ref("VirtualMachine", late)).Destroy(ctx))
		})

		kept := HaveField("Deletion.Verdict", orphans.Kept)
		Eventually(done).Should(Receive(HaveField("Replicas", ContainElements(
			replica("live", kept), replica("orphaned", kept), replica("recorded", kept), replica("doubtful", kept),
			replica("wanted", HaveField("Deletion", And(HaveField("Verdict", orphans.Failed), HaveField("Reason", ContainSubstring(late))))),
			replica("unused", HaveField("Deletion.Verdict", orphans.Deleted)),
		))))
		for name, ref := range replicas {
			Expect(slices.ContainsFunc(vc.Templates(), func(vm vcenter.VM) bool { return vm.Ref == ref })).To(Equal(name != "unused"), name)
		}
	})
})
