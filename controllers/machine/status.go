package machine

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/connect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/related"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/naming"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/node"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// maxReportedAddresses keeps the list, with each address twice and the declared ones, within the 256 entries that a Machine takes.
const maxReportedAddresses = 127 - node.MaxDeclaredAddresses

// copiedConditions are those of a VSphereVM that its machine has too. None counts towards Ready.
var copiedConditions = []string{infrav1.HardwareUnchangedCondition, infrav1.HostAvailableCondition, infrav1.FastClonedCondition}

// reportZone keeps the first zone that it reports, since an edit of the Machine moves no VM. It waits
// for the VM to exist, so that it shares a write with the rest of the status.
func reportZone(ctx *context.MachineContext) {
	if status := &ctx.VSphereMachine.Status; ctx.Machine != nil && status.FailureDomain == "" && status.PowerState != "" {
		status.FailureDomain = ctx.Machine.Spec.FailureDomain
	}
}

// reportVM derives the machine's status and outcome from its VSphereVM's.
func reportVM(m *infrav1.VSphereMachine, vm *infrav1.VSphereVM) error {
	c := conditions.Get(vm, infrav1.VirtualMachineProvisionedCondition)
	if c == nil {
		o := outcome.Wait(infrav1.NotProvisionedReason, "waiting for VSphereVM %s to report", vm.Name).WithGrace(connect.AnswerGrace)
		if m.Spec.ProviderID != "" {
			o = o.WithStatus(metav1.ConditionUnknown)
		}
		return unknownIfRestored(m, o)
	}
	copyStatus(m, vm)
	if ptr.Deref(vm.Status.Ready, false) && vm.Spec.BiosUUID != "" {
		if !strings.EqualFold(m.Spec.ProviderID, infrav1.ProviderID(vm)) { // Another letter case stays, since the Node has that.
			m.Spec.ProviderID = infrav1.ProviderID(vm)
		}
		m.Status.Initialization.Provisioned = new(true)
	}
	if c.Status == metav1.ConditionTrue && c.Message == "" {
		return nil
	}
	return outcome.Wait(c.Reason, "%s", c.Message).WithStatus(c.Status)
}

// copyStatus keeps the last addresses until the VM is ready.
func copyStatus(m *infrav1.VSphereMachine, vm *infrav1.VSphereVM) {
	m.Status.PowerState, m.Status.Host = vm.Status.PowerState, vm.Status.Host
	m.Status.ObservedVM = vm.Status.ObservedVM
	for _, kind := range copiedConditions {
		if c := conditions.Get(vm, kind); c != nil {
			conditions.Set(m, *c)
		} else {
			conditions.Delete(m, kind)
		}
	}
	if !ptr.Deref(vm.Status.Ready, false) {
		return
	}
	var reported []clusterv1.MachineAddress
	for _, kind := range []clusterv1.MachineAddressType{clusterv1.MachineInternalIP, clusterv1.MachineExternalIP} {
		for _, address := range vm.Status.Addresses[:min(len(vm.Status.Addresses), maxReportedAddresses)] {
			reported = append(reported, clusterv1.MachineAddress{Type: kind, Address: address})
		}
	}
	reported = append(reported, clusterv1.MachineAddress{Type: clusterv1.MachineInternalDNS, Address: guest.HostName(vm.Name)})
	m.Status.Network = vm.Status.Network
	m.Status.Addresses = node.Overlay(reported, related.DeclaredAddresses(vm))
}

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=patch

// labelHost names the VM's host on the Machine. It waits for the first boot, at which DRS may still move the VM.
func labelHost(ctx *context.MachineContext) error {
	machine, m := ctx.Machine, ctx.VSphereMachine
	if machine == nil || m.Spec.ProviderID == "" || m.Status.Host == "" {
		return nil
	}
	value := naming.HostLabel(m.Status.Host)
	if machine.Labels[infrav1.ESXiHostLabel] == value {
		return nil
	}
	// No optimistic lock: the label is ours alone, and Cluster API's own writes would often make this one conflict.
	patch := client.MergeFrom(machine.DeepCopy())
	metav1.SetMetaDataLabel(&machine.ObjectMeta, infrav1.ESXiHostLabel, value)
	if err := ctx.Client.Patch(ctx, machine, patch); client.IgnoreNotFound(err) != nil {
		// The machine is healthy without it.
		return outcome.Fail("HostLabelFailed", fmt.Errorf("labelling Machine %s with its host: %w", machine.Name, err)).WithStatus(metav1.ConditionTrue)
	}
	return nil
}
