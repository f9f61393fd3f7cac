// Package vmspec works out what to ask of vCenter: the present and the wanted hardware go in, and a
// clone or config spec comes out. It makes no request.
package vmspec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
)

// Negative keys stand for new devices until vCenter assigns theirs. Each kind counts down from its own.
const (
	firstNICKey        = -100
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
	// Replica is the name of Template, if that is a replica. NotLinked is why a VM with fastClone has none.
	Replica, NotLinked string
	Disks              []record.Disk
	// Warnings name what was asked for and cannot be had.
	Warnings []string
	// SpaceBytes is what the VM takes of its datastore as it starts. Thin and linked disks grow from there.
	SpaceBytes int64
	// MemoryBytes is the size of its memory.
	MemoryBytes int64
	// Source is the hardware that the VM starts with. It is not known of an OVF item.
	Source Source
	// Action says what the clone does.
	Action string
	Spec   types.VirtualMachineCloneSpec

	policyID        string
	networkMappings map[string]string
}

// Placement is what a VM is made from and where it goes, with every name resolved.
type Placement struct {
	Template     *Template
	Folder, Pool types.ManagedObjectReference
	// A nil Datastore leaves the disks on the template's datastores, and a nil Host leaves the choice to DRS.
	Datastore, Host                      *types.ManagedObjectReference
	FolderPath, ComputeCluster, PolicyID string
	Networks                             []types.BaseVirtualDeviceBackingInfo
	// NetworkMappings has the ID of a network for each name in an OVF item's descriptor.
	NetworkMappings map[string]string
}

func (p Placement) profile() []types.BaseVirtualMachineProfileSpec {
	if p.PolicyID == "" {
		return nil
	}
	return []types.BaseVirtualMachineProfileSpec{&types.VirtualMachineDefinedProfileSpec{ProfileId: p.PolicyID}}
}

// NewPlan works out a clone, or the deploy of an OVF item.
func NewPlan(vm infrav1.VSphereVMSpec, p Placement) (*Plan, error) {
	spec := vm.VirtualMachineCloneSpec
	plan := &Plan{
		Template: p.Template.Ref.Value, Folder: p.Folder.Value, ComputeCluster: p.ComputeCluster, Mode: infrav1.FullClone,
		Action:     fmt.Sprintf("cloning %s into %s", p.Template.Path, p.FolderPath),
		SpaceBytes: swapBytes(spec), MemoryBytes: cmp.Or(spec.MemoryMiB, infrav1.DefaultMemoryMiB) * mib,
	}
	complete := plan.planClone
	if p.Template.OVF != "" {
		complete = plan.planDeploy
	}
	if err := complete(spec, p); err != nil {
		return nil, err
	}
	return plan, nil
}

func (plan *Plan) planClone(spec infrav1.VirtualMachineCloneSpec, p Placement) error {
	plan.Source = plan.chooseSource(spec, p)
	if plan.Mode == infrav1.FullClone {
		plan.SpaceBytes += p.Template.UsedBytes
	}
	plan.Spec.Location = location(p, plan.Mode, plan.Source, spec.CryptoKeyID)
	return plan.SetHardware(spec, p)
}

func (plan *Plan) planDeploy(spec infrav1.VirtualMachineCloneSpec, p Placement) error {
	if !blank(spec.CryptoProfile) || !blank(spec.CryptoKeyID) {
		return fmt.Errorf("cryptoProfile and cryptoKeyID need a VM template, and %s is an OVF item", p.Template.Path)
	}
	if spec.CloneMode == infrav1.LinkedClone {
		plan.warn("cloneMode is linkedClone, but template %s is an OVF item: deploying a full copy", p.Template.Path)
	}
	plan.LibraryItem, plan.policyID, plan.networkMappings = p.Template.OVF, p.PolicyID, p.NetworkMappings
	plan.Spec.Location = location(p, plan.Mode, Source{}, "")
	plan.SpaceBytes += p.Template.UsedBytes
	for _, disk := range spec.DataDisks {
		plan.SpaceBytes += initialBytes(disk)
	}
	return nil
}

// KeepHardware returns a reconfigure that changes nothing, and takes a VM's disks for its own.
func KeepHardware(source Source) *Plan {
	return &Plan{Mode: infrav1.FullClone, Source: source, Disks: keysOf(source.Devices), Spec: types.VirtualMachineCloneSpec{Config: &types.VirtualMachineConfigSpec{}}}
}

// SetHardware works out the configuration that turns the source's hardware into the spec's.
func (plan *Plan) SetHardware(spec infrav1.VirtualMachineCloneSpec, p Placement) error {
	disks, err := plan.planDisks(spec, p)
	plan.Spec.Config = plan.settings(spec, plan.Source)
	// Whether a clone of a snapshot has the keys of that time or of now is not documented.
	inherited := slices.Concat(plan.Source.ExtraConfigKeys, p.Template.Current.ExtraConfigKeys)
	plan.Spec.Config.ExtraConfig = append(plan.Spec.Config.ExtraConfig, clearIdentity(inherited, plan.Spec.Config.ExtraConfig)...)
	plan.Spec.Config.DeviceChange = slices.Concat(disks, replaceNICs(plan.Source, spec.Network.Devices, p.Networks))
	return err
}

// chooseSource settles the mode and the snapshot, and returns the hardware that the clone starts with.
func (plan *Plan) chooseSource(spec infrav1.VirtualMachineCloneSpec, p Placement) Source {
	t, asked := p.Template, spec.CloneMode == infrav1.LinkedClone
	var obstacle string
	switch {
	case spec.CloneMode == infrav1.FullClone, ptr.Deref(spec.FastClone, false): // That is linked only to a replica.
	case t.Snapshot == nil:
		obstacle = "has no snapshot"
	case changesEncryption(spec, t.AtSnapshot):
		obstacle = "is not encrypted as cryptoProfile or cryptoKeyID ask, and a linked clone would share its disks"
	case asked || !t.AtSnapshot.NeedsResize(spec):
		plan.Mode = infrav1.LinkedClone
	}
	if asked && obstacle != "" {
		plan.warn("cloneMode is linkedClone, but template %s %s: making a full clone", t.Path, obstacle)
	}
	if plan.Mode == infrav1.FullClone && blank(spec.Snapshot) {
		return t.Current
	}
	plan.Spec.Snapshot, plan.Snapshot = t.Snapshot, t.Snapshot.Value
	return t.AtSnapshot
}

func (plan *Plan) warn(format string, args ...any) {
	plan.Warnings = append(plan.Warnings, fmt.Sprintf(format, args...))
}

// Mark makes a new VM the owner's. It sets every key, since a clone inherits those of its source.
func (plan *Plan) Mark(o record.Owner) {
	o.Lineage.InstanceUUID = o.UID
	keys := map[string]string{record.MarkerKey: o.Marker(), record.LineageKey: toJSON(o.Lineage), record.DisksKey: toJSON(plan.Disks), record.AddressesKey: ""}
	plan.Spec.Config.InstanceUuid = o.UID
	plan.Spec.Config.ExtraConfig = append(plan.Spec.Config.ExtraConfig, ExtraConfig(keys)...)
}

// Deployment returns a new request for a plan's OVF item, or nil for a clone.
func (plan *Plan) Deployment() *record.Deployment {
	if plan.LibraryItem == "" {
		return nil
	}
	where := plan.Spec.Location
	return &record.Deployment{
		Token: string(uuid.NewUUID()), Policy: plan.policyID, Networks: plan.networkMappings,
		Pool: where.Pool.Value, Host: ptr.Deref(where.Host, types.ManagedObjectReference{}).Value, Datastore: ptr.Deref(where.Datastore, types.ManagedObjectReference{}).Value,
	}
}

// Datastores lists those that the VM's host must have, if the VM is sent to target. A nil target leaves it on the template's.
func (plan *Plan) Datastores(target *types.ManagedObjectReference) (refs []types.ManagedObjectReference) {
	if target != nil {
		refs = append(refs, *target)
	}
	if target == nil || plan.Mode == infrav1.LinkedClone {
		refs = append(refs, DatastoresOf(plan.Source.Devices)...)
	}
	return refs
}

// DatastoresOf lists the datastore of each disk.
func DatastoresOf(devices object.VirtualDeviceList) (refs []types.ManagedObjectReference) {
	for _, disk := range DisksOf(devices) {
		if datastore := FileOf(disk).Datastore; datastore != nil {
			refs = append(refs, *datastore)
		}
	}
	return refs
}

func location(p Placement, mode infrav1.CloneMode, source Source, keyProvider string) types.VirtualMachineRelocateSpec {
	// A full clone flattens each disk, or that of a template with snapshots keeps a parent and cannot grow.
	whole := types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndConsolidate
	each := types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndDisallowSharing
	if mode == infrav1.LinkedClone {
		whole = types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking
		each = whole
	}
	spec := types.VirtualMachineRelocateSpec{
		Folder: &p.Folder, Pool: &p.Pool, Datastore: p.Datastore, Host: p.Host, DiskMoveType: string(whole),
		Profile: p.profile(), CryptoSpec: cryptoSpec(keyProvider, source.Key),
	}
	for _, disk := range DisksOf(source.Devices) {
		if datastore := cmp.Or(spec.Datastore, FileOf(disk).Datastore); datastore != nil {
			locator := types.VirtualMachineRelocateSpecDiskLocator{DiskId: disk.Key, Datastore: *datastore, DiskMoveType: string(each), Profile: spec.Profile}
			_, key := backingOf(disk)
			if crypto := cryptoSpec(keyProvider, key); crypto != nil {
				locator.Backing = &types.VirtualMachineRelocateSpecDiskLocatorBackingSpec{Crypto: crypto}
			}
			spec.Disk = append(spec.Disk, locator)
		}
	}
	return spec
}

func replaceNICs(source Source, devices []infrav1.NetworkDeviceSpec, backings []types.BaseVirtualDeviceBackingInfo) (changes []types.BaseVirtualDeviceConfigSpec) {
	for _, nic := range source.Devices.SelectByType((*types.VirtualEthernetCard)(nil)) {
		changes = append(changes, deviceChange(types.VirtualDeviceConfigSpecOperationRemove, nic))
	}
	for i, device := range devices {
		nic := &types.VirtualVmxnet3{}
		nic.Key, nic.Backing = int32(firstNICKey-i), backings[i]
		nic.Connectable = &types.VirtualDeviceConnectInfo{StartConnected: true, AllowGuestControl: true}
		nic.AddressType = string(types.VirtualEthernetCardMacTypeGenerated)
		if mac := strings.TrimSpace(device.MACAddr); mac != "" {
			nic.AddressType = string(types.VirtualEthernetCardMacTypeManual)
			nic.MacAddress = strings.ToLower(strings.ReplaceAll(mac, "-", ":"))
		}
		changes = append(changes, deviceChange(types.VirtualDeviceConfigSpecOperationAdd, nic))
	}
	return changes
}

// deviceChange never has a file operation, so removing a disk leaves its file.
func deviceChange(operation types.VirtualDeviceConfigSpecOperation, device types.BaseVirtualDevice) *types.VirtualDeviceConfigSpec {
	return &types.VirtualDeviceConfigSpec{Operation: operation, Device: device}
}

// ExtraConfig returns keys and values as a config spec has them.
func ExtraConfig(values map[string]string) (options []types.BaseOptionValue) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		options = append(options, &types.OptionValue{Key: key, Value: values[key]})
	}
	return options
}

func toJSON[T any](value T) string {
	text, _ := json.Marshal(value) //nolint:errchkjson // The keys hold only text and numbers.
	return string(text)
}
