package orphans

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/credentials"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
)

// targets lists each account on each vCenter once, since accounts may see different VMs.
func (s Search) targets(ctx context.Context, report *Report) (targets []vsphere.Target, _ error) {
	var clusters infrav1.VSphereClusterList
	if err := s.Client.List(ctx, &clusters); err != nil {
		return nil, fmt.Errorf("listing VSphereClusters: %w", err)
	}
	add := func(target vsphere.Target, origin string, account credentials.Account, err error) {
		target.Username, target.Password = account.Username, account.Password
		if err != nil {
			report.Errors = append(report.Errors, fmt.Sprintf("vCenter %s, of %s: %v", target.Server, origin, err))
		} else if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		account, err := s.accountOf(ctx, cluster)
		to := access.OfCluster(cluster)
		add(to.Target(false), "VSphereCluster "+client.ObjectKeyFromObject(cluster).String(), account, cmp.Or(to.CheckServer(s.AllowedServers), err))
	}
	for _, target := range s.Further {
		account, err := credentials.FromEnvironment()
		add(target, "--vcenter", account, err)
	}
	return targets, nil
}

func (s Search) accountOf(ctx context.Context, cluster *infrav1.VSphereCluster) (account credentials.Account, err error) {
	ref := cluster.Spec.IdentityRef
	key := client.ObjectKey{Namespace: cluster.Namespace, Name: ref.Name}
	switch {
	case ref.Name == "":
		if account, err = credentials.FromEnvironment(); err != nil {
			err = fmt.Errorf("it uses the manager's credentials file, and %w", err)
		}
		return account, err
	case ref.Kind == infrav1.VSphereClusterIdentityKind:
		if key, err = s.identitySecret(ctx, ref.Name, cluster.Namespace); err != nil {
			return account, err
		}
	}
	secret := &corev1.Secret{}
	if err := s.Client.Get(ctx, key, secret); err != nil {
		return account, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	return credentials.FromSecret(secret)
}

// identitySecret enforces allowedNamespaces, or a cluster in any namespace could have the password sent to a server of its choice.
func (s Search) identitySecret(ctx context.Context, name, namespaceName string) (key client.ObjectKey, _ error) {
	identity, namespace := &infrav1.VSphereClusterIdentity{}, &corev1.Namespace{}
	if err := s.Client.Get(ctx, client.ObjectKey{Name: name}, identity); err != nil {
		return key, fmt.Errorf("reading VSphereClusterIdentity %s: %w", name, err)
	}
	if err := s.Client.Get(ctx, client.ObjectKey{Name: namespaceName}, namespace); err != nil {
		return key, fmt.Errorf("reading namespace %s: %w", namespaceName, err)
	}
	return client.ObjectKey{Namespace: s.ManagerNamespace, Name: identity.Spec.SecretName}, credentials.CheckAllowed(identity, namespace)
}
