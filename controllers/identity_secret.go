package controllers

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// An identity owns its Secret for the sake of clusterctl move, which has no other
// way to copy a Secret and also leave it for the namespaces that stay behind.

func isIdentity(owner metav1.OwnerReference) bool {
	return owner.Kind == string(infrav1.VSphereClusterIdentityKind)
}

// ownSecret leaves alone a Secret that another tool owns.
func ownSecret(ctx *context.ControllerContext, identity *infrav1.VSphereClusterIdentity) error {
	secret := &corev1.Secret{}
	if err := loop.Get(ctx, ctx.Client, ctx.APIReader, secretOf(ctx, identity), secret); err != nil {
		return err
	}
	if isOwnedBy(secret, identity) || slices.ContainsFunc(secret.OwnerReferences, func(o metav1.OwnerReference) bool { return !isIdentity(o) }) {
		return nil
	}
	return update(ctx, secret, func() {
		secret.OwnerReferences = util.EnsureOwnerRef(secret.OwnerReferences, metav1.OwnerReference{
			APIVersion: infrav1.GroupVersion.String(), Kind: string(infrav1.VSphereClusterIdentityKind), Name: identity.Name, UID: identity.UID,
		})
	})
}

// disownSecrets keeps the garbage collector from taking any Secret with the identity, even one that it named earlier.
// It reads past the cache, which holds only the Secrets that are in use.
func disownSecrets(ctx *context.ControllerContext, identity *infrav1.VSphereClusterIdentity) error {
	owned, err := matching(ctx, ctx.APIReader, &corev1.SecretList{},
		func(s *corev1.Secret) bool { return isOwnedBy(s, identity) }, client.InNamespace(ctx.Namespace))
	for _, secret := range owned {
		if err := update(ctx, secret, func() {
			secret.OwnerReferences = slices.DeleteFunc(secret.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == identity.UID })
		}); err != nil {
			return fmt.Errorf("letting go of Secret %s: %w", secret.Name, err)
		}
	}
	return err
}
