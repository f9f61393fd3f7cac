package vsphere

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

const (
	defaultCPUs      = 2
	defaultMemoryMiB = 2048
	gib              = 1 << 30
	// firstCardKey counts down. Negative keys stand for new devices until vCenter assigns theirs.
	firstCardKey = -100
)

// Plan is a clone that is ready to start, with what must be recorded first.
type Plan struct {
	Template, Folder string // managed object IDs
	ComputeCluster   string // "" on a standalone host
	Mode             infrav1.CloneMode
	Snapshot         string
	Disks            []Disk
	// Warnings name what was asked for and cannot be had.
	Warnings []string

	action string
	spec   types.VirtualMachineCloneSpec
}

func newPlan(spec infrav1.VirtualMachineCloneSpec, p placement) (*Plan, error) {
	plan := &Plan{
		Template: p.template.ref.Value, Folder: p.folder.ref.Value, ComputeCluster: p.computeCluster,
		action: fmt.Sprintf("cloning %s into %s", p.template.path, p.folder.path),
	}
	source := plan.chooseSource(spec, p.template)
	disks := disksOf(source.devices)
	for _, disk := range disks {
		plan.Disks = append(plan.Disks, Disk{Key: disk.Key})
	}
	growth, err := plan.growDisk(disks, spec.DiskGiB, p.template)
	if err != nil {
		return nil, err
	}
	plan.spec.Location = location(p, plan.Mode, disks)
	plan.spec.Config = &types.VirtualMachineConfigSpec{
		NumCPUs:           cmp.Or(spec.NumCPUs, defaultCPUs),
		NumCoresPerSocket: coresPerSocket(spec, source),
		MemoryMB:          cmp.Or(spec.MemoryMiB, defaultMemoryMiB),
		DeviceChange:      append(growth, replaceCards(source, spec.Network.Devices, p.networks)...),
		// CSI finds volumes by their UUIDs.
		Flags: &types.VirtualMachineFlagInfo{DiskUuidEnabled: new(true)},
		// With vApp properties, cloud-init may take its OVF datasource and ignore guestinfo.
		VAppConfigRemoved: new(true),
	}
	return plan, nil
}

// chooseSource settles the mode and the snapshot, and returns the hardware that the clone starts with.
func (plan *Plan) chooseSource(spec infrav1.VirtualMachineCloneSpec, t *template) hardware {
	plan.Mode = infrav1.FullClone
	switch {
	case spec.CloneMode == infrav1.FullClone:
	case t.snapshot == nil && spec.CloneMode == infrav1.LinkedClone:
		plan.warn("cloneMode is linkedClone, but template %s has no snapshot: making a full clone", t.path)
	case t.snapshot == nil:
	case spec.CloneMode == infrav1.LinkedClone || keepsSize(disksOf(t.snapshotHardware.devices), spec.DiskGiB):
		plan.Mode = infrav1.LinkedClone
	}
	if plan.Mode == infrav1.FullClone && strings.TrimSpace(spec.Snapshot) == "" {
		return t.hardware
	}
	plan.spec.Snapshot, plan.Snapshot = t.snapshot, t.snapshot.Value
	return t.snapshotHardware
}

func (plan *Plan) warn(format string, args ...any) {
	plan.Warnings = append(plan.Warnings, fmt.Sprintf(format, args...))
}

func keepsSize(disks []*types.VirtualDisk, sizeGiB int32) bool {
	return sizeGiB == 0 || len(disks) > 0 && capacity(disks[0]) == int64(sizeGiB)*gib
}

func capacity(disk *types.VirtualDisk) int64 { return max(disk.CapacityInBytes, disk.CapacityInKB<<10) }

func (plan *Plan) growDisk(disks []*types.VirtualDisk, sizeGiB int32, t *template) ([]types.BaseVirtualDeviceConfigSpec, error) {
	if keepsSize(disks, sizeGiB) {
		return nil, nil
	}
	if len(disks) == 0 {
		return nil, fmt.Errorf("diskGiB is %d, but template %s has no disk", sizeGiB, t.path)
	}
	size, presentGiB := int64(sizeGiB)*gib, float64(capacity(disks[0]))/gib
	if plan.Mode == infrav1.LinkedClone {
		plan.warn("diskGiB is %d, but a linked clone keeps the %g GiB of template %s: use fullClone to resize", sizeGiB, presentGiB, t.path)
		return nil, nil
	}
	if size < capacity(disks[0]) {
		return nil, fmt.Errorf("diskGiB is %d, but the disk of template %s has %g GiB and cannot shrink", sizeGiB, t.path, presentGiB)
	}
	grown := *disks[0] // The template's devices are shared.
	grown.CapacityInBytes, grown.CapacityInKB = size, size>>10
	return []types.BaseVirtualDeviceConfigSpec{deviceChange(types.VirtualDeviceConfigSpecOperationEdit, &grown)}, nil
}

// coresPerSocket overrides the template's value only when asked to, or when the VM could not start with it.
func coresPerSocket(spec infrav1.VirtualMachineCloneSpec, source hardware) *int32 {
	if spec.NumCoresPerSocket == nil && source.coresPerSocket > 0 && cmp.Or(spec.NumCPUs, defaultCPUs)%source.coresPerSocket != 0 {
		return new(int32(1))
	}
	return spec.NumCoresPerSocket
}

func location(p placement, mode infrav1.CloneMode, disks []*types.VirtualDisk) types.VirtualMachineRelocateSpec {
	// A full clone flattens each disk, or that of a template with snapshots keeps a parent and cannot grow.
	whole := types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndConsolidate
	each := types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndDisallowSharing
	if mode == infrav1.LinkedClone {
		whole = types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking
		each = whole
	}
	spec := types.VirtualMachineRelocateSpec{Folder: &p.folder.ref, Pool: &p.pool.ref, Datastore: p.datastore, DiskMoveType: string(whole)}
	if p.policyID != "" {
		spec.Profile = []types.BaseVirtualMachineProfileSpec{&types.VirtualMachineDefinedProfileSpec{ProfileId: p.policyID}}
	}
	for _, disk := range disks {
		if datastore := cmp.Or(p.datastore, datastoreOf(disk)); datastore != nil {
			spec.Disk = append(spec.Disk, types.VirtualMachineRelocateSpecDiskLocator{
				DiskId: disk.Key, Datastore: *datastore, DiskMoveType: string(each), Profile: spec.Profile,
			})
		}
	}
	return spec
}

func replaceCards(source hardware, devices []infrav1.NetworkDeviceSpec, backings []types.BaseVirtualDeviceBackingInfo) (changes []types.BaseVirtualDeviceConfigSpec) {
	for _, card := range source.devices.SelectByType((*types.VirtualEthernetCard)(nil)) {
		changes = append(changes, deviceChange(types.VirtualDeviceConfigSpecOperationRemove, card))
	}
	key := int32(firstCardKey)
	for i, device := range devices {
		card := &types.VirtualVmxnet3{}
		card.Key, card.Backing = key, backings[i]
		card.Connectable = &types.VirtualDeviceConnectInfo{StartConnected: true, AllowGuestControl: true}
		card.AddressType = string(types.VirtualEthernetCardMacTypeGenerated)
		if mac := strings.TrimSpace(device.MACAddr); mac != "" {
			card.AddressType = string(types.VirtualEthernetCardMacTypeManual)
			card.MacAddress = strings.ToLower(strings.ReplaceAll(mac, "-", ":"))
		}
		changes = append(changes, deviceChange(types.VirtualDeviceConfigSpecOperationAdd, card))
		key--
	}
	return changes
}

// deviceChange never has a file operation, so removing a disk leaves its file.
func deviceChange(operation types.VirtualDeviceConfigSpecOperation, device types.BaseVirtualDevice) *types.VirtualDeviceConfigSpec {
	return &types.VirtualDeviceConfigSpec{Operation: operation, Device: device}
}

func extraConfig(values map[string]string) (options []types.BaseOptionValue) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		options = append(options, &types.OptionValue{Key: key, Value: values[key]})
	}
	return options
}
