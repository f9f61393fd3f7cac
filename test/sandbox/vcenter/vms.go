package vcenter

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

// VM is a VM as vCenter has it at one moment.
type VM struct {
	Ref                    types.ManagedObjectReference
	Name, Host             string
	BIOSUUID, InstanceUUID string
	Power                  types.VirtualMachinePowerState
	CPUs, MemoryMiB        int32
	NICs                   []NIC
	Disks                  []Disk
	ExtraConfig            map[string]string
	// Datastore has its configuration file.
	Datastore, HardwareVersion string
	template                   bool

	// These come from the guest.
	ToolsRunning bool
	HostName     string
	Addresses    []string
}

// NIC is a network adapter, with the addresses that the guest reports on it. Key is -1 for one that is not virtual hardware.
type NIC struct {
	Key          int32
	MAC, Network string
	Addresses    []netip.Prefix
}

// Disk is a virtual disk.
type Disk struct {
	// File is the top of its chain, which is a delta if the VM has a snapshot.
	File string
	GiB  int64
	// Linked says that the chain leads to another VM's file, and Base is that file.
	Linked bool
	Base   string
}

func (v *VCenter) context() *simulator.Context {
	return &simulator.Context{Context: context.Background(), Map: v.model.Map()}
}

// VMs lists the VMs by name, without the templates.
func (v *VCenter) VMs() []VM { return v.list(false) }

// Templates lists them by name.
func (v *VCenter) Templates() []VM { return v.list(true) }

func (v *VCenter) list(templates bool) (vms []VM) {
	v.building.RLock()
	defer v.building.RUnlock()
	ctx := v.context()
	for _, entity := range ctx.Map.All("VirtualMachine") {
		if vm, ok := entity.(*simulator.VirtualMachine); ok {
			if described := describe(ctx, vm); described.template == templates {
				vms = append(vms, described)
			}
		}
	}
	slices.SortFunc(vms, func(a, b VM) int { return cmp.Compare(a.Name, b.Name) })
	return vms
}

func describe(ctx *simulator.Context, vm *simulator.VirtualMachine) (d VM) {
	ctx.WithLock(vm, func() {
		config := vm.Config
		d = VM{
			Ref: vm.Self, Name: vm.Name, BIOSUUID: config.Uuid, InstanceUUID: config.InstanceUuid, Power: vm.Runtime.PowerState,
			CPUs: config.Hardware.NumCPU, MemoryMiB: config.Hardware.MemoryMB, ExtraConfig: map[string]string{},
			Datastore: strings.Trim(strings.Fields(config.Files.VmPathName)[0], "[]"), HardwareVersion: config.Version, template: config.Template,
			ToolsRunning: vm.Guest.ToolsRunningStatus == toolsStatus(true).Val, HostName: vm.Guest.HostName,
		}
		if host, ok := ctx.Map.Get(ptr.Deref(vm.Runtime.Host, moRef{})).(*simulator.HostSystem); ok {
			d.Host = host.Name
		}
		for _, option := range config.ExtraConfig {
			d.ExtraConfig[option.GetOptionValue().Key], _ = option.GetOptionValue().Value.(string)
		}
		for _, info := range vm.Guest.Net {
			d.Addresses = append(d.Addresses, info.IpAddress...)
		}
		for _, device := range config.Hardware.Device {
			if disk, ok := device.(*types.VirtualDisk); ok {
				d.Disks = append(d.Disks, describeDisk(disk))
			} else if nic, ok := device.(types.BaseVirtualEthernetCard); ok {
				d.NICs = append(d.NICs, NIC{Key: device.GetVirtualDevice().Key, MAC: nic.GetVirtualEthernetCard().MacAddress, Network: networkOf(ctx, device)})
			}
		}
	})
	return d
}

func describeDisk(disk *types.VirtualDisk) Disk {
	d := Disk{GiB: disk.CapacityInBytes >> 30}
	if backing, ok := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo); ok {
		d.File = backing.FileName
		for range ownFiles(backing) {
			backing = backing.Parent
		}
		if backing != nil {
			d.Linked, d.Base = true, backing.FileName
		}
	}
	return d
}

func toolsStatus(running bool) types.PropertyChange {
	status := types.VirtualMachineToolsRunningStatusGuestToolsNotRunning
	if running {
		status = types.VirtualMachineToolsRunningStatusGuestToolsRunning
	}
	return types.PropertyChange{Name: "guest.toolsRunningStatus", Val: string(status)}
}

// Report is VMware Tools in a VM telling vCenter of the guest. With no host name, they have stopped.
func (v *VCenter) Report(vm types.ManagedObjectReference, hostName string, nics []NIC) {
	var reported []types.GuestNicInfo
	var primary string
	for _, nic := range nics {
		info := types.GuestNicInfo{DeviceConfigId: nic.Key, MacAddress: nic.MAC, Network: nic.Network, Connected: true, IpConfig: &types.NetIpConfigInfo{}}
		for _, address := range nic.Addresses {
			text := address.Addr().String()
			primary, info.IpAddress = cmp.Or(primary, text), append(info.IpAddress, text)
			info.IpConfig.IpAddress = append(info.IpConfig.IpAddress,
				types.NetIpConfigInfoIpAddress{IpAddress: text, PrefixLength: int32(address.Bits()), State: "preferred"}) //nolint:gosec // At most 128.
		}
		reported = append(reported, info)
	}
	v.Set(vm, toolsStatus(hostName != ""), types.PropertyChange{Name: "guest.hostName", Val: hostName},
		types.PropertyChange{Name: "guest.ipAddress", Val: primary}, types.PropertyChange{Name: "guest.net", Val: reported})
}

// Set changes properties of an object that no call can, if the object still exists.
func (v *VCenter) Set(vm types.ManagedObjectReference, changes ...types.PropertyChange) {
	ctx := v.context()
	if found := ctx.Map.Get(vm); found != nil {
		ctx.Map.AtomicUpdate(ctx, found, changes)
	}
}

func whereIs(ctx *simulator.Context, vmID string) (name, computeCluster string) {
	if vm, ok := ctx.Map.Get(moRef{Type: "VirtualMachine", Value: vmID}).(*simulator.VirtualMachine); ok {
		ctx.WithLock(vm, func() {
			if pool, ok := ctx.Map.Get(ptr.Deref(vm.ResourcePool, moRef{})).(*simulator.ResourcePool); ok {
				name, computeCluster = vm.Name, pool.Owner.Value
			}
		})
	}
	return name, computeCluster
}
