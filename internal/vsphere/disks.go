package vsphere

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

// Disk names a disk in a way that survives a move to another datastore.
type Disk struct {
	Key int32 `json:"key"`
	// UUID is empty until the clone exists. Before its first boot, the key is enough.
	UUID string `json:"uuid,omitempty"`
	// Slot, such as scsi0:1, stands for both until a new disk exists, since vCenter chooses its key.
	Slot string `json:"slot,omitempty"`
}

// OwnDisks says which of a VM's disks may be destroyed with it.
type OwnDisks struct {
	// Recorded is false for a VM that we did not clone, of which only the first disk is beyond doubt.
	Recorded bool
	Disks    []Disk

	// home is the VM's folder on its datastore. A first disk that lies elsewhere is in doubt too.
	home string
}

func (d Disk) describes(disk *types.VirtualDisk, devices object.VirtualDeviceList) bool {
	return d == identify(disk) || d == Disk{Key: disk.Key} || d == Disk{Slot: slotOf(disk, devices)}
}

// slotOf names a disk's place as a VM's configuration file does.
func slotOf(disk *types.VirtualDisk, devices object.VirtualDeviceList) string {
	bus, _ := busOf(devices.FindByKey(disk.ControllerKey))
	return fmt.Sprintf("%s:%d", bus.name, ptr.Deref(disk.UnitNumber, 0))
}

// foreign returns the disks that must outlive the VM.
func (own OwnDisks) foreign(devices object.VirtualDeviceList) (foreign []*types.VirtualDisk) {
	for i, disk := range disksOf(devices) {
		ours := i == 0 && strings.HasPrefix(fileOf(disk).FileName, own.home)
		if own.Recorded {
			ours = slices.ContainsFunc(own.Disks, func(d Disk) bool { return d.describes(disk, devices) })
		}
		if firstClass := disk.VDiskId != nil; firstClass || !ours {
			foreign = append(foreign, disk)
		}
	}
	return foreign
}

// disksOf lists disks by key, which follows the controller and the unit.
func disksOf(devices object.VirtualDeviceList) (disks []*types.VirtualDisk) {
	for _, device := range devices {
		if disk, ok := device.(*types.VirtualDisk); ok {
			disks = append(disks, disk)
		}
	}
	slices.SortFunc(disks, func(a, b *types.VirtualDisk) int { return cmp.Compare(a.Key, b.Key) })
	return disks
}

func identify(disk *types.VirtualDisk) Disk {
	id := Disk{Key: disk.Key}
	switch backing := disk.Backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo:
		id.UUID = backing.Uuid
	case *types.VirtualDiskSeSparseBackingInfo:
		id.UUID = backing.Uuid
	case *types.VirtualDiskSparseVer2BackingInfo:
		id.UUID = backing.Uuid
	}
	return id
}

func fileOf(disk *types.VirtualDisk) types.VirtualDeviceFileBackingInfo {
	if backing, ok := disk.Backing.(types.BaseVirtualDeviceFileBackingInfo); ok {
		return *backing.GetVirtualDeviceFileBackingInfo()
	}
	return types.VirtualDeviceFileBackingInfo{}
}

func datastoreOf(disk *types.VirtualDisk) *moRef { return fileOf(disk).Datastore }
