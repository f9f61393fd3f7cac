package vsphere

import (
	"context"
	"fmt"
	"strings"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

func (c *connection) networkBackings(ctx context.Context, dc datacenter, devices []infrav1.NetworkDeviceSpec, pool moRef) ([]types.BaseVirtualDeviceBackingInfo, []error) {
	backings, errs := make([]types.BaseVirtualDeviceBackingInfo, len(devices)), make([]error, len(devices))
	for i, device := range devices {
		key := networkKey{field: fmt.Sprintf("network.devices[%d].networkName", i), name: device.NetworkName, pool: pool}
		backings[i], errs[i] = c.backings.get(ctx, key, func(ctx context.Context) (types.BaseVirtualDeviceBackingInfo, error) {
			network, err := c.findNetwork(ctx, dc, key)
			if err != nil {
				return nil, err
			}
			backing, err := network.EthernetCardBackingInfo(ctx)
			return backing, c.failed(fmt.Sprintf("reading %s %q", key.field, key.name), err)
		})
	}
	return backings, errs
}

type networkKey struct {
	field, name string
	pool        moRef
}

// findNetwork leaves to govmomi the names that are not inventory paths: switch/portgroup, and NSX's segment and switch IDs.
func (c *connection) findNetwork(ctx context.Context, dc datacenter, key networkKey) (object.NetworkReference, error) {
	found, err := dc.network(key.field, key.name, key.pool)
	if matchesNothing(err) {
		finder := find.NewFinder(c.vim).SetDatacenter(object.NewDatacenter(c.vim, dc.ref))
		if network, finderErr := finder.Network(ctx, strings.TrimSpace(key.name)); finderErr == nil {
			return network, nil
		}
	}
	if err != nil {
		return nil, err
	}
	network, _ := object.NewReference(c.vim, found.ref).(object.NetworkReference) // Only networks were candidates.
	return network, nil
}
