package vcenter

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

type diskBacking = types.VirtualDiskFlatVer2BackingInfo

var diskSuffix = regexp.MustCompile(`(-\d{6})?\.vmdk$`)

// CreateSnapshotTask leaves the disks' files to the snapshot, and gives the VM deltas. The simulator makes none.
func (s *strictVM) CreateSnapshotTask(ctx *simulator.Context, req *types.CreateSnapshot_Task) soap.HasFault {
	vm := s.describe(ctx)
	s.note(ctx, vm.Name)
	if vm.template && isClient(ctx) { // The administrator is spared turning it into a VM and back.
		return &methods.CreateSnapshot_TaskBody{Fault_: simulator.Fault("", &types.NotSupported{})}
	}
	task := s.startTask(ctx, "createSnapshot", func(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
		if fault := checkExists(ctx, s.vm.Self); fault != nil {
			return nil, fault
		}
		snapshot, fault := delegate(ctx, s.vm, func(ctx *simulator.Context) soap.HasFault { return s.vm.CreateSnapshotTask(ctx, req) })
		if fault != nil {
			return nil, fault
		}
		return snapshot, s.vcenter.addDeltas(ctx, s.vm)
	})
	return &methods.CreateSnapshot_TaskBody{Res: &types.CreateSnapshot_TaskResponse{Returnval: task}}
}

func (s *strictVM) RemoveAllSnapshotsTask(ctx *simulator.Context, req *types.RemoveAllSnapshots_Task) soap.HasFault {
	task := s.removeSnapshots(ctx, "removeAllSnapshots", func(ctx *simulator.Context) soap.HasFault { return s.vm.RemoveAllSnapshotsTask(ctx, req) })
	return &methods.RemoveAllSnapshots_TaskBody{Res: &types.RemoveAllSnapshots_TaskResponse{Returnval: task}}
}

// strictSnapshot answers one call on a snapshot.
type strictSnapshot struct {
	strictVM

	snapshot *simulator.VirtualMachineSnapshot
}

func (s *strictSnapshot) RemoveSnapshotTask(ctx *simulator.Context, req *types.RemoveSnapshot_Task) soap.HasFault {
	task := s.removeSnapshots(ctx, "removeSnapshot", func(ctx *simulator.Context) soap.HasFault { return s.snapshot.RemoveSnapshotTask(ctx, req) })
	return &methods.RemoveSnapshot_TaskBody{Res: &types.RemoveSnapshot_TaskResponse{Returnval: task}}
}

// removeSnapshots merges the VM's deltas once it has no snapshot left.
func (s *strictVM) removeSnapshots(ctx *simulator.Context, descriptionID string, remove func(*simulator.Context) soap.HasFault) moRef {
	name := s.describe(ctx).Name
	s.note(ctx, name)
	return s.startTask(ctx, descriptionID, func(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
		s.vcenter.Clones.noteLoss(s.vm.Self, Loss{Parent: name, Method: s.method, ByClient: isClient(ctx)})
		if _, fault := delegate(ctx, s.vm, remove); fault != nil {
			return nil, fault
		}
		editBackings(ctx, s.vm, func(_ int32, backing *diskBacking) {
			for s.vm.Snapshot == nil && backing.Parent != nil && path.Dir(backing.Parent.FileName) == path.Dir(backing.FileName) {
				*backing = *backing.Parent
			}
		})
		return nil, nil
	})
}

// addDeltas puts a file such as ubuntu-000001.vmdk on top of each disk that is not independent.
func (v *VCenter) addDeltas(ctx *simulator.Context, vm *simulator.VirtualMachine) (fault types.BaseMethodFault) {
	editBackings(ctx, vm, func(_ int32, backing *diskBacking) {
		if backing.DiskMode == string(types.VirtualDiskModeIndependent_persistent) {
			return
		}
		frozen := *backing
		backing.FileName = diskSuffix.ReplaceAllString(frozen.FileName, fmt.Sprintf("-%06d.vmdk", len(ownFiles(&frozen))))
		setParent(backing, &frozen)
		// The simulator looks for a disk's descriptor whenever the disk is edited.
		if err := os.Link(v.localFile(ctx, frozen.FileName), v.localFile(ctx, backing.FileName)); err != nil && !os.IsExist(err) {
			fault = &types.CannotCreateFile{FileFault: types.FileFault{File: backing.FileName}}
		}
	})
	return fault
}

// localFile is where the simulator keeps a datastore's file.
func (v *VCenter) localFile(ctx *simulator.Context, name string) string {
	var file object.DatastorePath
	file.FromString(name)
	datastore, _ := ctx.Map.Get(v.Ref("Datastore", file.Datastore)).(*simulator.Datastore)
	return filepath.Join(datastore.Summary.Url, file.Path)
}

// setParent makes a disk a delta, or with nil a whole disk.
func setParent(backing, parent *diskBacking) {
	backing.Parent, backing.DeltaDiskFormat = parent, ""
	if parent != nil {
		backing.DeltaDiskFormat = string(types.VirtualDiskDeltaDiskFormatSeSparseFormat)
	}
}

// ownFiles returns a disk's file, and those of its parents that lie beside it. The rest of the chain is another VM's.
func ownFiles(top *diskBacking) (files []string) {
	for backing := top; backing != nil && path.Dir(backing.FileName) == path.Dir(top.FileName); backing = backing.Parent {
		files = append(files, backing.FileName)
	}
	return files
}

// backingsOf returns the disks' backings by the disks' keys.
func backingsOf(devices object.VirtualDeviceList) map[int32]*diskBacking {
	backings := map[int32]*diskBacking{}
	for _, device := range devices {
		if backing, ok := device.GetVirtualDevice().Backing.(*diskBacking); ok {
			backings[device.GetVirtualDevice().Key] = backing
		}
	}
	return backings
}

// editBackings changes a VM's disks under its lock, and brings layoutEx in line.
func editBackings(ctx *simulator.Context, vm *simulator.VirtualMachine, edit func(key int32, backing *diskBacking)) {
	ctx.WithLock(vm, func() {
		for key, backing := range backingsOf(vm.Config.Hardware.Device) {
			edit(key, backing)
		}
		vm.RefreshStorageInfo(ctx, nil)
	})
}

// checkExists is for a task whose object may have gone while it waited.
func checkExists(ctx *simulator.Context, ref moRef) types.BaseMethodFault {
	if ctx.Map.Get(ref) == nil {
		return &types.ManagedObjectNotFound{Obj: ref}
	}
	return nil
}
