package vsphere

import (
	"context"
	"path"
	"slices"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// Recognition is what the manager would make of a VM that it did not clone.
type Recognition struct {
	// Found means that one VM is certainly the object's, and Ambiguous that it cannot be told from a copy.
	Found, Ambiguous bool
	// Namesake means that no VM was found, but one with other UUIDs has the name that a clone would need.
	Namesake bool
	// LeavesDisks means that deleting the VM would leave disks behind that are not first-class disks.
	LeavesDisks bool
	// SnapshotHolds means that a snapshot would hold up the VM's deletion.
	SnapshotHolds bool
}

// Recognize looks for the VM of the object with that name, as the manager would. It may be called concurrently.
func (v *Visit) Recognize(ctx context.Context, id Identity, name string) (r Recognition, _ error) {
	vms, err := v.c.search(ctx, id)
	if err != nil {
		return r, err
	}
	if len(vms) == 0 {
		if id.BIOSUUID == "" {
			r.Namesake, err = v.c.hasNamesake(ctx, id, name)
		}
		return r, err
	}
	if ref, doubt := id.choose(vms); doubt == nil {
		return v.c.recognizeDisks(ctx, ref, OwnDisks{Spec: id.Spec})
	}
	return Recognition{Ambiguous: true}, nil
}

// hasNamesake passes over a VM that has no UUID yet, which is a clone in flight.
func (c *connection) hasNamesake(ctx context.Context, id Identity, name string) (bool, error) {
	folder, err := c.folderOf(ctx, id)
	if err != nil {
		return false, err
	}
	res, err := methods.FindChild(ctx, c.vim, &types.FindChild{This: *c.vim.ServiceContent.SearchIndex, Entity: folder, Name: escapeName(name)})
	if err != nil || res.Returnval == nil || res.Returnval.Type != typeVM {
		return false, c.failed("looking for a VM of the same name", err)
	}
	vm, _, err := c.readVM(ctx, *res.Returnval)
	return err == nil && vm.InstanceUUID != "" && !id.matches(vm), err
}

func (c *connection) recognizeDisks(ctx context.Context, ref moRef, own OwnDisks) (Recognition, error) {
	const propPath = "config.files.vmPathName"
	props, err := c.read(ctx, ref, propDevices, propPath, "snapshot")
	if err != nil {
		return Recognition{}, c.failed("reading the VM's disks", err)
	}
	own.home, _ = path.Split(get[string](props, propPath))
	r := Recognition{Found: true}
	r.LeavesDisks = slices.ContainsFunc(own.foreign(hardwareOf(props).devices), func(d *types.VirtualDisk) bool { return d.VDiskId == nil })
	for _, snapshot := range snapshots("", get[types.VirtualMachineSnapshotInfo](props, "snapshot").RootSnapshotList) {
		if props, err = c.read(ctx, snapshot.ref, propDevices); err != nil {
			return r, c.failed("reading a snapshot of the VM", err)
		}
		r.SnapshotHolds = r.SnapshotHolds || len(own.foreign(hardwareOf(props).devices)) > 0
	}
	return r, nil
}

// ResizeUnlinks reports whether only its disk sizes make a spec's clone a full one. Inspect reports a template that is not found.
func (v *Visit) ResizeUnlinks(ctx context.Context, spec infrav1.VirtualMachineCloneSpec) bool {
	dc, err := v.c.datacenter(ctx, spec.Datacenter)
	if err != nil || spec.CloneMode != "" {
		return false
	}
	t, err := v.c.template(ctx, dc, spec.Template, spec.Snapshot)
	return err == nil && t.snapshot != nil && len(resizes(spec, disksOf(t.snapshotHardware.devices))) > 0
}
