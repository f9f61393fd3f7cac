package vsphere

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// placement is a spec with its names resolved.
type placement struct {
	template       *template
	folder, pool   entity
	computeCluster string
	datastore      *moRef // nil leaves the clone on its template's
	policyID       string
	networks       []types.BaseVirtualDeviceBackingInfo
}

func (c *connection) place(ctx context.Context, spec infrav1.VirtualMachineCloneSpec) (p placement, _ error) {
	dc, err := c.datacenter(ctx, spec.Datacenter)
	if err != nil {
		return p, err
	}
	if p.folder, err = dc.folder(spec.Folder); err != nil {
		return p, err
	}
	if p.pool, err = dc.resourcePool(spec.ResourcePool); err != nil {
		return p, err
	}
	p.computeCluster = dc.inv.computeCluster(p.pool.ref)
	if err := c.placeStorage(ctx, dc, spec, &p); err != nil {
		return p, err
	}
	if p.networks, err = c.networkBackings(ctx, dc, spec.Network.Devices, p.pool.ref); err != nil {
		return p, err
	}
	p.template, err = c.template(ctx, dc, spec.Template, spec.Snapshot)
	return p, err
}

// placeStorage chooses the datastore, since a policy alone does not.
func (c *connection) placeStorage(ctx context.Context, dc datacenter, spec infrav1.VirtualMachineCloneSpec, p *placement) error {
	if strings.TrimSpace(spec.Datastore) != "" {
		datastore, err := dc.datastore(spec.Datastore)
		if err != nil {
			return err
		}
		p.datastore = &datastore.ref
	}
	name := strings.TrimSpace(spec.StoragePolicyName)
	if name == "" {
		return nil
	}
	policy, err := c.storagePolicy(ctx, name, dc.inv.node(p.pool.ref).owner)
	switch {
	case err != nil:
		return err
	case len(policy.datastores) == 0:
		return fmt.Errorf("no usable datastore of %s complies with storagePolicyName %q", p.pool.path, name)
	case p.datastore == nil:
		p.datastore = &policy.datastores[0]
	case !slices.Contains(policy.datastores, *p.datastore):
		return fmt.Errorf("datastore %q is not usable from %s, or does not comply with storagePolicyName %q", spec.Datastore, p.pool.path, name)
	}
	p.policyID = policy.id
	return nil
}

func (c *connection) networkBackings(ctx context.Context, dc datacenter, devices []infrav1.NetworkDeviceSpec, pool moRef) ([]types.BaseVirtualDeviceBackingInfo, error) {
	backings := make([]types.BaseVirtualDeviceBackingInfo, len(devices))
	for i, device := range devices {
		key := networkKey{field: fmt.Sprintf("network.devices[%d].networkName", i), name: device.NetworkName, pool: pool}
		var err error
		backings[i], err = c.backings.get(ctx, key, func(ctx context.Context) (types.BaseVirtualDeviceBackingInfo, error) {
			network, err := c.findNetwork(ctx, dc, key)
			if err != nil {
				return nil, err
			}
			backing, err := network.EthernetCardBackingInfo(ctx)
			return backing, c.failed(fmt.Sprintf("reading %s %q", key.field, key.name), err)
		})
		if err != nil {
			return nil, err
		}
	}
	return backings, nil
}

type networkKey struct {
	field, name string
	pool        moRef
}

// findNetwork leaves to govmomi the names that are not inventory paths: switch/portgroup, and NSX's segment and switch IDs.
func (c *connection) findNetwork(ctx context.Context, dc datacenter, key networkKey) (object.NetworkReference, error) {
	found, err := dc.network(key.field, key.name, key.pool)
	if unmatched, ok := errors.AsType[*nameError](err); ok && len(unmatched.matches) == 0 {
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

// doubtInventory passes on an error, and drops the cache if stale names could have caused it.
func (c *connection) doubtInventory(err error) error {
	if isNameError(err) || isNotFound(err) {
		c.forgetInventory()
	}
	return err
}

func isNameError(err error) bool {
	_, ok := errors.AsType[*nameError](err)
	return ok
}

// ComputeCluster returns the ID of the compute cluster that a spec places VMs in, or "" for a standalone host.
func (l *Lease) ComputeCluster(ctx context.Context, spec infrav1.VirtualMachineCloneSpec) (string, error) {
	c, err := l.connection()
	if err != nil {
		return "", err
	}
	dc, err := c.datacenter(ctx, spec.Datacenter)
	if err != nil {
		return "", c.doubtInventory(err)
	}
	pool, err := dc.resourcePool(spec.ResourcePool)
	return dc.inv.computeCluster(pool.ref), c.doubtInventory(err)
}
