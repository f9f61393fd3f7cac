package vm

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/connect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// reconcileVM is one reconcile: observe, decide, take one step, and report.
func reconcileVM(ctx *context.VMContext, s *state) error {
	stored, err := record.Read(ctx.VSphereVM)
	if err != nil {
		return err
	}
	if !s.firstBoot {
		if err := restoreReady(ctx); err != nil {
			return err
		}
	}
	return explain(ctx, s, explainReplica(ctx.VSphereVM, advance(ctx, s, &stored)))
}

func advance(ctx *context.VMContext, s *state, stored *record.Record) error {
	vm := ctx.VSphereVM
	if deleting(vm) && neverCloned(ctx, *stored) {
		return releaseClaims(ctx) // vCenter is not needed.
	}
	if deleting(vm) && (infrav1.IsAbandoned(vm) || ctx.VSphereCluster != nil && infrav1.IsAbandoned(ctx.VSphereCluster)) {
		return abandon(ctx, *stored)
	}
	if o := connect.Object(ctx.ControllerContext, vm, s.tracker.Handle, accessOf(ctx)); o != nil {
		return withoutSession(ctx, *stored, o)
	}
	seen, err := observe(ctx, s, stored)
	if err != nil {
		return err
	}
	if seen.Task != nil && !staysReady(vm, seen.Observation) && !hasQuestion(seen.VM) {
		return awaitTask(vm, seen.Task, seen.VM, ctx.Clock.Now())
	}
	f, err := gatherFacts(ctx, s.tracker, *stored, seen.Observation)
	if err != nil {
		return err
	}
	task, err := take(ctx, nextStep(f), s, stored, seen)
	if task == nil || err != nil {
		return err
	}
	return awaitTask(vm, task, seen.VM, ctx.Clock.Now())
}

// take runs a step. It returns the task that the step has started, if any.
func take(ctx *context.VMContext, next step, s *state, stored *record.Record, seen observed) (*vsphere.Task, error) { //nolint:gocyclo // It is a table.
	vm := ctx.VSphereVM
	switch next {
	case stepClone:
		return clone(ctx, s.tracker, stored)
	case stepDeployAgain:
		return deploy(ctx, s.tracker, *stored)
	case stepTakeOwnership:
		return takeOwnership(ctx, s.tracker, stored)
	case stepConfigure:
		return configure(ctx, s)
	case stepRecord:
		if err := recordVM(ctx, s, stored, seen.VM); err != nil {
			return nil, err
		}
		return take(ctx, nextStep(facts{vm: seen.VM, recorded: true, maintenance: inMaintenance(vm)}), s, stored, seen)
	case stepPowerOn:
		return powerOn(ctx, s, seen.Observation)
	case stepAwaitAddresses:
		return awaitAddresses(ctx, s, stored, seen)
	case stepShutDown:
		return shutDown(ctx, s.tracker)
	case stepAwaitShutdown:
		return nil, awaitShutdown(vm, ctx.Clock.Now())
	case stepPowerOff:
		return powerOff(ctx, s.tracker)
	case stepDestroy:
		return destroy(ctx, s.tracker, *stored)
	case stepRelease:
		return nil, release(ctx, s, seen)
	case stepAnswer:
		return nil, answer(ctx, s, *stored, seen.VM)
	case stepReportQuestion:
		return nil, reportQuestion(vm, seen.VM)
	case stepHold:
		return nil, hold(vm, seen.VM)
	case stepReportMissing:
		return nil, reportMissing(vm)
	case stepReportBroken:
		return nil, reportBroken(vm, seen.VM)
	}
	return nil, fmt.Errorf("there is no step %q", next)
}

func deleting(vm *infrav1.VSphereVM) bool { return !vm.DeletionTimestamp.IsZero() }

func inMaintenance(vm *infrav1.VSphereVM) bool {
	return metav1.HasAnnotation(vm.ObjectMeta, infrav1.MaintenanceAnnotation)
}

func mayBeRunning(vm *infrav1.VSphereVM) bool { return vm.Spec.BiosUUID != "" }

func hasBooted(vm *infrav1.VSphereVM) bool { return ptr.Deref(vm.Status.Ready, false) }

func saveRecord(ctx *context.VMContext, stored *record.Record) error {
	record.Write(ctx.VSphereVM, stored)
	return ctx.Save()
}
