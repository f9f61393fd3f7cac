package vsphere

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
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
	// Recorded is false for a VM that we did not clone. Spec then says which disks it was made with.
	Recorded bool
	Disks    []Disk
	Spec     infrav1.VirtualMachineCloneSpec

	// home is the VM's folder on its datastore.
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
	disks := disksOf(devices)
	inferred := own.infer(disks)
	for _, disk := range disks {
		ours := slices.Contains(inferred, disk)
		if own.Recorded {
			ours = slices.ContainsFunc(own.Disks, func(d Disk) bool { return d.describes(disk, devices) })
		}
		if firstClass := disk.VDiskId != nil; firstClass || !ours {
			foreign = append(foreign, disk)
		}
	}
	return foreign
}

// infer is for a VM without a record. Its first disk is its own, if that lies in its folder. So are the
// others there, but only if they are just those of the spec: with one more or less, any of them is in doubt.
func (own OwnDisks) infer(disks []*types.VirtualDisk) []*types.VirtualDisk {
	atHome := filter(disks, func(d *types.VirtualDisk) bool {
		return d.VDiskId == nil && strings.HasPrefix(fileOf(d).FileName, own.home)
	})
	if len(atHome) == 0 || atHome[0] != disks[0] {
		return nil
	}
	unexplained := slices.Clone(atHome[1:])
	for _, data := range own.Spec.DataDisks {
		at := slices.IndexFunc(unexplained, func(d *types.VirtualDisk) bool { return d.CapacityInKB == int64(data.SizeGiB)<<20 })
		if at < 0 {
			return atHome[:1]
		}
		unexplained = slices.Delete(unexplained, at, at+1)
	}
	if !slices.EqualFunc(unexplained, own.Spec.AdditionalDisksGiB, func(d *types.VirtualDisk, size int32) bool { return d.CapacityInKB == int64(size)<<20 }) {
		return atHome[:1]
	}
	return atHome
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
