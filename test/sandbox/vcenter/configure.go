package vcenter

import (
	"cmp"
	"slices"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

const (
	maxNICs            = 10
	firstNICKey        = 4000
	firstControllerKey = 1000
	// maxGuestInfo is the most that a guest is known to be able to read from one key.
	maxGuestInfo = 64 << 10
)

func (s *strictVM) ReconfigVMTask(ctx *simulator.Context, req *types.ReconfigVM_Task) soap.HasFault {
	name := s.describe(ctx).Name
	s.note(ctx, name)
	if isClient(ctx) {
		s.vcenter.noteReconfigure(name, req.Spec)
	}
	task := s.startTask(ctx, "reconfigure", func(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
		config := configOf(ctx, s.vm)
		if req.Spec.Crypto != nil && slices.ContainsFunc(s.describe(ctx).Disks, func(d Disk) bool { return d.Linked }) {
			return nil, &types.InvalidArgument{InvalidProperty: "spec.crypto"}
		}
		if req.Spec.ChangeVersion != "" && req.Spec.ChangeVersion != config.ChangeVersion {
			return nil, &types.ConcurrentAccess{}
		}
		if fault := checkConfig(ctx, &req.Spec, config, false); fault != nil {
			return nil, fault
		}
		for _, change := range req.Spec.DeviceChange {
			spec := change.GetVirtualDeviceConfigSpec()
			if disk, ok := spec.Device.(*types.VirtualDisk); ok && spec.FileOperation == types.VirtualDeviceConfigSpecFileOperationDestroy {
				s.vcenter.noteDestroyed(describeDisk(disk).File)
			}
		}
		if isClient(ctx) {
			s.vcenter.adaptDevices(req.Spec.DeviceChange, config.Hardware.Device)
		}
		return reconfigure(ctx, s.vm, req.Spec)
	})
	return &methods.ReconfigVM_TaskBody{Res: &types.ReconfigVM_TaskResponse{Returnval: task}}
}

func (s *strictVM) UpgradeVMTask(ctx *simulator.Context, req *types.UpgradeVM_Task) soap.HasFault {
	s.note(ctx, s.describe(ctx).Name)
	task := s.startTask(ctx, "upgradeVirtualHardware", func(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
		return delegate(ctx, s.vm, func(ctx *simulator.Context) soap.HasFault { return s.vm.UpgradeVMTask(ctx, req) })
	})
	return &methods.UpgradeVM_TaskBody{Res: &types.UpgradeVM_TaskResponse{Returnval: task}}
}

func reconfigure(ctx *simulator.Context, vm *simulator.VirtualMachine, spec types.VirtualMachineConfigSpec) (types.AnyType, types.BaseMethodFault) {
	// An empty value removes a key. The simulator would add one that is not there.
	present := describe(ctx, vm).ExtraConfig
	spec.ExtraConfig = slices.DeleteFunc(slices.Clone(spec.ExtraConfig), func(option types.BaseOptionValue) bool {
		value, _ := option.GetOptionValue().Value.(string)
		return value == "" && present[option.GetOptionValue().Key] == ""
	})
	defer ctx.Map.AtomicUpdate(ctx, vm, []types.PropertyChange{{Name: "config.changeVersion", Val: time.Now().Format(time.RFC3339Nano)}})
	return delegate(ctx, vm, func(ctx *simulator.Context) soap.HasFault {
		return vm.ReconfigVMTask(ctx, &types.ReconfigVM_Task{This: vm.Self, Spec: spec})
	})
}

func configOf(ctx *simulator.Context, vm *simulator.VirtualMachine) (config types.VirtualMachineConfigInfo) {
	ctx.WithLock(vm, func() { config = types.MustDeepCopy(*vm.Config) })
	return config
}

// checkConfig refuses a spec that vCenter would. linked says that the disks are about to get a parent.
func checkConfig(ctx *simulator.Context, spec *types.VirtualMachineConfigSpec, present types.VirtualMachineConfigInfo, linked bool) types.BaseMethodFault {
	cores := ptr.Deref(cmp.Or(spec.NumCoresPerSocket, present.Hardware.NumCoresPerSocket), 0)
	if cores > 0 && cmp.Or(spec.NumCPUs, present.Hardware.NumCPU)%cores != 0 {
		return &types.InvalidArgument{InvalidProperty: "configSpec.numCoresPerSocket"}
	}
	if spec.MemoryMB%4 != 0 {
		return &types.InvalidArgument{InvalidProperty: "configSpec.memoryMB"}
	}
	for _, option := range spec.ExtraConfig {
		if value, _ := option.GetOptionValue().Value.(string); len(value) > maxGuestInfo {
			return &types.InvalidArgument{InvalidProperty: "configSpec.extraConfig"}
		}
	}
	for _, change := range spec.DeviceChange {
		_, dynamic := change.GetVirtualDeviceConfigSpec().Device.GetVirtualDevice().Backing.(*types.VirtualPCIPassthroughDynamicBackingInfo)
		if dynamic && types.MustParseHardwareVersion(present.Version) < types.VMX17 {
			return &types.DeviceUnsupportedForVmVersion{CurrentVersion: present.Version, ExpectedVersion: types.VMX17.String()}
		}
	}
	return checkDevices(ctx, spec.DeviceChange, present.Hardware.Device, linked)
}

func checkDevices(ctx *simulator.Context, changes []types.BaseVirtualDeviceConfigSpec, devices object.VirtualDeviceList, linked bool) types.BaseMethodFault {
	devices = slices.Clone(devices)
	for i, change := range changes {
		spec := change.GetVirtualDeviceConfigSpec()
		existing, valid := devices.FindByKey(spec.Device.GetVirtualDevice().Key), false
		switch spec.Operation {
		case types.VirtualDeviceConfigSpecOperationAdd:
			valid, devices = existing == nil && hasNetwork(ctx, spec.Device) && hasFreeSlot(spec, devices), append(devices, spec.Device)
		case types.VirtualDeviceConfigSpecOperationRemove:
			valid, devices = existing != nil, slices.DeleteFunc(devices, func(d types.BaseVirtualDevice) bool { return d == existing })
		case types.VirtualDeviceConfigSpecOperationEdit:
			valid = existing != nil && spec.FileOperation == "" && mayResize(existing, spec.Device, linked)
		}
		if !valid {
			return &types.InvalidDeviceOperation{InvalidDeviceSpec: types.InvalidDeviceSpec{DeviceIndex: int32(i)}}
		}
	}
	if len(devices.SelectByType((*types.VirtualEthernetCard)(nil))) > maxNICs {
		return &types.TooManyDevices{}
	}
	return nil
}

// hasFreeSlot holds for any new device but a disk, which needs a file and a unit that its SCSI controller has free.
func hasFreeSlot(spec *types.VirtualDeviceConfigSpec, devices object.VirtualDeviceList) bool {
	disk, isDisk := spec.Device.(*types.VirtualDisk)
	if !isDisk {
		return true
	}
	_, isSCSI := devices.FindByKey(disk.ControllerKey).(types.BaseVirtualSCSIController)
	unit := ptr.Deref(disk.UnitNumber, -1)
	taken := slices.ContainsFunc(devices, func(d types.BaseVirtualDevice) bool {
		return d.GetVirtualDevice().ControllerKey == disk.ControllerKey && ptr.Equal(d.GetVirtualDevice().UnitNumber, disk.UnitNumber)
	})
	hasFile := spec.FileOperation == types.VirtualDeviceConfigSpecFileOperationCreate || describeDisk(disk).File != ""
	return isSCSI && hasFile && !taken && unit >= 0 && unit <= 15 && unit != 7
}

func hasNetwork(ctx *simulator.Context, device types.BaseVirtualDevice) bool {
	_, isNIC := device.(types.BaseVirtualEthernetCard)
	return !isNIC || networkOf(ctx, device) != ""
}

// networkOf returns the name of a NIC's network, or "" if there is no such network.
func networkOf(ctx *simulator.Context, nic types.BaseVirtualDevice) string {
	switch backing := nic.GetVirtualDevice().Backing.(type) {
	case *types.VirtualEthernetCardNetworkBackingInfo:
		for _, entity := range allOf(ctx, "Network") {
			if network, ok := entity.(*mo.Network); ok && network.Name == backing.DeviceName {
				return network.Name
			}
		}
	case *types.VirtualEthernetCardDistributedVirtualPortBackingInfo:
		ref := moRef{Type: "DistributedVirtualPortgroup", Value: backing.Port.PortgroupKey}
		if group, ok := ctx.Map.Get(ref).(*simulator.DistributedVirtualPortgroup); ok && backing.Port.SwitchUuid != "" {
			return group.Name
		}
	}
	return ""
}

// mayResize holds for any edit but a disk's, which may only grow, with both sizes alike, and not if it has a parent.
func mayResize(existing, edited types.BaseVirtualDevice, linked bool) bool {
	before, wasDisk := existing.(*types.VirtualDisk)
	after, isDisk := edited.(*types.VirtualDisk)
	if !wasDisk || !isDisk {
		return wasDisk == isDisk
	}
	backing, _ := before.Backing.(*diskBacking)
	grows := after.CapacityInBytes > before.CapacityInBytes && !linked && (backing == nil || backing.Parent == nil)
	return after.Backing != nil && after.CapacityInBytes == after.CapacityInKB<<10 && (grows || after.CapacityInBytes == before.CapacityInBytes)
}
