package capv

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// Pool is one of the in-cluster IPAM provider, which CAPV's users run beside it.
var Pool = infrav1.IPPoolReference{APIGroup: ipamv1.GroupVersion.Group, Kind: "InClusterIPPool", Name: "nodes"}

// IPAM stands in for that provider.
type IPAM struct {
	API    client.Client
	leased int
}

// Sync serves the claims of a namespace. Each address is named after its claim, and goes with it.
func (p *IPAM) Sync(ctx context.Context, namespace string) error {
	var claims ipamv1.IPAddressClaimList
	if err := p.API.List(ctx, &claims, client.InNamespace(namespace)); err != nil {
		return err
	}
	for _, claim := range claims.Items {
		if claim.Status.AddressRef.Name == "" {
			if err := p.serve(ctx, &claim); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *IPAM) serve(ctx context.Context, claim *ipamv1.IPAddressClaim) error {
	p.leased++
	err := p.API.Create(ctx, &ipamv1.IPAddress{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: claim.Namespace, Name: claim.Name,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(claim, ipamv1.GroupVersion.WithKind("IPAddressClaim"))},
		},
		Spec: ipamv1.IPAddressSpec{
			ClaimRef: ipamv1.IPAddressClaimReference{Name: claim.Name}, PoolRef: claim.Spec.PoolRef,
			Address: fmt.Sprintf("203.0.113.%d", p.leased), Prefix: new(int32(24)),
		},
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	claim.Status.AddressRef.Name = claim.Name
	return p.API.Status().Update(ctx, claim)
}
