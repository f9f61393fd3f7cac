package vsphere

import (
	"context"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

// askStorageDRS narrows a datastore cluster's candidates to the one that Storage DRS
// recommends first. Where Storage DRS is turned off, they all remain.
func (c *connection) askStorageDRS(ctx context.Context, plan *Plan, s storage, name string) ([]*datastore, error) {
	action := "asking Storage DRS for a datastore of " + s.named.path
	props, err := c.read(ctx, s.named.ref, "podStorageDrsEntry")
	if err != nil || !get[types.PodStorageDrsEntry](props, "podStorageDrsEntry").StorageDrsConfig.PodConfig.Enabled {
		return s.candidates, c.failed(action, err)
	}
	spec := plan.spec
	spec.Location.Disk = nil // They still name the template's datastores, and would pin the disks there.
	res, err := methods.RecommendDatastores(ctx, c.vim, &types.RecommendDatastores{
		This: *c.vim.ServiceContent.StorageResourceManager,
		StorageSpec: types.StoragePlacementSpec{
			Type: string(types.StoragePlacementSpecPlacementTypeClone), Vm: &moRef{Type: typeVM, Value: plan.Template},
			Folder: spec.Location.Folder, CloneName: name, CloneSpec: &spec,
			PodSelectionSpec: types.StorageDrsPodSelectionSpec{StoragePod: &s.named.ref},
		},
	})
	if err != nil {
		return nil, c.failed(action, err)
	}
	for _, recommendation := range res.Returnval.Recommendations {
		for _, step := range recommendation.Action {
			if move, ok := step.(*types.StoragePlacementAction); ok {
				if found := filter(s.candidates, func(d *datastore) bool { return d.ref == move.Destination }); len(found) > 0 {
					return found, nil
				}
			}
		}
	}
	return nil, unfit("%s: it recommends none that suits the VM%s", action, drsFaults(res.Returnval.DrsFault))
}

func drsFaults(faults *types.ClusterDrsFaults) (text string) {
	for _, byVM := range ptr.Deref(faults, types.ClusterDrsFaults{}).FaultsByVm {
		for _, fault := range byVM.GetClusterDrsFaultsFaultsByVm().Fault {
			text += "; " + describe(fault.Fault, fault.LocalizedMessage)
		}
	}
	return text
}
