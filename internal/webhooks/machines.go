package webhooks

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/cluster-api/util/topology"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
)

var specPath = field.NewPath("spec")

func validateMachine(_ context.Context, before, after *infrav1.VSphereMachine) (admission.Warnings, error) {
	if before == nil {
		return nil, checkNetwork(specPath, after.Spec.Network)
	}
	booted := before.Spec.ProviderID != "" || before.Status.PowerState != ""
	return checkCloneSpecUpdate(before.Spec.VirtualMachineCloneSpec, after.Spec.VirtualMachineCloneSpec, booted)
}

func validateVM(_ context.Context, before, after *infrav1.VSphereVM) (admission.Warnings, error) {
	if before == nil {
		return nil, checkNetwork(specPath, after.Spec.Network)
	}
	if before.Spec.BiosUUID != "" && before.Spec.BiosUUID != after.Spec.BiosUUID {
		return nil, field.Forbidden(specPath.Child("biosUUID"), "cannot change once it is set")
	}
	was := before.Spec.VirtualMachineCloneSpec
	was.Thumbprint = after.Spec.Thumbprint
	return checkCloneSpecUpdate(was, after.Spec.VirtualMachineCloneSpec, before.Spec.BiosUUID != "")
}

// validateTemplate lets the topology controller's dry runs through, since that is how it finds out whether to make a new template.
func validateTemplate(ctx context.Context, before, after *infrav1.VSphereMachineTemplate) (admission.Warnings, error) {
	path := specPath.Child("template", "spec")
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return nil, err
	}
	if before == nil || topology.IsDryRunRequest(request, after) {
		return nil, checkNetwork(path, after.Spec.Template.Spec.Network)
	}
	return nil, forbidChange(path, before.Spec.Template.Spec, after.Spec.Template.Spec, "cannot change: make a new template, and point its users at that")
}

func checkCloneSpecUpdate(before, after infrav1.VirtualMachineCloneSpec, booted bool) (warnings admission.Warnings, _ error) {
	if !equality.Semantic.DeepEqual(before.Network.Devices, after.Network.Devices) {
		if err := checkNetwork(specPath, after.Network); err != nil {
			return nil, err
		}
		if booted {
			warnings = admission.Warnings{"spec.network.devices: a VM that has booted keeps its network settings; replace the machine to apply this"}
		}
		before.Network.Devices = after.Network.Devices
	}
	return warnings, forbidChange(specPath, before, after, "cannot change: replace the machine")
}

// checkNetwork renders the network as the VM controller will, which finds what spans fields.
func checkNetwork(spec *field.Path, network infrav1.NetworkSpec) error {
	_, err := guest.NICs(network, nil)
	if invalid, ok := errors.AsType[*field.Error](err); ok {
		invalid.Field = spec.String() + strings.TrimPrefix(invalid.Field, specPath.String())
	}
	return err
}

// forbidChange names the first field in which two specs differ.
func forbidChange[T any](path *field.Path, before, after T, why string) error {
	was, is := reflect.ValueOf(before), reflect.ValueOf(after)
	for _, f := range reflect.VisibleFields(was.Type()) {
		if !f.Anonymous && !equality.Semantic.DeepEqual(was.FieldByIndex(f.Index).Interface(), is.FieldByIndex(f.Index).Interface()) {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			return field.Forbidden(path.Child(name), why)
		}
	}
	return nil
}
