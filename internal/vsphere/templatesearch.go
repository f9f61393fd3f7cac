package vsphere

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

// maxFoldersAsked is the most folders that are asked for a template one by one. With more, one list of all VMs is cheaper.
const maxFoldersAsked = 100

// findTemplate tries the lookups whose cost does not depend on the number of VMs before it lists them all.
func (c *connection) findTemplate(ctx context.Context, dc datacenter, name string) (entity, error) {
	root, lookUp := dc.vmFolder(), c.templatesNamed
	if asUUID(name) != "" {
		lookUp = c.templatesWithUUID
	} else if strings.Contains(name, "/") {
		lookUp = c.templateAtPath
	}
	found, err := lookUp(ctx, dc, name)
	if err == nil && len(found) == 0 {
		found, err = c.allVMs(ctx, dc)
	}
	if err != nil {
		return entity{}, c.failed("looking for template "+name, err)
	}
	return pick("template", name, root.path, found)
}

func (c *connection) templateAtPath(ctx context.Context, dc datacenter, name string) ([]entity, error) {
	if !path.IsAbs(name) {
		name = path.Join(dc.vmFolder().path, name)
	}
	res, err := methods.FindByInventoryPath(ctx, c.vim, &types.FindByInventoryPath{This: *c.vim.ServiceContent.SearchIndex, InventoryPath: name})
	if err != nil || res.Returnval == nil || res.Returnval.Type != typeVM {
		return nil, err
	}
	return []entity{{ref: *res.Returnval, path: name}}, nil
}

// templatesNamed asks every folder, since only that can tell that a bare name is ambiguous.
func (c *connection) templatesNamed(ctx context.Context, dc datacenter, name string) (found []entity, _ error) {
	folders, child := dc.inv.under(dc.vmFolder().path, typeFolder), escapeName(strings.TrimSpace(name))
	if len(folders) > maxFoldersAsked {
		return nil, nil
	}
	for _, folder := range folders {
		res, err := methods.FindChild(ctx, c.vim, &types.FindChild{This: *c.vim.ServiceContent.SearchIndex, Entity: folder.ref, Name: child})
		if err != nil && !Refused(err) { // A folder may be gone, or one that the account only passes through.
			return nil, err
		}
		if err == nil && res.Returnval != nil && res.Returnval.Type == typeVM {
			found = append(found, entity{ref: *res.Returnval, path: folder.path + "/" + child})
		}
	}
	return found, nil
}

func (c *connection) allVMs(ctx context.Context, dc datacenter) ([]entity, error) {
	contents, err := c.list(ctx, dc.vmFolder().ref, []string{typeVM}, types.PropertySpec{Type: typeVM, PathSet: []string{"name", "parent"}})
	vms := make([]entity, len(contents))
	for i, content := range contents {
		folder := dc.inv.path(get[moRef](content.PropSet, "parent"))
		vms[i] = entity{ref: content.Obj, path: folder + "/" + get[string](content.PropSet, "name")}
	}
	return vms, err
}

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// asUUID returns "" for a name that is no UUID.
func asUUID(name string) string {
	return uuidPattern.FindString(strings.ToLower(strings.TrimSpace(name)))
}

// templatesWithUUID tries the instance UUID, and then the BIOS UUID.
func (c *connection) templatesWithUUID(ctx context.Context, _ datacenter, name string) (found []entity, _ error) {
	uuid := asUUID(name)
	for _, instance := range []bool{true, false} {
		if len(found) > 0 {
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
