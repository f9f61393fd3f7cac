package controllers

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/credentials"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

const (
	// answerGrace is how long a wait for vCenter's first answer goes unreported, so that a restart writes nothing.
	answerGrace = 10 * time.Second
	// credentialsRetry is for what no watch sees: the credentials file, and a Secret that does not exist yet.
	credentialsRetry = 5 * time.Second
)

// access is how an object reaches its vCenter.
type access struct {
	server     infrav1.Server
	thumbprint infrav1.Thumbprint
	caBundle   infrav1.CABundle
	identity   infrav1.VSphereIdentityReference
}

func clusterAccess(c *infrav1.VSphereCluster) access {
	return access{server: c.Spec.Server, thumbprint: c.Spec.Thumbprint, caBundle: c.Spec.CABundle, identity: c.Spec.IdentityRef}
}

// connect points an object's lease at its vCenter, and sets its VCenterAvailable condition.
func connect(ctx *context.ControllerContext, object loop.Object, lease *vsphere.Lease, to access) *outcome.Outcome {
	var o *outcome.Outcome
	if account, err := readAccount(ctx, object, to.identity); err != nil {
		lease.Release()
		o = outcome.Fail(infrav1.VCenterUnreachableReason, err).WithRetry(credentialsRetry)
	} else {
		o = vCenterOutcome(lease.Connect(vsphere.Target{
			Server: string(to.server), Thumbprint: string(to.thumbprint), CABundle: string(to.caBundle),
			Username: account.Username, Password: account.Password,
		}))
		if o != nil && o.Failed && to.identity.Name == "" {
			o = o.WithRetry(credentialsRetry)
		}
	}
	outcome.Set(object, infrav1.VCenterAvailableCondition, infrav1.VCenterAvailableReason, o)
	return o
}

// vCenterOutcome describes an error that says nothing of any VM. It returns nil for nil and for other errors.
func vCenterOutcome(err error) *outcome.Outcome {
	if errors.Is(err, vsphere.ErrPending) {
		return outcome.Wait(infrav1.WaitingForVCenterReason, "%v", vsphere.ErrPending).
			WithStatus(metav1.ConditionUnknown).WithGrace(answerGrace).WithRetry(answerGrace)
	}
	if _, down := errors.AsType[*vsphere.UnavailableError](err); down {
		return outcome.Fail(infrav1.VCenterUnreachableReason, err)
	}
	return nil
}

// readAccount reads the file each time, so that a new password needs no restart.
func readAccount(ctx *context.ControllerContext, user client.Object, identity infrav1.VSphereIdentityReference) (credentials.Account, error) {
	if identity.Name == "" {
		account, err := credentials.FromFile(ctx.CredentialsFile)
		if err != nil {
			return account, fmt.Errorf("identityRef is not set, and %w", err)
		}
		return account, nil
	}
	secret := &corev1.Secret{}
	if err := loop.Get(ctx, ctx.Client, ctx.APIReader, sibling(user, identity.Name), secret); err != nil {
		return credentials.Account{}, fmt.Errorf("reading the Secret that identityRef names: %w", err)
	}
	// On a conflict, someone else is protecting it, or its change brings another pass.
	if err := protectSecret(ctx, secret); err != nil && !apierrors.IsConflict(err) {
		return credentials.Account{}, fmt.Errorf("protecting Secret %s from deletion: %w", secret.Name, err)
	}
	return credentials.FromSecret(secret)
}
