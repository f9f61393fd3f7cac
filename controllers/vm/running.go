package vm

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/related"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/node"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// awaitAddresses is the step of a running VM. Once it has had its addresses it stays
// ready with them, or a restart of VMware Tools would look like a failed node.
func awaitAddresses(ctx *context.VMContext, s *state, stored *record.Record, seen observed) (*vsphere.Task, error) {
	vm := ctx.VSphereVM
	network, err := reportNetwork(ctx, s, seen.VM)
	if err != nil {
		return nil, err
	}
	if err := reportPCIDevices(ctx, s); err != nil {
		return nil, err
	}
	if !inMaintenance(vm) {
		task, err := joinGroup(ctx, s) // Someone may have started the VM before we did.
		if task != nil || err != nil {
			return task, err
		}
	}
	if o := awaitNetwork(vm, s, seen.VM, network); o != nil {
		return nil, o
	}
	announceProvisioned(ctx, s, seen.VM)
	if s.firstBoot {
		s.firstBoot, s.hardware = false, nil // The status has what is needed of it from now on.
		s.tracker.CountProvisioned(ctx.Clock.Since(vm.CreationTimestamp.Time))
	}
	vm.Status.Ready = new(true)
	o := maintain(ctx, s, stored, seen)
	switch notes := strings.Join(network.notes, "; "); {
	case o == nil && notes == "":
		return nil, nil
	case o == nil:
		o = outcome.Wait(infrav1.ProvisionedReason, "%s", notes)
	case notes != "":
		o.Message += "; " + notes
	}
	return nil, o.WithStatus(metav1.ConditionTrue)
}

// awaitNetwork returns nil if the node has the network that it needs to be ready.
func awaitNetwork(vm *infrav1.VSphereVM, s *state, found *watch.VM, network networkProblems) *outcome.Outcome {
	if len(network.down) > 0 {
		// vCenter may report a VM as running a moment before its NICs as connected.
		o := outcome.Wait(infrav1.NICDisconnectedReason, "%s; the VM is%s", strings.Join(network.down, "; "), placeOf(vm, found))
		return unknownInMaintenance(vm, o.WithGrace(outcome.ShortGrace))
	}
	if len(network.unaddressed) == 0 || hasBooted(vm) || node.HasType(related.DeclaredAddresses(vm), clusterv1.MachineInternalIP) {
		return nil
	}
	o := progress(vm, infrav1.WaitingForIPAllocationReason, "waiting for VMware Tools in the guest to report an address on "+strings.Join(network.unaddressed, ", "))
	switch primary := found.UnlistedIP(); {
	case primary.IsGlobalUnicast() && len(found.Adapters) > 1:
		o.Message += fmt.Sprintf("; they report %s, but not which NIC has it: hide the guest's other interfaces from them, or declare the addresses", primary)
	case found.ToolsRunning:
		o.Message += "; they are running, so check DHCP and the guest's network"
	default:
		o.Message += "; they are not running"
	}
	if isRestored(vm) && !s.firstBoot {
		return asUnknown(vm, o) // It may have had its addresses before the backup, or since.
	}
	return o
}

// maintain does the work on a ready VM, none of which can make it unready.
func maintain(ctx *context.VMContext, s *state, stored *record.Record, seen observed) *outcome.Outcome {
	if inMaintenance(ctx.VSphereVM) {
		return outcome.Wait(infrav1.InMaintenanceReason, "the VM is in maintenance, and is not touched")
	}
	removal := removeBootstrapData(ctx, s.tracker, stored, seen)
	return outcome.Merge(moduleProblem(ctx, s, seen.Observation), outcome.Of(removal, infrav1.TaskFailedReason), seen.hostFailure)
}
