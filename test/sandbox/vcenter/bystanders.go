package vcenter

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// Bystanders are running VMs of other people, in a folder of their own.
type Bystanders struct {
	VMs []types.ManagedObjectReference

	vcenter *VCenter
	folder  *simulator.Folder
}

// AddBystanders registers VMs that have no devices and no files, since the simulator would take minutes to create thousands.
func (v *VCenter) AddBystanders(ctx context.Context, count int) (*Bystanders, error) {
	root, err := v.Finder.DefaultFolder(ctx)
	if err != nil {
		return nil, err
	}
	created, err := root.CreateFolder(ctx, "bystanders")
	if err != nil {
		return nil, err
	}
	inner, b := v.context(), &Bystanders{vcenter: v}
	b.folder, _ = inner.Map.Get(created.Reference()).(*simulator.Folder)
	for i := range count {
		vm := &simulator.VirtualMachine{}
		vm.Name, vm.Guest, vm.Runtime.PowerState = fmt.Sprintf("bystander-%d", i), &types.GuestInfo{}, types.VirtualMachinePowerStatePoweredOn
		vm.Config = &types.VirtualMachineConfigInfo{
			Name: vm.Name, Uuid: string(uuid.NewUUID()), InstanceUuid: string(uuid.NewUUID()),
			Files: types.VirtualMachineFileInfo{VmPathName: "[" + Datastore + "] " + vm.Name},
		}
		b.VMs = append(b.VMs, inner.Map.PutEntity(b.folder, vm).Reference())
	}
	inner.WithLock(b.folder, func() { b.folder.ChildEntity = b.VMs })
	return b, nil
}

// Remove takes the VMs and their folder away.
func (b *Bystanders) Remove(ctx context.Context) error {
	inner := b.vcenter.context()
	inner.WithLock(b.folder, func() { b.folder.ChildEntity = nil })
	for _, vm := range b.VMs {
		inner.Map.Remove(inner, vm)
	}
	return Done(object.NewFolder(b.vcenter.Admin.Client, b.folder.Self).Destroy(ctx))
}
