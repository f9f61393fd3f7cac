package access

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// CheckHostedRole returns an error unless the manager has the role for hosted control planes, which is the only one that lets it list them.
func CheckHostedRole(ctx context.Context, live client.Reader, namespace string) error {
	err := live.List(ctx, &infrav1.VSphereHostedControlPlaneList{}, client.InNamespace(namespace), client.Limit(1))
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("the manager lacks the role for hosted control planes: apply the release's hosted-control-plane-role.yaml (%w)", err)
	}
	return err
}
