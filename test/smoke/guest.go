package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/guest"
)

// checkGuest waits for the machine to be ready, and asks vCenter whether what the manager reports is so.
func (m *machine) checkGuest(ctx context.Context) error {
	if err := m.awaitReady(ctx); err != nil {
		return err
	}
	return await(ctx, func() (bool, string, error) {
		vm, err := m.readVM(ctx)
		if err != nil {
			return false, "", err
		}
		if err := m.run.cluster.refresh(ctx, m.vsphereMachine); err != nil {
			return false, "", err
		}
		if err := compareHardware(m.vsphereMachine, vm); err != nil {
			return false, "", err
		}
		waitingFor := compareGuest(m.vsphereMachine, cmp.Or(vm.Guest, &types.GuestInfo{}))
		return waitingFor == "", waitingFor, nil
	})
}

func compareHardware(machine *infrav1.VSphereMachine, vm *mo.VirtualMachine) error {
	switch {
	case machine.Spec.ProviderID != "vsphere://"+strings.ToLower(vm.Config.Uuid):
		return fmt.Errorf("providerID is %s, but the VM's BIOS UUID is %s", machine.Spec.ProviderID, vm.Config.Uuid)
	case vm.Runtime.PowerState != types.VirtualMachinePowerStatePoweredOn:
		return fmt.Errorf("the machine is ready, but its VM is %s", vm.Runtime.PowerState)
	case !hasBootstrapData(vm):
		return errors.New("the VM has no bootstrap data")
	default:
		return nil
	}
}

// compareGuest returns what is still to come, since VMware Tools report only every 30 seconds.
func compareGuest(machine *infrav1.VSphereMachine, reported *types.GuestInfo) (waitingFor string) {
	if hostName, _, _ := strings.Cut(reported.HostName, "."); !strings.EqualFold(hostName, machine.Name) {
		return fmt.Sprintf("waiting for cloud-init to set the host name from guestinfo; the guest calls itself %q", reported.HostName)
	}
	inGuest := addressesOf(reported)
	var inStatus []string
	for _, address := range machine.Status.Addresses {
		if address.Type == clusterv1.MachineInternalIP {
			inStatus = append(inStatus, address.Address)
		}
	}
	if len(inStatus) == 0 || slices.ContainsFunc(inStatus, func(address string) bool { return !slices.Contains(inGuest, address) }) {
		return fmt.Sprintf("waiting for the machine's addresses %v to be among the guest's, %v", inStatus, inGuest)
	}
	for _, static := range machine.Spec.Network.Devices[0].IPAddrs {
		if address, _, _ := strings.Cut(static, "/"); !slices.Contains(inStatus, address) {
			return fmt.Sprintf("waiting for the machine to have the address %s; it has %v", address, inStatus)
		}
	}
	note(fmt.Sprintf("%s runs at %s", machine.Spec.ProviderID, strings.Join(inStatus, ", ")))
	return ""
}

func addressesOf(reported *types.GuestInfo) (addresses []string) {
	for _, nic := range reported.Net {
		addresses = append(addresses, nic.IpAddress...)
		if nic.IpConfig != nil {
			for _, address := range nic.IpConfig.IpAddress {
				addresses = append(addresses, address.IpAddress)
			}
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func hasBootstrapData(vm *mo.VirtualMachine) bool {
	return slices.ContainsFunc(vm.Config.ExtraConfig, func(option types.BaseOptionValue) bool {
		value, _ := option.GetOptionValue().Value.(string)
		return value != "" && slices.Contains(guest.BootstrapKeys(), option.GetOptionValue().Key)
	})
}

// removeBootstrapData says that the Node has joined, which is the manager's cue.
func (m *machine) removeBootstrapData(ctx context.Context) error {
	patch := client.MergeFrom(m.owner.DeepCopy())
	m.owner.Status.NodeRef.Name = m.name
	if err := m.run.cluster.box.Client.Status().Patch(ctx, m.owner, patch); err != nil {
		return err
	}
	return await(ctx, func() (bool, string, error) {
		if _, err := m.progress(ctx, failureReasons); err != nil {
			return false, "", err
		}
		vm, err := m.readVM(ctx)
		return err == nil && !hasBootstrapData(vm), "waiting for the manager to take it off the VM", err
	})
}
