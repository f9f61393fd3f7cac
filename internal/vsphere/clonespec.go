package vsphere

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// Negative keys stand for new devices until vCenter assigns theirs. Each kind counts down from its own.
const (
	firstCardKey       = -100
	firstDiskKey       = -200
	firstControllerKey = -300
	firstPCIKey        = -400
)

// Plan is a clone or a deploy that is ready to start, with what must be recorded first.
type Plan struct {
	Template, Folder string // managed object IDs
	// LibraryItem is set, in the place of Template, for an OVF item.
	LibraryItem    string
	ComputeCluster string // "" on a standalone host
	Mode           infrav1.CloneMode
	Snapshot       string
	Disks          []Disk
	// Warnings name what was asked for and cannot be had.
	Warnings []string
	// SpaceBytes is what the VM takes of its datastore as it starts. Thin and linked disks grow from there.
	SpaceBytes int64

	action string
	spec   types.VirtualMachineCloneSpec
}

func newPlan(vm infrav1.VSphereVMSpec, p placement) (*Plan, error) {
	spec := vm.VirtualMachineCloneSpec
	plan := &Plan{
		Template: p.template.ref.Value, Folder: p.folder.ref.Value, ComputeCluster: p.computeCluster, Mode: infrav1.FullClone,
		action:     fmt.Sprintf("cloning %s into %s", p.template.path, path.Join(p.folder.path, path.Join(p.newFolders...))),
		SpaceBytes: swapBytes(spec),
	}
	complete := plan.planClone
	if p.template.ovf != "" {
		complete = plan.planDeploy
	}
	if err := complete(spec, p); err != nil {
		return nil, err
	}
	return plan, nil
}

func (plan *Plan) planClone(spec infrav1.VirtualMachineCloneSpec, p placement) error {
	source := plan.chooseSource(spec, p)
	if plan.Mode == infrav1.FullClone {
		plan.SpaceBytes += p.template.usedBytes
	}
	plan.spec.Location = location(p, plan.Mode, source)
	return plan.planHardware(spec, source, p)
}

// planHardware works out the configuration that turns the source's hardware into the spec's.
func (plan *Plan) planHardware(spec infrav1.VirtualMachineCloneSpec, source hardware, p placement) error {
	disks, err := plan.planDisks(spec, source.devices, p)
	plan.spec.Config = plan.settings(spec, source)
	plan.spec.Config.DeviceChange = slices.Concat(disks, replaceCards(source, spec.Network.Devices, p.networks))
	return err
}

// chooseSource settles the mode and the snapshot, and returns the hardware that the clone starts with.
func (plan *Plan) chooseSource(spec infrav1.VirtualMachineCloneSpec, p placement) hardware {
	t, asked := p.template, spec.CloneMode == infrav1.LinkedClone
	var obstacle string
	switch {
	case spec.CloneMode == infrav1.FullClone:
	case t.snapshot == nil:
		obstacle = "has no snapshot"
	case changesEncryption(spec, t.snapshotHardware):
		obstacle = "is not encrypted as cryptoProfile or cryptoKeyID ask, and a linked clone would share its disks"
	case asked || len(resizes(spec, disksOf(t.snapshotHardware.devices))) == 0:
		plan.Mode = infrav1.LinkedClone
	}
	if asked && obstacle != "" {
		plan.warn("cloneMode is linkedClone, but template %s %s: making a full clone", t.path, obstacle)
	}
	if plan.Mode == infrav1.FullClone && blank(spec.Snapshot) {
		return t.hardware
	}
	plan.spec.Snapshot, plan.Snapshot = t.snapshot, t.snapshot.Value
	return t.snapshotHardware
}

func (plan *Plan) warn(format string, args ...any) {
	plan.Warnings = append(plan.Warnings, fmt.Sprintf(format, args...))
}

func location(p placement, mode infrav1.CloneMode, source hardware) types.VirtualMachineRelocateSpec {
	// A full clone flattens each disk, or that of a template with snapshots keeps a parent and cannot grow.
	whole := types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndConsolidate
	each := types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndDisallowSharing
	if mode == infrav1.LinkedClone {
		whole = types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking
		each = whole
	}
	spec := types.VirtualMachineRelocateSpec{
		Folder: &p.folder.ref, Pool: &p.pool.ref, Datastore: p.storage.datastore(), DiskMoveType: string(whole),
		Profile: p.storage.profile(), CryptoSpec: cryptoSpec(p.key, source.key.KeyId),
	}
	for _, disk := range disksOf(source.devices) {
		if datastore := cmp.Or(spec.Datastore, datastoreOf(disk)); datastore != nil {
			locator := types.VirtualMachineRelocateSpecDiskLocator{DiskId: disk.Key, Datastore: *datastore, DiskMoveType: string(each), Profile: spec.Profile}
			if crypto := cryptoSpec(p.key, keyOf(disk)); crypto != nil {
				locator.Backing = &types.VirtualMachineRelocateSpecDiskLocatorBackingSpec{Crypto: crypto}
			}
			spec.Disk = append(spec.Disk, locator)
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
