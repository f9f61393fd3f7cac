package vmspec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
)

// Template is what a clone needs to know of its source.
type Template struct {
	Ref  types.ManagedObjectReference
	Path string
	// Name is its own, by whatever it was found, and Version changes when it does. Running means that it is a VM that is not powered off.
	Name, Version string
	Running       bool
	// OVF is the ID of a library item that is deployed, not cloned. Of such an item only Path and UsedBytes are known.
	OVF       string
	UsedBytes int64
	Current   Source
	// Snapshot is the one that was named, or else the current one. It is nil if there is none.
	Snapshot   *types.ManagedObjectReference
	AtSnapshot Source
}

// Source is the hardware of a VM or a snapshot, which a plan starts from.
type Source struct {
	Devices         object.VirtualDeviceList
	CoresPerSocket  int32
	Version         types.HardwareVersion
	Key             types.CryptoKeyId // zero if it is not encrypted
	BootOrder       []types.BaseVirtualMachineBootOptionsBootableDevice
	ExtraConfigKeys []string
}

// NeedsResize reports whether a spec asks for other sizes than the source's disks have.
func (s Source) NeedsResize(spec infrav1.VirtualMachineCloneSpec) bool {
	return len(resizes(spec, s.disks())) > 0
}

// disks lists the boot disk, and then the others by key. The boot disk is the first that the boot order names, or else has the lowest key.
func (s Source) disks() []*types.VirtualDisk {
	disks := DisksOf(s.Devices)
	for _, entry := range s.BootOrder {
		bootable, isDisk := entry.(*types.VirtualMachineBootOptionsBootableDiskDevice)
		if at := slices.IndexFunc(disks, func(d *types.VirtualDisk) bool { return isDisk && d.Key == bootable.DeviceKey }); at >= 0 {
			return slices.Concat(disks[at:at+1], disks[:at], disks[at+1:])
		}
	}
	return disks
}

// ParseVersion is 0 for a blank text.
func ParseVersion(text string) types.HardwareVersion {
	version, _ := types.ParseHardwareVersion(strings.ToLower(strings.TrimSpace(text)))
	return version
}

// DisksOf lists disks by key, which follows the controller and the unit.
var DisksOf = devicesOf[*types.VirtualDisk]

// devicesOf lists the devices of one type by key.
func devicesOf[T any](devices object.VirtualDeviceList) (found []T) {
	byKey := func(a, b types.BaseVirtualDevice) int {
		return cmp.Compare(a.GetVirtualDevice().Key, b.GetVirtualDevice().Key)
	}
	for _, device := range slices.SortedFunc(slices.Values(devices), byKey) {
		if typed, ok := device.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// FileOf is zero for a disk that has no file.
func FileOf(disk *types.VirtualDisk) types.VirtualDeviceFileBackingInfo {
	if backing, ok := disk.Backing.(types.BaseVirtualDeviceFileBackingInfo); ok {
		return *backing.GetVirtualDeviceFileBackingInfo()
	}
	return types.VirtualDeviceFileBackingInfo{}
}

// backingOf returns what each kind of backing has in fields of its own. The key is zero for a disk that is not encrypted.
func backingOf(disk *types.VirtualDisk) (uuid string, _ types.CryptoKeyId) {
	var key *types.CryptoKeyId
	switch backing := disk.Backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo:
		uuid, key = backing.Uuid, backing.KeyId
	case *types.VirtualDiskSeSparseBackingInfo:
		uuid, key = backing.Uuid, backing.KeyId
	case *types.VirtualDiskSparseVer2BackingInfo:
		uuid, key = backing.Uuid, backing.KeyId
	}
	return uuid, ptr.Deref(key, types.CryptoKeyId{})
}

func identify(disk *types.VirtualDisk) record.Disk {
	uuid, _ := backingOf(disk)
	return record.Disk{Key: disk.Key, UUID: uuid}
}

// changesEncryption reports whether a clone's disks must be written anew, which rules a linked clone out.
func changesEncryption(spec infrav1.VirtualMachineCloneSpec, source Source) bool {
	return slices.ContainsFunc(DisksOf(source.Devices), func(disk *types.VirtualDisk) bool {
		_, key := backingOf(disk)
		return !blank(spec.CryptoProfile) && key.KeyId == "" || cryptoSpec(spec.CryptoKeyID, key) != nil
	})
}

// cryptoSpec takes a VM's files or a disk from its present key, zero if it has none, to one of a key provider. It is nil if nothing changes.
// With no key's ID vCenter has the provider make a new key, which is the only form that all kinds of provider take.
func cryptoSpec(provider string, present types.CryptoKeyId) types.BaseCryptoSpec {
	wanted := types.CryptoKeyId{ProviderId: &types.KeyProviderId{Id: strings.TrimSpace(provider)}}
	switch {
	case blank(provider):
		return nil
	case present.KeyId == "":
		return &types.CryptoSpecEncrypt{CryptoKeyId: wanted}
	case ptr.Deref(present.ProviderId, types.KeyProviderId{}).Id == wanted.ProviderId.Id:
		return nil
	default:
		return &types.CryptoSpecShallowRecrypt{NewKeyId: wanted}
	}
}

func blank(setting string) bool { return strings.TrimSpace(setting) == "" }
