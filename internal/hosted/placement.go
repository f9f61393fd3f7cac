package hosted

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// memberAffinity keeps two members off one node, whose loss could otherwise take the quorum.
func (p Plane) memberAffinity() *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: p.selector(Etcd)}},
	}}
}

// KeepsMembersApart reports whether a StatefulSet's new pods never share a node. It is false for nil.
func KeepsMembersApart(set *appsv1.StatefulSet) bool {
	return set != nil && set.Spec.Template.Spec.Affinity != nil && set.Spec.Template.Spec.Affinity.PodAntiAffinity != nil
}

// AllowSharedNodes leaves it to the scheduler's preference to spread the members.
func AllowSharedNodes(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Affinity = nil }
