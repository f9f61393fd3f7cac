package loop

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"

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
	patch, err := p.patch(func(field string) bool { return field != "status" })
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
	patch, err := p.patch(func(field string) bool { return field == "status" })
	if patch == nil {
		return err
	}
	if err := p.client.Status().Patch(p, p.stored, patch); err != nil {
		return fmt.Errorf("saving the status of %s: %w", p.Object.GetName(), err)
	}
	p.history.written = p.stored.GetResourceVersion()
	return nil
}

// patch returns a merge patch of some top-level fields under an optimistic lock, or nil if none has changed.
func (p *Pass[T]) patch(wanted func(field string) bool) (client.Patch, error) {
	if reflect.DeepEqual(p.stored, p.Object) {
		return nil, nil
	}
	data, err := client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{}).Data(p.Object)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return nil, err
	}
	lock := fmt.Appendf(nil, `{"resourceVersion":%q}`, p.stored.GetResourceVersion())
	maps.DeleteFunc(fields, func(field string, value json.RawMessage) bool { return !wanted(field) || bytes.Equal(value, lock) })
	if len(fields) == 0 {
		return nil, nil
	}
	if fields["metadata"] == nil {
		fields["metadata"] = lock
	}
	if data, err = json.Marshal(fields); err != nil {
		return nil, err
	}
	return client.RawPatch(types.MergePatchType, data), nil
}

func clone[T Object](object T) T {
	return object.DeepCopyObject().(T) //nolint:forcetypeassert // A deep copy has its original's type.
}
