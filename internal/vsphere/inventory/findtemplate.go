package inventory

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

// maxFoldersAsked is the most folders that are asked for a template one by one. With more, one list of all VMs is cheaper.
const maxFoldersAsked = 100

// FindTemplate tries the lookups whose cost does not depend on the number of VMs before it lists them all.
func (dc Datacenter) FindTemplate(ctx context.Context, name string) (Entity, error) {
	root, lookUp := dc.vmFolder(), dc.templatesNamed
	if asUUID(name) != "" {
		lookUp = dc.templatesWithUUID
	} else if strings.Contains(name, "/") {
		lookUp = dc.templateAtPath
	}
	found, err := lookUp(ctx, name)
	if err != nil {
		return Entity{}, dc.vc.Failed("looking for template "+name, err)
	}
	if len(found) == 1 {
		return found[0], nil
	}
	vms, err := dc.allVMs(ctx)
	if err == nil && len(found) == 0 {
		found = match(name, root.Path, vms.sources)
	}
	if err == nil && len(found) == 0 {
		found, err = dc.templatesElsewhere(ctx, name)
	}
	switch {
	case err != nil:
		return Entity{}, dc.vc.Failed("looking for template "+name, err)
	case len(found) == 1:
		return found[0], nil
	case len(found) == 0:
		return Entity{}, dc.Tree.sayWhatItIs(&nameError{field: "template", name: name, candidates: vms.templates()}, root.Path)
	}
	return Entity{}, &nameError{field: "template", name: name, matches: lists.Filter(found, vms.isTemplate), unlisted: true}
}

func (dc Datacenter) templateAtPath(ctx context.Context, name string) ([]Entity, error) {
	name = absolute(dc.vmFolder().Path, name)
	res, err := methods.FindByInventoryPath(ctx, dc.vc.VIM, &types.FindByInventoryPath{This: *dc.vc.VIM.ServiceContent.SearchIndex, InventoryPath: name})
	if err != nil || res.Returnval == nil || res.Returnval.Type != client.TypeVM {
		return nil, err
	}
	return []Entity{{Ref: *res.Returnval, Path: name}}, nil
}

// templatesNamed asks every folder, since only that can tell that a bare name is ambiguous.
func (dc Datacenter) templatesNamed(ctx context.Context, name string) (found []Entity, _ error) {
	folders, name := dc.Tree.under(dc.vmFolder().Path, client.TypeFolder), strings.TrimSpace(name)
	if len(folders) > maxFoldersAsked {
		return nil, nil
	}
	for _, folder := range folders {
		refs, err := dc.vc.FindVM(ctx, folder.Ref, name)
		if err != nil && client.FaultOf(err) == nil { // A folder may be gone, or one that the account only passes through.
			return nil, err
		}
		for _, ref := range refs {
			found = append(found, Entity{Ref: ref, Path: folder.Path + "/" + client.Escape(name)})
		}
	}
	return found, nil
}

// vmList is what a name may be compared with, and what an error may show. Other VMs may be another namespace's nodes, and come and go.
type vmList struct {
	// sources leaves out replicas, the VSphereImages' templates, and the VMs that were made for a VSphereVM unless they have become templates.
	sources []Entity
	// public are the templates that never were a node.
	public map[client.Ref]bool
}

var vmListProperties = types.PropertySpec{Type: client.TypeVM, PathSet: []string{client.PropName, "parent", client.PropTemplate, client.PropMarker, client.PropImage, client.PropReplica}}

func (dc Datacenter) newVMList(contents []types.ObjectContent) vmList {
	vms := vmList{public: map[client.Ref]bool{}}
	for _, content := range contents {
		props := content.PropSet
		template, wasNode := client.Get[bool](props, client.PropTemplate), client.Option(props, client.PropMarker) != ""
		if (template || !wasNode) && imageNamespace(props) == "" && client.Option(props, client.PropReplica) == "" {
			folder := dc.Tree.Path(client.Get[client.Ref](props, "parent"))
			vms.sources = append(vms.sources, Entity{Ref: content.Obj, Path: folder + "/" + client.Get[string](props, client.PropName)})
		}
		vms.public[content.Obj] = template && !wasNode
	}
	return vms
}

func (vms vmList) isTemplate(e Entity) bool { return vms.public[e.Ref] }

func (vms vmList) templates() []Entity { return lists.Filter(vms.sources, vms.isTemplate) }

func (dc Datacenter) allVMs(ctx context.Context) (vmList, error) {
	contents, err := dc.vc.List(ctx, dc.vmFolder().Ref, []string{client.TypeVM}, vmListProperties)
	return dc.newVMList(contents), err
}

// templatesElsewhere leaves to govmomi an ID or a path that leads to another datacenter, or through a host or a vApp.
func (dc Datacenter) templatesElsewhere(ctx context.Context, name string) ([]Entity, error) {
	name = strings.TrimSpace(name)
	if !strings.Contains(name, "/") && object.ReferenceFromString(name) == nil {
		return nil, nil
	}
	vms, err := dc.finder().VirtualMachineList(ctx, name)
	if _, unanswered := errors.AsType[*url.Error](err); unanswered || client.IsFault[*types.NotAuthenticated](err) {
		return nil, fmt.Errorf("following its path: %w", err)
	}
	var where []types.ObjectSpec
	for _, vm := range vms {
		where = append(where, types.ObjectSpec{Obj: vm.Reference()})
	}
	if len(where) == 0 {
		return nil, nil // The finder has several errors for a name that it cannot follow.
	}
	contents, err := dc.vc.Retrieve(ctx, where, vmListProperties)
	return dc.newVMList(contents).sources, err
}

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// asUUID returns "" for a name that is no UUID.
func asUUID(name string) string {
	return uuidPattern.FindString(strings.ToLower(strings.TrimSpace(name)))
}

// templatesWithUUID tries the instance UUID, and then the BIOS UUID.
func (dc Datacenter) templatesWithUUID(ctx context.Context, name string) (found []Entity, _ error) {
	uuid := asUUID(name)
	refs, err := dc.vc.FindByUUID(ctx, uuid, true)
	if err == nil && len(refs) == 0 {
		refs, err = dc.vc.FindByUUID(ctx, uuid, false)
	}
	for _, ref := range refs {
		found = append(found, Entity{Ref: ref, Path: uuid})
	}
	return found, err
}
