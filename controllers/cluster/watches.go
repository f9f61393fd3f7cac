package cluster

import (
	stdcontext "context"
	"errors"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/antiaffinity"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/connect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/related"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/zones"
)

func (r *reconciler) watch(b *builder.Builder) *builder.Builder {
	return connect.ForClusters(r.ControllerContext, b).
		Watches(&clusterv1.Cluster{}, loop.Enqueue(r.forCluster), related.ClusterChanged).
		Watches(&ipamv1.IPAddressClaim{}, loop.EnqueueOwner(infrav1.VSphereClusterKind)).
		Watches(&infrav1.VSphereMachine{}, loop.Enqueue(r.ifDeleting), loop.OnlyDeletions).
		Watches(&infrav1.VSphereVM{}, loop.Enqueue(r.ifDeleting), loop.OnlyDeletions).
		Watches(&infrav1.VSphereDeploymentZone{}, loop.Enqueue(r.forZone), related.ZoneChanged).
		WatchesRawSource(&r.waker)
}

func (r *reconciler) forCluster(ctx stdcontext.Context, cluster *clusterv1.Cluster) []reconcile.Request {
	return related.VSphereClusterRequests(ctx, r.Client, cluster, cluster.Name)
}

func (r *reconciler) ifDeleting(ctx stdcontext.Context, machine client.Object) []reconcile.Request {
	return loop.RequestsMatching(ctx, r.Client, &infrav1.VSphereClusterList{}, func(c *infrav1.VSphereCluster) bool {
		return !c.DeletionTimestamp.IsZero()
	}, loop.OfCluster(machine.GetNamespace(), machine.GetLabels()[clusterv1.ClusterNameLabel])...)
}

func (r *reconciler) forZone(ctx stdcontext.Context, zone *infrav1.VSphereDeploymentZone) []reconcile.Request {
	return loop.RequestsMatching(ctx, r.Client, &infrav1.VSphereClusterList{}, func(c *infrav1.VSphereCluster) bool {
		return zones.Selects(c.Spec, zone) || zones.LendsAccount(zone, c.Spec)
	}, client.UnsafeDisableDeepCopy)
}

// PopulateWatchesOnController makes the VSphereCluster controller wake for whatever adds or ends the need for a module.
func (r ModuleReconciler) PopulateWatchesOnController(controller controller.Controller) error {
	forDeployment := loop.Enqueue(func(ctx stdcontext.Context, md *clusterv1.MachineDeployment) []reconcile.Request {
		return related.VSphereClusterRequests(ctx, r.Client, md, md.Spec.ClusterName)
	})
	templateChanged := loop.Differs(func(md *clusterv1.MachineDeployment) string { return md.Spec.Template.Spec.InfrastructureRef.Name })
	return errors.Join(
		controller.Watch(source.Kind[client.Object](r.Cache, &clusterv1.MachineDeployment{}, forDeployment, templateChanged)),
		controller.Watch(source.Kind[client.Object](r.Cache, &infrav1.VSphereVM{}, loop.Enqueue(r.forVM), loop.Differs(moduleNeedOf))),
	)
}

// moduleNeed is what of a VSphereVM bears on its cluster's modules.
type moduleNeed struct {
	group      antiaffinity.Group
	record     string
	joinFailed bool
}

func moduleNeedOf(vm *infrav1.VSphereVM) moduleNeed {
	return moduleNeed{
		group: antiaffinity.GroupOfVM(vm), record: vm.Annotations[infrav1.VMRecordAnnotation],
		joinFailed: conditions.GetReason(vm, infrav1.VirtualMachineProvisionedCondition) == infrav1.ClusterModuleJoinFailedReason,
	}
}

// forVM wakes a cluster only if the VM's module is missing, could not be joined or may have lost its
// purpose, since each such reconcile reads all of the cluster's VMs.
func (r ModuleReconciler) forVM(ctx stdcontext.Context, vm *infrav1.VSphereVM) []reconcile.Request {
	return loop.RequestsMatching(ctx, r.Client, &infrav1.VSphereClusterList{}, func(cluster *infrav1.VSphereCluster) bool {
		key, belongs := antiaffinity.KeyOf(vm, cluster)
		if !belongs || !antiaffinity.InUse(r.ControllerContext, cluster) {
			return false
		}
		if !vm.DeletionTimestamp.IsZero() {
			return key.ControlPlane || key.Server != "" || r.Client.Get(ctx, loop.KeyInNamespace(vm, key.Deployment), &clusterv1.MachineDeployment{}) != nil
		}
		return antiaffinity.RecordedModule(cluster, key) == "" || moduleNeedOf(vm).joinFailed
	}, loop.OfCluster(vm.Namespace, vm.Labels[clusterv1.ClusterNameLabel])...)
}
