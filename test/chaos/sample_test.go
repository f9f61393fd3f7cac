package chaos_test

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"

	vim "github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/guests"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const (
	ownerKey    = "vesper.vspherevm"
	metadataKey = "guestinfo.metadata"

	ownVMsOnly = "no VM is changed by an object that does not own it"
)

// vmFacts is what earlier samples have shown of one VM.
type vmFacts struct {
	// metadata and addresses are those that it first ran with.
	metadata  string
	addresses []string
	// grouped means that it has been in the VM group, or has run in that zone.
	grouped bool
}

// ownerOf goes by the name until the VM has its mark. The driver renames none before that.
func ownerOf(vm vcenter.VM) string { return path.Base(cmp.Or(vm.ExtraConfig[ownerKey], vm.Name)) }

// sample holds vCenter against all that was known before it.
func (c *checker) sample() {
	c.mu.Lock()
	defer c.mu.Unlock()
	members := c.vc.GroupMembers(vcenter.VMGroup) // First, since a VM that is destroyed leaves its group.
	vms := c.vc.WholeVMsAndTemplates()
	c.checkStrangers(vms)
	c.checkReplicas(vms)
	owned, users := map[string]vcenter.VM{}, map[string]string{}
	for _, vm := range vms {
		name := ownerOf(vm)
		if _, foreign := c.strangers[vm.Ref]; foreign || c.machines[name] == nil {
			continue
		}
		if other, twice := owned[name]; twice {
			c.violated("a machine has at most one VM", "%s has %s and %s", name, other.Ref, vm.Ref)
		}
		owned[name], c.vms[vm.Ref] = vm, cmp.Or(c.vms[vm.Ref], &vmFacts{})
		for _, address := range c.vms[vm.Ref].addresses {
			if users[address] != "" {
				c.violated("no address is leased twice", "%s and %s both have %s", users[address], name, address)
			}
			users[address] = name
		}
		c.checkOwner(name, vm)
		c.checkPast(name, vm, slices.Contains(members, vm.Ref))
	}
	for name, facts := range c.machines {
		c.checkUntouched(name, owned[name])
		facts.vm = nil
		if owned[name].ExtraConfig[ownerKey] != "" {
			facts.vm = new(owned[name])
		}
	}
}

// checkUntouched finds what only a deletion does, on the VM of a machine that has booted and is not deleted. vm is zero if there is none.
func (c *checker) checkUntouched(name string, vm vcenter.VM) {
	if facts := c.machines[name]; facts.doomed || facts.biosUUID == "" || facts.vm == nil {
		return
	}
	if vm.Name == "" {
		c.violated(ownVMsOnly, "the VM of %s is gone", name)
	}
	if history := c.vc.History(vm.Name); slices.Contains(history, "PowerOffVM_Task") || slices.Contains(history, "ShutdownGuest") {
		c.violated(ownVMsOnly, "the VM of %s has been stopped: %v", name, history)
	}
}

func (c *checker) checkStrangers(vms []vcenter.VM) {
	for ref, made := range c.strangers {
		if made != nil && !slices.ContainsFunc(vms, func(vm vcenter.VM) bool { return reflect.DeepEqual(vm, *made) }) {
			c.violated("other people's VMs are left alone", "%s (%s) is changed or gone", made.Name, ref)
		}
	}
	if history := c.vc.History(vcenter.Template); len(history) > 0 {
		c.violated(ownVMsOnly, "the template has had %v", history)
	}
	if at := slices.IndexFunc(c.vc.DestroyedDisks(), c.volumes.Has); at >= 0 {
		c.violated("other people's disks outlive the VM", "%s was destroyed", c.vc.DestroyedDisks()[at])
	}
}

// checkOwner holds a VM against what the API server has said of its machine.
func (c *checker) checkOwner(name string, vm vcenter.VM) {
	facts := c.machines[name]
	if facts.gone != "" {
		c.violated("no VM is left behind", "%s exists, and %s %s is gone", vm.Ref, facts.gone, name)
	}
	if facts.biosUUID != "" && !strings.EqualFold(facts.biosUUID, vm.BIOSUUID) {
		c.violated("a VM that vanished is never cloned again", "%s had the VM %s, and now has %s", name, facts.biosUUID, vm.BIOSUUID)
	}
	for _, address := range facts.freed {
		if slices.Contains(staticAddresses(vm), address) {
			c.violated("no address is freed while its VM exists", "%s of %s was freed, and %s has it", address, name, vm.Ref)
		}
	}
}

// checkPast holds a VM against its earlier samples.
func (c *checker) checkPast(name string, vm vcenter.VM, inGroup bool) {
	past, running := c.vms[vm.Ref], vm.Power == vim.VirtualMachinePowerStatePoweredOn
	if past.metadata == "" && running {
		past.metadata, past.addresses = vm.ExtraConfig[metadataKey], staticAddresses(vm)
	}
	if past.metadata != "" && past.metadata != vm.ExtraConfig[metadataKey] {
		c.violated("a running VM's metadata never changes", "that of %s has", name)
	}
	if past.grouped && !inGroup {
		c.violated("no VM group member is lost", "%s (%s) is not in %s", name, vm.Ref, vcenter.VMGroup)
	}
	past.grouped = inGroup || running && c.machines[name].zoned
}

// staticAddresses is empty until the VM has its metadata. A guest reports metadata that cannot be read.
func staticAddresses(vm vcenter.VM) (addresses []string) {
	metadata, _ := guests.ReadMetadata(vm)
	for _, ethernet := range metadata.Network.Ethernets {
		for _, address := range ethernet.Addresses {
			addresses = append(addresses, address.Addr().String())
		}
	}
	return addresses
}
