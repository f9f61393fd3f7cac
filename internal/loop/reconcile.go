package loop

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Reconcile is one reconcile of one object. Whatever it changes in Object is written when it ends.
type Reconcile[T Object] struct {
	context.Context //nolint:containedctx // It is the context of its requests.

	Object T
	// Cluster is nil if the object names none, or that one is gone.
	Cluster *clusterv1.Cluster

	client  client.Client
	stored  T // as the API server has it
	history *history
}

// notePause sets the Paused condition, and reports whether it is true.
func (r *Reconcile[T]) notePause() bool {
	condition := metav1.Condition{Type: clusterv1.PausedCondition, Status: metav1.ConditionTrue, Reason: clusterv1.PausedReason}
	switch {
	case r.Cluster != nil && (ptr.Deref(r.Cluster.Spec.Paused, false) || annotations.HasPaused(r.Cluster)):
		condition.Message = "Cluster " + r.Cluster.Name + " is paused"
	case annotations.HasPaused(r.Object):
		condition.Message = "the object has the annotation " + clusterv1.PausedAnnotation
	default:
		condition.Status, condition.Reason = metav1.ConditionFalse, clusterv1.NotPausedReason
	}
	conditions.Set(r.Object, condition)
	return condition.Status == metav1.ConditionTrue
}

// Save writes the changes to metadata and spec now. It fails with a conflict if anyone else has written since.
func (r *Reconcile[T]) Save() error {
	patch, err := r.patch("ObjectMeta", "Spec")
	if patch == nil {
		return err
	}
	written := clone(r.stored)
	// What a reconcile has done in vCenter must reach the record even if the manager is stopping.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r), saveTimeout)
	defer cancel()
	if err := r.client.Patch(ctx, written, patch); err != nil {
		return fmt.Errorf("saving %s: %w", r.Object.GetName(), err)
	}
	// The conditions of this reconcile already account for our own change of spec.
	all := r.Object.GetConditions()
	for i := range all {
		if all[i].ObservedGeneration == r.Object.GetGeneration() {
			all[i].ObservedGeneration = written.GetGeneration()
		}
	}
	r.Object.SetGeneration(written.GetGeneration())
	r.Object.SetResourceVersion(written.GetResourceVersion())
	r.Object.SetManagedFields(nil) // As in the cache.
	written.SetManagedFields(nil)
	r.stored = written
	r.history.noteWrite(written)
	return nil
}

// saveStatus must be the reconcile's last write.
func (r *Reconcile[T]) saveStatus() error {
	deriveDeprecatedStatus(r.Object)
	patch, err := r.patch("Status")
	if patch == nil {
		return err
	}
	if err := r.client.Status().Patch(r, r.stored, patch); err != nil {
		return fmt.Errorf("saving the status of %s: %w", r.Object.GetName(), err)
	}
	r.stored.SetManagedFields(nil)
	r.history.noteWrite(r.stored)
	return nil
}

// patch returns a merge patch of some of the object's fields under an optimistic lock, or nil if none has changed.
// Only those that differ are encoded, since encoding is most of what a reconcile costs.
func (r *Reconcile[T]) patch(fields ...string) (client.Patch, error) {
	stored, wanted := reflect.ValueOf(r.stored).Elem(), reflect.ValueOf(r.Object).Elem()
	fields = slices.DeleteFunc(fields, func(name string) bool {
		return reflect.DeepEqual(stored.FieldByName(name).Addr().Interface(), wanted.FieldByName(name).Addr().Interface())
	})
	if len(fields) == 0 {
		return nil, nil
	}
	version := r.stored.GetResourceVersion()
	part := func(whole reflect.Value) client.Object {
		partial := reflect.New(whole.Type())
		for _, name := range fields {
			partial.Elem().FieldByName(name).Set(whole.FieldByName(name))
		}
		object, _ := partial.Interface().(client.Object)
		object.SetResourceVersion(version)
		return object
	}
	data, err := client.MergeFromWithOptions(part(stored), client.MergeFromWithOptimisticLock{}).Data(part(wanted))
	if err != nil || string(data) == fmt.Sprintf(`{"metadata":{"resourceVersion":%q}}`, version) {
		return nil, err
	}
	return client.RawPatch(types.MergePatchType, data), nil
}

func clone[T client.Object](object T) T {
	return object.DeepCopyObject().(T) //nolint:forcetypeassert // A deep copy has its original's type.
}
