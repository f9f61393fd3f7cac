package machine

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/related"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/naming"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// A restore drops owner references or leaves them stale, and a copy of an object has those of its original.

var (
	// vmsByOwner indexes VSphereVMs by the name of their VSphereMachine.
	vmsByOwner = loop.KeyIndex[*infrav1.VSphereVM]{Name: "vesper.vspheremachine", Keys: func(vm *infrav1.VSphereVM) []string {
		return []string{loop.OwnerName(vm, infrav1.GroupVersion.Group, infrav1.VSphereMachineKind)}
	}}
	// machinesByVM indexes VSphereMachines by what their VSphereVM has too: the origin and the provider ID.
	machinesByVM = loop.KeyIndex[*infrav1.VSphereMachine]{Name: "vesper.vm", Keys: func(m *infrav1.VSphereMachine) []string {
		return []string{string(loop.Origin(m)), strings.ToLower(m.Spec.ProviderID)}
	}}
)

func addIndexes(ctx *context.ControllerManagerContext) error {
	return errors.Join(vmsByOwner.Add(ctx, &infrav1.VSphereVM{}), machinesByVM.Add(ctx, &infrav1.VSphereMachine{}), related.IndexMachines(ctx))
}

// findVM returns the machine's VSphereVM, or nil. Where it is expected, or its absence would end the
// deletion or be reported as a loss, the API server is asked as well as the cache.
func findVM(ctx *context.MachineContext, machineName string, expected bool) (*infrav1.VSphereVM, error) {
	m := ctx.VSphereMachine
	named, err := vmsByOwner.Find(ctx, ctx.Client, &infrav1.VSphereVMList{}, m.Namespace, m.Name)
	if err != nil {
		return nil, err
	}
	if owned := lists.Filter(named, func(vm *infrav1.VSphereVM) bool { return loop.IsOwnedBy(vm, m) }); len(owned) > 0 {
		return slices.MinFunc(owned, olderFirst).DeepCopy(), nil // Any other is a copy.
	}
	if !expected && m.DeletionTimestamp.IsZero() && m.Spec.ProviderID == "" && !loop.Restored(m) {
		return nil, nil
	}
	name, err := naming.VM(machineName, m.Spec)
	if err != nil {
		return nil, nil //nolint:nilerr // Without a name, no VSphereVM was ever made.
	}
	vm, err := adoptVM(ctx, name)
	return vm, client.IgnoreNotFound(err)
}

// olderFirst breaks a tie in favour of the VSphereVM that has found its VM, since a copy can be made within the second.
func olderFirst(a, b *infrav1.VSphereVM) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), len(b.Status.VMRef)-len(a.Status.VMRef))
}

// adoptVM makes the machine the owner of the VSphereVM with that name, read past the cache. It returns nil if that is another's.
func adoptVM(ctx *context.MachineContext, name string) (*infrav1.VSphereVM, error) {
	m, vm := ctx.VSphereMachine, &infrav1.VSphereVM{}
	if err := ctx.APIReader.Get(ctx, loop.KeyInNamespace(m, name), vm); err != nil {
		return nil, err
	}
	if loop.IsOwnedBy(vm, m) {
		return vm, nil
	}
	if other := loop.OwnerName(vm, infrav1.GroupVersion.Group, infrav1.VSphereMachineKind); other != "" && other != m.Name {
		if err := ctx.APIReader.Get(ctx, loop.KeyInNamespace(m, other), &infrav1.VSphereMachine{}); !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if !wasMadeFor(vm, m) {
		return nil, nil
	}
	return vm, loop.Update(ctx.ControllerContext, vm, func() { vm.OwnerReferences = util.EnsureOwnerRef(vm.OwnerReferences, machineOwner(m)) })
}

// wasMadeFor allows for a backup in which the two objects are of different moments, and for one that is older than origins.
func wasMadeFor(vm *infrav1.VSphereVM, m *infrav1.VSphereMachine) bool {
	if m.Spec.ProviderID != "" && vm.Spec.BiosUUID != "" {
		return strings.EqualFold(m.Spec.ProviderID, infrav1.ProviderID(vm))
	}
	sameCluster := vm.Labels[clusterv1.ClusterNameLabel] == m.Labels[clusterv1.ClusterNameLabel]
	return loop.Origin(vm) == loop.Origin(m) || loop.Restored(vm) && sameCluster
}

func machineOwner(m *infrav1.VSphereMachine) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: infrav1.GroupVersion.String(), Kind: infrav1.VSphereMachineKind, Name: m.Name, UID: m.UID}
}
