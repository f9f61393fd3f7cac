package controllers

import (
	"fmt"
	"net/netip"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups=ipam.cluster.x-k8s.io,resources=ipaddressclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=ipam.cluster.x-k8s.io,resources=ipaddresses,verbs=get;list;watch

// wantedClaim is an address that is wanted from a pool.
type wantedClaim struct {
	name string
	pool ipamv1.IPPoolReference
	// device is the index of the VM's device that it is for.
	device int
}

// claimant keeps the IPAddressClaims of one VSphereVM or VSphereCluster.
type claimant struct {
	*context.ControllerContext

	owner             client.Object
	kind, clusterName string
}

func (c claimant) read(wanted wantedClaim) (*ipamv1.IPAddressClaim, error) {
	claim := &ipamv1.IPAddressClaim{}
	return claim, loop.Get(c, c.Client, c.APIReader, sibling(c.owner, wanted.name), claim)
}

func (c claimant) ensure(wanted wantedClaim) (*ipamv1.IPAddressClaim, error) {
	claim, err := c.read(wanted)
	switch {
	case apierrors.IsNotFound(err):
		return c.create(wanted)
	case err != nil:
		return nil, err
	case !isOwnedBy(claim, c.owner):
		return nil, fmt.Errorf("IPAddressClaim %s exists, and belongs to something else", claim.Name)
	case claim.Spec.PoolRef == wanted.pool && claim.DeletionTimestamp.IsZero():
		return claim, nil
	}
	// Nothing has used its address yet, so it can be replaced.
	if err := release(c.ControllerContext, claim, infrav1.IPAddressClaimFinalizer); err != nil {
		return nil, err
	}
	return nil, outcome.Wait(infrav1.WaitingForIPAddressReason, "waiting for IPAddressClaim %s to be deleted, to make it again", claim.Name)
}

func (c claimant) create(wanted wantedClaim) (*ipamv1.IPAddressClaim, error) {
	claim := &ipamv1.IPAddressClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.owner.GetNamespace(), Name: wanted.name, Finalizers: []string{infrav1.IPAddressClaimFinalizer},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(c.owner, infrav1.GroupVersion.WithKind(c.kind))},
		},
		Spec: ipamv1.IPAddressClaimSpec{ClusterName: c.clusterName, PoolRef: wanted.pool},
	}
	copyLabels(claim, []string{clusterv1.WatchLabel}, c.owner.GetLabels())
	if c.clusterName != "" {
		claim.Labels[clusterv1.ClusterNameLabel] = c.clusterName
	}
	if err := c.Client.Create(c, claim); err != nil {
		return nil, fmt.Errorf("creating IPAddressClaim %s: %w", wanted.name, err)
	}
	return claim, nil
}

// leaseOf returns a claim's address, or else what its provider says of the delay.
func (c claimant) leaseOf(claim *ipamv1.IPAddressClaim) (guest.Lease, error) {
	if claim.Status.AddressRef.Name == "" {
		pool := claim.Spec.PoolRef
		o := outcome.Wait(infrav1.WaitingForIPAddressReason, "waiting for %s %s to serve IPAddressClaim %s", pool.Kind, pool.Name, claim.Name)
		if ready := conditions.Get(claim, clusterv1.ReadyCondition); ready != nil && ready.Status != metav1.ConditionTrue {
			o.Message += ": " + ready.Reason + ": " + ready.Message
			return guest.Lease{}, o
		}
		return guest.Lease{}, o.WithGrace(taskGrace)
	}
	address := &ipamv1.IPAddress{}
	if err := loop.Get(c, c.Client, c.APIReader, sibling(claim, claim.Status.AddressRef.Name), address); err != nil {
		return guest.Lease{}, fmt.Errorf("reading the address of IPAddressClaim %s: %w", claim.Name, err)
	}
	if address.Spec.ClaimRef.Name != claim.Name {
		return guest.Lease{}, fmt.Errorf("IPAddressClaim %s points at IPAddress %s, which is another claim's", claim.Name, address.Name)
	}
	return parseLease(address)
}

func parseLease(address *ipamv1.IPAddress) (lease guest.Lease, err error) {
	spec := address.Spec
	lease.Address, err = netip.ParsePrefix(fmt.Sprintf("%s/%d", spec.Address, ptr.Deref(spec.Prefix, 0)))
	if err == nil && spec.Gateway != "" {
		lease.Gateway, err = netip.ParseAddr(spec.Gateway)
	}
	if err != nil {
		return lease, fmt.Errorf("IPAddress %s is not usable: %w", address.Name, err)
	}
	return lease, nil
}

// release lets go of the claim with that name, if it is the owner's.
func (c claimant) release(name string) error {
	claim := &ipamv1.IPAddressClaim{}
	err := c.APIReader.Get(c, sibling(c.owner, name), claim)
	// Deleting with --cascade=orphan takes the owner reference off, and leaves our finalizer on.
	if err == nil && (isOwnedBy(claim, c.owner) || len(claim.OwnerReferences) == 0 && controllerutil.ContainsFinalizer(claim, infrav1.IPAddressClaimFinalizer)) {
		err = release(c.ControllerContext, claim, infrav1.IPAddressClaimFinalizer)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("releasing IPAddressClaim %s: %w", name, err)
	}
	return nil
}
