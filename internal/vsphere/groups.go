package vsphere

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// hostGroup is a DRS host group that VMs can be placed in.
type hostGroup struct {
	name             string
	members, working []moRef
	turn             int
}

// reaching lists the working hosts that can write to a datastore, or all of them for nil.
func (g *hostGroup) reaching(d *datastore) []moRef {
	return filter(g.working, func(host moRef) bool { return d == nil || slices.Contains(d.hosts, host) })
}

// next gives the hosts a VM each in turn. DRS may move it within the group as it starts.
func (g *hostGroup) next(d *datastore) *moRef {
	hosts := g.reaching(d)
	g.turn++
	return &hosts[g.turn%len(hosts)]
}

type groupKey struct {
	cluster moRef
	names   infrav1.FailureDomainHosts
}

// hostGroup returns a group with a host that can take a VM, or nil if the spec names no group.
func (c *connection) hostGroup(ctx context.Context, cluster moRef, names infrav1.FailureDomainHosts) (*hostGroup, error) {
	if names == (infrav1.FailureDomainHosts{}) {
		return nil, nil
	}
	group, err := c.tiedHostGroup(ctx, cluster, names)
	if err == nil && len(group.working) == 0 {
		return nil, unfit("no host of host group %s is connected and out of maintenance", group.name)
	}
	return group, err
}

// tiedHostGroup checks that both groups exist, and that a rule keeps the one's VMs on the other's hosts.
func (c *connection) tiedHostGroup(ctx context.Context, cluster moRef, names infrav1.FailureDomainHosts) (*hostGroup, error) {
	return c.hostGroups.get(ctx, groupKey{cluster, names}, func(ctx context.Context) (*hostGroup, error) {
		config, err := c.clusterConfig(ctx, cluster)
		if err != nil {
			return nil, err
		}
		hosts, hostsErr := findGroup[*types.ClusterHostGroup](config, "hosts.hostGroupName", names.HostGroupName)
		vms, vmsErr := findGroup[*types.ClusterVmGroup](config, "hosts.vmGroupName", names.VMGroupName)
		if err := errors.Join(hostsErr, vmsErr); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(config.Rule, func(rule types.BaseClusterRuleInfo) bool {
			tie, ok := rule.(*types.ClusterVmHostRuleInfo)
			return ok && tie.VmGroupName == vms.Name && tie.AffineHostGroupName == hosts.Name && ptr.Deref(tie.Enabled, false)
		}) {
			return nil, unfit("no VM-to-host rule that is enabled keeps VM group %s on host group %s", vms.Name, hosts.Name)
		}
		working, err := c.workingHosts(ctx, cluster)
		working = filter(working, func(host moRef) bool { return slices.Contains(hosts.Host, host) })
		return &hostGroup{name: hosts.Name, members: hosts.Host, working: working, turn: rand.Int()}, err //nolint:gosec // It only spreads VMs.
	})
}

func (c *connection) clusterConfig(ctx context.Context, cluster moRef) (types.ClusterConfigInfoEx, error) {
	props, err := c.read(ctx, cluster, "configurationEx")
	return get[types.ClusterConfigInfoEx](props, "configurationEx"), c.failed("reading the DRS groups of "+cluster.Value, err)
}

func findGroup[G types.BaseClusterGroupInfo](config types.ClusterConfigInfoEx, field, name string) (G, error) {
	groups := map[string]G{}
	var candidates []entity
	for _, info := range config.Group {
		if group, ok := info.(G); ok {
			id := group.GetClusterGroupInfo().Name
			groups[id], candidates = group, append(candidates, namedEntity(id, id))
		}
	}
	found, err := pick(field, name, "/", candidates)
	return groups[found.ref.Value], err
}

// workingHosts lists the hosts of a compute resource that can take a VM.
func (c *connection) workingHosts(ctx context.Context, compute moRef) (working []moRef, _ error) {
	const inMaintenance = "runtime.inMaintenanceMode"
	hosts, err := c.retrieve(ctx, through(compute, "host"), types.PropertySpec{Type: typeHost, PathSet: []string{propConnection, inMaintenance}})
	for _, host := range hosts {
		if get[types.HostSystemConnectionState](host.PropSet, propConnection) == types.HostSystemConnectionStateConnected && !get[bool](host.PropSet, inMaintenance) {
			working = append(working, host.Obj)
		}
	}
	return working, c.failed("reading the hosts of "+compute.Value, err)
}
