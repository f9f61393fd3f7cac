package webhooks

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// allowedPlanes adds the operator's rules to those for a control plane.
func allowedPlanes(allowed hosted.Allowed, first validator[*infrav1.VSphereHostedControlPlane]) validator[*infrav1.VSphereHostedControlPlane] {
	return thenAllowed(first, func(plane *infrav1.VSphereHostedControlPlane) []hosted.Refusal {
		return refusalsOf(allowed, specPath, plane.Spec.HostedSettings, plane.Spec.Version)
	})
}

func allowedTemplates(allowed hosted.Allowed) validator[*infrav1.VSphereHostedControlPlaneTemplate] {
	return thenAllowed(checked, func(template *infrav1.VSphereHostedControlPlaneTemplate) []hosted.Refusal {
		return refusalsOf(allowed, templatePath, template.Spec.Template.Spec, "")
	})
}

func refusalsOf(allowed hosted.Allowed, path *field.Path, s infrav1.HostedSettings, version string) []hosted.Refusal {
	return slices.Concat(allowed.Refusals(path, s, version), allowed.RefusedAnnotations(path, s), refusedPorts(path, s))
}

// thenAllowed refuses only what an update adds, so that a stored object can be edited, and mended one fault at a time.
func thenAllowed[T kind](first validator[T], refusals func(T) []hosted.Refusal) validator[T] {
	return func(ctx context.Context, before, after T) (admission.Warnings, error) {
		warnings, err := first(ctx, before, after)
		if err != nil {
			return warnings, err
		}
		var none T
		var stored []hosted.Refusal
		if before != none {
			stored = refusals(before)
		}
		for _, refusal := range refusals(after) {
			if !slices.ContainsFunc(stored, func(old hosted.Refusal) bool { return old.Field.Detail == refusal.Field.Detail }) {
				return warnings, refusal.Field
			}
			warnings = append(warnings, refusal.Field.Error())
		}
		return warnings, nil
	}
}

func refusedPorts(path *field.Path, s infrav1.HostedSettings) []hosted.Refusal {
	endpoint := s.ControlPlaneEndpoint.Port
	if s.Service.Type != corev1.ServiceTypeNodePort {
		endpoint = cmp.Or(endpoint, infrav1.DefaultAPIServerPort)
	}
	if endpoint == 0 || s.Service.TunnelPort != endpoint {
		return nil
	}
	return []hosted.Refusal{{Field: field.Invalid(path.Child("service", "tunnelPort"), endpoint, "must differ from the endpoint's port")}}
}
