package vm

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/connect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

const (
	// missingRetry is how often a vanished VM is looked for. It may be registered again under a new reference.
	missingRetry = time.Minute
	// backlogGrace is several times what vCenter needs to report the largest fleet after a login.
	backlogGrace = 5 * time.Minute
)

// explain gives vCenter's errors their reasons.
func explain(ctx *context.VMContext, s *state, err error) error {
	if o := connect.Outcome(err); o != nil {
		return asUnknown(ctx.VSphereVM, allowBacklog(ctx.VSphereVM, o))
	}
	if vsphere.IsNotOwned(err) {
		s.hardware = nil
		return refuse(ctx, err)
	}
	if _, failed := errors.AsType[*vsphere.TaskError](err); failed {
		ctx.VSphereVM.Status.TaskRef = ""
		if s.place != "" {
			err = fmt.Errorf("%w; the VM is%s", err, s.place)
		}
		return outcome.Fail(infrav1.TaskFailedReason, err)
	}
	return err
}

// allowBacklog lets a running machine keep its status while it has a session, and waits only behind the rest
// of its fleet, as after a restart. A vCenter that stops answering ends the session, which is reported.
func allowBacklog(vm *infrav1.VSphereVM, o *outcome.Outcome) *outcome.Outcome {
	if o.Failed || deleting(vm) || !conditions.IsTrue(vm, clusterv1.ReadyCondition) {
		return o
	}
	return o.WithGrace(backlogGrace)
}

// asUnknown keeps health checks from replacing a machine for what is no fault of its own, such as an outage of vCenter.
func asUnknown(vm *infrav1.VSphereVM, o *outcome.Outcome) *outcome.Outcome {
	if deleting(vm) {
		return o.WithStatus(metav1.ConditionFalse)
	}
	return o.WithStatus(metav1.ConditionUnknown)
}

// progress is a stage that is going well. A restored VM's first is reported at once, since its machine is Unknown until then.
func progress(vm *infrav1.VSphereVM, reason, message string) *outcome.Outcome {
	o := outcome.Wait(reason, "%s", message)
	if conditions.Has(vm, clusterv1.ReadyCondition) || !isRestored(vm) {
		o.Grace = outcome.ProgressGrace
	}
	return o
}

// awaitTask is the outcome of a task that is running. found is nil if the VM is not known yet.
func awaitTask(vm *infrav1.VSphereVM, task *vsphere.Task, found *watch.VM, now time.Time) *outcome.Outcome {
	vm.Status.TaskRef = task.ID
	age, changesIn := describeAge(task, now)
	o := progress(vm, infrav1.ConfiguringReason, task.Action+age).WithRetry(changesIn)
	if place := placeOf(vm, found); place != "" {
		o.Message += "; the VM is" + place
	}
	switch {
	case deleting(vm):
		o.Reason = clusterv1.DeletingReason
		if conditions.Has(vm, infrav1.GuestSoftPowerOffSucceededCondition) {
			o.Grace = 0 // The next reconcile goes by that condition.
		}
	case task.Operation == vsphere.Clone:
		o.Reason = infrav1.WaitingForCloneReason
	case task.Operation == vsphere.RemoveBootstrapData && found == nil:
		o = asUnknown(vm, o)
	case task.Operation == vsphere.PowerOn:
		o.Reason = infrav1.PoweringOnReason
		if hasBooted(vm) {
			o.Grace = 0 // A node is down.
		}
	}
	if task.LastFailure != "" {
		o.Message += "; the last attempt failed: " + task.LastFailure
		o.Grace = outcome.ShortGrace
	}
	return o
}

// describeAge says how long a task has taken, and when that text changes: after a minute, and then each time
// that the age doubles, so that a task that hangs for a day costs eleven writes.
func describeAge(task *vsphere.Task, now time.Time) (text string, changesIn time.Duration) {
	started := task.Started()
	if started.IsZero() {
		return "", 0
	}
	state := "running"
	if task.Queued {
		state = "still queued in vCenter"
	}
	text = fmt.Sprintf("; %s was started at %s, and is %s", cmp.Or(task.ID, "it"), started.UTC().Format(time.RFC3339), state)
	age, next := now.Sub(started), time.Minute
	for next <= age {
		next *= 2
	}
	if next > time.Minute {
		text += fmt.Sprintf(" after more than %.0f min", (next / 2).Minutes())
	}
	return text, next - age
}

func hold(vm *infrav1.VSphereVM, found *watch.VM) *outcome.Outcome {
	state := "does not exist"
	if found != nil {
		state = "is " + string(found.Power)
	}
	return asUnknown(vm, outcome.Wait(infrav1.InMaintenanceReason,
		"the VM %s, and is not touched while VSphereVM %s has the annotation %s", state, vm.Name, infrav1.MaintenanceAnnotation))
}

func reportMissing(vm *infrav1.VSphereVM) *outcome.Outcome {
	return unknownInMaintenance(vm, outcome.Fail(infrav1.NotFoundByBIOSUUIDReason, fmt.Errorf(
		"the VM with BIOS UUID %s is gone from vCenter, and is not cloned again: delete the Machine to replace it", vm.Spec.BiosUUID,
	)).WithRetry(missingRetry))
}

func reportBroken(vm *infrav1.VSphereVM, found *watch.VM) *outcome.Outcome {
	if found.ConnectionState == watch.Disconnected {
		return asUnknown(vm, outcome.Fail(infrav1.InaccessibleReason, fmt.Errorf("vCenter has lost contact with the host of %s%s", found.Ref, placeOf(vm, found))))
	}
	return unknownInMaintenance(vm, outcome.Fail(infrav1.InaccessibleReason, fmt.Errorf(
		"vCenter reports %s%s as %s, so it is not touched: repair it, or remove it from the inventory", found.Ref, placeOf(vm, found), found.ConnectionState)))
}

// unknownInMaintenance keeps health checks off a VM that someone is working on, and may have unregistered for a while.
func unknownInMaintenance(vm *infrav1.VSphereVM, o *outcome.Outcome) *outcome.Outcome {
	if inMaintenance(vm) {
		return asUnknown(vm, o)
	}
	return o
}
