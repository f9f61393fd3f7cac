package controllers

import (
	"cmp"
	"fmt"
	"slices"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// clone checks all that it can first, so that a machine that cannot boot costs no VM.
func (p *vmPass) clone() error {
	vm := p.VSphereVM
	if err := p.checkGuestInfo(); err != nil {
		return err
	}
	plan, err := p.tracker.PlanClone(p, vm.Spec.VirtualMachineCloneSpec)
	if err != nil {
		return err
	}
	if !p.record.clonedByUs() {
		for _, warning := range plan.Warnings {
			loop.Warn(p.Recorder, vm, "SettingNotApplied", warning)
		}
	}
	p.record = vmRecord{
		InstanceUUID: cmp.Or(p.record.InstanceUUID, string(vm.UID)),
		Template:     plan.Template, Folder: plan.Folder, ComputeCluster: plan.ComputeCluster,
		Snapshot: plan.Snapshot, CloneMode: plan.Mode, Disks: plan.Disks, Cards: cardsDigest(vm),
	}
	if err := p.saveRecord(); err != nil {
		return err
	}
	p.reportVM()
	return p.await(p.tracker.Clone(p, plan, vm.Namespace, vm.Name, p.record.InstanceUUID))
}

// configure writes the guestinfo, which had to wait for the MAC addresses that vCenter assigns.
func (p *vmPass) configure() error {
	if err := p.readHardware(); err != nil {
		return err
	}
	info, err := p.guestInfo(p.hardware.MACs)
	if err != nil {
		return err
	}
	return p.await(p.tracker.Configure(p, info))
}

// recordVM pins the VM and its disks down before anything can be attached to it.
// From here on its guestinfo is never written again, and it is never cloned again.
func (p *vmPass) recordVM() error {
	if p.hardware == nil {
		if err := p.readHardware(); err != nil {
			return err
		}
	}
	for i, own := range p.record.Disks {
		if at := slices.IndexFunc(p.hardware.Disks, func(d vsphere.Disk) bool { return d.Key == own.Key }); at >= 0 {
			p.record.Disks[i] = p.hardware.Disks[at]
		}
	}
	p.VSphereVM.Spec.BiosUUID = p.seen.VM.BIOSUUID
	if err := p.saveRecord(); err != nil {
		return err
	}
	return p.take(nextStep(vmFacts{vm: p.seen.VM, recorded: true}))
}

func (p *vmPass) powerOn() error {
	// DRS places a VM as it starts, but anti-affinity is no reason to keep a node down.
	if o := p.joinModule(); o != nil && !p.hasBooted() {
		return o
	}
	task, err := p.tracker.PowerOn(p)
	if err != nil && vCenterOutcome(err) == nil {
		return outcome.Fail(infrav1.PoweringOnReason, err)
	}
	if err == nil && task.LastFailure == "" && p.hasBooted() {
		loop.Warn(p.Recorder, p.VSphereVM, "FoundPoweredOff", fmt.Sprintf("the VM was found %s, and is being powered on", p.seen.VM.Power))
	}
	return p.await(task, err)
}
