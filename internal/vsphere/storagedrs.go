package vsphere

import (
	"context"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

// askStorageDRS returns the candidates that Storage DRS recommends, best first. Where it is turned off, there are none.
func (c *connection) askStorageDRS(ctx context.Context, plan *Plan, s storage, name string) (recommended []*datastore, _ error) {
	action := "asking Storage DRS for a datastore of " + s.named.path
	props, err := c.read(ctx, s.named.ref, "podStorageDrsEntry")
	if err != nil || !get[types.PodStorageDrsEntry](props, "podStorageDrsEntry").StorageDrsConfig.PodConfig.Enabled {
		return nil, c.failed(action, err)
	}
	// It is asked where the VM as a whole should go. The locators still name the template's datastores, and would pin the disks there.
	spec, config := plan.spec, *plan.spec.Config
	spec.Config, config.DeviceChange, spec.Location.Disk = &config, nil, nil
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
	if len(res.Returnval.Recommendations) == 0 {
		return nil, unfit("%s: it recommends none%s", action, drsFaults(res.Returnval.DrsFault))
	}
	for _, recommendation := range res.Returnval.Recommendations {
		for _, step := range recommendation.Action {
			if move, ok := step.(*types.StoragePlacementAction); ok {
				recommended = append(recommended, filter(s.candidates, func(d *datastore) bool { return d.ref == move.Destination })...)
			}
		}
	}
	return recommended, nil
}

func drsFaults(faults *types.ClusterDrsFaults) (text string) {
	for _, byVM := range ptr.Deref(faults, types.ClusterDrsFaults{}).FaultsByVm {
		for _, fault := range byVM.GetClusterDrsFaultsFaultsByVm().Fault {
			text += "; " + describe(fault.Fault, fault.LocalizedMessage)
		}
	}
	return text
}
