package machine

import (
	"cmp"
	stdcontext "context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vspheremachinetemplates/status,verbs=patch

// PCI vendor IDs.
const (
	vendorNVIDIA = 0x10de
	vendorAMD    = 0x1002
)

// AddTemplate adds the controller that tells the cluster autoscaler what a template's Nodes are like.
func AddTemplate(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	r := templateReconciler{ctx.ForController(mgr, "vspheremachinetemplate")}
	return loop.NewController(r.ControllerContext, mgr, ctx.Concurrency.MachineTemplate).For(&infrav1.VSphereMachineTemplate{}).Complete(reconcile.AsReconciler(ctx.Client, r))
}

type templateReconciler struct{ *context.ControllerContext }

func (r templateReconciler) Reconcile(ctx stdcontext.Context, template *infrav1.VSphereMachineTemplate) (reconcile.Result, error) {
	if !loop.Serves(r.WatchFilter, template) || annotations.HasPaused(template) {
		return reconcile.Result{}, nil
	}
	err := loop.PatchStatus(ctx, r.Client, template, func() { template.Status = describeNodes(template.Spec.Template.Spec.VirtualMachineCloneSpec) })
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, nil // The write that beat ours brings another reconcile.
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

func describeNodes(spec infrav1.VirtualMachineCloneSpec) infrav1.VSphereMachineTemplateStatus {
	status := infrav1.VSphereMachineTemplateStatus{
		Capacity: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(int64(cmp.Or(spec.NumCPUs, infrav1.DefaultNumCPUs)), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(cmp.Or(spec.MemoryMiB, infrav1.DefaultMemoryMiB)<<20, resource.BinarySI),
		},
		NodeInfo: infrav1.NodeInfo{Architecture: "amd64", OperatingSystem: string(corev1.Linux)},
	}
	if spec.DiskGiB > 0 && (spec.CloneMode != infrav1.LinkedClone || ptr.Deref(spec.FastClone, false)) { // Any other disk is as large as the template's, which only vCenter knows.
		status.Capacity[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(int64(spec.DiskGiB)<<30, resource.BinarySI)
	}
	if spec.OS.IsWindows() {
		status.NodeInfo.OperatingSystem = string(corev1.Windows)
	}
	for _, device := range spec.PCIDevices {
		if name := gpuResource(device); name != "" {
			count := status.Capacity[name]
			status.Capacity[name] = *resource.NewQuantity(count.Value()+1, resource.DecimalSI)
		}
	}
	return status
}

// gpuResource is what the vendor's device plugin calls a device, or "". Only NVIDIA has vGPU profiles.
func gpuResource(device infrav1.PCIDeviceSpec) corev1.ResourceName {
	switch vendor := ptr.Deref(device.VendorID, 0); {
	case vendor == vendorNVIDIA || strings.TrimSpace(device.VGPUProfile) != "":
		return "nvidia.com/gpu"
	case vendor == vendorAMD:
		return "amd.com/gpu"
	default:
		return ""
	}
}
