package controllers

import (
	"cmp"
	stdcontext "context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// access falls back on the cluster's identity for a VSphereVM that CAPV or a person made.
func (p *vmPass) access() access {
	spec := p.VSphereVM.Spec
	to := access{server: spec.Server, thumbprint: spec.Thumbprint, caBundle: spec.CABundle, identity: spec.IdentityRef}
	if p.VSphereCluster != nil {
		cluster := clusterAccess(p.VSphereCluster)
		to.server, to.identity = cmp.Or(to.server, cluster.server), cmp.Or(to.identity, cluster.identity)
		if to.thumbprint == "" && to.caBundle == "" {
			to.thumbprint, to.caBundle = cluster.thumbprint, cluster.caBundle
		}
	}
	return to
}

// watchAccounts wakes a VM when its credentials change.
func (r *vmReconciler) watchAccounts(b *builder.Builder) *builder.Builder {
	return b.Watches(&corev1.Secret{}, enqueue(r.forSecret), builder.WithPredicates(predicate.ResourceVersionChangedPredicate{}))
}

func (r *vmReconciler) forSecret(ctx stdcontext.Context, secret *corev1.Secret) []reconcile.Request {
	return listed(ctx, r.Client, &infrav1.VSphereVMList{},
		func(vm *infrav1.VSphereVM) bool { return vm.Spec.IdentityRef.Name == secret.Name }, inNamespace(secret.Namespace)...)
}
