package webhooks

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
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
	return cmp.Or(checkSelector(path.Child("failureDomainSelector"), spec.FailureDomainSelector),
		checkPoolReference(path.Child("controlPlaneEndpointFromPool"), spec.ControlPlaneEndpointFromPool), checkHostedCSI(path, spec))
}

func checkHostedCSI(path *field.Path, spec infrav1.VSphereClusterSpec) error {
	if ptr.Deref(spec.Addons.HostedCSI, false) && !ptr.Deref(spec.Nodes.NoCloudProvider, false) {
		return invalid(path.Child("addons", "hostedCSI"), "needs nodes.noCloudProvider, since a cloud provider would get no account")
	}
	return nil
}

// withoutUnusedPool lets a running cluster be restored or moved with a pool that it never needed.
func withoutUnusedPool(cluster *infrav1.VSphereCluster) infrav1.VSphereClusterSpec {
	spec := cluster.Spec
	if len(cluster.Finalizers) > 0 && spec.ControlPlaneEndpoint.Host != "" {
		spec.ControlPlaneEndpointFromPool = infrav1.IPPoolReference{}
	}
	return spec
}

func updateCluster(_ context.Context, before, after *infrav1.VSphereCluster) (admission.Warnings, error) {
	return Warnings(after), unlessStored(Check(before), Check(after))
}

func checkIdentity(spec infrav1.VSphereClusterIdentitySpec) error {
	if spec.AllowedNamespaces == nil {
		return nil
	}
	return checkSelector(specPath.Child("allowedNamespaces", "selector"), &spec.AllowedNamespaces.Selector)
}

func updateClusterTemplate(ctx context.Context, before, after *infrav1.VSphereClusterTemplate) (admission.Warnings, error) {
	return nil, checkTemplateUpdate(ctx, after, withClusterDefaults(before.Spec.Template.Spec), withClusterDefaults(after.Spec.Template.Spec))
}

// withClusterDefaults is withDefaults for a cluster.
func withClusterDefaults(spec infrav1.VSphereClusterSpec) infrav1.VSphereClusterSpec {
	spec.ControlPlaneEndpoint.Port = cmp.Or(spec.ControlPlaneEndpoint.Port, infrav1.DefaultAPIServerPort)
	defaultToFalse(&spec.DisableClusterModule)
	return spec
}

const replaceDomain = "cannot change: make a new VSphereFailureDomain, and point the zone at that"

func updateFailureDomain(_ context.Context, before, after *infrav1.VSphereFailureDomain) (admission.Warnings, error) {
	return nil, CheckEdit(before, after)
}
