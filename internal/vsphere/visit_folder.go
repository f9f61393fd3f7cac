package vsphere

import (
	"context"

	"github.com/vmware/govmomi/object"
)

// Folder resolves a VM folder as a machine's spec would. The result makes its calls in the visit's
// session, which is how the smoke suite works in a vCenter that was verified as the manager verifies it.
func (v *Visit) Folder(ctx context.Context, datacenter, name string) (*object.Folder, error) {
	dc, err := v.c.datacenter(ctx, datacenter)
	if err != nil {
		return nil, err
	}
	found, err := dc.folder(name)
	if err != nil {
		return nil, err
	}
	folder := object.NewFolder(v.c.vim, found.ref)
	folder.InventoryPath = found.path
	return folder, nil
}

// PrivilegeOn is a privilege on a folder, for Lacks.
func PrivilegeOn(folder *object.Folder, id string) Privilege {
	return Privilege{ID: id, Object: folder.InventoryPath, ref: folder.Reference()}
}
