package machine

import (
	stdcontext "context"
	"maps"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/related"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/zones"
)

func (r reconciler) watch(b *builder.Builder) *builder.Builder {
	return b.For(&infrav1.VSphereMachine{}, builder.WithPredicates(loop.BeyondStatus[*infrav1.VSphereMachine]())).
		Watches(&infrav1.VSphereVM{}, loop.Enqueue(r.forVM)).
		Watches(&clusterv1.Machine{}, loop.Enqueue(r.forMachine), builder.WithPredicates(loop.Changed(concernsMachine))).
		Watches(&clusterv1.Cluster{}, machinesOf(r.Client, (*clusterv1.Cluster).GetName), related.ClusterChanged).
		Watches(&infrav1.VSphereCluster{}, machinesOf(r.Client, loop.ClusterName[*infrav1.VSphereCluster]), builder.WithPredicates(loop.Differs(access.OfCluster))).
		Watches(&infrav1.VSphereDeploymentZone{}, loop.Enqueue(r.forZone), related.ZoneChanged).
		Watches(&infrav1.VSphereFailureDomain{}, loop.Enqueue(r.forDomain), builder.WithPredicates(predicate.GenerationChangedPredicate{}))
}

// inZones wakes the machines that are in a zone, and that keep accepts.
func (r reconciler) inZones(ctx stdcontext.Context, keep func(m *clusterv1.Machine) bool) (requests []reconcile.Request) {
	for _, machine := range loop.ListForEvent(ctx, r.Client, &clusterv1.MachineList{}, func(m *clusterv1.Machine) bool {
		return related.ZoneName(m) != "" && keep(m)
	}, client.UnsafeDisableDeepCopy) {
		requests = append(requests, r.forMachine(ctx, machine)...)
	}
	return requests
}

// forZone wakes the machines that do not run yet, and those that may have their account and trust from the zone.
func (r reconciler) forZone(ctx stdcontext.Context, zone *infrav1.VSphereDeploymentZone) []reconcile.Request {
	return r.inZones(ctx, func(m *clusterv1.Machine) bool {
		return related.ZoneName(m) == zone.Name && (m.Spec.ProviderID == "" || zones.IsOpen(zone.Spec))
	})
}

func (r reconciler) forDomain(ctx stdcontext.Context, domain *infrav1.VSphereFailureDomain) []reconcile.Request {
	return r.inZones(ctx, func(m *clusterv1.Machine) bool {
		var zone infrav1.VSphereDeploymentZone
		return m.Spec.ProviderID == "" && r.Client.Get(ctx, client.ObjectKey{Name: related.ZoneName(m)}, &zone) == nil && zone.Spec.FailureDomain == domain.Name
	})
}

func concernsMachine(before, after *clusterv1.Machine) bool {
	return before.Generation != after.Generation || before.Status.NodeRef != after.Status.NodeRef ||
		!maps.Equal(before.Labels, after.Labels) || !maps.Equal(before.Annotations, after.Annotations)
}

func (reconciler) forMachine(_ stdcontext.Context, machine *clusterv1.Machine) []reconcile.Request {
	if machine.Spec.InfrastructureRef.Kind != infrav1.VSphereMachineKind {
		return nil
	}
	return loop.RequestFor(machine, machine.Spec.InfrastructureRef.Name)
}

// machinesOf wakes the machines of the cluster that an object belongs to.
func machinesOf[T client.Object](reader client.Reader, clusterName func(T) string) handler.EventHandler {
	return loop.Enqueue(func(ctx stdcontext.Context, object T) []reconcile.Request {
		return loop.RequestsMatching[client.Object](ctx, reader, &infrav1.VSphereMachineList{}, nil, loop.InCluster(object.GetNamespace(), clusterName(object))...)
	})
}

// forVM wakes a VSphereVM's owner, and the machines that may have to become it.
func (r reconciler) forVM(ctx stdcontext.Context, vm *infrav1.VSphereVM) []reconcile.Request {
	if owner := loop.OwnerName(vm, infrav1.GroupVersion.Group, infrav1.VSphereMachineKind); owner != "" {
		return loop.RequestFor(vm, owner)
	}
	having := func(value string) []reconcile.Request {
		machines, err := machinesByVM.Find(ctx, r.Client, &infrav1.VSphereMachineList{}, vm.Namespace, value)
		loop.LogMissedEvent(ctx, err)
		return loop.RequestsFor(machines)
	}
	return append(having(string(loop.Origin(vm))), having(infrav1.ProviderID(vm))...)
}
