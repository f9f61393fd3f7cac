// Package vpa has the fields of a VerticalPodAutoscaler that Vesper sets.
// +kubebuilder:object:generate=true
package vpa

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a VerticalPodAutoscaler's.
var Kind = schema.GroupVersionKind{Group: "autoscaling.k8s.io", Version: "v1", Kind: "VerticalPodAutoscaler"}

// AddToScheme adds the kind.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(Kind.GroupVersion(), &VerticalPodAutoscaler{}, &VerticalPodAutoscalerList{})
	metav1.AddToGroupVersion(scheme, Kind.GroupVersion())
	return nil
}

// VerticalPodAutoscaler fits a workload's requests to what it uses.
// +kubebuilder:object:root=true
type VerticalPodAutoscaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec"`
}

// Spec names the workload.
type Spec struct {
	TargetRef      autoscalingv1.CrossVersionObjectReference `json:"targetRef"`
	ResourcePolicy ResourcePolicy                            `json:"resourcePolicy"`
}

// ResourcePolicy has a policy for each container.
type ResourcePolicy struct {
	ContainerPolicies []ContainerPolicy `json:"containerPolicies"`
}

// ContainerPolicy says which values may be changed.
type ContainerPolicy struct {
	ContainerName    string `json:"containerName"`
	ControlledValues string `json:"controlledValues"`
}

// VerticalPodAutoscalerList is a list of VerticalPodAutoscalers.
// +kubebuilder:object:root=true
type VerticalPodAutoscalerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VerticalPodAutoscaler `json:"items"`
}
