package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

// The least hardware versions.
const (
	csiVersion        = types.VMX15
	directPathVersion = types.VMX17
)

// checkTemplate returns no plan if there is no template, or the spec does not fit it.
func (vm vmCheck) checkTemplate(ctx context.Context, r *Result) (*vmspec.Plan, templateUsage) {
	t, spec := vm.Template, vm.spec.VirtualMachineCloneSpec
	if spec.ImageRef.Name != "" {
		vm.checkUpgrade(ctx, r)
		r.skip("the disks, hardware version and VMware Tools of VSphereImage %s are not checked", spec.ImageRef.Name)
		r.conclude("each VM is a clone of VSphereImage %s, which the manager imports into %s", spec.ImageRef.Name, vm.FolderPath)
		return nil, templateUsage{source: fromImage, growsDisk: spec.DiskGiB != 0 || len(spec.AdditionalDisksGiB) > 0, linksToReplica: ptr.Deref(spec.FastClone, false)}
	}
	if t == nil {
		r.skip("the template or its snapshot was not found")
		return nil, templateUsage{}
	}
	mode, source := infrav1.FullClone, t.Current // With these, the rest can be checked without a plan.
	plan, err := vmspec.NewPlan(vm.spec, vm.Placement.Placement)
	if err != nil {
		r.fail("%v", err)
	} else {
		r.Warnings = plan.Warnings
		mode, source = plan.Mode, plan.Source
	}
	vm.checkUpgrade(ctx, r)
	links := vm.checkFastClone(ctx, r)
	if t.OVF != "" {
		r.skip("the disks, hardware version and VMware Tools of OVF item %s are not known until it is deployed", t.Path)
		r.conclude("each VM is deployed from OVF item %s", t.Path)
		return plan, templateUsage{source: fromOVF, growsDisk: spec.DiskGiB != 0 || len(spec.AdditionalDisksGiB) > 0}
	}
	vm.checkHardware(r, source)
	kind := vm.checkGuest(ctx, r)
	r.conclude("each VM is a %s clone of %s, which has %s", strings.TrimSuffix(string(mode), "Clone"), t.Path, source.Version)
	if links {
		r.conclude("each VM is a linked clone of a replica of %s, which has %s", t.Path, source.Version)
	}
	return plan, templateUsage{
		entity: inventory.Entity{Ref: t.Ref, Path: t.Path}, source: kind, linksToReplica: links,
		encryptedSource: source.Key.KeyId != "", growsDisk: mode == infrav1.FullClone && source.NeedsResize(spec),
	}
}

// checkFastClone reports whether the VMs would be linked to a replica.
func (vm vmCheck) checkFastClone(ctx context.Context, r *Result) bool {
	if !ptr.Deref(vm.spec.FastClone, false) {
		return false
	}
	obstacle, err := vm.names.LinkObstacle(ctx, vm.spec.VirtualMachineCloneSpec, vm.Placement)
	if err != nil {
		r.skip("%v", err)
	} else if obstacle != "" {
		r.warn("each VM is a full clone in spite of fastClone: %s", obstacle)
	}
	return obstacle == ""
}

func (vm vmCheck) checkHardware(r *Result, source vmspec.Source) {
	if len(vmspec.DisksOf(source.Devices)) == 0 {
		r.fail("template %s has no disk to boot from", vm.Template.Path)
	}
	version := max(source.Version, vmspec.ParseVersion(vm.spec.HardwareVersion))
	if version < directPathVersion && slices.ContainsFunc(vm.spec.PCIDevices, func(d infrav1.PCIDeviceSpec) bool { return blank(d.VGPUProfile) }) {
		r.fail("pciDevices by deviceId need %s, and the VM would have %s: set hardwareVersion", directPathVersion, version)
	} else if version < csiVersion {
		r.warn("the vSphere CSI driver needs %s, and the VM would have %s: set hardwareVersion", csiVersion, version)
	}
}

// checkUpgrade asks whether the hosts can run the hardware version that the spec wants.
func (vm vmCheck) checkUpgrade(ctx context.Context, r *Result) {
	wanted := vmspec.ParseVersion(vm.spec.HardwareVersion)
	if wanted == 0 || vm.pool == (inventory.Entity{}) {
		return
	}
	props, err := vm.vc.Read(ctx, vm.compute(), "environmentBrowser")
	var res *types.QueryConfigOptionDescriptorResponse
	if err == nil {
		res, err = methods.QueryConfigOptionDescriptor(ctx, vm.vc.VIM, &types.QueryConfigOptionDescriptor{This: client.Get[client.Ref](props, "environmentBrowser")})
	}
	if err != nil {
		r.skip("%v", client.Explain("asking which hardware versions the hosts run", err))
		return
	}
	var latest types.HardwareVersion
	for _, descriptor := range res.Returnval {
		latest = max(latest, vmspec.ParseVersion(descriptor.Key))
	}
	if wanted > latest {
		r.fail("hardwareVersion is %s, but the hosts of %s go up to %s", wanted, vm.pool.Path, latest)
	}
}

// checkGuest reads what the manager has no use for, but what decides whether a clone comes up.
func (vm vmCheck) checkGuest(ctx context.Context, r *Result) sourceKind {
	const propTools, propGuestID = "config.tools.toolsVersion", "config.guestId"
	t := vm.Template
	props, err := vm.vc.Read(ctx, t.Ref, client.PropTemplate, propTools, propGuestID, client.PropPower, client.PropMarker)
	if err != nil {
		r.skip("%v", client.Explain("reading the guest's settings in template "+t.Path, err))
		return fromUnknown
	}
	if power := client.Get[types.VirtualMachinePowerState](props, client.PropPower); power != types.VirtualMachinePowerStatePoweredOff {
		r.warn("template %s is a VM that is %s: its clones may start with its identity, and with unclean disks", t.Path, power)
	}
	if client.Get[int32](props, propTools) == 0 {
		r.warn("vCenter has no record of VMware Tools in template %s: without them, a guest reads no bootstrap data and reports no address", t.Path)
	}
	if guestID := client.Get[string](props, propGuestID); strings.HasPrefix(guestID, "win") != vm.spec.OS.IsWindows() && !strings.HasPrefix(guestID, "other") {
		r.warn("template %s has guest type %s, which does not go with os %q", t.Path, guestID, cmp.Or(vm.spec.OS, infrav1.Linux))
	}
	if owner := client.Option(props, client.PropMarker); owner != "" {
		r.warn("template %s was made for VSphereVM %s, and may hold that node's identity and keys", t.Path, owner)
	}
	if client.Get[bool](props, client.PropTemplate) {
		return fromTemplate
	}
	return fromVM
}

// ResizeUnlinks reports whether only its disk sizes make a spec's clone a full one. Inspect reports a template that is not found.
func (i *Inspector) ResizeUnlinks(ctx context.Context, spec infrav1.VirtualMachineCloneSpec) bool {
	dc, err := i.names.Datacenter(ctx, spec.Datacenter)
	if err != nil || spec.CloneMode != "" || ptr.Deref(spec.FastClone, false) || spec.ImageRef.Name != "" {
		return false
	}
	t, err := i.names.Template(ctx, dc, spec.Template, spec.Snapshot)
	return err == nil && t.Snapshot != nil && t.AtSnapshot.NeedsResize(spec)
}
