package vcenter

import (
	"context"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// The inventory. There is a second compute cluster and a standalone host, so that nothing is found by default.
const (
	Datacenter       = "DC0"
	Folder           = "kubernetes"
	Datastore        = "LocalDS_0"
	StoragePolicy    = "vSAN Default Storage Policy"
	ResourcePool     = "/DC0/host/DC0_C0/Resources"
	SecondPool       = "/DC0/host/DC0_C1/Resources"
	StandalonePool   = "/DC0/host/DC0_H0/Resources"
	Network          = "VM Network"
	PortGroup        = "DC0_DVPG0"
	Template         = "ubuntu"
	TemplateSnapshot = "base"
	// FlatTemplate has no snapshot.
	FlatTemplate    = "ubuntu-flat"
	TemplateDiskGiB = 20
)

func newModel(version string) *simulator.Model {
	model := simulator.VPX()
	model.Cluster, model.Machine = 2, 0
	model.ServiceContent.About.Version, model.ServiceContent.About.ApiVersion = version, version+".0"
	return model
}

func (v *VCenter) furnish(ctx context.Context) error {
	v.Finder = find.NewFinder(v.Admin.Client)
	datacenter, err := v.Finder.Datacenter(ctx, Datacenter)
	if err != nil {
		return err
	}
	v.Finder.SetDatacenter(datacenter)
	root, err := v.Finder.DefaultFolder(ctx)
	if err != nil {
		return err
	}
	if _, err := root.CreateFolder(ctx, Folder); err != nil {
		return err
	}
	for _, name := range []string{Template, FlatTemplate} {
		vm, err := v.CreateVM(ctx, root, name)
		if err == nil && name == Template {
			err = Done(vm.CreateSnapshot(ctx, TemplateSnapshot, "", false, false))
		}
		if err != nil {
			return err
		}
		if err := vm.MarkAsTemplate(ctx); err != nil {
			return err
		}
	}
	return nil
}

// CreateVM makes a VM with one disk and one card, as a person would.
func (v *VCenter) CreateVM(ctx context.Context, folder *object.Folder, name string) (*object.VirtualMachine, error) {
	pool, err := v.Finder.ResourcePool(ctx, ResourcePool)
	if err != nil {
		return nil, err
	}
	changes, err := standardDevices().ConfigSpec(types.VirtualDeviceConfigSpecOperationAdd)
	if err != nil {
		return nil, err
	}
	task, err := folder.CreateVM(ctx, types.VirtualMachineConfigSpec{
		Name: name, GuestId: string(types.VirtualMachineGuestOsIdentifierUbuntu64Guest), NumCPUs: 1, MemoryMB: 1024,
		Files: &types.VirtualMachineFileInfo{VmPathName: "[" + Datastore + "]"}, DeviceChange: changes,
	}, pool, nil)
	if err != nil {
		return nil, err
	}
	info, err := task.WaitForResult(ctx)
	if err != nil {
		return nil, err
	}
	ref, _ := info.Result.(moRef)
	return object.NewVirtualMachine(v.Admin.Client, ref), nil
}

func standardDevices() object.VirtualDeviceList {
	scsi := &types.ParaVirtualSCSIController{}
	scsi.Key, scsi.ScsiCtlrUnitNumber, scsi.SharedBus = 1000, 7, types.VirtualSCSISharingNoSharing
	disk := &types.VirtualDisk{CapacityInKB: TemplateDiskGiB << 20}
	disk.Key, disk.ControllerKey, disk.UnitNumber = 2000, scsi.Key, new(int32(0))
	disk.Backing = &types.VirtualDiskFlatVer2BackingInfo{DiskMode: string(types.VirtualDiskModePersistent), ThinProvisioned: new(true)}
	card := &types.VirtualE1000{}
	card.Key = firstCardKey
	card.Backing = &types.VirtualEthernetCardNetworkBackingInfo{VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: Network}}
	return object.VirtualDeviceList{scsi, disk, card}
}

// Done waits for the task that a govmomi call started.
func Done(task *object.Task, err error) error {
	if err != nil {
		return err
	}
	return task.Wait(context.Background())
}
