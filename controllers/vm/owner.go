package vm

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// vmsByHold indexes the VSphereVMs of all namespaces by UID and by name, one of which is in each of their vsphere.Holds.
var vmsByHold = loop.KeyIndex[*infrav1.VSphereVM]{Name: "vesper.hold", Keys: func(vm *infrav1.VSphereVM) []string {
	return []string{string(vm.UID), vm.Name}
}}

func identityOf(ctx *context.VMContext, stored record.Record) vsphere.Identity {
	id := vsphere.IdentityOf(ctx.VSphereVM, stored)
	id.Restored = isRestored(ctx.VSphereVM)
	id.Unreported = !id.Restored && !conditions.Has(ctx.VSphereVM, clusterv1.ReadyCondition)
	id.Rival = func(found *watch.VM) (string, error) { return rival(ctx, found) }
	id.Owner.Lineage.Machine = string(loop.Origin(ctx.VSphereVM))
	if ctx.VSphereCluster != nil {
		id.Owner.Lineage.Cluster = string(loop.Origin(ctx.VSphereCluster))
	}
	return id
}

// ownerOf depends on the object alone, never on its record.
func ownerOf(ctx *context.VMContext) record.Owner { return identityOf(ctx, record.Record{}).Owner }

// markedOwner is what a VM is marked with.
func markedOwner(ctx *context.VMContext) (record.Owner, error) {
	owner, system, home := ownerOf(ctx), &corev1.Namespace{}, &corev1.Namespace{}
	if err := ctx.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return owner, fmt.Errorf("reading the management cluster's ID: %w", err)
	}
	if err := ctx.Client.Get(ctx, client.ObjectKey{Name: ctx.Namespace}, home); client.IgnoreNotFound(err) != nil { // A manager that runs outside a pod may have none.
		return owner, fmt.Errorf("reading the manager's namespace: %w", err)
	}
	owner.Lineage.ManagementCluster, owner.Lineage.ManagerNamespace = string(system.UID), string(home.UID)
	if ctx.VSphereCluster != nil {
		owner.Lineage.ClusterUID = string(ctx.VSphereCluster.UID)
	}
	return owner, nil
}

// rival names the VSphereVM, if any, that has a better right than this one to a VM without a marker.
func rival(ctx *context.VMContext, vm *watch.VM) (string, error) {
	var others []infrav1.VSphereVM
	for _, hold := range []string{vm.InstanceUUID, vm.Name} {
		holders, err := vmsByHold.Find(ctx, ctx.Client, &infrav1.VSphereVMList{}, metav1.NamespaceAll, hold)
		if err != nil {
			return "", err
		}
		for _, holder := range holders {
			others = append(others, *holder)
		}
	}
	if ctx.WatchNamespace != "" {
		// The cache lacks the other namespaces. A holder has the VM's name, unless someone has renamed that.
		var list infrav1.VSphereVMList
		if err := ctx.APIReader.List(ctx, &list, client.MatchingFields{"metadata.name": ctx.VSphereVM.Name}); err != nil {
			return "", err
		}
		others = append(others, list.Items...)
	}
	return vsphere.Rival(ctx.VSphereVM, vm, others), nil
}

// refuse is the outcome of an object that names someone else's VM. It keeps nothing of that VM, and its deletion ends.
func refuse(ctx *context.VMContext, refusal error) error {
	status := &ctx.VSphereVM.Status
	status.Ready, status.Addresses, status.Network = nil, nil, nil
	status.VMRef, status.TaskRef, status.PowerState, status.Host, status.ModuleUUID = "", "", "", "", ""
	forgetObserved(ctx.VSphereVM)
	if deleting(ctx.VSphereVM) {
		loop.Warn(ctx.Recorder, ctx.VSphereVM, infrav1.NotOwnedReason, refusal.Error())
		return abandonClaims(ctx) // After a handover, the guest still has these addresses.
	}
	// Replacing the Machine would drain a Node that may be well, and leave its VM behind.
	return outcome.Fail(infrav1.NotOwnedReason, fmt.Errorf("%w; if it should, hand the VM over in vCenter by setting its key vesper.vspherevm to %s",
		refusal, ownerOf(ctx).Marker())).WithStatus(metav1.ConditionUnknown)
}

// adopt records the instance UUID of a VM that was found or deployed without it, before anything is done to
// the VM. Once the original is gone, its BIOS UUID alone would lead to a replica.
func adopt(ctx *context.VMContext, s *state, stored *record.Record, found *watch.VM) error {
	if strings.EqualFold(found.InstanceUUID, stored.InstanceUUID) && stored.Deployment == nil {
		return nil
	}
	hardware, err := s.readHardware(ctx)
	if err != nil {
		return err
	}
	stored.InstanceUUID, stored.ComputeCluster = found.InstanceUUID, hardware.ComputeCluster
	stored.Deployment, stored.Fresh = nil, false
	if stored.Hardware == nil && mayBeRunning(ctx.VSphereVM) {
		stored.Hardware = givenHardware(ctx.VSphereVM.Spec, *stored, found.Hardware) // It shares this write.
	}
	return saveRecord(ctx, stored)
}
