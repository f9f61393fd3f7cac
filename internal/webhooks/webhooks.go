// Package webhooks checks what a CRD's CEL rules cannot say: "no field but these", an
// exception for dry runs, address arithmetic, and rules that span objects.
package webhooks

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/conversion"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// AddToManager serves the webhooks that config/webhook points at, and the CRDs' conversion webhook.
// The API server converts a v1beta1 object before it is validated.
func AddToManager(mgr manager.Manager, hostedControlPlanes bool, allowed hosted.Allowed) error {
	mgr.GetWebhookServer().Register("/convert", http.HandlerFunc(conversion.Serve))
	serveAddresses[*infrav1.VSphereCluster](mgr, "/validate-addresses-vspherecluster", specPath.Child("controlPlaneEndpoint", "host"))
	serveAddresses[*infrav1.VSphereMachine](mgr, "/validate-addresses-vspheremachine", specPath.Child("network", "devices", "ipAddrs"))
	serveAddresses[*infrav1.VSphereVM](mgr, "/validate-addresses-vspherevm", specPath.Child("network", "devices", "ipAddrs"))
	authorization, err := authorizationclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	return errors.Join(
		serve(mgr, &infrav1.VSphereCluster{}, checkedThen(updateCluster)),
		serve(mgr, &infrav1.VSphereClusterIdentity{}, checked[*infrav1.VSphereClusterIdentity]),
		serve(mgr, &infrav1.VSphereClusterTemplate{}, checkedThen(updateClusterTemplate)),
		serve(mgr, &infrav1.VSphereFailureDomain{}, checkedThen(updateFailureDomain)),
		serve(mgr, &infrav1.VSphereMachine{}, checkedThen(updateMachine)),
		serve(mgr, &infrav1.VSphereMachineTemplate{}, checkedThen(updateMachineTemplate)),
		serve(mgr, &infrav1.VSphereVM{}, checkedThen(updateVM)),
		serve(mgr, &infrav1.VSphereHostedControlPlane{}, allowedPlanes(allowed, hostedPlanes{hostedControlPlanes, mgr.GetAPIReader()}.validate)),
		serve(mgr, &infrav1.VSphereHostedControlPlaneTemplate{}, allowedTemplates(allowed)),
		serve(mgr, &infrav1.VSphereIPPool{}, pools{mgr.GetAPIReader(), authorization.SubjectAccessReviews()}.validate),
		serve(mgr, &clusterv1.Cluster{}, updateAddons),
		builder.WebhookManagedBy(mgr, &infrav1.VSphereMachineTemplate{}).WithDefaulter(dryRunDefaulter{}).Complete(),
	)
}

type kind interface {
	client.Object
	comparable
}

func serve[T kind](mgr manager.Manager, object T, v validator[T]) error {
	return builder.WebhookManagedBy(mgr, object).WithValidator(v).Complete()
}

// checked holds an update to the rules for a new object.
func checked[T kind](_ context.Context, _, after T) (admission.Warnings, error) {
	return Warnings(after), Check(after)
}

// checkedThen has rules of its own for updates.
func checkedThen[T kind](update func(ctx context.Context, before, after T) (admission.Warnings, error)) validator[T] {
	return func(ctx context.Context, before, after T) (admission.Warnings, error) {
		var none T
		if before == none {
			return checked(ctx, before, after)
		}
		return update(ctx, before, after)
	}
}

// validator checks a creation, for which before is nil, or an update.
type validator[T client.Object] func(ctx context.Context, before, after T) (admission.Warnings, error)

func (v validator[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	var none T
	return v.ValidateUpdate(ctx, none, object)
}

func (v validator[T]) ValidateUpdate(ctx context.Context, before, after T) (admission.Warnings, error) {
	warnings, err := v(ctx, before, after)
	if refusal, ok := errors.AsType[*field.Error](err); ok {
		return warnings, apierrors.NewInvalid(after.GetObjectKind().GroupVersionKind().GroupKind(), after.GetName(), field.ErrorList{refusal})
	}
	return warnings, err
}

func (validator[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) { return nil, nil }
