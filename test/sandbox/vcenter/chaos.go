package vcenter

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"k8s.io/apimachinery/pkg/util/sets"
)

// WholeVMs is VMs, in no order, for a caller that looks while VMs come and go. The simulator builds
// and dismantles a VM in plain view, and a host lists it only in between. All of them existed at one moment.
func (v *VCenter) WholeVMs() []VM {
	return slices.DeleteFunc(v.WholeVMsAndTemplates(), func(vm VM) bool { return vm.template })
}

// WholeVMsAndTemplates is for what changes from one to the other.
func (v *VCenter) WholeVMsAndTemplates() (vms []VM) {
	ctx, hosted := v.context(), sets.New[moRef]()
	entities := ctx.Map.All("")
	v.Hosts.moving.locked(func() {
		for _, entity := range entities {
			if host, ok := entity.(*simulator.HostSystem); ok {
				ctx.WithLock(host, func() { hosted.Insert(host.Vm...) })
			}
		}
	})
	for _, entity := range entities {
		if vm, ok := entity.(*simulator.VirtualMachine); ok && hosted.Has(vm.Self) {
			vms = append(vms, describe(ctx, vm))
		}
	}
	return vms
}

// DestroyRunning powers a VM off and destroys it before any client can power it on again.
// It does nothing while a client's task runs on the VM.
func (v *VCenter) DestroyRunning(ctx context.Context, ref moRef) (destroyed bool, _ error) {
	if wasBusy := lockedGet(v, func() bool { busy := v.busy[ref]; v.busy[ref] = true; return busy }); wasBusy {
		return false, nil
	}
	vm := object.NewVirtualMachine(v.Admin.Client, ref)
	if err := Done(vm.PowerOff(ctx)); err != nil {
		return false, err
	}
	return true, Done(vm.Destroy(ctx))
}
