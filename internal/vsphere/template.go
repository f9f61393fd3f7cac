package vsphere

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

const propCoresPerSocket = "config.hardware.numCoresPerSocket"

// template is what a clone needs to know of its source.
type template struct {
	entity
	hardware hardware
	// snapshot is the one that was named, or else the current one. It is nil if there is none.
	snapshot         *moRef
	snapshotHardware hardware
}

type hardware struct {
	devices        object.VirtualDeviceList
	coresPerSocket int32
}

func hardwareOf(props properties) hardware {
	return hardware{
		devices:        get[types.ArrayOfVirtualDevice](props, propDevices).VirtualDevice,
		coresPerSocket: get[int32](props, propCoresPerSocket),
	}
}

type templateKey struct {
	datacenter     moRef
	name, snapshot string
}

func (c *connection) template(ctx context.Context, dc datacenter, name, snapshot string) (*template, error) {
	return c.templates.get(ctx, templateKey{dc.ref, name, snapshot}, func(ctx context.Context) (*template, error) {
		found, err := c.findTemplate(ctx, dc, name)
		if err != nil {
			return nil, err
		}
		return c.readTemplate(ctx, found, snapshot)
	})
}

// findTemplate asks for the likely path first, because the search lists every VM of the datacenter.
// A bare name gets the search, which alone can tell that it is ambiguous.
func (c *connection) findTemplate(ctx context.Context, dc datacenter, name string) (entity, error) {
	root := dc.vmFolder()
	if strings.Contains(name, "/") {
		exact := name
		if !path.IsAbs(name) {
			exact = path.Join(root.path, name)
		}
		res, err := methods.FindByInventoryPath(ctx, c.vim, &types.FindByInventoryPath{This: *c.vim.ServiceContent.SearchIndex, InventoryPath: exact})
		if err != nil {
			return entity{}, c.failed("looking for template "+exact, err)
		}
		if res.Returnval != nil && res.Returnval.Type == typeVM {
			return entity{ref: *res.Returnval, path: exact}, nil
		}
	}
	contents, err := c.list(ctx, root.ref, []string{typeVM}, types.PropertySpec{Type: typeVM, PathSet: []string{"name", "parent"}})
	if err != nil {
		return entity{}, c.failed("looking for template "+name, err)
	}
	vms := make([]entity, len(contents))
	for i, content := range contents {
		folder := dc.inv.path(get[moRef](content.PropSet, "parent"))
		vms[i] = entity{ref: content.Obj, path: folder + "/" + get[string](content.PropSet, "name")}
	}
	return pick("template", name, root.path, vms)
}

func (c *connection) readTemplate(ctx context.Context, found entity, snapshotName string) (*template, error) {
	props, err := c.read(ctx, found.ref, propDevices, propCoresPerSocket, "snapshot")
	if err != nil {
		return nil, c.failed("reading template "+found.path, err)
	}
	t := &template{entity: found, hardware: hardwareOf(props)}
	if len(t.hardware.devices) == 0 {
		return nil, fmt.Errorf("vCenter cannot read the configuration of template %s: its host or datastore may be down", found.path)
	}
	if t.snapshot, err = findSnapshot(get[types.VirtualMachineSnapshotInfo](props, "snapshot"), snapshotName); err != nil {
		return nil, fmt.Errorf("template %s: %w", found.path, err)
	}
	if t.snapshot != nil {
		// A clone of a snapshot gets the hardware of that time.
		if props, err = c.read(ctx, *t.snapshot, propDevices, propCoresPerSocket); err != nil {
			return nil, c.failed("reading the snapshot of template "+found.path, err)
		}
		t.snapshotHardware = hardwareOf(props)
	}
	return t, nil
}

func findSnapshot(info types.VirtualMachineSnapshotInfo, name string) (*moRef, error) {
	if strings.TrimSpace(name) == "" {
		return info.CurrentSnapshot, nil
	}
	found, err := pick("snapshot", name, "/", snapshots("", info.RootSnapshotList))
	return &found.ref, err
}

func snapshots(parent string, trees []types.VirtualMachineSnapshotTree) (all []entity) {
	for _, tree := range trees {
		snapshot := entity{ref: tree.Snapshot, path: parent + "/" + tree.Name}
		all = append(append(all, snapshot), snapshots(snapshot.path, tree.ChildSnapshotList)...)
	}
	return all
}
