package inventory

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vapi/library"
	"github.com/vmware/govmomi/vapi/rest"
	vapivcenter "github.com/vmware/govmomi/vapi/vcenter"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

const (
	propCoresPerSocket = "config.hardware.numCoresPerSocket"
	propKey            = "config.keyId"
	propBootOptions    = "config.bootOptions"
	propExtraConfig    = "config.extraConfig"
)

// SourceProperties are those that SourceOf needs, of a VM or a snapshot.
var SourceProperties = []string{client.PropDevices, propCoresPerSocket, client.PropVersion, propKey, propBootOptions, propExtraConfig}

// SourceOf returns the hardware that some properties describe. Of extraConfig it keeps no value, since those may be secrets.
func SourceOf(props client.Properties) vmspec.Source {
	var keys []string
	for _, option := range client.Get[types.ArrayOfOptionValue](props, propExtraConfig).OptionValue {
		keys = append(keys, option.GetOptionValue().Key)
	}
	return vmspec.Source{
		ExtraConfigKeys: keys,
		BootOrder:       client.Get[types.VirtualMachineBootOptions](props, propBootOptions).BootOrder,
		Devices:         client.Devices(props),
		CoresPerSocket:  client.Get[int32](props, propCoresPerSocket),
		Version:         vmspec.ParseVersion(client.Get[string](props, client.PropVersion)),
		Key:             client.Get[types.CryptoKeyId](props, propKey),
	}
}

type templateKey struct {
	datacenter     client.Ref
	name, snapshot string
}

// Template finds and reads a VM template, in the inventory or else in a content library.
func (r *Resolver) Template(ctx context.Context, dc Datacenter, name, snapshot string) (*vmspec.Template, error) {
	return r.templates.get(ctx, templateKey{dc.Ref, name, snapshot}, func(ctx context.Context) (*vmspec.Template, error) {
		found, err := dc.FindTemplate(ctx, name)
		if MatchesNothing(err) {
			return libraryTemplate(ctx, r.vc, name, snapshot, err)
		} else if err != nil {
			return nil, err
		}
		return readTemplate(ctx, r.vc, name, found, snapshot, "")
	})
}

// readTemplate takes a VSphereImage's template only if importedFor is that image's namespace.
func readTemplate(ctx context.Context, c *client.Client, name string, found Entity, snapshotName, importedFor string) (*vmspec.Template, error) {
	paths := slices.Concat(SourceProperties, VersionProperties, client.MetadataProperties, []string{client.PropTemplate, client.PropMarker, client.PropImage, client.PropReplica, "snapshot", "summary.storage"})
	props, err := c.Read(ctx, found.Ref, slices.Compact(slices.Sorted(slices.Values(paths)))...)
	if err != nil {
		return nil, c.Failed("reading template "+found.Path, err)
	}
	t := &vmspec.Template{Ref: found.Ref, Path: found.Path, Current: SourceOf(props), UsedBytes: client.Get[types.VirtualMachineStorageSummary](props, "summary.storage").Committed}
	t.Name, t.Version = client.Unescape(client.Get[string](props, client.PropName)), VersionOf(props)
	t.Running = client.Get[types.VirtualMachinePowerState](props, client.PropPower) != types.VirtualMachinePowerStatePoweredOff
	if len(t.Current.Devices) == 0 {
		return nil, fmt.Errorf("vCenter cannot read the configuration of template %s: its host or datastore may be down", found.Path)
	}
	// A node's disks and guestinfo have its cluster's keys. Marking one as a template takes an account of vCenter.
	wasNode := client.Option(props, client.PropMarker) != "" || client.NameInMetadata(props) == client.Unescape(client.Get[string](props, client.PropName))
	if wasNode && !client.Get[bool](props, client.PropTemplate) {
		return nil, fmt.Errorf("template %q is a VM that was made for a VSphereVM, and may hold a cluster's keys: to clone it, convert it to a template", name)
	}
	// It may be a copy of another namespace's image, and is deleted without regard for such a machine.
	if client.Option(props, client.PropReplica) != "" {
		return nil, fmt.Errorf("template %q is a replica that the manager keeps for fastClone: name the template that it was copied from, or remove the setting %s from a copy of it", name, record.ReplicaKey)
	}
	// A linked clone would keep another namespace from deleting its image.
	if imageNamespace(props) != importedFor {
		return nil, fmt.Errorf("template %q belongs to a VSphereImage: name that in imageRef, or remove the setting %s from a copy of the template", name, record.ImageKey)
	}
	t.Snapshot, err = findSnapshot(client.Get[types.VirtualMachineSnapshotInfo](props, "snapshot"), snapshotName)
	if err != nil {
		return nil, fmt.Errorf("template %s: %w", found.Path, err)
	}
	if t.Snapshot != nil {
		// A clone of a snapshot gets the hardware of that time.
		props, err = c.Read(ctx, *t.Snapshot, SourceProperties...)
		if err != nil {
			return nil, c.Failed("reading the snapshot of template "+found.Path, err)
		}
		t.AtSnapshot = SourceOf(props)
	}
	return t, nil
}

// imageNamespace is "" for a VM that was not imported for a VSphereImage.
func imageNamespace(props client.Properties) string {
	return client.JSONOption[record.ImageMarker](props, client.PropImage).Namespace
}

func findSnapshot(info types.VirtualMachineSnapshotInfo, name string) (*client.Ref, error) {
	if blank(name) {
		return info.CurrentSnapshot, nil
	}
	found, err := pick("snapshot", name, "/", Snapshots("", info.RootSnapshotList))
	return &found.Ref, err
}

// Snapshots flattens a tree of snapshots whose paths start with parent.
func Snapshots(parent string, trees []types.VirtualMachineSnapshotTree) (all []Entity) {
	for _, tree := range trees {
		snapshot := Entity{Ref: tree.Snapshot, Path: parent + "/" + tree.Name}
		all = append(append(all, snapshot), Snapshots(snapshot.Path, tree.ChildSnapshotList)...)
	}
	return all
}

// libraryTemplate looks in the content libraries for a template that the inventory does not have, as notInInventory says.
func libraryTemplate(ctx context.Context, c *client.Client, name, snapshot string, notInInventory error) (*vmspec.Template, error) {
	var found *vmspec.Template
	err := c.WithREST(ctx, "searching content libraries", func(api *rest.Client) (err error) {
		found, err = findLibraryItem(ctx, api, name)
		return err
	})
	switch {
	case MatchesNothing(err):
		return nil, fmt.Errorf("%w; nor is it a VM or OVF template in a content library", notInInventory)
	case IsNameError(err):
		return nil, err
	case err != nil:
		// Only the search's failure is wrapped, since the name may yet be right.
		return nil, fmt.Errorf("%s; %w", notInInventory.Error(), err)
	case found.OVF == "":
		// Deploying the item would give no task to follow, and take no instance UUID.
		return readTemplate(ctx, c, name, Entity{Ref: found.Ref, Path: found.Path}, snapshot, "")
	case !blank(snapshot):
		return nil, Misconfigured("snapshot %q was not found: template %s is an OVF item, which has none", snapshot, found.Path)
	default:
		return found, nil
	}
}

// findLibraryItem returns an OVF item, or the reference of the VM that backs a VM template item.
func findLibraryItem(ctx context.Context, api *rest.Client, name string) (_ *vmspec.Template, err error) {
	libraries, ids := library.NewManager(api), []string{asUUID(name)}
	if ids[0] == "" {
		ids, err = libraries.FindLibraryItems(ctx, library.FindItem{Name: client.Unescape(path.Base(strings.TrimSpace(name)))})
	}
	items, getErr := getEach(ctx, ids, libraries.GetLibraryItem)
	if err := cmp.Or(err, getErr); err != nil {
		return nil, err
	}
	var candidates []Entity
	for _, item := range lists.Filter(items, func(i *library.Item) bool { return i.Type == library.ItemTypeOVF || i.Type == library.ItemTypeVMTX }) {
		home, err := libraries.GetLibraryByID(ctx, item.LibraryID)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, namedEntity(item.ID, home.Name, item.Name))
	}
	found, err := pick("template", cmp.Or(asUUID(name), name), "/", candidates)
	if err != nil {
		return nil, err
	}
	item := items[slices.IndexFunc(items, func(i *library.Item) bool { return i.ID == found.Ref.Value })]
	if item.Type == library.ItemTypeOVF {
		return &vmspec.Template{Path: found.Path, OVF: item.ID, UsedBytes: item.Size}, nil
	}
	info, err := vapivcenter.NewManager(api).GetLibraryTemplateInfo(ctx, item.ID)
	if err != nil {
		return nil, err
	}
	return &vmspec.Template{Ref: client.Ref{Type: client.TypeVM, Value: info.VmTemplate}, Path: found.Path}, nil
}
