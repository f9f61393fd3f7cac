package hosted

import (
	stdcontext "context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
)

func (r *reconciler) watch() error {
	slotChanged := loop.Differs(func(c *controlPlane) string { return c.Annotations[infrav1.UpdateAdmittedAnnotation] })
	clusterChanged := loop.Changed(func(before, after *clusterv1.Cluster) bool {
		return before.Generation != after.Generation || annotations.HasPaused(before) != annotations.HasPaused(after)
	})
	failures := []error{
		r.controller.Watch(source.Kind[client.Object](r.Cache, &controlPlane{}, &handler.EnqueueRequestForObject{}, loop.BeyondStatus[*controlPlane]())),
		r.controller.Watch(source.Kind[client.Object](r.Cache, &controlPlane{}, r.enqueue(waitersForASlot), slotChanged)),
		r.controller.Watch(source.Kind[client.Object](r.Cache, &clusterv1.Cluster{}, r.enqueue(ofCluster), clusterChanged)),
	}
	for _, part := range []client.Object{
		&appsv1.StatefulSet{}, &appsv1.Deployment{}, &batchv1.CronJob{}, &batchv1.Job{}, &policyv1.PodDisruptionBudget{},
		&corev1.Pod{}, &corev1.Service{}, &corev1.Secret{}, &corev1.PersistentVolumeClaim{},
	} {
		failures = append(failures, r.watchPart(part))
	}
	return errors.Join(failures...)
}

func (r *reconciler) watchPart(part client.Object) error {
	return r.controller.Watch(source.Kind(r.own, part, r.enqueue(ofPart)))
}

// audience says in which namespace, or "" for all, an event concerns which control planes.
type audience func(changed client.Object) (namespace string, concerns func(*controlPlane) bool)

func ofCluster(cluster client.Object) (string, func(*controlPlane) bool) {
	return cluster.GetNamespace(), func(c *controlPlane) bool { return clusterNameOf(c) == cluster.GetName() }
}

// ofPart wakes the whole namespace for a Secret that we did not make, which several may mount.
func ofPart(part client.Object) (string, func(*controlPlane) bool) {
	labels := part.GetLabels()
	return part.GetNamespace(), func(c *controlPlane) bool {
		return labels[hosted.ComponentLabel] == "" || labels[clusterv1.ClusterNameLabel] == "" || labels[clusterv1.ClusterNameLabel] == clusterNameOf(c)
	}
}

func waitersForASlot(client.Object) (string, func(*controlPlane) bool) {
	return "", func(c *controlPlane) bool {
		return conditions.GetReason(c, clusterv1.RollingOutCondition) == infrav1.WaitingForUpdateSlotReason
	}
}

func (r *reconciler) enqueue(of audience) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx stdcontext.Context, changed client.Object) (requests []reconcile.Request) {
		namespace, concerns := of(changed)
		var all infrav1.VSphereHostedControlPlaneList
		if err := r.Client.List(ctx, &all, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			r.Logger.Error(err, "Cannot list the control planes that an event concerns; they wait for the next resync")
		}
		for i := range all.Items {
			if c := &all.Items[i]; concerns(c) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(c)})
			}
		}
		return requests
	})
}
