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

// Pass is one reconcile of one object. Whatever it changes in Object is written when it ends.
type Pass[T Object] struct {
	context.Context //nolint:containedctx // A pass is the reconcile's context.

	Object T
	// Cluster is nil if the object names none, or that one is gone.
	Cluster *clusterv1.Cluster

	client  client.Client
	stored  T // as the API server has it
	history *history
}

// notePause sets the Paused condition, and reports whether it is true.
func (p *Pass[T]) notePause() bool {
	condition := metav1.Condition{Type: clusterv1.PausedCondition, Status: metav1.ConditionTrue, Reason: clusterv1.PausedReason}
	switch {
	case p.Cluster != nil && (ptr.Deref(p.Cluster.Spec.Paused, false) || annotations.HasPaused(p.Cluster)):
		condition.Message = "Cluster " + p.Cluster.Name + " is paused"
	case annotations.HasPaused(p.Object):
		condition.Message = "the object has the annotation " + clusterv1.PausedAnnotation
	default:
		condition.Status, condition.Reason = metav1.ConditionFalse, clusterv1.NotPausedReason
	}
	conditions.Set(p.Object, condition)
	return condition.Status == metav1.ConditionTrue
}

// Save writes the changes to metadata and spec now. It fails with a conflict if anyone else has written since.
func (p *Pass[T]) Save() error {
	patch, err := p.patch("ObjectMeta", "Spec")
	if patch == nil {
		return err
	}
	written := clone(p.stored)
	// What a pass has done in vCenter must reach the record even if the manager is stopping.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p), saveTimeout)
	defer cancel()
	if err := p.client.Patch(ctx, written, patch); err != nil {
		return fmt.Errorf("saving %s: %w", p.Object.GetName(), err)
	}
	// The conditions of this pass already account for our own change of spec.
	all := p.Object.GetConditions()
	for i := range all {
		if all[i].ObservedGeneration == p.Object.GetGeneration() {
			all[i].ObservedGeneration = written.GetGeneration()
		}
	}
	p.Object.SetGeneration(written.GetGeneration())
	p.Object.SetResourceVersion(written.GetResourceVersion())
	p.Object.SetManagedFields(written.GetManagedFields())
	p.stored, p.history.written = written, written.GetResourceVersion()
	return nil
}

// saveStatus must be the pass's last write.
func (p *Pass[T]) saveStatus() error {
	deriveDeprecatedStatus(p.Object)
	patch, err := p.patch("Status")
	if patch == nil {
		return err
	}
	if err := p.client.Status().Patch(p, p.stored, patch); err != nil {
		return fmt.Errorf("saving the status of %s: %w", p.Object.GetName(), err)
	}
	p.history.written = p.stored.GetResourceVersion()
	return nil
}

// patch returns a merge patch of some of the object's fields under an optimistic lock, or nil if none has changed.
// Only those that differ are encoded, since encoding is most of what a pass costs.
func (p *Pass[T]) patch(fields ...string) (client.Patch, error) {
	stored, wanted := reflect.ValueOf(p.stored).Elem(), reflect.ValueOf(p.Object).Elem()
	fields = slices.DeleteFunc(fields, func(name string) bool {
		return reflect.DeepEqual(stored.FieldByName(name).Addr().Interface(), wanted.FieldByName(name).Addr().Interface())
	})
	if len(fields) == 0 {
		return nil, nil
	}
	version := p.stored.GetResourceVersion()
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

func clone[T Object](object T) T {
	return object.DeepCopyObject().(T) //nolint:forcetypeassert // A deep copy has its original's type.
}
