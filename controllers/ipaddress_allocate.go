package controllers

import (
	"fmt"
	"net/netip"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/ipam"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// allocator leases addresses. It needs no lock for safety: the API server refuses a second IPAddress of one name.
type allocator struct {
	mu sync.Mutex
	// last is the address that each pool last offered. Going on from there keeps concurrent claims
	// apart, makes each cheap, and leaves a freed address alone for as long as possible.
	last map[client.ObjectKey]netip.Addr
}

func (a *allocator) allocate(ctx *context.IPAddressContext) (*ipamv1.IPAddress, error) {
	claim := ctx.IPAddressClaim
	if name := claimClusterName(claim); name != "" && ctx.Cluster == nil {
		return nil, outcome.Wait(infrav1.WaitingForOwnerReason, "waiting for Cluster %s to exist", name)
	}
	object, err := servingPool(ctx)
	if err != nil {
		return nil, err
	}
	pool, err := availableAddresses(ctx.ControllerContext, object)
	if err != nil {
		return nil, outcome.Fail(ipamv1.IPAddressClaimReadyPoolNotReadyReason, err)
	}
	// A lease that someone removed by force is put back, since a guest may be using the address.
	if addr, err := ipam.LeaseAddr(claim.Status.AddressRef.Name); err == nil && pool.Contains(addr) {
		if lease, err := tryLease(ctx, object, pool, addr); lease != nil || err != nil {
			return lease, err
		}
	}
	tried := sets.New[netip.Addr]()
	for {
		addr, err := a.next(ctx, client.ObjectKeyFromObject(object), pool, tried)
		if err != nil {
			return nil, err
		}
		if lease, err := tryLease(ctx, object, pool, addr); lease != nil || err != nil {
			return lease, err
		}
		tried.Insert(addr)
	}
}

// servingPool reads past the cache, so that no address comes from a pool that has just shrunk or been deleted.
func servingPool(ctx *context.IPAddressContext) (*infrav1.VSphereIPPool, error) {
	const reason = ipamv1.IPAddressClaimReadyPoolNotReadyReason
	pool, name := &infrav1.VSphereIPPool{}, ctx.IPAddressClaim.Spec.PoolRef.Name
	switch err := ctx.APIReader.Get(ctx, sibling(ctx.IPAddressClaim, name), pool); {
	case apierrors.IsNotFound(err):
		return nil, outcome.Wait(reason, "VSphereIPPool %s does not exist in namespace %s", name, ctx.IPAddressClaim.Namespace)
	case err != nil:
		return nil, err
	case !pool.DeletionTimestamp.IsZero():
		return nil, outcome.Wait(reason, "VSphereIPPool %s is being deleted", name)
	case annotations.HasPaused(pool):
		return nil, outcome.Wait(reason, "VSphereIPPool %s is paused", name)
	case !controllerutil.ContainsFinalizer(pool, infrav1.IPPoolFinalizer):
		return nil, outcome.Wait(reason, "VSphereIPPool %s is not ready yet", name).WithGrace(taskGrace)
	}
	return pool, nil
}

// next returns an address that the cache knows no lease of.
func (a *allocator) next(ctx *context.IPAddressContext, key client.ObjectKey, pool ipam.Pool, tried sets.Set[netip.Addr]) (netip.Addr, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.last == nil {
		a.last = map[client.ObjectKey]netip.Addr{}
	}
	for addr := range pool.After(a.last[key]) {
		err := ctx.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: ipam.LeaseName(addr)}, &ipamv1.IPAddress{}, client.UnsafeDisableDeepCopy)
		if client.IgnoreNotFound(err) != nil {
			return addr, err
		}
		if err != nil && !tried.Has(addr) {
			a.last[key] = addr
			return addr, nil
		}
	}
	return netip.Addr{}, outcome.Fail(ipamv1.IPAddressClaimReadyPoolExhaustedReason,
		fmt.Errorf("VSphereIPPool %s is full: all %d of its addresses are in use", key.Name, pool.Size()))
}

// tryLease returns nil if another claim has the address.
func tryLease(ctx *context.IPAddressContext, object *infrav1.VSphereIPPool, pool ipam.Pool, addr netip.Addr) (*ipamv1.IPAddress, error) {
	claim := ctx.IPAddressClaim
	poolOwner := metav1.NewControllerRef(object, infrav1.GroupVersion.WithKind(infrav1.VSphereIPPoolKind))
	poolOwner.Controller = new(false)
	lease := &ipamv1.IPAddress{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: claim.Namespace, Name: ipam.LeaseName(addr), Finalizers: []string{infrav1.IPLeaseFinalizer},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(claim, ipamv1.GroupVersion.WithKind("IPAddressClaim")), *poolOwner},
		},
		Spec: ipamv1.IPAddressSpec{
			ClaimRef: ipamv1.IPAddressClaimReference{Name: claim.Name}, PoolRef: claim.Spec.PoolRef,
			Address: addr.String(), Prefix: new(object.Spec.Prefix),
		},
	}
	copyLabels(lease, []string{clusterv1.ClusterNameLabel}, claim.Labels)
	if pool.Gateway.IsValid() {
		lease.Spec.Gateway = pool.Gateway.String()
	}
	err := ctx.Client.Create(ctx, lease)
	if !apierrors.IsAlreadyExists(err) {
		return lease, err
	}
	holder := &ipamv1.IPAddress{}
	if err := ctx.APIReader.Get(ctx, client.ObjectKeyFromObject(lease), holder); err != nil || !serves(holder, claim) {
		return nil, client.IgnoreNotFound(err)
	}
	return holder, nil
}
