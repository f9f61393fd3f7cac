package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/vmware/govmomi/vapi/library"
	"github.com/vmware/govmomi/vapi/rest"
	vapivcenter "github.com/vmware/govmomi/vapi/vcenter"
)

// libraryTemplate looks in the content libraries for a template that the inventory does not have, as notInInventory says.
func (c *connection) libraryTemplate(ctx context.Context, name, snapshot string, notInInventory error) (*template, error) {
	var found *template
	err := c.withREST(ctx, "searching content libraries", func(client *rest.Client) (err error) {
		found, err = findLibraryItem(ctx, client, name)
		return err
	})
	switch {
	case matchesNothing(err):
		return nil, fmt.Errorf("%w; nor is it a VM or OVF template in a content library", notInInventory)
	case isNameError(err):
		return nil, err
	case err != nil:
		// Only the search's failure is wrapped, since the name may yet be right.
		return nil, fmt.Errorf("%s; %w", notInInventory.Error(), err)
	case found.ovf == "":
		// Deploying the item would give no task to follow, and take no instance UUID.
		return c.readTemplate(ctx, found.entity, snapshot)
	case !blank(snapshot):
		return nil, unfit("snapshot %q was not found: template %s is an OVF item, which has none", snapshot, found.path)
	default:
		return found, nil
	}
}

// findLibraryItem returns an OVF item, or the reference of the VM that backs a VM template item.
func findLibraryItem(ctx context.Context, client *rest.Client, name string) (*template, error) {
	libraries := library.NewManager(client)
	items, err := libraryItems(ctx, libraries, name)
	if err != nil {
		return nil, err
	}
	var candidates []entity
	for _, item := range items {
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
	item := items[found.ref.Value]
	if item.Type == library.ItemTypeOVF {
		return &template{entity: entity{path: found.path}, ovf: item.ID, usedBytes: item.Size}, nil
	}
	info, err := vapivcenter.NewManager(client).GetLibraryTemplateInfo(ctx, item.ID)
	if err != nil {
		return nil, err
	}
	return &template{entity: entity{ref: moRef{Type: typeVM, Value: info.VmTemplate}, path: found.path}}, nil
}

// libraryItems returns, by ID, the VM and OVF templates that have name as their ID, or its last element as their name.
func libraryItems(ctx context.Context, libraries *library.Manager, name string) (_ map[string]*library.Item, err error) {
	ids := []string{asUUID(name)}
	if ids[0] == "" {
		if ids, err = libraries.FindLibraryItems(ctx, library.FindItem{Name: unescape(path.Base(strings.TrimSpace(name)))}); err != nil {
			return nil, err
		}
	}
	all, err := getEach(ctx, ids, libraries.GetLibraryItem)
	items := map[string]*library.Item{}
	for _, item := range all {
		if item.Type == library.ItemTypeOVF || item.Type == library.ItemTypeVMTX {
			items[item.ID] = item
		}
	}
	return items, err
}
