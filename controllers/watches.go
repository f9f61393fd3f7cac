package controllers

import (
	stdcontext "context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// enqueue turns the events of one kind into passes over other objects.
func enqueue[T client.Object](keys func(stdcontext.Context, T) []reconcile.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx stdcontext.Context, object client.Object) []reconcile.Request {
		typed, _ := object.(T)
		return keys(ctx, typed)
	})
}

// named is a pass over the object of that name beside object, or none for an empty name.
func named(object client.Object, name string) []reconcile.Request {
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: sibling(object, name)}}
}

// listed is a pass over each object that cached returns.
func listed[T client.Object](ctx stdcontext.Context, reader client.Reader, list client.ObjectList, keep func(T) bool, options ...client.ListOption) []reconcile.Request {
	return passesOver(cached(ctx, reader, list, keep, options...))
}

func passesOver[T client.Object](objects []T) (requests []reconcile.Request) {
	for _, object := range objects {
		requests = append(requests, named(object, object.GetName())...)
	}
	return requests
}

// cached returns the objects that the options select, and that keep accepts unless it is nil. It is for event handlers, which cannot fail.
func cached[T client.Object](ctx stdcontext.Context, reader client.Reader, list client.ObjectList, keep func(T) bool, options ...client.ListOption) []T {
	objects, err := matching(ctx, reader, list, keep, options...)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the objects that an event concerns; they wait for the next resync")
	}
	return objects
}

// matching returns the objects that the options select, and that keep accepts unless it is nil.
func matching[T client.Object](ctx stdcontext.Context, reader client.Reader, list client.ObjectList, keep func(T) bool, options ...client.ListOption) (objects []T, _ error) {
	if err := reader.List(ctx, list, options...); err != nil {
		return nil, err
	}
	err := meta.EachListItem(list, func(item runtime.Object) error {
		if object, ok := item.(T); ok && (keep == nil || keep(object)) {
			objects = append(objects, object)
		}
		return nil
	})
	return objects, err
}

// clusterFacts is all that our controllers read of a Cluster, whose status changes with every machine.
type clusterFacts struct {
	paused, infrastructureProvisioned, controlPlaneInitialized bool
	endpoint                                                   string
	infrastructure, controlPlane                               clusterv1.ContractVersionedObjectReference
}

func factsOf(cluster *clusterv1.Cluster) clusterFacts {
	return clusterFacts{
		paused:                    ptr.Deref(cluster.Spec.Paused, false) || annotations.HasPaused(cluster),
		infrastructureProvisioned: ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false),
		controlPlaneInitialized:   conditions.IsTrue(cluster, clusterv1.ClusterControlPlaneInitializedCondition),
		endpoint:                  cluster.Spec.ControlPlaneEndpoint.Host,
		infrastructure:            cluster.Spec.InfrastructureRef,
		controlPlane:              cluster.Spec.ControlPlaneRef,
	}
}

var clusterChanged = builder.WithPredicates(loop.Differs(factsOf))

// onlyDeletions passes deletions.
var onlyDeletions = builder.WithPredicates(predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(event.UpdateEvent) bool { return false },
})

// vsphereClusterFor is a pass over the VSphereCluster of the Cluster with that name beside object.
func vsphereClusterFor(ctx stdcontext.Context, reader client.Reader, object client.Object, clusterName string) []reconcile.Request {
	return listed(ctx, reader, &infrav1.VSphereClusterList{},
		func(c *infrav1.VSphereCluster) bool { return clusterName != "" && clusterNameOf(c) == clusterName },
		inNamespace(object.GetNamespace())...)
}

// enqueueOwner wakes an object's owner of one of our kinds.
func enqueueOwner(kind string) handler.EventHandler {
	return enqueue(func(_ stdcontext.Context, object client.Object) []reconcile.Request {
		return named(object, ownerName(object, infrav1.GroupVersion.Group, kind))
	})
}

// indexByOwner indexes a kind by the name of its owner of one of our kinds.
func indexByOwner(ctx *context.ControllerManagerContext, kind client.Object, index, ownerKind string) error {
	return ctx.Cache.IndexField(ctx, kind, index, func(object client.Object) []string {
		return []string{ownerName(object, infrav1.GroupVersion.Group, ownerKind)}
	})
}
