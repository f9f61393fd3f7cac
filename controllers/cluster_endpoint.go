package controllers

import (
	"cmp"

	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vsphereclusters/finalizers,verbs=update

const defaultAPIServerPort = 6443

func endpointClaims(ctx *context.ClusterContext) claimant {
	return claimant{ControllerContext: ctx.ControllerContext, owner: ctx.VSphereCluster, kind: kindVSphereCluster, clusterName: clusterNameOf(ctx.VSphereCluster)}
}

// endpointClaimName cannot be that of a VM's claim, which ends in a number.
func endpointClaimName(cluster *infrav1.VSphereCluster) string { return cluster.Name + "-endpoint" }

// claimEndpoint fills in an endpoint that is to come from a pool.
func claimEndpoint(ctx *context.ClusterContext) error {
	spec := &ctx.VSphereCluster.Spec
	endpoint := &spec.ControlPlaneEndpoint
	if endpoint.Host != "" || spec.ControlPlaneEndpointFromPool.Name == "" {
		return nil
	}
	// Once the Cluster has an endpoint, certificates and kubeconfigs have it too, whatever the pool would now give.
	if settled := ctx.Cluster.Spec.ControlPlaneEndpoint; settled.Host != "" {
		endpoint.Host, endpoint.Port = settled.Host, cmp.Or(settled.Port, endpoint.Port, defaultAPIServerPort)
		return nil
	}
	claims := endpointClaims(ctx)
	claim, err := claims.ensure(wantedClaim{name: endpointClaimName(ctx.VSphereCluster), pool: ipamv1.IPPoolReference(spec.ControlPlaneEndpointFromPool)})
	if err != nil {
		return err
	}
	lease, err := claims.leaseOf(claim)
	if err != nil {
		return err
	}
	endpoint.Host, endpoint.Port = lease.Address.Addr().String(), cmp.Or(endpoint.Port, defaultAPIServerPort)
	return nil
}

// releaseEndpoint looks for the claim even if the spec no longer asks for one.
func releaseEndpoint(ctx *context.ClusterContext) error {
	return endpointClaims(ctx).release(endpointClaimName(ctx.VSphereCluster))
}
