package controllers

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/credentials"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

func secretRef(name string) infrav1.VSphereIdentityReference {
	return infrav1.VSphereIdentityReference{Kind: infrav1.SecretKind, Name: name}
}

func identityRef(name string) infrav1.VSphereIdentityReference {
	return infrav1.VSphereIdentityReference{Kind: infrav1.VSphereClusterIdentityKind, Name: name}
}

// readAccount returns the account that an object in a namespace names. It reads anew each time,
// so that a new password needs no restart, and a right that is withdrawn ends at once.
func readAccount(ctx *context.ControllerContext, namespace string, ref infrav1.VSphereIdentityReference) (account credentials.Account, err error) {
	switch {
	case ref.Name == "":
		if account, err = credentials.FromFile(ctx.CredentialsFile); err != nil {
			err = fmt.Errorf("identityRef is not set, and %w", err)
		}
	case ref.Kind == infrav1.VSphereClusterIdentityKind:
		account, err = borrowAccount(ctx, namespace, ref.Name)
	default:
		if account, err = readSecret(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}); err != nil {
			err = fmt.Errorf("identityRef: %w", err)
		}
	}
	return account, err
}

func borrowAccount(ctx *context.ControllerContext, namespace, identityName string) (credentials.Account, error) {
	identity := &infrav1.VSphereClusterIdentity{}
	if err := ctx.Client.Get(ctx, client.ObjectKey{Name: identityName}, identity); apierrors.IsNotFound(err) {
		return credentials.Account{}, fmt.Errorf("VSphereClusterIdentity %s: it does not exist", identityName)
	} else if err != nil {
		return credentials.Account{}, err
	}
	if err := checkAllowed(ctx, identity, namespace); err != nil {
		return credentials.Account{}, err
	}
	account, err := readSecret(ctx, secretOf(ctx, identity))
	if err != nil {
		err = fmt.Errorf("VSphereClusterIdentity %s: %w", identityName, err)
	}
	return account, err
}

func checkAllowed(ctx *context.ControllerContext, identity *infrav1.VSphereClusterIdentity, name string) error {
	namespace := &corev1.Namespace{}
	if err := loop.Get(ctx, ctx.Client, ctx.APIReader, client.ObjectKey{Name: name}, namespace); err != nil {
		return fmt.Errorf("reading the labels of namespace %s: %w", name, err)
	}
	return credentials.CheckAllowed(identity, namespace)
}

func secretOf(ctx *context.ControllerContext, identity *infrav1.VSphereClusterIdentity) client.ObjectKey {
	return client.ObjectKey{Namespace: ctx.Namespace, Name: identity.Spec.SecretName}
}

func readSecret(ctx *context.ControllerContext, key client.ObjectKey) (credentials.Account, error) {
	secret := &corev1.Secret{}
	if err := loop.Get(ctx, ctx.Client, ctx.APIReader, key, secret); err != nil {
		return credentials.Account{}, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	// On a conflict, someone else is protecting it, or its change brings another pass.
	if err := protectSecret(ctx, secret); err != nil && !apierrors.IsConflict(err) {
		return credentials.Account{}, fmt.Errorf("protecting Secret %s from deletion: %w", key, err)
	}
	return credentials.FromSecret(secret)
}
