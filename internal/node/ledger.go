package node

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// A ledger is an annotation in which a Node lists the keys that one writer owns.
var labelLedgers = []string{
	clusterv1.LabelsFromMachineAnnotation, infrav1.OwnedLabelsAnnotation, infrav1.OwnedEgressLabelsAnnotation, infrav1.OwnedZoneLabelsAnnotation,
}

// kubeletLabels are those that the kubelet would set back.
var kubeletLabels = []string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch"}

// SetLabels makes the labels that one ledger owns the wanted ones. It returns a sentence for each that someone else's value keeps out.
func SetLabels(node *corev1.Node, ledger string, wanted Values) (conflicts []string) {
	others := sets.New(kubeletLabels...)
	for _, other := range labelLedgers {
		if other != ledger {
			others = others.Union(listed(node, other))
		}
	}
	if node.Labels == nil {
		node.Labels = Values{}
	}
	return settle(node, ledger, "label", node.Labels, wanted, others)
}

// SetTaints is SetLabels for taints. Those that stay keep their place and their time.
func SetTaints(node *corev1.Node, wanted Values) (conflicts []string) {
	values := Values{}
	for _, taint := range node.Spec.Taints {
		values[taintID(taint)] = taint.Value
	}
	conflicts = settle(node, infrav1.OwnedTaintsAnnotation, "taint", values, wanted, listed(node, clusterv1.TaintsFromMachineAnnotation))

	var taints []corev1.Taint
	for _, taint := range node.Spec.Taints {
		if value, stays := values[taintID(taint)]; stays {
			taint.Value = value
			taints = append(taints, taint)
			delete(values, taintID(taint))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(values)) {
		key, effect, _ := strings.Cut(id, ":")
		taints = append(taints, corev1.Taint{Key: key, Value: values[id], Effect: corev1.TaintEffect(effect)})
	}
	node.Spec.Taints = taints
	return conflicts
}

// settle changes current, and records the keys that are now the ledger's. It leaves the keys of others alone, even those it once owned.
func settle(node *corev1.Node, ledger, noun string, current, wanted Values, others sets.Set[string]) (conflicts []string) {
	was := listed(node, ledger).Difference(others)
	for key := range was {
		delete(current, key)
	}
	var owned []string
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		value, present := current[key]
		switch {
		case present && value != wanted[key]:
			conflicts = append(conflicts, fmt.Sprintf("%s %s stays %q, as something else set it, and not %q", noun, key, value, wanted[key]))
		case !others.Has(key):
			current[key] = wanted[key]
			owned = append(owned, key)
		case !present:
			conflicts = append(conflicts, fmt.Sprintf("%s %s is not set, since something else keeps it", noun, key))
		}
	}
	setAnnotation(node, ledger, strings.Join(owned, ","))
	return conflicts
}

func listed(node *corev1.Node, ledger string) sets.Set[string] {
	return sets.New(strings.Split(node.Annotations[ledger], ",")...).Delete("")
}

// setAnnotation removes it for an empty value.
func setAnnotation(node *corev1.Node, key, value string) {
	if delete(node.Annotations, key); value != "" {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	}
}
