package webhooks

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/ipam"
)

// pools checks a VSphereIPPool against its neighbours and its leases, as the API server has them now.
type pools struct{ live client.Reader }

func (p pools) validate(ctx context.Context, before, after *infrav1.VSphereIPPool) (admission.Warnings, error) {
	if before != nil && equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		return nil, nil
	}
	pool, err := ipam.Parse(after.Spec)
	if err != nil {
		return nil, err
	}
	if err := p.checkOverlap(ctx, after, pool); err != nil || before == nil {
		return nil, err
	}
	return p.checkLeases(ctx, before, after, pool)
}

func (p pools) checkOverlap(ctx context.Context, object *infrav1.VSphereIPPool, pool ipam.Pool) error {
	var neighbours infrav1.VSphereIPPoolList
	if err := p.live.List(ctx, &neighbours, client.InNamespace(object.Namespace)); err != nil {
		return apierrors.NewInternalError(err)
	}
	for _, neighbour := range neighbours.Items {
		other, err := ipam.Parse(neighbour.Spec)
		if err != nil || neighbour.Name == object.Name {
			continue
		}
		if shared, overlaps := pool.Overlap(other); overlaps {
			return field.Forbidden(specPath.Child("addresses"), fmt.Sprintf("overlaps VSphereIPPool %s at %s", neighbour.Name, shared))
		}
	}
	return nil
}

func (p pools) checkLeases(ctx context.Context, before, after *infrav1.VSphereIPPool, pool ipam.Pool) (admission.Warnings, error) {
	var all ipamv1.IPAddressList
	if err := p.live.List(ctx, &all, client.InNamespace(after.Namespace)); err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	leased := ipam.Leased(after.Name, all.Items)
	if at := slices.IndexFunc(leased, func(addr netip.Addr) bool { return !pool.Contains(addr) }); at >= 0 {
		return nil, field.Forbidden(specPath.Child("addresses"), fmt.Sprintf(
			"%s is in use and must stay in the pool: see IPAddress %s for its claim", leased[at], ipam.LeaseName(leased[at])))
	}
	if len(leased) > 0 && (before.Spec.Prefix != after.Spec.Prefix || before.Spec.Gateway != after.Spec.Gateway) {
		return admission.Warnings{"addresses that are already leased keep their prefix and gateway"}, nil
	}
	return nil, nil
}
