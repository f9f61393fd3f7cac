package hosted

import (
	"errors"
	"fmt"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// syncPolicies applies the control plane's NetworkPolicies.
func (r *reconciler) syncPolicies(ctx *objects.Context, s etcd.State) error {
	err := r.watchPolicies(ctx)
	if apierrors.IsForbidden(err) {
		return outcome.Wait(infrav1.RoleOutdatedReason,
			"the manager may not write NetworkPolicies: apply this release's hosted-control-plane-role.yaml").WithRetry(kindPoll)
	}
	if err != nil {
		return fmt.Errorf("watching NetworkPolicies: %w", err)
	}
	for _, policy := range hosted.NetworkPolicies(s.Plane, mayDialDirectly(ctx, s), r.Namespace) {
		err = errors.Join(err, ctx.Apply(policy))
	}
	return err
}

// watchPolicies starts the watch once it is allowed. clusterctl does not upgrade the role, and an older one must stop nothing else.
func (r *reconciler) watchPolicies(ctx *objects.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watchesPolicies {
		return nil
	}
	err := r.live.List(ctx, &networkingv1.NetworkPolicyList{}, client.InNamespace(r.WatchNamespace), client.Limit(1))
	if err == nil {
		err = r.watchLabelled(&networkingv1.NetworkPolicy{})
	}
	r.watchesPolicies = err == nil
	return err
}
