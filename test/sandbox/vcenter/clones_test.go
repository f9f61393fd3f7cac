package vcenter

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// family has a base, which is a grown full clone with a snapshot, on a datastore of its own.
type family struct {
	*WithT
	context.Context //nolint:containedctx // It is the test's.

	vc       *VCenter
	client   *vim25.Client
	base     *object.VirtualMachine
	snapshot *moRef
}

const baseFile = "[" + FirstMember + "] base/base.vmdk"

func newFamily(t *testing.T) *family {
	t.Helper()
	f := &family{WithT: NewWithT(t), Context: t.Context()}
	var err error
	f.vc, err = Start(f, "8.0.3")
	f.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(f.vc.Close)
	session, err := f.vc.LogIn(f)
	f.Expect(err).NotTo(HaveOccurred())
	f.client = session.Client
	spec := types.VirtualMachineCloneSpec{Config: f.grow(f.vm(FlatTemplate), 40)}
	spec.Location.Datastore = new(f.vc.Ref("Datastore", FirstMember))
	f.Expect(Done(f.clone(f.vm(FlatTemplate), "base", spec))).To(Succeed())
	f.base = f.vm("base")
	f.Expect(Done(f.base.CreateSnapshot(f, "frozen", "", false, false))).To(Succeed())
	f.snapshot = f.read(f.base).Snapshot.CurrentSnapshot
	return f
}

func (f *family) vm(name string) *object.VirtualMachine {
	return object.NewVirtualMachine(f.client, f.vc.Ref("VirtualMachine", name))
}

func (f *family) read(vm *object.VirtualMachine) (props mo.VirtualMachine) {
	f.Expect(vm.Properties(f, vm.Reference(), []string{"config", "snapshot", "layoutEx"}, &props)).To(Succeed())
	return props
}

func (f *family) disk(vm *object.VirtualMachine) *types.VirtualDisk {
	disk, _ := object.VirtualDeviceList(f.read(vm).Config.Hardware.Device).FindByKey(2000).(*types.VirtualDisk)
	return disk
}

func (f *family) chain(name string) (files []string) {
	for backing, _ := f.disk(f.vm(name)).Backing.(*diskBacking); backing != nil; backing = backing.Parent {
		files = append(files, backing.FileName)
	}
	return files
}

func (f *family) grow(vm *object.VirtualMachine, gib int64) *types.VirtualMachineConfigSpec {
	disk := f.disk(vm)
	disk.CapacityInKB, disk.CapacityInBytes = gib<<20, gib<<30
	edit := &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationEdit, Device: disk}
	return &types.VirtualMachineConfigSpec{DeviceChange: []types.BaseVirtualDeviceConfigSpec{edit}}
}

func (f *family) linked() types.VirtualMachineCloneSpec {
	move := types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking
	return types.VirtualMachineCloneSpec{Snapshot: f.snapshot, Location: types.VirtualMachineRelocateSpec{DiskMoveType: string(move)}}
}

func (f *family) clone(source *object.VirtualMachine, name string, spec types.VirtualMachineCloneSpec) (*object.Task, error) {
	pool, err := f.vc.Finder.ResourcePool(f, ResourcePool)
	f.Expect(err).NotTo(HaveOccurred())
	spec.Location.Pool = new(pool.Reference())
	return source.Clone(f, object.NewFolder(f.client, f.vc.Ref("Folder", Folder)), name, spec)
}

func TestALinkedCloneHasItsBasesDisk(t *testing.T) {
	f := newFamily(t)
	const dir = "[" + FirstMember + "] "
	f.Expect(Done(f.clone(f.base, "child", f.linked()))).To(Succeed())
	f.Expect(Done(f.clone(f.vm("child"), "copy", types.VirtualMachineCloneSpec{}))).To(Succeed())

	f.Expect(f.chain("base")).To(HaveExactElements(dir+"base/base-000001.vmdk", baseFile))
	f.Expect(f.chain("child")).To(HaveExactElements(dir+"child/child.vmdk", baseFile))
	f.Expect(f.chain("copy")).To(HaveExactElements(dir + "copy/copy.vmdk"))
	f.Expect(f.read(f.vm("child")).LayoutEx).To(And(HaveField("File", ContainElement(HaveField("Name", baseFile))), HaveField("Disk", ConsistOf(HaveField("Chain", HaveLen(2))))))
	f.Expect(f.disk(f.vm("child")).CapacityInBytes).To(BeEquivalentTo(40 << 30))
	f.Expect(f.vc.Clones.Copied()).To(Equal(map[string]Copied{FirstMember: {Disks: 2, Bytes: 2 * UsedBytes}}))
	f.Expect(f.vc.Clones.Children(f.base.Reference())).To(ConsistOf("child"))

	f.Expect(Done(f.vm("child").Destroy(f))).To(Succeed())
	f.Expect(f.vc.DestroyedDisks()).To(ConsistOf(dir + "child/child.vmdk"))
	f.Expect(Done(f.base.Destroy(f))).To(Succeed())
	f.Expect(f.vc.DestroyedDisks()).To(ContainElement(baseFile))
	f.Expect(f.vc.Clones.Losses()).To(BeEmpty())
}

func TestALinkedCloneKeepsItsBasesSizeAndKey(t *testing.T) {
	f := newFamily(t)
	key := &types.CryptoSpecEncrypt{CryptoKeyId: types.CryptoKeyId{ProviderId: &types.KeyProviderId{Id: KeyProvider}}}
	grown, encrypted, unfrozen := f.linked(), f.linked(), f.linked()
	grown.Config, encrypted.Location.CryptoSpec, unfrozen.Snapshot = f.grow(f.base, 41), key, nil
	f.Expect(fault.Is(Done(f.clone(f.base, "child", grown)), &types.InvalidDeviceOperation{})).To(BeTrue())
	f.Expect(fault.Is(Done(f.clone(f.base, "child", encrypted)), &types.InvalidArgument{})).To(BeTrue())
	f.Expect(fault.Is(Done(f.clone(f.base, "child", unfrozen)), &types.InvalidArgument{})).To(BeTrue())

	f.Expect(Done(f.clone(f.base, "child", f.linked()))).To(Succeed())
	for _, vm := range []*object.VirtualMachine{f.base, f.vm("child")} {
		f.Expect(fault.Is(Done(vm.Reconfigure(f, *f.grow(vm, 41))), &types.InvalidDeviceOperation{})).To(BeTrue())
	}
	f.Expect(fault.Is(Done(f.vm("child").Reconfigure(f, types.VirtualMachineConfigSpec{Crypto: key})), &types.InvalidArgument{})).To(BeTrue())
}

func TestLossesAreRecorded(t *testing.T) {
	f := newFamily(t)
	f.Expect(Done(f.clone(f.base, "child", f.linked()))).To(Succeed())
	held := make(chan struct{})
	f.vc.Inject(Fault{Method: cloneMethod, HoldTask: held})
	late, err := f.clone(f.base, "late", f.linked())

	f.Expect(Done(f.base.RemoveSnapshot(f, "frozen", false, nil))).To(Succeed())
	f.Expect(f.chain("base")).To(HaveExactElements(baseFile))
	f.Expect(Done(object.NewVirtualMachine(f.vc.Admin.Client, f.base.Reference()).Destroy(f))).To(Succeed())
	close(held)
	f.Expect(fault.Is(Done(late, err), &types.ManagedObjectNotFound{})).To(BeTrue())
	f.Expect(f.vc.Clones.Losses()).To(HaveExactElements(
		Loss{Parent: "base", Method: "RemoveSnapshot_Task", ByClient: true, Children: []string{"child"}, Cloning: []string{"late"}},
		Loss{Parent: "base", Method: "Destroy_Task", Children: []string{"child"}, Cloning: []string{"late"}},
	))
}
