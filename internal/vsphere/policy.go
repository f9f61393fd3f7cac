package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/pbm"
	pbmtypes "github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/vim25/types"
)

// storagePolicy is a policy as it applies to one compute resource.
type storagePolicy struct {
	id string
	// datastores are those that comply and can take a VM, the one with most room first.
	datastores []moRef
}

type policyKey struct {
	name    string
	compute moRef
}

func (c *connection) storagePolicy(ctx context.Context, name string, compute moRef) (storagePolicy, error) {
	return c.policies.get(ctx, policyKey{name, compute}, func(ctx context.Context) (storagePolicy, error) {
		policy, err := c.readStoragePolicy(ctx, name, compute)
		return policy, c.failed(fmt.Sprintf("reading storagePolicyName %q", name), err)
	})
}

func (c *connection) readStoragePolicy(ctx context.Context, name string, compute moRef) (policy storagePolicy, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, err := pbm.NewClient(ctx, c.vim)
	if err != nil {
		return policy, err
	}
	limit(client.Client)
	if policy.id, err = client.ProfileIDByName(ctx, name); err != nil {
		return policy, err
	}
	usable, err := c.usableDatastores(ctx, compute)
	if err != nil || len(usable) == 0 {
		return policy, err
	}
	hubs := make([]pbmtypes.PbmPlacementHub, len(usable))
	for i, ref := range usable {
		hubs[i] = pbmtypes.PbmPlacementHub{HubType: ref.Type, HubId: ref.Value}
	}
	result, err := client.CheckRequirements(ctx, hubs, nil, []pbmtypes.BasePbmPlacementRequirement{
		&pbmtypes.PbmPlacementCapabilityProfileRequirement{ProfileId: pbmtypes.PbmProfileId{UniqueId: policy.id}},
	})
	compatible := result.CompatibleDatastores()
	policy.datastores = filter(usable, func(ref moRef) bool {
		return slices.ContainsFunc(compatible, func(hub pbmtypes.PbmPlacementHub) bool { return hub.HubId == ref.Value })
	})
	return policy, err
}

// usableDatastores lists a compute resource's datastores that are up and not in maintenance, the one with most room first.
func (c *connection) usableDatastores(ctx context.Context, compute moRef) (usable []moRef, _ error) {
	contents, err := c.retrieve(ctx, through(compute, "datastore"), types.PropertySpec{Type: typeDatastore, PathSet: []string{"summary"}})
	free := map[moRef]int64{}
	for _, content := range contents {
		summary := get[types.DatastoreSummary](content.PropSet, "summary")
		if summary.Accessible && cmp.Or(summary.MaintenanceMode, "normal") == "normal" {
			usable, free[content.Obj] = append(usable, content.Obj), summary.FreeSpace
		}
	}
	slices.SortStableFunc(usable, func(a, b moRef) int { return cmp.Compare(free[b], free[a]) })
	return usable, err
}
