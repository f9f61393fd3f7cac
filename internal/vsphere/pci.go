package vsphere

import (
	"fmt"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// pciDevicesOf describes a VM's vGPUs and Dynamic DirectPath devices as a spec would.
func pciDevicesOf(devices object.VirtualDeviceList) (found []infrav1.PCIDeviceSpec) {
	for _, device := range devices {
		switch backing := device.GetVirtualDevice().Backing.(type) {
		case *types.VirtualPCIPassthroughVmiopBackingInfo:
			found = append(found, infrav1.PCIDeviceSpec{VGPUProfile: backing.Vgpu})
		case *types.VirtualPCIPassthroughDynamicBackingInfo:
			if len(backing.AllowedDevice) > 0 {
				allowed := backing.AllowedDevice[0]
				found = append(found, infrav1.PCIDeviceSpec{VendorID: &allowed.VendorId, DeviceID: &allowed.DeviceId, CustomLabel: backing.CustomLabel})
			}
		}
	}
	return found
}

// DescribePCIDevice names a device so that two of one kind have the same name.
func DescribePCIDevice(device infrav1.PCIDeviceSpec) string {
	if !blank(device.VGPUProfile) {
		return "vGPU " + strings.TrimSpace(device.VGPUProfile)
	}
	// IDs have 16 bits, and vCenter's older interfaces show the upper half of them as negative.
	return strings.TrimSpace(fmt.Sprintf("PCI device %04x:%04x %s",
		ptr.Deref(device.VendorID, 0)&0xffff, ptr.Deref(device.DeviceID, 0)&0xffff, strings.TrimSpace(device.CustomLabel)))
}

// MissingPCIDevices returns those of the wanted devices that the VM lacks. Two of one kind need two.
func (hw *Hardware) MissingPCIDevices(wanted []infrav1.PCIDeviceSpec) []infrav1.PCIDeviceSpec {
	spare := map[string]int{}
	for _, device := range hw.pci {
		spare[DescribePCIDevice(device)]++
	}
	return filter(wanted, func(device infrav1.PCIDeviceSpec) bool {
		spare[DescribePCIDevice(device)]--
		return spare[DescribePCIDevice(device)] < 0
	})
}

func addPCIDevices(devices []infrav1.PCIDeviceSpec) (changes []types.BaseVirtualDeviceConfigSpec) {
	for i, wanted := range devices {
		device := &types.VirtualPCIPassthrough{}
		device.Key, device.Backing = int32(firstPCIKey-i), &types.VirtualPCIPassthroughVmiopBackingInfo{Vgpu: strings.TrimSpace(wanted.VGPUProfile)}
		if blank(wanted.VGPUProfile) {
			device.Backing = &types.VirtualPCIPassthroughDynamicBackingInfo{
				AllowedDevice: []types.VirtualPCIPassthroughAllowedDevice{{VendorId: ptr.Deref(wanted.VendorID, 0), DeviceId: ptr.Deref(wanted.DeviceID, 0)}},
				CustomLabel:   strings.TrimSpace(wanted.CustomLabel),
			}
		}
		changes = append(changes, deviceChange(types.VirtualDeviceConfigSpecOperationAdd, device))
	}
	return changes
}
