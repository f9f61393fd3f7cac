package controllers

import (
	stdcontext "context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/ipam"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/metrics"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vsphereippools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vsphereippools/status,verbs=patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vsphereippools/finalizers,verbs=update

// recountDelay lets a burst of leases share one recount.
const recountDelay = 500 * time.Millisecond

type poolReconciler struct{ *context.ControllerContext }

func addPoolController(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	r := poolReconciler{newControllerContext(ctx, mgr, "vsphereippool")}
	l := newLoop(r.ControllerContext, infrav1.IPPoolFinalizer, r.sync, r.delete)
	l.Condition, l.OKReason, l.FailReason = clusterv1.ReadyCondition, clusterv1.ReadyReason, clusterv1.NotReadyReason
	l.Forget = func(_ stdcontext.Context, key client.ObjectKey) error {
		metrics.ForgetPool(key.Namespace, key.Name)
		return nil
	}
	l.WatchFilter = "" // The clusters of several managers may share a pool.

	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	recount := func(object client.Object, q queue) {
		if lease, ok := object.(*ipamv1.IPAddress); ok && ipam.IsOurs(lease.Spec.PoolRef) {
			q.AddAfter(reconcile.Request{NamespacedName: sibling(lease, lease.Spec.PoolRef.Name)}, recountDelay)
		}
	}
	return newController(r.ControllerContext, mgr, 1).
		For(&infrav1.VSphereIPPool{}, builder.WithPredicates(loop.BeyondStatus[*infrav1.VSphereIPPool]())).
		Watches(&ipamv1.IPAddress{}, handler.Funcs{
			CreateFunc: func(_ stdcontext.Context, e event.CreateEvent, q queue) { recount(e.Object, q) },
			DeleteFunc: func(_ stdcontext.Context, e event.DeleteEvent, q queue) { recount(e.Object, q) },
		}).
		Watches(&clusterv1.Cluster{}, enqueue(r.poolsBeside), clusterChanged).
		Watches(&infrav1.VSphereCluster{}, enqueue(r.poolsBeside), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(l)
}

func (r poolReconciler) poolsBeside(ctx stdcontext.Context, object client.Object) []reconcile.Request {
	return listed[client.Object](ctx, r.Client, &infrav1.VSphereIPPoolList{}, nil, inNamespace(object.GetNamespace())...)
}

// availableAddresses is a pool less the control-plane endpoints of its namespace, other than those that it has leased.
func availableAddresses(ctx *context.ControllerContext, object *infrav1.VSphereIPPool) (ipam.Pool, error) {
	pool, err := ipam.Parse(object.Spec)
	if err != nil {
		return pool, fmt.Errorf("VSphereIPPool %s is invalid: %w", object.Name, err)
	}
	var clusters clusterv1.ClusterList
	var vsphereClusters infrav1.VSphereClusterList
	options := inNamespace(object.Namespace)
	if err := errors.Join(ctx.Client.List(ctx, &clusters, options...), ctx.Client.List(ctx, &vsphereClusters, options...)); err != nil {
		return pool, err
	}
	var endpoints []netip.Addr
	for i := range clusters.Items {
		endpoints = append(endpoints, endpointsOf(&clusters.Items[i], nil)...)
	}
	for i := range vsphereClusters.Items {
		endpoints = append(endpoints, endpointsOf(nil, &vsphereClusters.Items[i])...)
	}
	return pool.Without(slices.DeleteFunc(endpoints, func(addr netip.Addr) bool {
		var lease ipamv1.IPAddress
		return ctx.Client.Get(ctx, sibling(object, ipam.LeaseName(addr)), &lease) == nil && lease.Spec.PoolRef.Name == object.Name
	})), nil
}

func (r poolReconciler) sync(pass *loop.Pass[*infrav1.VSphereIPPool]) error {
	ctx, object := r.WithContext(pass), pass.Object
	pool, err := availableAddresses(ctx, object)
	if err != nil {
		return err
	}
	leases, err := cachedLeases(ctx, leasesByPool, client.ObjectKeyFromObject(object))
	if err != nil {
		return err
	}
	free := pool.Without(ipam.Leased(object.Name, leases))
	object.Status.Total, object.Status.Used, object.Status.Free = new(pool.Size()), new(int64(len(leases))), new(free.Size())
	metrics.PoolAddresses.WithLabelValues(object.Namespace, object.Name, "used").Set(float64(*object.Status.Used))
	metrics.PoolAddresses.WithLabelValues(object.Namespace, object.Name, "free").Set(float64(*object.Status.Free))
	return nil
}

func (r poolReconciler) delete(pass *loop.Pass[*infrav1.VSphereIPPool]) error {
	if err := r.sync(pass); err != nil {
		r.Logger.Error(err, "Cannot count the addresses of a pool that is being deleted", "pool", klog.KObj(pass.Object))
	}
	used := ptr.Deref(pass.Object.Status.Used, 0)
	if used == 0 {
		var all ipamv1.IPAddressList
		if err := r.APIReader.List(pass, &all, client.InNamespace(pass.Object.Namespace)); err != nil {
			return err
		}
		used = int64(len(ipam.Leased(pass.Object.Name, all.Items)))
	}
	if used > 0 {
		return outcome.Wait(clusterv1.DeletingReason, "waiting for the pool's leases to be released: %d remain", used)
	}
	return nil
}
