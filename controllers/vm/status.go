package vm

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

func reportRecord(vm *infrav1.VSphereVM, stored record.Record) {
	if stored.MadeByUs() {
		vm.Status.CloneMode, vm.Status.Snapshot = stored.CloneMode, stored.Snapshot
		reportLink(vm, stored)
	}
}

// reportVM derives the part of the status that every reconcile knows.
func reportVM(ctx *context.VMContext, tracker *vsphere.Tracker, seen vsphere.Observation) {
	status := &ctx.VSphereVM.Status
	if !seen.CloneInterrupted { // The lost task is how the next manager knows.
		status.TaskRef = ""
	}
	if seen.VM == nil {
		if seen.Task == nil {
			status.PowerState, status.Host = "", ""
			forgetObserved(ctx.VSphereVM)
		}
		return
	}
	status.VMRef, status.PowerState = seen.VM.Ref.String(), string(seen.VM.Power)
	status.ObservedVM = observedVM(ctx.VSphereVM, seen.VM)
	host, err := tracker.HostName(ctx, seen.VM)
	if err != nil {
		ctx.Logger.Error(err, "Keeping the last known host")
		return
	}
	status.Host = host
}

// forgetObserved is for an object that has no VM.
func forgetObserved(vm *infrav1.VSphereVM) {
	vm.Status.ObservedVM = infrav1.ObservedVM{}
	conditions.Delete(vm, infrav1.HardwareUnchangedCondition)
	conditions.Delete(vm, infrav1.HostAvailableCondition)
}

// reportRetry says when a task that has failed is tried again.
func reportRetry(vm *infrav1.VSphereVM, o *outcome.Outcome, at time.Time) {
	vm.Status.RetryAfter = metav1.Time{}
	if o != nil && o.Failed && o.Reason == infrav1.TaskFailedReason {
		vm.Status.RetryAfter = metav1.NewTime(at)
	}
}

// reportPCIDevices tells of devices that someone has taken out. They are not put back.
func reportPCIDevices(ctx *context.VMContext, s *state) error {
	vm := ctx.VSphereVM
	if len(vm.Spec.PCIDevices) == 0 || s.pciChecked {
		return nil
	}
	hardware, err := s.readHardware(ctx)
	if err != nil {
		return err
	}
	var missing []string
	for _, device := range hardware.MissingPCIDevices(vm.Spec.PCIDevices) {
		missing = append(missing, vmspec.DescribePCIDevice(device))
	}
	// Until the status is known to say so, the count is made again.
	s.pciChecked = len(missing) == 0 && !conditions.Has(vm, infrav1.PCIDevicesDetachedCondition)
	if len(missing) == 0 {
		conditions.Delete(vm, infrav1.PCIDevicesDetachedCondition)
		return nil
	}
	outcome.Set(vm, infrav1.PCIDevicesDetachedCondition, "", outcome.Wait(infrav1.PCIDevicesNotFoundReason, "the VM runs without %s", strings.Join(missing, ", ")))
	return nil
}

// placeOf says where a VM is, as far as that is known, in words that follow its name.
func placeOf(vm *infrav1.VSphereVM, found *watch.VM) (place string) {
	if found != nil && vm.Status.Host != "" {
		place = " on host " + vm.Status.Host
	}
	if found != nil && found.Datastore != "" {
		place += " in datastore " + found.Datastore
	}
	return place
}
