package vmspec

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
)

// LinkObstacle says why a spec's VM cannot be linked to a replica of a template, or returns "".
func LinkObstacle(spec infrav1.VirtualMachineCloneSpec, t *Template) string {
	source := t.Current
	if !blank(spec.Snapshot) {
		source = t.AtSnapshot
	}
	disks := DisksOf(source.Devices)
	switch {
	case t.OVF != "":
		return fmt.Sprintf("template %s is an OVF item, which can only be deployed", t.Path)
	case !blank(spec.CryptoProfile) || !blank(spec.CryptoKeyID):
		return "cryptoProfile and cryptoKeyID give each VM a key of its own, and linked clones would share their replica's"
	case source.Key.KeyId != "":
		return fmt.Sprintf("template %s is encrypted, and a linked clone could never be given a key of its own", t.Path)
	case slices.ContainsFunc(spec.PCIDevices, func(d infrav1.PCIDeviceSpec) bool { return blank(d.VGPUProfile) }),
		slices.ContainsFunc(devicesOf[*types.VirtualPCIPassthrough](source.Devices), isDirectPath):
		return "a running VM with a DirectPath device cannot be unlinked from its replica"
	case t.Running && blank(spec.Snapshot):
		return fmt.Sprintf("template %s is a VM that is not powered off, so a replica would be out of date at once", t.Path)
	case len(disks) == 0:
		return fmt.Sprintf("template %s has no disk", t.Path)
	case slices.ContainsFunc(disks, escapesSnapshots):
		return fmt.Sprintf("template %s has a disk that is independent, shared or a raw device, and so has no snapshot to link to", t.Path)
	}
	return ""
}

func isDirectPath(device *types.VirtualPCIPassthrough) bool {
	_, isVGPU := device.Backing.(*types.VirtualPCIPassthroughVmiopBackingInfo)
	return !isVGPU
}

func escapesSnapshots(disk *types.VirtualDisk) bool {
	switch backing := disk.Backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo:
		return strings.HasPrefix(backing.DiskMode, "independent") || backing.Sharing == string(types.VirtualDiskSharingSharingMultiWriter)
	case *types.VirtualDiskSeSparseBackingInfo:
		return strings.HasPrefix(backing.DiskMode, "independent")
	case *types.VirtualDiskSparseVer2BackingInfo:
		return strings.HasPrefix(backing.DiskMode, "independent")
	default:
		return true
	}
}

// DiskContents changes when a disk's file is replaced or written to, which no change to the configuration need show.
func DiskContents(devices object.VirtualDeviceList) (ids []string) {
	for _, disk := range DisksOf(devices) {
		ids = append(ids, FileOf(disk).FileName)
		switch backing := disk.Backing.(type) {
		case *types.VirtualDiskFlatVer2BackingInfo:
			ids = append(ids, backing.ContentId)
		case *types.VirtualDiskSeSparseBackingInfo:
			ids = append(ids, backing.ContentId)
		case *types.VirtualDiskSparseVer2BackingInfo:
			ids = append(ids, backing.ContentId)
		}
	}
	return ids
}

// ReplicaPlan is the replica that a machine needs.
type ReplicaPlan struct {
	Placement

	// Marker has no time yet.
	Marker record.ReplicaMarker
	// SpaceBytes is what it takes of its datastore.
	SpaceBytes int64

	disks []replicaDisk
	clone *Plan
}

type replicaDisk struct {
	Key       int32
	Bytes     int64
	Datastore string
}

// replicaKey is all that a replica depends on. Of a machine's spec, only what is here may reach a replica, which other namespaces clone too.
type replicaKey struct {
	Account, Folder, Source, Version, Policy string
	Disks                                    []replicaDisk
}

// NewReplicaPlan works out the replica for a machine at a placement.
func NewReplicaPlan(vm infrav1.VirtualMachineCloneSpec, p Placement, account string) (*ReplicaPlan, error) {
	spec := infrav1.VirtualMachineCloneSpec{CloneMode: infrav1.FullClone, Snapshot: vm.Snapshot, DiskGiB: vm.DiskGiB, AdditionalDisksGiB: vm.AdditionalDisksGiB}
	clone := &Plan{Mode: infrav1.FullClone, SpaceBytes: p.Template.UsedBytes}
	clone.Source = clone.chooseSource(spec, p)
	grown, err := clone.planDisks(spec, p)
	if err != nil {
		return nil, err
	}
	clone.Spec.Location = location(p, clone.Mode, clone.Source, "")
	// Without NICs, it depends on no network.
	clone.Spec.Config = &types.VirtualMachineConfigSpec{DeviceChange: slices.Concat(grown, replaceNICs(clone.Source, nil, nil))}
	disks := replicaDisks(clone.Source.Devices, p.Datastore, resizes(spec, clone.Source.disks()))
	key := replicaKey{Account: account, Folder: p.Folder.Value, Source: p.Template.Ref.Value, Version: cmp.Or(clone.Snapshot, p.Template.Version), Policy: p.PolicyID, Disks: disks}
	marker := record.ReplicaMarker{
		Key: fmt.Sprintf("%x", sha256.Sum256([]byte(toJSON(key)))), Account: account, Folder: key.Folder, Source: p.Template.Path, Disks: len(disks),
	}
	return &ReplicaPlan{Placement: p, Marker: marker, SpaceBytes: clone.SpaceBytes, disks: disks, clone: clone}, nil
}

// replicaDisks describes some disks as they are once they have been sent to a datastore, which may be nil, and have grown.
func replicaDisks(devices object.VirtualDeviceList, datastore *types.ManagedObjectReference, grown []resize) (disks []replicaDisk) {
	for _, disk := range DisksOf(devices) {
		d := replicaDisk{Key: disk.Key, Bytes: capacity(disk), Datastore: ptr.Deref(cmp.Or(datastore, FileOf(disk).Datastore), types.ManagedObjectReference{}).Value}
		if at := slices.IndexFunc(grown, func(r resize) bool { return r.disk == disk }); at >= 0 {
			d.Bytes = grown[at].bytes
		}
		disks = append(disks, d)
	}
	return disks
}

// Name is one of those that the replica may have.
func (r *ReplicaPlan) Name(slot int) string { return r.Marker.Name(r.Template.Name, slot) }

// Fits reports whether a replica's disks have the planned sizes, and still lie on the planned datastores.
func (r *ReplicaPlan) Fits(devices object.VirtualDeviceList) bool {
	return slices.Equal(r.disks, replicaDisks(devices, nil, nil))
}

// CloneSpec copies the source. The copy has its marker from the start, and nothing that would make it its source's twin.
func (r *ReplicaPlan) CloneSpec(now time.Time) types.VirtualMachineCloneSpec {
	spec, config, marker := r.clone.Spec, *r.clone.Spec.Config, r.Marker
	marker.Created = now.UTC()
	keys := ExtraConfig(map[string]string{record.ReplicaKey: toJSON(marker), record.MarkerKey: "", record.LineageKey: "", record.DisksKey: "", record.AddressesKey: ""})
	config.ExtraConfig = slices.Concat(keys, clearIdentity(slices.Concat(r.clone.Source.ExtraConfigKeys, r.Template.Current.ExtraConfigKeys), keys))
	spec.Config = &config
	return spec
}

// NewLinkedPlan works out a machine's clone of a replica, whose Path is its source's.
func NewLinkedPlan(vm infrav1.VSphereVMSpec, p Placement, replica *Template) (*Plan, error) {
	vm.FastClone, vm.CloneMode, p.Template = nil, infrav1.LinkedClone, replica
	plan, err := NewPlan(vm, p)
	if err != nil {
		return nil, err
	}
	plan.Replica, plan.Action = replica.Name, fmt.Sprintf("cloning replica %s of %s into %s", replica.Name, replica.Path, p.FolderPath)
	return plan, nil
}

// LinkedBytes is what a linked clone takes of its datastore as it starts.
func LinkedBytes(spec infrav1.VirtualMachineCloneSpec) int64 {
	size := swapBytes(spec)
	for _, disk := range spec.DataDisks {
		size += initialBytes(disk)
	}
	return size
}
