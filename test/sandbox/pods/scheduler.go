package pods

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// defaultNodes is enough for the largest etcd. Nodes are only names: all Pods run here.
const defaultNodes = 5

// SetNodes sets the number of nodes that Pods are scheduled to from now on.
func (n *Node) SetNodes(count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nodes = count
}

// schedule binds a Pod to the node with the fewest of its kind, unless its anti-affinity forbids that. It notes the node in the Pod.
func (n *Node) schedule(ctx context.Context, object *corev1.Pod, all []corev1.Pod) error {
	neighbours := make([]int, n.nodes)
	name := func(i int) string { return fmt.Sprint("sandbox-", i) }
	for i := range neighbours {
		for _, other := range all {
			if other.Namespace == object.Namespace && other.Spec.NodeName == name(i) && isAlike(object, &other) {
				neighbours[i]++
			}
		}
	}
	fewest := slices.Min(neighbours)
	if affinity := object.Spec.Affinity; fewest > 0 && affinity != nil && affinity.PodAntiAffinity != nil {
		refused := object.DeepCopy()
		refused.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: fmt.Sprintf("0/%d nodes are available: %[1]d node(s) didn't match pod anti-affinity rules.", n.nodes),
		}}
		return n.api.Status().Patch(ctx, refused, client.MergeFrom(object))
	}
	node := name(slices.Index(neighbours, fewest))
	err := n.api.SubResource("binding").Create(ctx, object, &corev1.Binding{Target: corev1.ObjectReference{Name: node}})
	object.Spec.NodeName = node
	return err
}

// isAlike goes by the Pod's anti-affinity if it has one, and otherwise by how it is to be spread.
func isAlike(object, other *corev1.Pod) bool {
	if affinity := object.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		return slices.ContainsFunc(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
			return term.TopologyKey == corev1.LabelHostname && selects(term.LabelSelector, other)
		})
	}
	return slices.ContainsFunc(object.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return selects(c.LabelSelector, other) })
}

func selects(selector *metav1.LabelSelector, object *corev1.Pod) bool {
	return selector != nil && labels.SelectorFromSet(selector.MatchLabels).Matches(labels.Set(object.Labels))
}
