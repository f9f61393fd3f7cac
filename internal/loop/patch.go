package loop

import (
	stdcontext "context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// Patch writes what change does to an object, under an optimistic lock. It sends nothing if nothing changes.
func Patch(ctx stdcontext.Context, api client.Client, object client.Object, change func()) error {
	if patch := lockedPatch(object, change); patch != nil {
		return api.Patch(ctx, object, patch)
	}
	return nil
}

// PatchStatus is Patch for the status.
func PatchStatus(ctx stdcontext.Context, api client.Client, object client.Object, change func()) error {
	if patch := lockedPatch(object, change); patch != nil {
		return api.Status().Patch(ctx, object, patch)
	}
	return nil
}

func lockedPatch(object client.Object, change func()) client.Patch {
	before := clone(object)
	change()
	if reflect.DeepEqual(before, object) || equality.Semantic.DeepEqual(before, object) { // The first is several times as fast.
		return nil
	}
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}

// Update is Patch with the manager's client, for an object that needs no change once it is gone.
func Update(ctx *context.ControllerContext, object client.Object, change func()) error {
	return client.IgnoreNotFound(Patch(ctx, ctx.Client, object, change))
}

// DeleteHeld deletes an object that our finalizer has been holding.
func DeleteHeld(ctx *context.ControllerContext, object client.Object, finalizer string) error {
	if object.GetDeletionTimestamp().IsZero() {
		// Deleting comes first, so that a crash in between leaves the object held and not free for all.
		if err := ctx.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}); err != nil {
			return client.IgnoreNotFound(err)
		}
		if err := ctx.APIReader.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return Update(ctx, object, func() { controllerutil.RemoveFinalizer(object, finalizer) })
}

// CopyLabels makes some labels of an object what they are in the first source that has them.
func CopyLabels(to client.Object, keys []string, sources ...map[string]string) {
	all := maps.Clone(to.GetLabels())
	if all == nil {
		all = map[string]string{}
	}
	for _, key := range keys {
		delete(all, key)
		for _, labels := range slices.Backward(sources) {
			if value, ok := labels[key]; ok {
				all[key] = value
			}
		}
	}
	to.SetLabels(all)
}
