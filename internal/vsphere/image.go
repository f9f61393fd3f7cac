package vsphere

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/sets"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
)

// Images finds, imports and destroys one namespace's templates, through a handle's session.
type Images struct {
	c         *connection
	target    Target
	namespace string
}

// Images returns the error of Connect while there is no session.
func (h *Handle) Images(namespace string) (Images, error) {
	c, err := h.connection()
	if err != nil {
		return Images{}, err
	}
	return Images{c: c, target: h.session.target, namespace: namespace}, nil
}

// Site is a datacenter of one vCenter.
type Site struct{ Server, Datacenter, Path string }

// Has reports whether an import went there.
func (s Site) Has(i record.Import) bool { return i.Server == s.Server && i.Datacenter == s.Datacenter }

// Site resolves every name of a spec, so that a wrong one starts no import, and returns where its VM would be.
func (m Images) Site(ctx context.Context, spec infrav1.VSphereVMSpec) (Site, error) {
	p, err := m.c.names.Place(ctx, spec)
	if err != nil {
		return Site{}, err
	}
	tree, err := m.c.names.Tree(ctx)
	if err != nil {
		return Site{}, err
	}
	datacenter := tree.Entity(tree.DatacenterOf(p.Folder))
	return Site{Server: m.target.Server, Datacenter: datacenter.Ref.Value, Path: datacenter.Path}, nil
}

// ImageSearch is what has become of the recorded templates of a site.
type ImageSearch struct {
	// Template is nil if none can be cloned. Otherwise Import is its record.
	Template *vmspec.Template
	Import   record.Import
	// Gone are those that no longer exist, and Hidden those that the account may not read.
	Gone, Hidden []record.Import
}

// Find looks among some imports for a whole template of a digest, at a site.
func (m Images) Find(ctx context.Context, site Site, digest, snapshot string, imports []record.Import) (search ImageSearch, _ error) {
	for _, imported := range imports {
		if !imported.Whole() || imported.SHA256 != digest || !site.Has(imported) {
			continue
		}
		template, err := m.c.names.Imported(ctx, imported, imported.Marker(m.namespace), snapshot)
		switch {
		case err == nil:
			search.Template, search.Import = template, imported
			return search, nil
		case client.IsNotFound(err):
			search.Gone = append(search.Gone, imported)
		case client.IsFault[*types.NoPermission](err):
			search.Hidden = append(search.Hidden, imported)
		case !errors.Is(err, inventory.ErrNotOurTemplate):
			return search, err
		}
	}
	return search, nil
}

// ErrTemplateInUse means that destroying a template could harm a VM.
var ErrTemplateInUse = errors.New("is in use")

// Destroy removes what an import has made, whole or not. It leaves what is not the namespace's own, and then reports false.
func (m Images) Destroy(ctx context.Context, imported record.Import) (gone bool, _ error) {
	refs, err := m.locate(ctx, imported)
	if len(refs) == 0 {
		return err == nil, err
	}
	return m.destroy(ctx, refs[0], imported)
}

func (m Images) destroy(ctx context.Context, vm client.Ref, imported record.Import) (gone bool, _ error) {
	props, err := m.c.Read(ctx, vm, client.PropTemplate, client.PropImage, client.PropDevices, client.PropPower, "datastore")
	switch {
	case client.IsNotFound(err):
		return true, nil
	case err != nil:
		return false, m.c.Failed("reading template "+imported.Path, err)
	case len(client.Devices(props)) == 0:
		return false, fmt.Errorf("vCenter cannot read the configuration of template %s: its host or datastore may be down", imported.Path)
	case client.JSONOption[record.ImageMarker](props, client.PropImage) != imported.Marker(m.namespace),
		imported.Whole() && !client.Get[bool](props, client.PropTemplate),
		client.Get[types.VirtualMachinePowerState](props, client.PropPower) != types.VirtualMachinePowerStatePoweredOff:
		return false, nil
	}
	if err := m.c.checkUnused(ctx, vm, props); err != nil {
		return false, fmt.Errorf("template %s %w", imported.Path, err)
	}
	err = m.c.await(ctx, "destroying template "+imported.Path, vm, m.c.vm(vm).Destroy)
	m.c.names.Invalidate()
	return err == nil, err
}

// locate goes by name for an import that did not end, since nothing else is known of its VM.
func (m Images) locate(ctx context.Context, imported record.Import) ([]client.Ref, error) {
	if imported.Whole() {
		return []client.Ref{{Type: client.TypeVM, Value: imported.VM}}, nil
	}
	refs, err := m.c.FindVM(ctx, client.Ref{Type: client.TypeFolder, Value: imported.Folder}, path.Base(imported.Path))
	if client.IsNotFound(err) {
		return nil, nil
	}
	return refs, m.c.Failed("looking for "+imported.Path, err)
}

// vmsPerRead keeps the devices of a datastore's VMs from being in memory all at once.
const vmsPerRead = 100

// checkUnused fails while a clone of a template runs, or a VM has one of its disks as a parent. vCenter lists a linked clone on its parent's datastore.
func (c *connection) checkUnused(ctx context.Context, template client.Ref, props client.Properties) error {
	if running, err := c.runningTasks(ctx, template, cloneTask); err != nil {
		return fmt.Errorf("may be in use: %w", err)
	} else if len(running) > 0 {
		return fmt.Errorf("%w: %s is cloning it", ErrTemplateInUse, running[0].Value)
	}
	neighbours, err := c.vmsOn(ctx, client.Get[types.ArrayOfManagedObjectReference](props, "datastore").ManagedObjectReference)
	if err != nil {
		return fmt.Errorf("may be in use: %w", err)
	}
	own := vmspec.ChainFiles(client.Devices(props))
	for batch := range slices.Chunk(neighbours.Delete(template).UnsortedList(), vmsPerRead) {
		if err := c.checkNoChildren(ctx, batch, own); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) checkNoChildren(ctx context.Context, vms []client.Ref, parentFiles sets.Set[string]) error {
	var objects []types.ObjectSpec
	for _, vm := range vms {
		objects = append(objects, types.ObjectSpec{Obj: vm})
	}
	contents, err := c.Retrieve(ctx, objects, types.PropertySpec{Type: client.TypeVM, PathSet: []string{client.PropName, client.PropDevices}})
	if err != nil {
		return c.Failed("may be in use: reading the disks of the VMs beside it", err)
	}
	var children []string
	for _, vm := range contents {
		if vmspec.ChainFiles(client.Devices(vm.PropSet)).HasAny(parentFiles.UnsortedList()...) {
			children = append(children, client.Unescape(client.Get[string](vm.PropSet, client.PropName)))
		}
	}
	if len(children) == 0 {
		return nil
	}
	slices.Sort(children)
	return fmt.Errorf("%w: its disks are those of the linked clones %s", ErrTemplateInUse, strings.Join(children[:min(len(children), 5)], ", "))
}
