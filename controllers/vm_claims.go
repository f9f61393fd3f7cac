package controllers

import (
	"fmt"
	"net/netip"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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
)

// +kubebuilder:rbac:groups=ipam.cluster.x-k8s.io,resources=ipaddressclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=ipam.cluster.x-k8s.io,resources=ipaddresses,verbs=get;list;watch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vspherevms/finalizers,verbs=update

// claimsByOwner indexes IPAddressClaims by the name of their VSphereVM.
const claimsByOwner = "vesper.vspherevm"

// wantedClaim is one entry of a device's addressesFromPools.
type wantedClaim struct {
	name   string
	device int
	pool   ipamv1.IPPoolReference
}

func wantedClaims(vm *infrav1.VSphereVM) (claims []wantedClaim) {
	for d, device := range vm.Spec.Network.Devices {
		for i, pool := range device.AddressesFromPools {
			claims = append(claims, wantedClaim{name: fmt.Sprintf("%s-%d-%d", vm.Name, d, i), device: d, pool: ipamv1.IPPoolReference(pool)})
		}
	}
	return claims
}

// wantedNICs claims the VM's addresses, and returns its network configuration once nothing is missing from it.
func (p *vmPass) wantedNICs() ([]guest.NIC, error) {
	leases, o := p.gatherLeases(p.ensureClaim)
	if o != nil {
		return nil, o
	}
	nics, err := guest.NICs(p.VSphereVM.Spec.Network, leases)
	for i, nic := range nics {
		if err == nil && !nic.HasAddressSource() && !nic.Optional {
			err = outcome.Wait(infrav1.WaitingForStaticIPAllocationReason,
				"network.devices[%d] has no source of addresses: set dhcp4, dhcp6, ipAddrs, addressesFromPools or skipIPAllocation", i)
		}
	}
	return nics, err
}

// presentNICs is for a VM whose guestinfo is fixed. It makes no claim, since a new address could not reach the guest.
func (p *vmPass) presentNICs() ([]guest.NIC, error) {
	leases, _ := p.gatherLeases(p.readClaim) // The condition has it, and the node runs regardless.
	return guest.NICs(p.VSphereVM.Spec.Network, leases)
}

// gatherLeases returns the addresses that there are, by device, and sets IPAddressClaimsFulfilled.
func (p *vmPass) gatherLeases(claimFor func(wantedClaim) (*ipamv1.IPAddressClaim, error)) (map[int][]guest.Lease, *outcome.Outcome) {
	claims, leases := wantedClaims(p.VSphereVM), map[int][]guest.Lease{}
	if len(claims) == 0 {
		conditions.Delete(p.VSphereVM, infrav1.IPAddressClaimsFulfilledCondition)
		return leases, nil
	}
	var first *outcome.Outcome
	for _, wanted := range claims {
		var lease guest.Lease
		claim, err := claimFor(wanted)
		if err == nil {
			lease, err = p.leaseOf(claim)
		}
		if err == nil {
			leases[wanted.device] = append(leases[wanted.device], lease)
		} else if o := outcome.Of(err, infrav1.NotFulfilledReason); first == nil || first.Grace > 0 && o.Grace == 0 {
			first = o
		}
	}
	outcome.Set(p.VSphereVM, infrav1.IPAddressClaimsFulfilledCondition, infrav1.FulfilledReason, first)
	return leases, first
}

func (p *vmPass) readClaim(wanted wantedClaim) (*ipamv1.IPAddressClaim, error) {
	claim := &ipamv1.IPAddressClaim{}
	return claim, loop.Get(p, p.Client, p.APIReader, sibling(p.VSphereVM, wanted.name), claim)
}

func (p *vmPass) ensureClaim(wanted wantedClaim) (*ipamv1.IPAddressClaim, error) {
	claim, err := p.readClaim(wanted)
	switch {
	case apierrors.IsNotFound(err):
		return p.createClaim(wanted)
	case err != nil:
		return nil, err
	case !isOwnedBy(claim, p.VSphereVM):
		return nil, fmt.Errorf("IPAddressClaim %s exists, and belongs to something else", claim.Name)
	case claim.Spec.PoolRef == wanted.pool && claim.DeletionTimestamp.IsZero():
		return claim, nil
	}
	// No guest has used its address yet, so it can be replaced.
	if err := release(p.ControllerContext, claim, infrav1.IPAddressClaimFinalizer); err != nil {
		return nil, err
	}
	return nil, outcome.Wait(infrav1.WaitingForIPAddressReason, "waiting for IPAddressClaim %s to be deleted, to make it again", claim.Name)
}

func (p *vmPass) createClaim(wanted wantedClaim) (*ipamv1.IPAddressClaim, error) {
	vm := p.VSphereVM
	claim := &ipamv1.IPAddressClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: vm.Namespace, Name: wanted.name, Finalizers: []string{infrav1.IPAddressClaimFinalizer},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(vm, infrav1.GroupVersion.WithKind(kindVSphereVM))},
		},
		Spec: ipamv1.IPAddressClaimSpec{ClusterName: vm.Labels[clusterv1.ClusterNameLabel], PoolRef: wanted.pool},
	}
	copyLabels(claim, []string{clusterv1.ClusterNameLabel, clusterv1.WatchLabel}, vm.Labels)
	if err := p.Client.Create(p, claim); err != nil {
		return nil, fmt.Errorf("creating IPAddressClaim %s: %w", wanted.name, err)
	}
	return claim, nil
}

// leaseOf returns a claim's address, or else what its provider says of the delay.
func (p *vmPass) leaseOf(claim *ipamv1.IPAddressClaim) (guest.Lease, error) {
	if claim.Status.AddressRef.Name == "" {
		pool := claim.Spec.PoolRef
		o := outcome.Wait(infrav1.WaitingForIPAddressReason, "waiting for %s %s to serve IPAddressClaim %s", pool.Kind, pool.Name, claim.Name)
		if c := conditions.Get(claim, clusterv1.ReadyCondition); c != nil && c.Status != metav1.ConditionTrue {
			o.Message += ": " + c.Reason + ": " + c.Message
			return guest.Lease{}, o
		}
		return guest.Lease{}, o.WithGrace(taskGrace)
	}
	address := &ipamv1.IPAddress{}
	if err := loop.Get(p, p.Client, p.APIReader, sibling(claim, claim.Status.AddressRef.Name), address); err != nil {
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

// releaseClaims is the last step of a deletion: the VM is gone, so its addresses are free.
func (p *vmPass) releaseClaims() error {
	vm := p.VSphereVM
	var cached ipamv1.IPAddressClaimList
	if err := p.Client.List(p, &cached, client.InNamespace(vm.Namespace), client.MatchingFields{claimsByOwner: vm.Name}); err != nil {
		return err
	}
	names := sets.New[string]()
	for i := range cached.Items {
		names.Insert(cached.Items[i].Name)
	}
	for _, wanted := range wantedClaims(vm) {
		names.Insert(wanted.name)
	}
	for name := range names {
		claim := &ipamv1.IPAddressClaim{}
		err := p.APIReader.Get(p, sibling(vm, name), claim)
		// Deleting with --cascade=orphan takes the owner reference off, and leaves our finalizer on.
		if err == nil && (isOwnedBy(claim, vm) || len(claim.OwnerReferences) == 0 && controllerutil.ContainsFinalizer(claim, infrav1.IPAddressClaimFinalizer)) {
			err = release(p.ControllerContext, claim, infrav1.IPAddressClaimFinalizer)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("releasing IPAddressClaim %s: %w", name, err)
		}
	}
	return nil
}
