package vm

import (
	"errors"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/antiaffinity"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// observed is what vCenter has for a VSphereVM.
type observed struct {
	vsphere.Observation

	// removalFailure is the failed task, if any, that was to remove the bootstrap data.
	removalFailure error
	// hostFailure is why it is not known whether DRS can move the VM off a host that is being emptied.
	hostFailure *outcome.Outcome
}

// observe finds the VM, and brings the status, the record and the claims into line with it. It changes nothing in vCenter.
func observe(ctx *context.VMContext, s *state, stored *record.Record) (seen observed, err error) {
	if err := s.tracker.BeginReconcile(priorityOf(ctx.VSphereVM)); err != nil {
		return seen, err
	}
	id := identityOf(ctx, *stored)
	seen.Observation, err = s.tracker.Observe(ctx, id)
	if failed, ok := errors.AsType[*vsphere.TaskError](err); ok && failed.Operation() == vsphere.RemoveBootstrapData {
		seen.removalFailure = err // It says nothing of the node's health, which is still to be reported.
		seen.Observation, err = s.tracker.Observe(ctx, id)
	}
	_, taskFailed := errors.AsType[*vsphere.TaskError](err)
	if err != nil && !taskFailed {
		return seen, err
	}
	// Quick progress is never written, so the reconcile that reports a failure may be the first to write a status.
	reportRecord(ctx.VSphereVM, *stored)
	if err == nil || seen.VM != nil {
		reportVM(ctx, s.tracker, seen.Observation)
		s.place = placeOf(ctx.VSphereVM, seen.VM)
	}
	if err != nil {
		return seen, err
	}
	s.tracker.NoteReplica(*stored)
	if seen.VM == nil || seen.VM.ConnectionState != watch.Connected {
		return seen, nil
	}
	if err := adopt(ctx, s, stored, seen.VM); err != nil {
		return seen, err
	}
	reportHardware(ctx, stored, seen.VM)
	seen.hostFailure = reportHost(ctx, s, seen.VM)
	return seen, restoreClaims(ctx, s, *stored)
}

// priorityOf puts control planes and deletions before the rest.
func priorityOf(vm *infrav1.VSphereVM) vsphere.Priority {
	return vsphere.Priority{Cluster: vm.Namespace + "/" + vm.Labels[clusterv1.ClusterNameLabel], Urgent: deleting(vm) || antiaffinity.GroupOfVM(vm).ControlPlane}
}

func gatherFacts(ctx *context.VMContext, tracker *vsphere.Tracker, stored record.Record, seen vsphere.Observation) (f facts, err error) {
	vm := ctx.VSphereVM
	f = facts{
		vm: seen.VM, deploy: seen.Deploy, deleting: deleting(vm), maintenance: inMaintenance(vm), recorded: mayBeRunning(vm),
		configured:   seen.Succeeded == vsphere.Configure,
		wrongNICs:    stored.MadeByUs() && !mayBeRunning(vm) && stored.NICs != record.NICsDigest(vm),
		powerOffMode: vm.Spec.PowerOffMode, shutdown: shutdownStateOf(vm, ctx.Clock.Now()),
	}
	if f.vm != nil && f.vm.ConnectionState == watch.Connected && !f.deleting && !f.recorded && !f.configured {
		f.configured, err = wasConfigured(ctx, tracker, seen)
	}
	return f, err
}

// wasConfigured asks the VM, for an object that does not know: after a restart, or from a backup.
func wasConfigured(ctx *context.VMContext, tracker *vsphere.Tracker, seen vsphere.Observation) (bool, error) {
	running := seen.VM.Power != watch.PoweredOff
	switch {
	case seen.VM.Marker == "":
		return running, nil // CAPV has started it, or it is to get our metadata.
	case seen.Succeeded == vsphere.Clone || seen.Succeeded == vsphere.TakeOwnership:
		return false, nil
	}
	addresses, err := tracker.Addresses(ctx)
	if addresses != nil || err != nil || !running {
		return addresses != nil, err
	}
	// An earlier release wrote no addresses, and left the source's metadata on a clone.
	name, err := tracker.NameInMetadata(ctx)
	return name == ctx.VSphereVM.Name, err
}
