package webhooks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/cluster-api/util/topology"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/naming"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
)

// Two names that Cluster API could give to the Machines of one deployment.
const (
	sampleMachine      = "cluster-md-0-7d9f8-x7k2p"
	otherSampleMachine = "cluster-md-0-7d9f8-b4n6q"
)

func checkMachine(path *field.Path, spec infrav1.VSphereMachineSpec) error {
	if _, err := naming.VM(sampleMachine, spec); err != nil {
		return invalid(path.Child("naming", "template"), err.Error())
	}
	return checkCloneSpec(path, spec.VirtualMachineCloneSpec)
}

func namingWarnings(spec infrav1.VSphereMachineSpec) []string {
	first, err := naming.VM(sampleMachine, spec)
	if second, _ := naming.VM(otherSampleMachine, spec); err != nil || first != second {
		return nil
	}
	return []string{fmt.Sprintf("%s gives the Machines %s and %s the same name, %s, so only one of them would get a VM",
		templatePath.Child("naming", "template"), sampleMachine, otherSampleMachine, first)}
}

func checkCloneSpec(path *field.Path, spec infrav1.VirtualMachineCloneSpec) error {
	return cmp.Or(checkTemplateName(path, spec), checkNetwork(path, spec), checkResources(path, spec), checkVMXKeys(path, spec))
}

// checkTemplateName saves a wait. The manager knows a replica by its marker, however it is named.
func checkTemplateName(path *field.Path, spec infrav1.VirtualMachineCloneSpec) error {
	if record.IsReplicaName(strings.TrimSpace(spec.Template[strings.LastIndex(spec.Template, "/")+1:])) {
		return invalid(path.Child("template"), "names a replica that the manager keeps for fastClone: name the template that it was copied from")
	}
	return nil
}

// checkVMXKeys keeps a spec from forging the keys that say whose a VM is. vCenter ignores their case.
func checkVMXKeys(path *field.Path, spec infrav1.VirtualMachineCloneSpec) error {
	for _, key := range slices.Sorted(maps.Keys(spec.CustomVMXKeys)) {
		if strings.HasPrefix(strings.ToLower(strings.TrimSpace(key)), record.KeyPrefix) {
			return field.Forbidden(path.Child("customVMXKeys").Key(key), "keys that begin with vesper. are the manager's")
		}
	}
	return nil
}

func checkWindowsName(vm *infrav1.VSphereVM) error {
	if vm.Spec.OS.IsWindows() && len(vm.Name) > naming.MaxWindowsName {
		return field.Invalid(field.NewPath("metadata", "name"), vm.Name, fmt.Sprintf("a Windows VM's name has at most %d characters", naming.MaxWindowsName))
	}
	return nil
}

const (
	replaceMachine  = "cannot change: replace the machine"
	replaceTemplate = "cannot change: make a new template, and point its users at that"
)

func updateMachine(_ context.Context, before, after *infrav1.VSphereMachine) (admission.Warnings, error) {
	if before.Spec.Naming != after.Spec.Naming {
		return nil, field.Forbidden(specPath.Child("naming"), replaceMachine)
	}
	booted := before.Spec.ProviderID != "" || before.Status.PowerState != ""
	return checkCloneSpecUpdate(before.Spec.VirtualMachineCloneSpec, after.Spec.VirtualMachineCloneSpec, booted)
}

func updateVM(_ context.Context, before, after *infrav1.VSphereVM) (admission.Warnings, error) {
	was, is := before.Spec, after.Spec
	switch {
	case was.BiosUUID != "" && was.BiosUUID != is.BiosUUID:
		return nil, field.Forbidden(specPath.Child("biosUUID"), "cannot change once it is set")
	case was.ComputeCluster != is.ComputeCluster:
		return nil, field.Forbidden(specPath.Child("computeCluster"), replaceMachine)
	case was.Hosts != is.Hosts:
		return nil, field.Forbidden(specPath.Child("hosts"), replaceMachine)
	case was.OS == "":
		if err := checkWindowsName(after); err != nil {
			return nil, err
		}
		was.OS = is.OS
	}
	was.Thumbprint = is.Thumbprint
	return checkCloneSpecUpdate(was.VirtualMachineCloneSpec, is.VirtualMachineCloneSpec, was.BiosUUID != "")
}

func updateMachineTemplate(ctx context.Context, before, after *infrav1.VSphereMachineTemplate) (admission.Warnings, error) {
	return nil, checkTemplateUpdate(ctx, after, withDefaults(before.Spec.Template.Spec), withDefaults(after.Spec.Template.Spec))
}

// withDefaults spells out what comes and goes with the API version, and is no change: any write through
// v1beta1 adds powerOffMode, and clients with CAPV's types for it drop what is false.
func withDefaults(spec infrav1.VSphereMachineSpec) infrav1.VSphereMachineSpec {
	spec = *spec.DeepCopy()
	spec.PowerOffMode = cmp.Or(spec.PowerOffMode, infrav1.VirtualMachinePowerOpModeHard)
	defaultToFalse(&spec.FastClone)
	for i := range spec.Network.Devices {
		device := &spec.Network.Devices[i]
		defaultToFalse(&device.DHCP4, &device.DHCP6, &device.SkipIPAllocation)
	}
	return spec
}

func defaultToFalse(flags ...**bool) {
	for _, flag := range flags {
		*flag = cmp.Or(*flag, new(false))
	}
}

// checkTemplateUpdate lets the topology controller's dry runs through, since that is how it finds out whether to make a new template.
func checkTemplateUpdate[Spec any](ctx context.Context, template client.Object, before, after Spec) error {
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return err
	}
	if topology.IsDryRunRequest(request, template) && !equality.Semantic.DeepEqual(before, after) {
		return Check(template)
	}
	return forbidChange(templatePath, before, after, replaceTemplate)
}

func checkCloneSpecUpdate(before, after infrav1.VirtualMachineCloneSpec, booted bool) (warnings admission.Warnings, _ error) {
	if !equality.Semantic.DeepEqual(before.Network.Devices, after.Network.Devices) {
		if err := unlessStored(checkNetwork(specPath, before), checkNetwork(specPath, after)); err != nil {
			return nil, err
		}
		if booted {
			warnings = admission.Warnings{"spec.network.devices: a VM that has booted keeps its network settings; replace the machine to apply this"}
		}
		before.Network.Devices = after.Network.Devices
	}
	return warnings, forbidChange(specPath, before, after, replaceMachine)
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
