package controllers

import (
	"cmp"
	stdcontext "context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/zones"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// maxFailureDomains is the most that a Cluster takes.
const maxFailureDomains = 100

// zoneListing is what a cluster makes of the zones that it selects.
type zoneListing struct {
	domains []clusterv1.FailureDomain
	// trouble is nil if every zone is ready.
	trouble *outcome.Outcome
	// incomplete holds a new cluster back, whose first machine would otherwise go to no zone, or to a poor choice.
	incomplete bool
}

// reportZones sets status.failureDomains and FailureDomainsReady.
func reportZones(ctx *context.ClusterContext) (zoneListing, error) {
	cluster := ctx.VSphereCluster
	if cluster.Spec.FailureDomainSelector == nil {
		cluster.Status.FailureDomains = nil
		conditions.Delete(cluster, infrav1.FailureDomainsReadyCondition)
		return zoneListing{}, nil
	}
	if _, err := zones.Selector(cluster.Spec); err != nil {
		return zoneListing{}, err
	}
	// A zone that was applied a moment before its cluster may not be in the cache yet, and would be missed by the first machine.
	reader := ctx.APIReader
	if isProvisioned(cluster) {
		reader = ctx.Client
	}
	selected, err := matching(ctx, reader, &infrav1.VSphereDeploymentZoneList{}, func(zone *infrav1.VSphereDeploymentZone) bool {
		return zone.DeletionTimestamp.IsZero() && zones.Selects(cluster.Spec, zone)
	}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return zoneListing{}, err
	}
	listing := listZones(selected, cluster.Status.FailureDomains)
	cluster.Status.FailureDomains = listing.domains
	state := listing.trouble
	if len(selected) == 0 {
		state = outcome.Wait(clusterv1.ReadyReason, "failureDomainSelector picks no VSphereDeploymentZone on server %s, so machines are placed in no zone",
			cluster.Spec.Server).WithStatus(metav1.ConditionTrue)
	}
	outcome.Set(cluster, infrav1.FailureDomainsReadyCondition, clusterv1.ReadyReason, state)
	return listing, nil
}

func listZones(selected []*infrav1.VSphereDeploymentZone, before []clusterv1.FailureDomain) (listing zoneListing) {
	byName := func(a, b *infrav1.VSphereDeploymentZone) int { return cmp.Compare(a.Name, b.Name) }
	slices.SortFunc(selected, byName)
	var kept, added []*infrav1.VSphereDeploymentZone
	var troubles []string
	for _, zone := range selected {
		// A zone stays listed, ready or not: given none, Cluster API would place machines in no zone.
		if slices.ContainsFunc(before, func(d clusterv1.FailureDomain) bool { return d.Name == zone.Name }) {
			kept = append(kept, zone)
		} else if ptr.Deref(zone.Status.Ready, false) {
			added = append(added, zone)
		}
		if trouble := troubleOf(zone); trouble != "" {
			troubles = append(troubles, trouble)
		}
	}
	unchecked := slices.ContainsFunc(selected, func(zone *infrav1.VSphereDeploymentZone) bool { return zone.Status.Ready == nil })
	listing.incomplete = unchecked || len(selected) > 0 && len(troubles) == len(selected)
	if kept = append(kept, added...); len(kept) > maxFailureDomains {
		troubles = append(troubles, fmt.Sprintf("a cluster takes at most %d zones, so these are left out: %s", maxFailureDomains, someNames(kept[maxFailureDomains:])))
		kept = kept[:maxFailureDomains]
	}
	slices.SortFunc(kept, byName)
	for _, zone := range kept {
		listing.domains = append(listing.domains, clusterv1.FailureDomain{Name: zone.Name, ControlPlane: new(ptr.Deref(zone.Spec.ControlPlane, true))})
	}
	if len(troubles) > 0 {
		listing.trouble = outcome.Wait(clusterv1.NotReadyReason, "%s", strings.Join(troubles, "; "))
	}
	if unchecked {
		listing.trouble.Reason = infrav1.WaitingForFailureDomainStatusReason
	}
	return listing
}

func isProvisioned(cluster *infrav1.VSphereCluster) bool {
	return ptr.Deref(cluster.Status.Initialization.Provisioned, false)
}

func (r *clusterReconciler) forZone(ctx stdcontext.Context, zone *infrav1.VSphereDeploymentZone) []reconcile.Request {
	return listed(ctx, r.Client, &infrav1.VSphereClusterList{}, func(c *infrav1.VSphereCluster) bool { return zones.Selects(c.Spec, zone) }, client.UnsafeDisableDeepCopy)
}
