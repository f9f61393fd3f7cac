package management

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/credentials"
)

// ErrManagersAccount means that an object has no identityRef, and the environment no account to stand in.
var ErrManagersAccount = errors.New("it uses the manager's credentials file")

// Accounts finds vCenter accounts where the manager does.
type Accounts struct {
	Client client.Reader
	// ManagerNamespace has the Secrets of VSphereClusterIdentities.
	ManagerNamespace string
}

// Of returns the account that an object in a namespace names. The environment stands in for the manager's credentials file.
func (a Accounts) Of(ctx context.Context, namespace string, ref infrav1.VSphereIdentityReference) (account credentials.Account, err error) {
	key := client.ObjectKey{Namespace: namespace, Name: ref.Name}
	switch {
	case ref.Name == "":
		if account, err = credentials.FromEnvironment(); err != nil {
			err = fmt.Errorf("%w, and %w", ErrManagersAccount, err)
		}
		return account, err
	case ref.Kind == infrav1.VSphereClusterIdentityKind:
		if key, err = a.identitySecret(ctx, ref.Name, namespace); err != nil {
			return account, err
		}
	}
	secret := &corev1.Secret{}
	if err := a.Client.Get(ctx, key, secret); err != nil {
		return account, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	return credentials.FromSecret(secret)
}

// identitySecret enforces allowedNamespaces, or a cluster in any namespace could have the password sent to a server of its choice.
func (a Accounts) identitySecret(ctx context.Context, name, namespaceName string) (key client.ObjectKey, _ error) {
	identity, namespace := &infrav1.VSphereClusterIdentity{}, &corev1.Namespace{}
	if err := a.Client.Get(ctx, client.ObjectKey{Name: name}, identity); err != nil {
		return key, fmt.Errorf("reading VSphereClusterIdentity %s: %w", name, err)
	}
	if err := a.Client.Get(ctx, client.ObjectKey{Name: namespaceName}, namespace); err != nil {
		return key, fmt.Errorf("reading namespace %s: %w", namespaceName, err)
	}
	return client.ObjectKey{Namespace: a.ManagerNamespace, Name: identity.Spec.SecretName}, credentials.CheckAllowed(identity, namespace)
}
