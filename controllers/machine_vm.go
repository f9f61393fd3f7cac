package controllers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/naming"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// inheritedLabels say which cluster, manager and cluster module a VSphereVM belongs to.
var inheritedLabels = []string{
	clusterv1.ClusterNameLabel, clusterv1.WatchLabel, clusterv1.MachineControlPlaneLabel, clusterv1.MachineDeploymentNameLabel,
}

func isOwnedBy(object, owner client.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

// findVM returns the machine's VSphereVM, or nil. Where it is expected, or its absence would end the
// deletion or be reported as a loss, the API server is asked as well as the cache.
func findVM(ctx *context.MachineContext, expected bool) (*infrav1.VSphereVM, error) {
	m := ctx.VSphereMachine
	var owned infrav1.VSphereVMList
	if err := ctx.Client.List(ctx, &owned, client.InNamespace(m.Namespace), client.MatchingFields{vmsByOwner: m.Name}); err != nil {
		return nil, err
	}
	for i := range owned.Items {
		if isOwnedBy(&owned.Items[i], m) {
			return &owned.Items[i], nil
		}
	}
	if machineName(m) == "" || !expected && m.DeletionTimestamp.IsZero() && m.Spec.ProviderID == "" {
		return nil, nil
	}
	name, err := naming.VM(machineName(m), m.Spec)
	if err != nil {
		return nil, nil //nolint:nilerr // Without a name, no VSphereVM was ever made.
	}
	vm := &infrav1.VSphereVM{}
	if err := ctx.APIReader.Get(ctx, sibling(m, name), vm); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return claimVM(ctx, vm)
}

// claimVM returns vm if it is this machine's, or else nil. A restore from backup drops
// owner references or leaves them stale, and then the provider ID is the proof.
func claimVM(ctx *context.MachineContext, vm *infrav1.VSphereVM) (*infrav1.VSphereVM, error) {
	m := ctx.VSphereMachine
	if isOwnedBy(vm, m) {
		return vm, nil
	}
	if vm.Spec.BiosUUID == "" || !strings.EqualFold(m.Spec.ProviderID, providerID(vm)) {
		return nil, nil
	}
	return vm, update(ctx.ControllerContext, vm, func() { vm.OwnerReferences = util.EnsureOwnerRef(vm.OwnerReferences, machineOwner(m)) })
}

func machineOwner(m *infrav1.VSphereMachine) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: infrav1.GroupVersion.String(), Kind: kindVSphereMachine, Name: m.Name, UID: m.UID}
}

func createVM(ctx *context.MachineContext) error {
	m := ctx.VSphereMachine
	name, err := naming.VM(machineName(m), m.Spec)
	if err != nil {
		return fmt.Errorf("naming.template: %w", err)
	}
	vm := &infrav1.VSphereVM{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: m.Namespace, Name: name,
			Finalizers: []string{infrav1.VMFinalizer}, OwnerReferences: []metav1.OwnerReference{machineOwner(m)},
		},
		Spec: infrav1.VSphereVMSpec{VirtualMachineCloneSpec: *m.Spec.VirtualMachineCloneSpec.DeepCopy()},
	}
	vm.Spec.Server = cmp.Or(m.Spec.Server, ctx.VSphereCluster.Spec.Server)
	if err := placeInZone(ctx, &vm.Spec); err != nil {
		return outcome.Fail(infrav1.WaitingForZoneReason, err)
	}
	record.Write(vm, &record.Record{})
	refreshVM(ctx, vm)
	err = ctx.Client.Create(ctx, vm)
	if apierrors.IsAlreadyExists(err) {
		if err = ctx.APIReader.Get(ctx, client.ObjectKeyFromObject(vm), vm); err == nil && !isOwnedBy(vm, m) {
			err = errors.New("one of that name exists, and belongs to something else")
		}
	}
	if err != nil {
		return fmt.Errorf("creating VSphereVM %s: %w", vm.Name, err)
	}
	return mirrorVM(m, vm)
}

// refreshVM copies what may change. It applies during deletion too, which a new thumbprint or power-off mode can unblock.
func refreshVM(ctx *context.MachineContext, vm *infrav1.VSphereVM) {
	m := ctx.VSphereMachine
	vm.Spec.PowerOffSpec = m.Spec.PowerOffSpec
	if ctx.Machine != nil {
		copyLabels(vm, inheritedLabels, m.Labels, ctx.Machine.Labels)
		vm.Spec.BootstrapRef.Name = ptr.Deref(ctx.Machine.Spec.Bootstrap.DataSecretName, vm.Spec.BootstrapRef.Name)
		noteNodeJoined(ctx, vm)
		handDownAddresses(ctx, vm)
	}
	if cluster := ctx.VSphereCluster; cluster != nil {
		access.Trust{Thumbprint: m.Spec.Thumbprint}.StoreIn(&vm.Spec)
		access.OfVM(vm.Spec, cluster).Trust.StoreIn(&vm.Spec)
		vm.Spec.IdentityRef = cluster.Spec.IdentityRef
	}
}

func providerID(vm *infrav1.VSphereVM) string {
	return "vsphere://" + strings.ToLower(vm.Spec.BiosUUID)
}

// mirrorVM derives the machine's status and outcome from its VSphereVM's.
func mirrorVM(m *infrav1.VSphereMachine, vm *infrav1.VSphereVM) error {
	c := conditions.Get(vm, infrav1.VirtualMachineProvisionedCondition)
	if c == nil {
		o := outcome.Wait(infrav1.NotProvisionedReason, "waiting for VSphereVM %s to report", vm.Name).WithGrace(answerGrace)
		if m.Spec.ProviderID != "" {
			o = o.WithStatus(metav1.ConditionUnknown)
		}
		return o
	}
	mirrorStatus(m, vm)
	if ptr.Deref(vm.Status.Ready, false) && vm.Spec.BiosUUID != "" {
		if !strings.EqualFold(m.Spec.ProviderID, providerID(vm)) { // The Node has it in the case that it came in.
			m.Spec.ProviderID = providerID(vm)
		}
		m.Status.Initialization.Provisioned = new(true)
	}
	if c.Status == metav1.ConditionTrue && c.Message == "" {
		return nil
	}
	return outcome.Wait(c.Reason, "%s", c.Message).WithStatus(c.Status)
}

func mirrorStatus(m *infrav1.VSphereMachine, vm *infrav1.VSphereVM) {
	m.Status.PowerState, m.Status.Host = vm.Status.PowerState, vm.Status.Host
	mirrorAddresses(m, vm)
}
