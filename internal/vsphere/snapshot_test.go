package vsphere

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/vim25/types"
)

func TestVMTakesAndDropsProperties(t *testing.T) {
	g, host := NewWithT(t), moRef{Type: "HostSystem", Value: "host-1"}
	values := map[string]types.AnyType{
		propPower: types.VirtualMachinePowerStatePoweredOn, propConnection: types.VirtualMachineConnectionStateConnected,
		propHost: host, propBIOSUUID: "42AB", propInstanceUUID: "50CD", propGuestIP: "10.0.0.5",
		propGuestNet: types.ArrayOfGuestNicInfo{GuestNicInfo: []types.GuestNicInfo{
			{DeviceConfigId: -1, MacAddress: "ee:ee:ee:ee:ee:ee"},
			{DeviceConfigId: 4000, MacAddress: "00:50:56:AA:BB:CC", Network: "10.0.0.0%2f24", Connected: true},
		}},
	}
	var vm VM
	for name, value := range values {
		vm.set(name, value)
	}
	g.Expect(vm).To(Equal(VM{
		BIOSUUID: "42ab", InstanceUUID: "50cd", Power: PoweredOn, Reach: Connected, host: host, guestIP: "10.0.0.5",
		Cards: []ReportedCard{{MAC: "00:50:56:aa:bb:cc", Network: "10.0.0.0/24", Connected: true}},
	}))
	for name := range values {
		vm.set(name, nil)
	}
	g.Expect(vm).To(BeZero())
}

func TestReportedAddressesMergeBothLists(t *testing.T) {
	nic := types.GuestNicInfo{
		IpAddress: []string{"10.0.0.5", "10.0.0.6", "fd00::6", "garbled"},
		IpConfig: &types.NetIpConfigInfo{IpAddress: []types.NetIpConfigInfoIpAddress{
			{IpAddress: "10.0.0.5", PrefixLength: 24, State: "preferred"},
			{IpAddress: "fd00::5", PrefixLength: 64, State: "unknown"},
			{IpAddress: "fd00::6", PrefixLength: 64, State: "duplicate"},
			{IpAddress: "fd00::7", PrefixLength: 64, State: "tentative"},
		}},
	}
	g, prefix := NewWithT(t), netip.MustParsePrefix
	g.Expect(reportedAddresses(nic)).To(HaveExactElements(prefix("10.0.0.5/24"), prefix("fd00::5/64"), prefix("10.0.0.6/0")))
	g.Expect(reportedAddresses(types.GuestNicInfo{IpAddress: []string{"10.0.0.5"}})).To(ConsistOf(prefix("10.0.0.5/0")))
}

func TestTaskInfoTakesProperties(t *testing.T) {
	g, clone := NewWithT(t), moRef{Type: typeVM, Value: "vm-2"}
	fault := types.LocalizedMethodFault{LocalizedMessage: "no space"}
	var info taskInfo
	info.set(propTaskState, types.TaskInfoStateError)
	info.set(propTaskResult, clone)
	info.set(propTaskError, fault)
	g.Expect(info).To(Equal(taskInfo{state: types.TaskInfoStateError, result: clone, fault: fault}))
	for state, want := range map[types.TaskInfoState]bool{"": false, "queued": false, "running": false, "success": true, "error": true} {
		g.Expect(ended(state)).To(Equal(want), "%q", state)
	}
}
