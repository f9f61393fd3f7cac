// Package webhooks checks what a CRD's CEL rules cannot say: "no field but these", an
// exception for dry runs, address arithmetic, and rules that span objects.
package webhooks

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// AddToManager serves the validating webhooks that config/webhook points at.
func AddToManager(mgr manager.Manager) error {
	return errors.Join(
		builder.WebhookManagedBy(mgr, &infrav1.VSphereMachine{}).WithValidator(validator[*infrav1.VSphereMachine](validateMachine)).Complete(),
		builder.WebhookManagedBy(mgr, &infrav1.VSphereMachineTemplate{}).WithValidator(validator[*infrav1.VSphereMachineTemplate](validateTemplate)).Complete(),
		builder.WebhookManagedBy(mgr, &infrav1.VSphereVM{}).WithValidator(validator[*infrav1.VSphereVM](validateVM)).Complete(),
		builder.WebhookManagedBy(mgr, &infrav1.VSphereIPPool{}).WithValidator(validator[*infrav1.VSphereIPPool](pools{mgr.GetAPIReader()}.validate)).Complete(),
	)
}

// validator checks a creation, for which before is nil, or an update.
type validator[T client.Object] func(ctx context.Context, before, after T) (admission.Warnings, error)

func (v validator[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	var none T
	return v.ValidateUpdate(ctx, none, object)
}

func (v validator[T]) ValidateUpdate(ctx context.Context, before, after T) (admission.Warnings, error) {
	warnings, err := v(ctx, before, after)
	if invalid, ok := errors.AsType[*field.Error](err); ok {
		kind := after.GetObjectKind().GroupVersionKind().GroupKind()
		return warnings, apierrors.NewInvalid(kind, after.GetName(), field.ErrorList{invalid})
	}
	return warnings, err
}

func (validator[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) { return nil, nil }
