package controllers

import (
	stdcontext "context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;patch

// protectSecret labels a credentials Secret, which brings it into the cache, and holds it
// with a finalizer: kubectl delete -f would otherwise take it before the VMs are destroyed.
func protectSecret(ctx *context.ControllerContext, secret *corev1.Secret) error {
	return update(ctx, secret, func() {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, infrav1.CredentialsLabel, "true")
		if secret.DeletionTimestamp.IsZero() {
			controllerutil.AddFinalizer(secret, infrav1.SecretIdentitySetFinalizer)
		}
	})
}

// secretReconciler undoes protectSecret once nothing uses the Secret. It never deletes one.
type secretReconciler struct{ *context.ControllerContext }

func addSecretController(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	r := secretReconciler{newControllerContext(ctx, mgr, "vspherecredentials")}
	return newController(r.ControllerContext, mgr, 1).
		For(&corev1.Secret{}).
		Watches(&infrav1.VSphereCluster{}, enqueue(func(_ stdcontext.Context, c *infrav1.VSphereCluster) []reconcile.Request {
			return named(c, c.Spec.IdentityRef.Name)
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&infrav1.VSphereVM{}, enqueue(func(_ stdcontext.Context, vm *infrav1.VSphereVM) []reconcile.Request {
			return named(vm, vm.Spec.IdentityRef.Name)
		}), builder.WithPredicates(loop.Differs(func(vm *infrav1.VSphereVM) string { return vm.Spec.IdentityRef.Name }))).
		Complete(r)
}

func (r secretReconciler) Reconcile(ctx stdcontext.Context, request reconcile.Request) (reconcile.Result, error) {
	secret := &corev1.Secret{}
	if err := r.Client.Get(ctx, request.NamespacedName, secret); err != nil || secret.Labels[infrav1.CredentialsLabel] == "" {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if used, err := r.inUse(ctx, secret); used || err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, update(r.WithContext(ctx), secret, func() {
		delete(secret.Labels, infrav1.CredentialsLabel)
		controllerutil.RemoveFinalizer(secret, infrav1.SecretIdentitySetFinalizer)
	})
}

func (r secretReconciler) inUse(ctx stdcontext.Context, secret *corev1.Secret) (bool, error) {
	var clusters infrav1.VSphereClusterList
	if err := r.Client.List(ctx, &clusters, inNamespace(secret.Namespace)...); err != nil {
		return false, err
	}
	if slices.ContainsFunc(clusters.Items, func(c infrav1.VSphereCluster) bool { return c.Spec.IdentityRef.Name == secret.Name }) {
		return true, nil
	}
	var vms infrav1.VSphereVMList
	err := r.Client.List(ctx, &vms, inNamespace(secret.Namespace)...)
	return slices.ContainsFunc(vms.Items, func(vm infrav1.VSphereVM) bool { return vm.Spec.IdentityRef.Name == secret.Name }), err
}
