package credentials

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// CheckAllowed fails unless an identity lends its account to a namespace.
func CheckAllowed(identity *infrav1.VSphereClusterIdentity, namespace *corev1.Namespace) error {
	allowed := identity.Spec.AllowedNamespaces
	if allowed == nil {
		return fmt.Errorf("VSphereClusterIdentity %s has no allowedNamespaces, so no cluster may use it", identity.Name)
	}
	selector, err := metav1.LabelSelectorAsSelector(&allowed.Selector)
	if err != nil {
		return fmt.Errorf("the allowedNamespaces of VSphereClusterIdentity %s are invalid: %w", identity.Name, err)
	}
	if !selector.Matches(labels.Set(namespace.Labels)) {
		return fmt.Errorf("the allowedNamespaces of VSphereClusterIdentity %s do not select namespace %s", identity.Name, namespace.Name)
	}
	return nil
}
