package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// propOwner selects one key, since the rest of extraConfig holds bootstrap data.
const propOwner = `config.extraConfig["` + ownerKey + `"]`

// MarkedVM is a VM that carries our marker.
type MarkedVM struct {
	VM
	Path string
	// Marker is the namespace and name of the VSphereVM that the VM, or its original, was made for.
	Marker string
	// HalfDeployed means that it came from an OVF item and is not claimed yet. AwaitedUUID is the instance UUID that it is to get.
	HalfDeployed bool
	AwaitedUUID  string
}

// MarkedVMs lists the marked VMs that the account sees, and the paths of the VMs whose configuration vCenter cannot read.
func (v *Visit) MarkedVMs(ctx context.Context) (marked []MarkedVM, unreadable []string, _ error) {
	inv, err := v.c.inventory(ctx)
	if err != nil {
		return nil, nil, err
	}
	contents, err := v.c.list(ctx, v.c.vim.ServiceContent.RootFolder, []string{typeVM}, types.PropertySpec{
		Type: typeVM, PathSet: []string{"name", "parent", propOwner, propAnnotation, propPower, propBIOSUUID, propInstanceUUID},
	})
	for _, content := range contents {
		props := content.PropSet
		vm := MarkedVM{VM: VM{ref: content.Obj}, Path: inv.path(get[moRef](props, "parent")) + "/" + get[string](props, "name")}
		for _, p := range props {
			vm.set(p.Name, p.Val)
		}
		if vm.readMarker(props); vm.Marker != "" {
			marked = append(marked, vm)
		} else if vm.BIOSUUID == "" {
			unreadable = append(unreadable, vm.Path)
		}
	}
	slices.SortFunc(marked, func(a, b MarkedVM) int { return cmp.Compare(a.Path, b.Path) })
	slices.Sort(unreadable)
	return marked, unreadable, explain("listing VMs", err)
}

func (vm *MarkedVM) readMarker(props properties) {
	vm.Marker = as[string](get[types.OptionValue](props, propOwner).Value)
	if note, found := strings.CutPrefix(get[string](props, propAnnotation), ownerKey+"="); found && vm.Marker == "" {
		vm.HalfDeployed = true
		_, _ = fmt.Sscan(note, &vm.Marker, &vm.AwaitedUUID) // Someone may have edited the notes.
	}
}

// Own returns the VMs that the manager would take for the identity's. Several mean that it cannot tell.
func (id Identity) Own(vms []*VM) []*VM {
	vms = filter(vms, id.matches)
	if len(vms) < 2 {
		return vms
	}
	ref, err := id.choose(vms)
	if err != nil {
		ref = id.lastRef()
	}
	if own := filter(vms, func(vm *VM) bool { return vm.ref == ref }); len(own) == 1 {
		return own
	}
	return vms
}
