package vcenter

import (
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

func (s *strictVM) PowerOnVMTask(ctx *simulator.Context, req *types.PowerOnVM_Task) soap.HasFault {
	s.note(ctx, s.describe(ctx).Name)
	task := s.startTask(ctx, "powerOn", func(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
		if fault := s.checkRoom(ctx, req.Host); fault != nil {
			return nil, fault
		}
		config := configOf(ctx, s.vm)
		passthrough := object.VirtualDeviceList(config.Hardware.Device).SelectByType((*types.VirtualPCIPassthrough)(nil))
		if len(passthrough) > 0 && ptr.Deref(config.MemoryAllocation.Reservation, 0) != int64(config.Hardware.MemoryMB) {
			return nil, &types.InvalidVmConfig{Property: "memoryAllocation.reservation"}
		}
		s.release() // So that a client that sees the VM running never finds it busy, however this goroutine is scheduled.
		_, fault := delegate(ctx, s.vm, func(ctx *simulator.Context) soap.HasFault { return s.vm.PowerOnVMTask(ctx, req) })
		if guests := s.guests(); fault == nil && guests != nil {
			guests.Boot(s.describe(ctx))
		}
		return nil, fault
	})
	return &methods.PowerOnVM_TaskBody{Res: &types.PowerOnVM_TaskResponse{Returnval: task}}
}

// checkRoom lets an automatic DRS place the VM, unless a host is named. The VM then needs a working host and space for its swap file.
func (s *strictVM) checkRoom(ctx *simulator.Context, named *moRef) (fault types.BaseMethodFault) {
	if named != nil {
		fault = s.vcenter.Hosts.placeOn(ctx, s.vm, *named)
	} else {
		fault = s.vcenter.Hosts.place(ctx, s.vm, "")
	}
	if fault != nil {
		return fault
	}
	if fault := s.vcenter.Hosts.checkPowerOn(ctx, s.vm); fault != nil {
		return fault
	}
	if vm := s.describe(ctx); vm.Power != types.VirtualMachinePowerStatePoweredOn {
		return s.vcenter.Storage.checkSpace(vm.Datastore)
	}
	return nil
}

func (s *strictVM) guests() Guests {
	return lockedGet(s.vcenter, func() Guests { return s.vcenter.guests })
}

func (s *strictVM) PowerOffVMTask(ctx *simulator.Context, _ *types.PowerOffVM_Task) soap.HasFault {
	s.note(ctx, s.describe(ctx).Name)
	return &methods.PowerOffVM_TaskBody{Res: &types.PowerOffVM_TaskResponse{Returnval: s.startTask(ctx, "powerOff", s.stop)}}
}

// stop leaves the guest's last addresses in place, as vCenter does.
func (s *strictVM) stop(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
	ctx.Map.AtomicUpdate(ctx, s.vm, []types.PropertyChange{toolsStatus(false)})
	return delegate(ctx, s.vm, func(ctx *simulator.Context) soap.HasFault {
		return s.vm.PowerOffVMTask(ctx, &types.PowerOffVM_Task{This: s.vm.Self})
	})
}

func (s *strictVM) ShutdownGuest(ctx *simulator.Context, _ *types.ShutdownGuest) soap.HasFault {
	vm := s.describe(ctx)
	s.note(ctx, vm.Name)
	switch {
	case vm.Power != types.VirtualMachinePowerStatePoweredOn:
		return &methods.ShutdownGuestBody{Fault_: simulator.Fault("", &types.InvalidPowerState{ExistingState: vm.Power})}
	case questionOf(ctx, s.vm) != nil:
		return &methods.ShutdownGuestBody{Fault_: simulator.Fault("", &types.QuestionPending{})}
	case !vm.ToolsRunning:
		return &methods.ShutdownGuestBody{Fault_: simulator.Fault("VMware Tools is not running in this virtual machine.", &types.ToolsUnavailable{})}
	case !s.vcenter.takeFault(s.method, func(f *Fault) bool { return f.Vanish }).Vanish:
		later := ctx.For(vim25.Path)
		time.AfterFunc(100*time.Millisecond, func() { _, _ = s.stop(later) }) // It fails only if the VM is off already.
	}
	return &methods.ShutdownGuestBody{Res: &types.ShutdownGuestResponse{}}
}

// DestroyTask takes every attached disk with the VM, but not the files that it has of a parent. Nothing protects a parent.
func (s *strictVM) DestroyTask(ctx *simulator.Context, req *types.Destroy_Task) soap.HasFault {
	s.note(ctx, s.describe(ctx).Name)
	task := s.startTask(ctx, "destroy", func(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
		if fault := checkExists(ctx, s.vm.Self); fault != nil {
			return nil, fault
		}
		vm, files := s.describe(ctx), s.diskFiles(ctx)
		if vm.Power != types.VirtualMachinePowerStatePoweredOn {
			s.vcenter.Clones.forgetChild(vm.Ref) // First, so that a client that sees it gone may destroy its parent.
			s.vcenter.Clones.noteLoss(vm.Ref, Loss{Parent: vm.Name, Method: s.method, ByClient: isClient(ctx)})
		}
		if _, fault := delegate(ctx, s.vm, func(ctx *simulator.Context) soap.HasFault { return s.vm.DestroyTask(ctx, req) }); fault != nil {
			return nil, fault
		}
		s.vcenter.noteDestroyed(files...)
		s.vcenter.Modules.leave(vm.Ref)
		leaveGroups(ctx, vm.Ref)
		if guests := s.guests(); guests != nil {
			guests.Destroyed(vm)
		}
		return nil, nil
	})
	return &methods.Destroy_TaskBody{Res: &types.Destroy_TaskResponse{Returnval: task}}
}

func (s *strictVM) diskFiles(ctx *simulator.Context) (files []string) {
	ctx.WithLock(s.vm, func() {
		for _, backing := range backingsOf(s.vm.Config.Hardware.Device) {
			files = append(files, ownFiles(backing)...)
		}
	})
	return files
}
