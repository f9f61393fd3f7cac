package vm

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/claims"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/connect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// clone checks all that it can first, so that a machine that cannot boot costs no VM.
func clone(ctx *context.VMContext, tracker *vsphere.Tracker, stored *record.Record) (*vsphere.Task, error) {
	vm, claimant := ctx.VSphereVM, claimantOf(ctx)
	claimant.MayMove = true // No VM has the addresses yet.
	if err := checkPrerequisites(ctx, tracker, claimant); err != nil {
		return nil, err // A VM that waits for its addresses holds up no other.
	}
	imported, err := importedTemplate(ctx, tracker.Handle)
	if err != nil {
		return nil, err
	}
	if err := tracker.AwaitReplica(); err != nil {
		return nil, err // It holds no place in the queue meanwhile.
	}
	if !tracker.MayClone() {
		return nil, progress(vm, infrav1.WaitingForCloneTurnReason, "waiting in a queue: vCenter has as many clones in flight as the manager's --max-concurrent-clones allows")
	}
	if err := checkGuestInfo(ctx, claimant); err != nil {
		return nil, err
	}
	owner, err := markedOwner(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := tracker.PlanClone(ctx, vm.Spec, imported, vm.Name, avoidedHosts(ctx)...)
	if err != nil {
		return nil, err
	}
	if plan.LibraryItem != "" && !tracker.MayDeploy() {
		return nil, awaitDeployPermit(vm) // Before the record, so that a deletion meanwhile has nothing to wait for.
	}
	if !stored.MadeByUs() {
		warnNotApplied(ctx, plan.Warnings)
	}
	warnNotLinked(ctx, *stored, plan.NotLinked)
	*stored = record.Record{
		InstanceUUID: owner.UID, Template: plan.Template, LibraryItem: plan.LibraryItem, Deployment: plan.Deployment(),
		Folder: plan.Folder, ComputeCluster: plan.ComputeCluster,
		Snapshot: plan.Snapshot, CloneMode: plan.Mode, Disks: plan.Disks, NICs: record.NICsDigest(vm),
		Replica: plan.Replica, NotLinked: plan.NotLinked,
	}
	dropManagedFields(vm)
	if err := saveRecord(ctx, stored); err != nil {
		return nil, err
	}
	reportRecord(vm, *stored)
	if stored.Deployment != nil {
		return deploy(ctx, tracker, *stored)
	}
	return tracker.Clone(ctx, plan, owner)
}

// dropManagedFields has the API server stop tracking who wrote each field, until someone uses server-side apply.
// Nobody applies a machine's VSphereVM, and the list is half of its size and much of the cost of each write.
func dropManagedFields(vm *infrav1.VSphereVM) {
	if loop.OwnerName(vm, infrav1.GroupVersion.Group, infrav1.VSphereMachineKind) != "" && !isRestored(vm) {
		vm.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	}
}

func checkPrerequisites(ctx *context.VMContext, tracker *vsphere.Tracker, claimant claims.Claimant) error {
	if err := awaitRestoredOwners(ctx); err != nil {
		return err
	}
	if err := checkHostGroup(ctx); err != nil {
		return err
	}
	if _, err := wantedNICs(ctx.VSphereVM, claimant); err != nil {
		return err
	}
	return checkAddressesUnused(ctx, tracker)
}

func warnNotApplied(ctx *context.VMContext, warnings []string) {
	for _, warning := range warnings {
		loop.Warn(ctx.Recorder, ctx.VSphereVM, "SettingNotApplied", warning)
	}
}

// deploy sends the recorded request for an OVF item's VM.
func deploy(ctx *context.VMContext, tracker *vsphere.Tracker, stored record.Record) (*vsphere.Task, error) {
	if !tracker.MayDeploy() {
		return nil, awaitDeployPermit(ctx.VSphereVM)
	}
	return tracker.Deploy(ctx, identityOf(ctx, stored))
}

func awaitDeployPermit(vm *infrav1.VSphereVM) error {
	return progress(vm, infrav1.WaitingForCloneTurnReason, "waiting in a queue: vCenter has as many OVF deploys in flight as the manager runs at once")
}

// takeOwnership gives an OVF item's VM its instance UUID and, unless it is only to be destroyed, its hardware.
func takeOwnership(ctx *context.VMContext, tracker *vsphere.Tracker, stored *record.Record) (*vsphere.Task, error) {
	spec := &ctx.VSphereVM.Spec
	if deleting(ctx.VSphereVM) {
		spec = nil
	}
	owner, err := markedOwner(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := tracker.PlanTakeOwnership(ctx, spec, owner)
	if err != nil {
		return nil, err
	}
	if stored.Disks == nil {
		warnNotApplied(ctx, plan.Warnings)
	}
	// An earlier attempt whose answer was lost may yet add the disks that it planned.
	for _, disk := range plan.Disks {
		if !slices.Contains(stored.Disks, disk) {
			stored.Disks = append(stored.Disks, disk)
		}
	}
	stored.InstanceUUID, stored.NICs = owner.UID, record.NICsDigest(ctx.VSphereVM)
	if err := saveRecord(ctx, stored); err != nil {
		return nil, err
	}
	return tracker.TakeOwnership(ctx, plan)
}

// configure does what had to wait for the VM to exist. The guestinfo comes last, since it marks the rest as done.
func configure(ctx *context.VMContext, s *state) (*vsphere.Task, error) {
	spec, claimant := ctx.VSphereVM.Spec, claimantOf(ctx)
	if err := checkPrerequisites(ctx, s.tracker, claimant); err != nil {
		return nil, err
	}
	hardware, err := hardwareToConfigure(ctx, s)
	if err != nil {
		return nil, err
	}
	upgrade, err := s.tracker.Upgrade(ctx, hardware, spec.HardwareVersion)
	if upgrade != nil || err != nil {
		return upgrade, err
	}
	info, warnings, err := guestInfo(ctx, claimant, hardware.MACs)
	if err != nil {
		return nil, err
	}
	warnNotApplied(ctx, warnings)
	if err := s.tracker.Label(ctx, spec.VirtualMachineCloneSpec); err != nil {
		return nil, err
	}
	return s.tracker.Configure(ctx, vmspec.Configuration{GuestInfo: info, Addresses: leasedAddresses(ctx), PCIDevices: spec.PCIDevices}, hardware)
}

// hardwareToConfigure asks vCenter only where the watcher's copy will not do: an upgrade and PCI devices go by the VM's versions.
func hardwareToConfigure(ctx *context.VMContext, s *state) (*vmspec.Hardware, error) {
	spec := ctx.VSphereVM.Spec
	if s.hardware = s.tracker.ClonedHardware(); s.hardware != nil && spec.HardwareVersion == "" && len(spec.PCIDevices) == 0 {
		return s.hardware, nil
	}
	return s.readHardware(ctx)
}

// recordVM pins the VM and its disks down before anything can be attached to it.
// From here on its guestinfo is never written again, and it is never cloned again.
func recordVM(ctx *context.VMContext, s *state, stored *record.Record, found *watch.VM) error {
	hardware, err := s.knownHardware(ctx)
	if err != nil {
		return err
	}
	stored.Disks = hardware.Identify(stored.Disks)
	stored.Hardware = givenHardware(ctx.VSphereVM.Spec, *stored, found.Hardware)
	ctx.VSphereVM.Spec.BiosUUID = found.BIOSUUID
	s.firstBoot = found.Power == watch.PoweredOff || !isRestored(ctx.VSphereVM)
	return saveRecord(ctx, stored)
}

func powerOn(ctx *context.VMContext, s *state, seen vsphere.Observation) (*vsphere.Task, error) {
	if o := awaitModule(ctx, s, seen); o != nil {
		return nil, o
	}
	task, err := joinGroup(ctx, s)
	if task != nil || err != nil {
		return task, err
	}
	s.pciChecked = false // Devices can be taken out while a VM is off.
	// A VM that has booted is better off running anywhere, and an account that sees no host can avoid none.
	if avoid := avoidedHosts(ctx); len(avoid) > 0 && !hasBooted(ctx.VSphereVM) && ctx.VSphereVM.Status.Host != "" {
		task, err = s.tracker.PowerOnAvoiding(ctx, seen.VM, avoid)
	} else {
		task, err = s.tracker.PowerOn(ctx, seen.VM)
	}
	if err != nil && connect.Outcome(err) == nil {
		return nil, outcome.Fail(infrav1.PoweringOnReason, err)
	}
	if err == nil && task.LastFailure == "" && hasBooted(ctx.VSphereVM) {
		loop.Warn(ctx.Recorder, ctx.VSphereVM, "FoundPoweredOff", fmt.Sprintf("the VM was found %s, and is being powered on", seen.VM.Power))
	}
	return task, err
}
