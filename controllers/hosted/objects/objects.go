// Package objects reads and writes the objects that make up a hosted control plane.
package objects

import (
	"cmp"
	stdcontext "context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
)

// Kind is that of the control plane, which owns them.
const Kind = "VSphereHostedControlPlane"

// Context is one reconcile of a control plane, with the clients for its objects.
type Context struct {
	*loop.Reconcile[*infrav1.VSphereHostedControlPlane]

	// Cached has only the objects with infrav1.HostedLabel. Live has no cache.
	Cached, Live client.Client
	Clock        clock.PassiveClock
	Allowed      hosted.Allowed
	// Applied is kept between reconciles. Losing it only costs requests.
	Applied *Applied
}

// Applied is what was last sent for a control plane. Its zero value is ready.
type Applied struct {
	// AddonInputs are what the workload cluster's objects were made from, at AddonTime.
	AddonInputs string
	AddonTime   time.Time
	Rewrite     Rewrite
	objects     map[string]applied
}

// Rewrite is how far a pass over the workload cluster's Secrets has come.
type Rewrite struct {
	Goal, Continue string
	// Failure is the first so far.
	Failure error
}

type applied struct{ digest, resourceVersion string }

// ServerSideApply takes over every field that object sets, and reads the result into object. A resourceVersion in it is a lock.
func ServerSideApply(ctx stdcontext.Context, api client.Client, object client.Object, options ...client.PatchOption) error {
	kind, err := api.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	body, err := json.Marshal(object)
	if err == nil {
		err = api.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, body), append(options, client.FieldOwner("vesper-hosted"), client.ForceOwnership)...)
	}
	if err != nil {
		return fmt.Errorf("applying %s %s: %w", kind.Kind, object.GetName(), err)
	}
	return nil
}

// Apply writes objects that are deleted with the control plane. One that fails stops no other.
func (ctx *Context) Apply(objects ...client.Object) (err error) {
	for _, object := range objects {
		object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(ctx.Object, infrav1.GroupVersion.WithKind(Kind))})
		err = errors.Join(err, ctx.ApplyUnowned(object))
	}
	return err
}

// ApplyUnowned is Apply without the owner reference. It sends nothing while neither side has changed, and leaves in object what is stored.
func (ctx *Context) ApplyUnowned(object client.Object) error {
	present, err := ctx.Present(object)
	if err != nil {
		return err
	}
	if err := ctx.checkJob(object); err != nil {
		return cmp.Or(ctx.suspend(present), err)
	}
	lock := object.GetResourceVersion()
	object.SetResourceVersion("")
	digest, key := hosted.DigestOf(object), fmt.Sprintf("%T %s", object, object.GetName())
	if present != nil && ctx.Applied.objects[key] == (applied{digest, present.GetResourceVersion()}) {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(present).Elem())
		return nil
	}
	object.SetResourceVersion(lock)
	if err := ServerSideApply(ctx, ctx.Live, object); err != nil {
		return err
	}
	if ctx.Applied.objects == nil {
		ctx.Applied.objects = map[string]applied{}
	}
	ctx.Applied.objects[key] = applied{digest, object.GetResourceVersion()}
	return nil
}

// Present returns what is stored under a wanted object's name, or nil. Someone else's is an error, so that it is never overwritten.
func (ctx *Context) Present(wanted client.Object) (client.Object, error) {
	kind := reflect.TypeOf(wanted).Elem()
	present, _ := reflect.New(kind).Interface().(client.Object)
	if err := ctx.Get(wanted.GetName(), present); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	for _, key := range []string{clusterv1.ClusterNameLabel, hosted.ComponentLabel} {
		if present.GetLabels()[key] != wanted.GetLabels()[key] {
			return nil, fmt.Errorf("%s %s is not this control plane's, since it lacks the label %s=%s: delete it, or put the label back",
				kind.Name(), present.GetName(), key, wanted.GetLabels()[key])
		}
	}
	return present, nil
}

// Get reads an object of the control plane's namespace, from the API server if the cache lacks it.
func (ctx *Context) Get(name string, object client.Object) error {
	return loop.Get(ctx, ctx.Cached, ctx.Live, loop.KeyInNamespace(ctx.Object, name), object)
}

// Delete deletes an object with what it owns, and not a newer one of the same name.
func (ctx *Context) Delete(object client.Object) error {
	err := ctx.Live.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", object.GetName(), err)
	}
	return nil
}

// Patch changes some fields of an object that is not ours to apply, under an optimistic lock.
func (ctx *Context) Patch(object client.Object, change func()) error {
	if err := loop.Patch(ctx, ctx.Live, object, change); err != nil {
		return fmt.Errorf("updating %s: %w", object.GetName(), err)
	}
	return nil
}

// List returns those of the control plane's objects that have some labels, by component and sorted by name.
func List[T client.Object](ctx *Context, reader client.Reader, list client.ObjectList, labels client.MatchingLabels) (map[hosted.Component][]T, error) {
	all, err := loop.List[T](ctx, reader, list, nil, client.InNamespace(ctx.Object.Namespace), labels)
	grouped := map[hosted.Component][]T{}
	for _, object := range loop.SortByName(all) {
		component := hosted.Component(object.GetLabels()[hosted.ComponentLabel])
		grouped[component] = append(grouped[component], object)
	}
	return grouped, err
}

// OwnedByCluster is the owner reference of what must last as long as the Cluster, whatever becomes of its control plane.
func OwnedByCluster(cluster *clusterv1.Cluster) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Name: cluster.Name, UID: cluster.UID}
}
