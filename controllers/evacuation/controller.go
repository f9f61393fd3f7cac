// Package evacuation has Cluster API replace the machines that keep a host from entering maintenance mode.
package evacuation

import (
	stdcontext "context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/related"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/evacuation"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=list;patch;delete
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinesets;machinehealthchecks,verbs=list

const concurrency = 10

type reconciler struct {
	*context.ControllerContext

	waker loop.Waker
	// handles has a cluster's hold on the session of each VSphereVM that it has asked about, while it has machines to replace.
	handles  loop.PerObject[map[string]*vsphere.Handle]
	promises promises
}

// Add adds the controller. A request is for a VSphereCluster.
func Add(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	r := &reconciler{ControllerContext: ctx.ForController(mgr, "evacuation")}
	return loop.NewController(r.ControllerContext, mgr, concurrency).
		For(&infrav1.VSphereCluster{}, builder.WithPredicates(loop.BeyondStatus[*infrav1.VSphereCluster]())).
		Watches(&clusterv1.Cluster{}, loop.Enqueue(func(ctx stdcontext.Context, c *clusterv1.Cluster) []reconcile.Request {
			return related.VSphereClusterRequests(ctx, r.Client, c, c.Name)
		}), related.ClusterChanged).
		Watches(&infrav1.VSphereVM{}, loop.Enqueue(r.forVM), builder.WithPredicates(loop.Differs(hostOf))).
		Watches(&clusterv1.Machine{}, loop.Enqueue(r.forMachine)).
		WatchesRawSource(&r.waker).
		Complete(r)
}

// hostOf is all that the decision reads of a VM's status.
func hostOf(vm *infrav1.VSphereVM) [3]string {
	return [3]string{vm.Status.Host, vm.Status.PowerState, conditions.GetMessage(vm, infrav1.HostAvailableCondition)}
}

func (r *reconciler) forVM(ctx stdcontext.Context, vm *infrav1.VSphereVM) []reconcile.Request {
	return r.clusterOf(ctx, vm, func(infra *infrav1.VSphereCluster) bool {
		return conditions.Has(vm, infrav1.HostAvailableCondition) || conditions.Has(infra, infrav1.HostsEvacuatedCondition)
	})
}

func (r *reconciler) forMachine(ctx stdcontext.Context, machine *clusterv1.Machine) []reconcile.Request {
	return r.clusterOf(ctx, machine, func(infra *infrav1.VSphereCluster) bool {
		return evacuation.IsMarked(machine) || conditions.IsFalse(infra, infrav1.HostsEvacuatedCondition)
	})
}

// clusterOf asks for a reconcile of an object's VSphereCluster, if that is concerned.
func (r *reconciler) clusterOf(ctx stdcontext.Context, object client.Object, concerned func(*infrav1.VSphereCluster) bool) []reconcile.Request {
	name := object.GetLabels()[clusterv1.ClusterNameLabel]
	return loop.RequestsMatching(ctx, r.Client, &infrav1.VSphereClusterList{}, concerned, loop.OfCluster(object.GetNamespace(), name)...)
}
