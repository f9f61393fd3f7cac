package controllers

import (
	"cmp"
	stdcontext "context"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// access falls back on the cluster's settings for a VSphereVM that CAPV or a person made.
// One that has no machine to hand it the cluster's trust takes it here.
func (p *vmPass) access() access {
	vm, cluster := p.VSphereVM, p.VSphereCluster
	to := access{server: vm.Spec.Server, trust: vmTrust(vm), identity: vm.Spec.IdentityRef}
	if cluster == nil {
		return to
	}
	to.server, to.identity = cmp.Or(to.server, cluster.Spec.Server), cmp.Or(to.identity, cluster.Spec.IdentityRef)
	to.trust = to.trust.under(cluster, vm)
	if governsTrust(cluster, vm) && ownerName(vm, infrav1.GroupVersion.Group, kindVSphereMachine) == "" {
		to.trust.storeIn(vm)
	}
	return to
}

// watchAccounts wakes a VM when its credentials change, or its right to them.
func (r *vmReconciler) watchAccounts(b *builder.Builder) *builder.Builder {
	return watchAccounts(r.ControllerContext, b, r.usersOf)
}

func (r *vmReconciler) usersOf(ctx stdcontext.Context, changed accounts) []reconcile.Request {
	heirs := sets.New[client.ObjectKey]()
	for _, cluster := range clustersUsing(ctx, r.Client, changed) {
		heirs.Insert(sibling(cluster, clusterNameOf(cluster)))
	}
	return listed(ctx, r.Client, &infrav1.VSphereVMList{}, func(vm *infrav1.VSphereVM) bool {
		if vm.Spec.IdentityRef.Name == "" {
			return heirs.Has(sibling(vm, vm.Labels[clusterv1.ClusterNameLabel]))
		}
		return changed.includes(vm.Spec.IdentityRef)
	}, inNamespace(changed.namespace)...)
}
