package hosted

import (
	stdcontext "context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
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
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vpa"
)

func (r *reconciler) watch() error {
	slotChanged := loop.Differs(func(c *controlPlane) string { return c.Annotations[infrav1.UpdateAdmittedAnnotation] })
	clusterChanged := loop.Changed(func(before, after *clusterv1.Cluster) bool {
		return before.Generation != after.Generation || annotations.HasPaused(before) != annotations.HasPaused(after)
	})
	err := errors.Join(
		r.controller.Watch(source.Kind[client.Object](r.Cache, &controlPlane{}, &handler.EnqueueRequestForObject{}, loop.BeyondStatus[*controlPlane]())),
		r.controller.Watch(source.Kind[client.Object](r.Cache, &controlPlane{}, loop.Enqueue(r.waitingForSlot), slotChanged)),
		r.controller.Watch(source.Kind[client.Object](r.Cache, &clusterv1.Cluster{}, loop.Enqueue(r.ofCluster), clusterChanged)),
		r.controller.Watch(source.Func(r.poll)),
	)
	for _, kind := range []client.Object{
		&appsv1.StatefulSet{}, &appsv1.Deployment{}, &batchv1.CronJob{}, &batchv1.Job{}, &policyv1.PodDisruptionBudget{},
		&corev1.Pod{}, &corev1.Service{}, &corev1.Secret{}, &corev1.PersistentVolumeClaim{},
	} {
		err = errors.Join(err, r.watchLabelled(kind))
	}
	return err
}

// poll reconciles every control plane now and then, since no watch shows etcd's size or its alarms.
func (r *reconciler) poll(ctx stdcontext.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	const period = 30 * time.Second
	go wait.UntilWithContext(ctx, func(ctx stdcontext.Context) {
		for _, request := range r.requests(ctx, metav1.NamespaceAll, func(*controlPlane) bool { return true }) {
			queue.AddAfter(request, wait.Jitter(period/2, 1))
		}
	}, period)
	return nil
}

func (r *reconciler) watchLabelled(kind client.Object) error {
	return r.controller.Watch(source.Kind(r.labelled, kind, loop.Enqueue(r.ofObject)))
}

// watchAutoscalers starts the watch when the kind is first needed and found.
func (r *reconciler) watchAutoscalers() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watchesAutoscalers {
		return nil
	}
	_, err := r.live.RESTMapper().RESTMapping(vpa.Kind.GroupKind(), vpa.Kind.Version)
	if err == nil {
		err = r.watchLabelled(&vpa.VerticalPodAutoscaler{})
	}
	r.watchesAutoscalers = err == nil
	return err
}

func (r *reconciler) ofCluster(ctx stdcontext.Context, cluster *clusterv1.Cluster) []reconcile.Request {
	return r.requests(ctx, cluster.Namespace, func(c *controlPlane) bool { return loop.ClusterName(c) == cluster.Name })
}

// ofObject wakes the whole namespace for a Secret that we did not make, which several may mount.
func (r *reconciler) ofObject(ctx stdcontext.Context, object client.Object) []reconcile.Request {
	component, cluster := object.GetLabels()[hosted.ComponentLabel], object.GetLabels()[clusterv1.ClusterNameLabel]
	return r.requests(ctx, object.GetNamespace(), func(c *controlPlane) bool { return component == "" || cluster == "" || cluster == loop.ClusterName(c) })
}

func (r *reconciler) waitingForSlot(ctx stdcontext.Context, _ *controlPlane) []reconcile.Request {
	return r.requests(ctx, metav1.NamespaceAll, func(c *controlPlane) bool {
		return conditions.GetReason(c, clusterv1.RollingOutCondition) == infrav1.WaitingForUpdateSlotReason
	})
}

func (r *reconciler) requests(ctx stdcontext.Context, namespace string, concerns func(*controlPlane) bool) []reconcile.Request {
	return loop.RequestsMatching(ctx, r.Client, &infrav1.VSphereHostedControlPlaneList{}, concerns, loop.InNamespace(namespace)...)
}
