package nodes

import (
	stdcontext "context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// patch writes a change under an optimistic lock, if it changes anything. It returns the object as it now is, and leaves its argument alone.
func patch[T client.Object](ctx stdcontext.Context, api client.Client, object T, change func(T)) (T, error) {
	return patchWith(object, change, func(changed T, patch client.Patch) error { return api.Patch(ctx, changed, patch) })
}

// patchStatus is patch for the status.
func patchStatus[T client.Object](ctx stdcontext.Context, api client.Client, object T, change func(T)) (T, error) {
	return patchWith(object, change, func(changed T, patch client.Patch) error { return api.Status().Patch(ctx, changed, patch) })
}

func patchWith[T client.Object](object T, change func(T), send func(T, client.Patch) error) (T, error) {
	changed, _ := object.DeepCopyObject().(T)
	if change(changed); equality.Semantic.DeepEqual(object, changed) {
		return object, nil
	}
	if err := send(changed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})); err != nil {
		return object, err
	}
	return changed, nil
}

type nodePatch func(stdcontext.Context, client.Client, *corev1.Node, func(*corev1.Node)) (*corev1.Node, error)

// patchNode is the one way in which a Node is changed, through patch or patchStatus. The error is already noted.
func (p *pass) patchNode(m *member, n *corev1.Node, through nodePatch, change func(*corev1.Node)) (*corev1.Node, error) {
	changed, err := through(p, p.workload, n, change)
	if err != nil {
		err = fmt.Errorf("updating Node %s: %w", n.Name, err)
		m.unsettled = !p.note(err)
	}
	return changed, err
}
