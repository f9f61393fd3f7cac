package controllers

import (
	"cmp"
	stdcontext "context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/ipam"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups=ipam.cluster.x-k8s.io,resources=ipaddresses,verbs=create;patch;delete
// +kubebuilder:rbac:groups=ipam.cluster.x-k8s.io,resources=ipaddressclaims/status,verbs=patch
// +kubebuilder:rbac:groups=ipam.cluster.x-k8s.io,resources=ipaddressclaims/finalizers,verbs=update

// Indexes of the IPAddresses that our pools have leased.
const (
	leasesByClaim = "vesper.claim"
	leasesByPool  = "vesper.pool"
)

const ipAddressConcurrency = 10

// AddIPAddressControllerToManager adds the controllers that serve claims on VSphereIPPools, and keep those pools.
func AddIPAddressControllerToManager(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	if err := errors.Join(
		indexLeases(ctx, leasesByClaim, func(a *ipamv1.IPAddress) string { return a.Spec.ClaimRef.Name }),
		indexLeases(ctx, leasesByPool, func(a *ipamv1.IPAddress) string { return a.Spec.PoolRef.Name }),
		addPoolController(ctx, mgr),
	); err != nil {
		return err
	}
	r := &claimReconciler{ControllerContext: newControllerContext(ctx, mgr, "ipaddressclaim")}
	l := newLoop(r.ControllerContext, infrav1.IPLeaseFinalizer, r.sync, r.delete)
	l.Condition, l.OKReason, l.FailReason = clusterv1.ReadyCondition, clusterv1.ReadyReason, ipamv1.IPAddressClaimReadyAllocationFailedReason
	l.Ignore = func(c *ipamv1.IPAddressClaim) bool { return !ipam.IsOurs(c.Spec.PoolRef) }
	l.ClusterName, l.Forget = claimClusterName, r.releaseOrphans

	return newController(r.ControllerContext, mgr, ipAddressConcurrency).
		For(&ipamv1.IPAddressClaim{}).
		Watches(&ipamv1.IPAddress{}, enqueue(func(_ stdcontext.Context, a *ipamv1.IPAddress) []reconcile.Request {
			return named(a, a.Spec.ClaimRef.Name)
		})).
		// A pool's counts change whenever an address comes free.
		Watches(&infrav1.VSphereIPPool{}, enqueue(r.waitingFor)).
		Watches(&clusterv1.Cluster{}, enqueue(r.forCluster), clusterChanged).
		Complete(l)
}

func indexLeases(ctx *context.ControllerManagerContext, index string, key func(*ipamv1.IPAddress) string) error {
	return ctx.Cache.IndexField(ctx, &ipamv1.IPAddress{}, index, func(object client.Object) []string {
		if address, ok := object.(*ipamv1.IPAddress); ok && ipam.IsOurs(address.Spec.PoolRef) {
			return []string{key(address)}
		}
		return nil
	})
}

func claimClusterName(claim *ipamv1.IPAddressClaim) string {
	return cmp.Or(claim.Spec.ClusterName, claim.Labels[clusterv1.ClusterNameLabel])
}

type claimReconciler struct {
	*context.ControllerContext

	allocator allocator
}

func (r *claimReconciler) waitingFor(ctx stdcontext.Context, pool *infrav1.VSphereIPPool) []reconcile.Request {
	return listed(ctx, r.Client, &ipamv1.IPAddressClaimList{}, func(c *ipamv1.IPAddressClaim) bool {
		return c.Spec.PoolRef.Name == pool.Name && !conditions.IsTrue(c, clusterv1.ReadyCondition)
	}, inNamespace(pool.Namespace)...)
}

func (r *claimReconciler) forCluster(ctx stdcontext.Context, cluster *clusterv1.Cluster) []reconcile.Request {
	return listed(ctx, r.Client, &ipamv1.IPAddressClaimList{},
		func(c *ipamv1.IPAddressClaim) bool { return claimClusterName(c) == cluster.Name }, inNamespace(cluster.Namespace)...)
}

func (r *claimReconciler) newContext(pass *loop.Pass[*ipamv1.IPAddressClaim]) *context.IPAddressContext {
	return &context.IPAddressContext{ControllerContext: r.WithContext(pass), Cluster: pass.Cluster, IPAddressClaim: pass.Object}
}

func (r *claimReconciler) sync(pass *loop.Pass[*ipamv1.IPAddressClaim]) error {
	ctx, claim := r.newContext(pass), pass.Object
	leases, err := leasesOf(ctx)
	if err != nil {
		return err
	}
	if len(leases) == 0 {
		lease, err := r.allocator.allocate(ctx)
		if err != nil {
			return err
		}
		leases = append(leases, *lease)
	}
	// Two managers or a stale cache can lease twice for one claim. The status, written
	// under an optimistic lock, decides; only then do the other leases go.
	if chosen := leases[0].Name; claim.Status.AddressRef.Name != chosen {
		claim.Status.AddressRef.Name = chosen
		return nil
	}
	return releaseLeases(ctx.ControllerContext, leases[1:])
}

// leasesOf finds a claim's addresses by claimRef: first the one that its status names, then the oldest.
func leasesOf(ctx *context.IPAddressContext) ([]ipamv1.IPAddress, error) {
	claim := ctx.IPAddressClaim
	leases, err := cachedLeases(ctx.ControllerContext, leasesByClaim, client.ObjectKeyFromObject(claim))
	if err != nil {
		return nil, err
	}
	chosen := claim.Status.AddressRef.Name
	leases = slices.DeleteFunc(leases, func(a ipamv1.IPAddress) bool { return a.Name == chosen || !serves(&a, claim) })
	slices.SortFunc(leases, func(a, b ipamv1.IPAddress) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	if chosen == "" {
		return leases, nil
	}
	var lease ipamv1.IPAddress
	if err := loop.Get(ctx, ctx.Client, ctx.APIReader, sibling(claim, chosen), &lease); err != nil || !serves(&lease, claim) {
		return leases, client.IgnoreNotFound(err)
	}
	return slices.Insert(leases, 0, lease), nil
}

// serves is false for the lease of an earlier claim of the same name that is on its way out.
func serves(lease *ipamv1.IPAddress, claim *ipamv1.IPAddressClaim) bool {
	return lease.Spec.ClaimRef.Name == claim.Name && lease.Spec.PoolRef == claim.Spec.PoolRef &&
		(lease.DeletionTimestamp.IsZero() || isOwnedBy(lease, claim) || lease.Name == claim.Status.AddressRef.Name)
}

func cachedLeases(ctx *context.ControllerContext, index string, key client.ObjectKey) ([]ipamv1.IPAddress, error) {
	var leases ipamv1.IPAddressList
	err := ctx.Client.List(ctx, &leases, client.InNamespace(key.Namespace), client.MatchingFields{index: key.Name})
	return leases.Items, err
}

func releaseLeases(ctx *context.ControllerContext, leases []ipamv1.IPAddress) error {
	for i := range leases {
		if err := release(ctx, &leases[i], infrav1.IPLeaseFinalizer); err != nil {
			return fmt.Errorf("releasing IPAddress %s: %w", leases[i].Name, err)
		}
	}
	return nil
}

func (r *claimReconciler) delete(pass *loop.Pass[*ipamv1.IPAddressClaim]) error {
	ctx := r.newContext(pass)
	if controllerutil.ContainsFinalizer(pass.Object, infrav1.IPAddressClaimFinalizer) {
		return outcome.Wait(clusterv1.DeletingReason, "the address stays leased until its VM or cluster is gone").WithGrace(taskGrace)
	}
	leases, err := leasesOf(ctx)
	if err == nil && pass.Object.Status.AddressRef.Name == "" {
		// It may have got a lease that neither its status nor the cache shows yet.
		var all ipamv1.IPAddressList
		err = ctx.APIReader.List(ctx, &all, client.InNamespace(pass.Object.Namespace))
		leases = slices.DeleteFunc(all.Items, func(a ipamv1.IPAddress) bool { return !serves(&a, pass.Object) })
	}
	if err != nil {
		return err
	}
	return releaseLeases(ctx.ControllerContext, leases)
}

// releaseOrphans lets go of a lease whose claim is gone, once someone deletes it. Until then it stays:
// a VM may still have the address, or a restore or a move may be about to bring the claim.
func (r *claimReconciler) releaseOrphans(ctx stdcontext.Context, key client.ObjectKey) error {
	controllerCtx := r.WithContext(ctx)
	leases, err := cachedLeases(controllerCtx, leasesByClaim, key)
	leases = slices.DeleteFunc(leases, func(a ipamv1.IPAddress) bool { return a.DeletionTimestamp.IsZero() })
	if err != nil || len(leases) == 0 {
		return err
	}
	if err := r.APIReader.Get(ctx, key, &ipamv1.IPAddressClaim{}); !apierrors.IsNotFound(err) {
		return err
	}
	return releaseLeases(controllerCtx, leases)
}
