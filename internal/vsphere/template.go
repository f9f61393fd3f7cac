package vsphere

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	propCoresPerSocket = "config.hardware.numCoresPerSocket"
	propVersion        = "config.version"
	propKey            = "config.keyId"
	propChangeVersion  = "config.changeVersion"
)

// hardwareProperties are read of a VM and of a snapshot alike.
var hardwareProperties = []string{propDevices, propCoresPerSocket, propVersion, propKey}

// template is what a clone needs to know of its source.
type template struct {
	entity
	// ovf is the ID of a library item that is deployed, not cloned. Of such an item only path and usedBytes are known.
	ovf       string
	usedBytes int64
	hardware  hardware
	// snapshot is the one that was named, or else the current one. It is nil if there is none.
	snapshot         *moRef
	snapshotHardware hardware
}

type hardware struct {
	devices        object.VirtualDeviceList
	coresPerSocket int32
	version        types.HardwareVersion
	key            types.CryptoKeyId // zero if it is not encrypted
}

func hardwareOf(props properties) hardware {
	return hardware{
		devices:        get[types.ArrayOfVirtualDevice](props, propDevices).VirtualDevice,
		coresPerSocket: get[int32](props, propCoresPerSocket),
		version:        hardwareVersion(get[string](props, propVersion)),
		key:            get[types.CryptoKeyId](props, propKey),
	}
}

// hardwareVersion is 0 for a blank text.
func hardwareVersion(text string) types.HardwareVersion {
	version, _ := types.ParseHardwareVersion(strings.ToLower(strings.TrimSpace(text)))
	return version
}

type templateKey struct {
	datacenter     moRef
	name, snapshot string
}

func (c *connection) template(ctx context.Context, dc datacenter, name, snapshot string) (*template, error) {
	return c.templates.get(ctx, templateKey{dc.ref, name, snapshot}, func(ctx context.Context) (*template, error) {
		found, err := c.findTemplate(ctx, dc, name)
		if matchesNothing(err) {
			return c.libraryTemplate(ctx, name, snapshot, err)
		} else if err != nil {
			return nil, err
		}
		return c.readTemplate(ctx, found, snapshot)
	})
}

// findTemplate asks for the likely path first, because the search lists every VM of the datacenter.
// A bare name gets the search, which alone can tell that it is ambiguous.
func (c *connection) findTemplate(ctx context.Context, dc datacenter, name string) (entity, error) {
	if found, err := c.templatesWithUUID(ctx, name); err != nil {
		return entity{}, err
	} else if len(found) > 0 {
		return pick("template", name, "/", found)
	}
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

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// asUUID returns "" for a name that is no UUID.
func asUUID(name string) string {
	return uuidPattern.FindString(strings.ToLower(strings.TrimSpace(name)))
}

// templatesWithUUID tries the instance UUID, and then the BIOS UUID.
func (c *connection) templatesWithUUID(ctx context.Context, name string) (found []entity, _ error) {
	uuid := asUUID(name)
	for _, instance := range []bool{true, false} {
		if uuid == "" || len(found) > 0 {
			break
		}
		refs, err := c.findByUUID(ctx, uuid, instance)
		if err != nil {
			return nil, err
		}
		for _, ref := range refs {
			found = append(found, entity{ref: ref, path: uuid})
		}
	}
	return found, nil
}

func (c *connection) readTemplate(ctx context.Context, found entity, snapshotName string) (*template, error) {
	props, err := c.read(ctx, found.ref, slices.Concat(hardwareProperties, []string{"snapshot", "summary.storage"})...)
	if err != nil {
		return nil, c.failed("reading template "+found.path, err)
	}
	t := &template{entity: found, hardware: hardwareOf(props), usedBytes: get[types.VirtualMachineStorageSummary](props, "summary.storage").Committed}
	if len(t.hardware.devices) == 0 {
		return nil, fmt.Errorf("vCenter cannot read the configuration of template %s: its host or datastore may be down", found.path)
	}
	if t.snapshot, err = findSnapshot(get[types.VirtualMachineSnapshotInfo](props, "snapshot"), snapshotName); err != nil {
		return nil, fmt.Errorf("template %s: %w", found.path, err)
	}
	if t.snapshot != nil {
		// A clone of a snapshot gets the hardware of that time.
		if props, err = c.read(ctx, *t.snapshot, hardwareProperties...); err != nil {
			return nil, c.failed("reading the snapshot of template "+found.path, err)
		}
		t.snapshotHardware = hardwareOf(props)
	}
	return t, nil
}

func findSnapshot(info types.VirtualMachineSnapshotInfo, name string) (*moRef, error) {
	if blank(name) {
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
