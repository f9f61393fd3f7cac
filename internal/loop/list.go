package loop

import (
	stdcontext "context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// Names lists the first few objects, for a message.
func Names[T client.Object](objects []T) string {
	const most = 10
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = klog.KObj(object).String()
	}
	slices.Sort(names)
	return lists.Abbreviate(names, most)
}

// SortByName sorts objects in place, and returns them.
func SortByName[T client.Object](objects []T) []T {
	slices.SortFunc(objects, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

// KeyInNamespace is the key of another object in the same namespace.
func KeyInNamespace(object client.Object, name string) client.ObjectKey {
	return client.ObjectKey{Namespace: object.GetNamespace(), Name: name}
}

// InCluster selects the objects of one cluster, for reading only.
func InCluster(namespace, clusterName string) []client.ListOption {
	return append(InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: clusterName})
}

// ByClusterName is the manager's index of VSphereClusters by ClusterName.
const ByClusterName = "vesper.clusterName"

// OfCluster selects the VSphereClusters of one Cluster, for reading only. Each event of each machine looks for them.
func OfCluster(namespace, clusterName string) []client.ListOption {
	return ByIndex(namespace, ByClusterName, clusterName)
}

// InNamespace selects the objects of one namespace, for reading only.
func InNamespace(namespace string) []client.ListOption {
	return []client.ListOption{client.InNamespace(namespace), client.UnsafeDisableDeepCopy}
}

// ByIndex selects by an index, for reading only.
func ByIndex(namespace, index, key string) []client.ListOption {
	return append(InNamespace(namespace), client.MatchingFields{index: key})
}

// ListForEvent returns the objects that the options select, and that keep accepts unless it is nil. It is for event handlers, which cannot fail.
func ListForEvent[T client.Object](ctx stdcontext.Context, reader client.Reader, list client.ObjectList, keep func(T) bool, options ...client.ListOption) []T {
	objects, err := List(ctx, reader, list, keep, options...)
	LogMissedEvent(ctx, err)
	return objects
}

// LogMissedEvent takes the error, if any, of a list that an event handler needs.
func LogMissedEvent(ctx stdcontext.Context, err error) {
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the objects that an event concerns; they wait for the next resync")
	}
}

// List returns the objects that the options select, and that keep accepts unless it is nil.
func List[T client.Object](ctx stdcontext.Context, reader client.Reader, list client.ObjectList, keep func(T) bool, options ...client.ListOption) (objects []T, _ error) {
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

// Index makes the cache index a kind, for ByIndex.
func Index[T client.Object](ctx *context.ControllerManagerContext, kind T, index string, keys func(T) []string) error {
	return ctx.Cache.IndexField(ctx, kind, index, func(object client.Object) []string {
		typed, _ := object.(T)
		return keys(typed)
	})
}

// Confirm runs a check on the cache and, if it passes there, on the API server.
// It is for proving that no object of some sort remains, which the cache cannot.
func Confirm(cached, live client.Reader, check func(client.Reader) error) error {
	if err := check(cached); err != nil {
		return err
	}
	return check(live)
}
