package credentials

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// ErrNotAllowed is what every error of CheckAllowed wraps.
var ErrNotAllowed = errors.New("allowedNamespaces does not select namespace")

// CheckAllowed fails unless an identity lends its account to a namespace.
func CheckAllowed(identity *infrav1.VSphereClusterIdentity, namespace *corev1.Namespace) error {
	refusal, allowed := fmt.Errorf("VSphereClusterIdentity %s: %w %s", identity.Name, ErrNotAllowed, namespace.Name), identity.Spec.AllowedNamespaces
	if allowed == nil {
		return fmt.Errorf("%w, or any other, since it is not set", refusal)
	}
	selector, err := metav1.LabelSelectorAsSelector(&allowed.Selector)
	if err != nil {
		return fmt.Errorf("%w, since its selector is invalid: %w", refusal, err)
	}
	if !selector.Matches(labels.Set(namespace.Labels)) {
		return refusal
	}
	return nil
}
