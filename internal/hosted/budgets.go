package hosted

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vpa"
)

// Budget lets a drain take as many pods as leave etcd its quorum, or another component half of its own.
// It lets any go that is not ready, and a single replica, which would otherwise block every drain.
func Budget(p Plane, c Component, size int32) *policyv1.PodDisruptionBudget {
	spec := policyv1.PodDisruptionBudgetSpec{Selector: p.selector(c), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow)}
	if c == Etcd && size > 1 {
		// Counted from below, since pods that have yet to join are no part of the quorum.
		spec.MinAvailable = new(intstr.FromInt32(size/2 + 1))
	} else {
		spec.MaxUnavailable = new(intstr.FromInt32(max(size/2, 1)))
	}
	return &policyv1.PodDisruptionBudget{ObjectMeta: p.meta(c), Spec: spec}
}

// Autoscaler leaves limits as the user has set them.
func Autoscaler(p Plane, c Component) *vpa.VerticalPodAutoscaler {
	target := autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: p.Name(c)}
	if c == Etcd {
		target.Kind = "StatefulSet"
	}
	return &vpa.VerticalPodAutoscaler{ObjectMeta: p.meta(c), Spec: vpa.Spec{
		TargetRef:      target,
		ResourcePolicy: vpa.ResourcePolicy{ContainerPolicies: []vpa.ContainerPolicy{{ContainerName: string(c), ControlledValues: "RequestsOnly"}}},
	}}
}
