package webhooks

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func checkSelector(path *field.Path, selector *metav1.LabelSelector) error {
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		return invalid(path, err.Error())
	}
	return nil
}

func checkCluster(path *field.Path, spec infrav1.VSphereClusterSpec) error {
	return checkSelector(path.Child("failureDomainSelector"), spec.FailureDomainSelector)
}

func checkIdentity(spec infrav1.VSphereClusterIdentitySpec) error {
	if spec.AllowedNamespaces == nil {
		return nil
	}
	return checkSelector(specPath.Child("allowedNamespaces", "selector"), &spec.AllowedNamespaces.Selector)
}

func updateClusterTemplate(ctx context.Context, before, after *infrav1.VSphereClusterTemplate) (admission.Warnings, error) {
	was, is := before.Spec.Template.Spec, after.Spec.Template.Spec
	defaultToFalse(&was.DisableClusterModule, &is.DisableClusterModule)
	return nil, checkTemplateUpdate(ctx, after, was, is)
}

func updateFailureDomain(_ context.Context, before, after *infrav1.VSphereFailureDomain) (admission.Warnings, error) {
	return nil, forbidChange(specPath, before.Spec, after.Spec, "cannot change: make a new VSphereFailureDomain, and point the zone at that")
}
