package addons

import (
	"cmp"
	stdcontext "context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/workload"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

const (
	// pollInterval is how soon an edit in the workload cluster is seen. Nothing is watched there, so no cluster costs a cache.
	pollInterval = time.Minute
	// retryInterval is for a workload cluster that does not answer, pods that restart, and a certificate that is being replaced.
	retryInterval = 10 * time.Second
	syncTimeout   = 30 * time.Second
)

type reconciler struct {
	*context.ControllerContext

	// open connects to a Cluster's API server.
	open   func(*context.ControllerContext, client.ObjectKey) (_ client.Client, disconnect func(), _ error)
	waker  loop.Waker
	checks loop.PerObject[checks]
}

// Reconcile takes a VSphereCluster. It does not use the loop, since its condition has no part in Ready.
func (r *reconciler) Reconcile(parent stdcontext.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx := r.WithContext(parent)
	infra, err := loop.Find(ctx, request.NamespacedName, &infrav1.VSphereCluster{})
	if err != nil {
		return reconcile.Result{}, err
	}
	owner, err := activeOwner(ctx, infra)
	if err != nil {
		return reconcile.Result{}, err
	}
	if owner == nil || !hasAddons(infra) {
		r.checks.Of(request.NamespacedName).keepOnly(nil)
		r.checks.Drop(request.NamespacedName)
	}
	switch {
	case owner == nil:
		return reconcile.Result{}, nil
	case !hasAddons(infra):
		return reconcile.Result{}, loop.PatchStatus(ctx, ctx.Client, infra, func() { conditions.Delete(infra, infrav1.AddonsConfiguredCondition) })
	}
	limited, cancel := stdcontext.WithTimeout(ctx, syncTimeout)
	defer cancel()
	return report(ctx, infra, r.sync(ctx.WithContext(limited), owner, infra))
}

// activeOwner returns nil unless the VSphereCluster is a Cluster's, and neither is paused or leaving.
func activeOwner(ctx *context.ControllerContext, infra *infrav1.VSphereCluster) (*clusterv1.Cluster, error) {
	if infra == nil || !loop.Serves(ctx.WatchFilter, infra) || isLeaving(infra) || loop.ClusterName(infra) == "" {
		return nil, nil
	}
	owner, err := loop.Find(ctx, loop.KeyInNamespace(infra, loop.ClusterName(infra)), &clusterv1.Cluster{})
	if owner == nil || err != nil || isLeaving(owner) || annotations.IsPaused(owner, infra) || annotations.HasPaused(owner) {
		return nil, err
	}
	if ref := owner.Spec.InfrastructureRef; ref.Kind != infrav1.VSphereClusterKind || ref.Name != infra.Name {
		return nil, nil
	}
	return owner, nil
}

func isLeaving(object metav1.Object) bool {
	_, moving := object.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]
	return moving || !object.GetDeletionTimestamp().IsZero()
}

func hasAddons(infra *infrav1.VSphereCluster) bool { return infra.Spec.Addons.SecretName != "" }

func isProvisioned(infra *infrav1.VSphereCluster) bool {
	return ptr.Deref(infra.Status.Initialization.Provisioned, false)
}

// sync returns nil if the workload cluster has the current settings, and there is nothing more to say.
func (r *reconciler) sync(ctx *context.ControllerContext, owner *clusterv1.Cluster, infra *infrav1.VSphereCluster) *outcome.Outcome {
	if !isProvisioned(infra) { // Its zones are not listed yet, as after a move.
		return outcome.Wait(infrav1.WaitingForAddonsReason, "waiting for the VSphereCluster to be provisioned").WithStatus(metav1.ConditionUnknown)
	}
	wanted, err := readWanted(ctx, owner, infra)
	if err != nil {
		return outcome.Of(err, infrav1.InvalidAddonSettingsReason)
	}
	key := client.ObjectKeyFromObject(infra)
	s, err := r.checks.Of(key).settle(ctx, wanted, r.waker.For(key))
	if err != nil {
		return outcome.Of(err, infrav1.InvalidAddonSettingsReason)
	}
	api, disconnect, err := r.open(ctx, client.ObjectKeyFromObject(owner))
	if err != nil {
		return notConnected(err.Error())
	}
	defer disconnect()
	result := configure(&workloadContext{ctx, api}, owner, infra, s)
	if s.followsCertificate {
		return merge(result, &outcome.Outcome{Status: metav1.ConditionTrue, After: retryInterval})
	}
	return result
}

// configure leaves an add-on that is not installed without the account. What goes wrong with one does not stop the other.
func configure(ctx *workloadContext, owner *clusterv1.Cluster, infra *infrav1.VSphereCluster, s settings) *outcome.Outcome {
	if ptr.Deref(infra.Spec.Addons.HostedCSI, false) {
		return merge(s.zonesLeftOut, outcome.Of(configureHostedCSI(ctx, owner, s), infrav1.InvalidAddonSettingsReason))
	}
	if err := stopHostedCSI(ctx, owner); err != nil {
		return outcome.Of(err, infrav1.UpdateFailedReason)
	}
	found, err := findAddons(ctx)
	if err != nil {
		ctx.Logger.V(4).Info("Cannot read the workload cluster", "cause", err)
		return notConnected(workload.Explain(err))
	}
	var ofCloudProvider, ofCSI *outcome.Outcome
	if found.cloudProvider != nil {
		ofCloudProvider = outcome.Of(configureCloudProvider(ctx, found.cloudProvider, s), infrav1.InvalidAddonSettingsReason)
	}
	if found.csiController != nil {
		ofCSI = outcome.Of(configureCSI(ctx, found.csiController, s), infrav1.InvalidAddonSettingsReason)
	}
	return merge(s.zonesLeftOut, s.serverLeftOut, ofCloudProvider, ofCSI, found.missing(infra, lookAgainIn(ctx.Clock.Now(), owner)))
}

// merge keeps the soonest retry beside a failure too, since this controller polls, and has no back-off.
func merge(outcomes ...*outcome.Outcome) *outcome.Outcome {
	merged := outcome.Merge(outcomes...)
	for _, o := range outcomes {
		if o != nil && o.After > 0 {
			merged.After = min(cmp.Or(merged.After, pollInterval), o.After)
		}
	}
	return merged
}

// lookAgainIn is short just after the control plane has come up, when a ClusterResourceSet installs the add-ons and Nodes wait for them.
func lookAgainIn(now time.Time, owner *clusterv1.Cluster) time.Duration {
	const soonest = time.Second
	if !conditions.IsTrue(owner, clusterv1.ClusterControlPlaneInitializedCondition) {
		return retryInterval
	}
	age := now.Sub(conditions.GetLastTransitionTime(owner, clusterv1.ClusterControlPlaneInitializedCondition).Time)
	return min(max(age/10, soonest), pollInterval)
}

func notConnected(cause string) *outcome.Outcome {
	return outcome.Wait(infrav1.NotConnectedReason, "waiting to reach the workload cluster's API server: %s", cause).
		WithStatus(metav1.ConditionUnknown).WithRetry(retryInterval)
}

// report writes the condition, and raises an Event for each new problem.
func report(ctx *context.ControllerContext, infra *infrav1.VSphereCluster, o *outcome.Outcome) (reconcile.Result, error) {
	o = cmp.Or(o, &outcome.Outcome{Status: metav1.ConditionTrue})
	next := reconcile.Result{RequeueAfter: cmp.Or(o.After, pollInterval)}
	before := ptr.Deref(conditions.Get(infra, infrav1.AddonsConfiguredCondition), metav1.Condition{})
	// A login or a write that is under way says nothing new, until the spec has changed.
	if o.Grace > 0 && before.ObservedGeneration == infra.Generation {
		return next, nil
	}
	err := loop.PatchStatus(ctx, ctx.Client, infra, func() {
		outcome.Set(infra, infrav1.AddonsConfiguredCondition, infrav1.AddonsConfiguredReason, o)
	})
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: outcome.ShortGrace}, nil
	}
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if o.Failed && conditions.GetMessage(infra, infrav1.AddonsConfiguredCondition) != before.Message {
		loop.Warn(ctx.Recorder, infra, o.Reason, o.Message)
	}
	return next, nil
}
