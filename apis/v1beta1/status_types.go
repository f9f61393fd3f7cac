package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// V1Beta2Status holds what v1beta2 has at the top of its status.
type V1Beta2Status struct {
	// conditions are those of v1beta2.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
