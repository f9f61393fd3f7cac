package vcenter

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// What failure domains need. The datacenter has the region's tag; each compute cluster and the host group has a zone's.
const (
	RegionCategory = "k8s-region"
	Region         = "region-1"
	ZoneCategory   = "k8s-zone"

	FirstCluster      = "DC0_C0"
	FirstClusterZone  = "zone-a"
	SecondCluster     = "DC0_C1"
	SecondClusterZone = "zone-b"
	// HostGroup has the hosts of FirstCluster but for HostOutsideGroup, and a rule keeps VMGroup on it.
	HostGroup        = "rack-1-hosts"
	HostGroupZone    = "rack-1"
	VMGroup          = "rack-1-vms"
	HostOutsideGroup = "DC0_C0_H0"
	// LooseVMGroup is in no rule, and SuspendedVMGroup in one that is disabled.
	LooseVMGroup     = "loose-vms"
	SuspendedVMGroup = "suspended-vms"
)

// EditCluster is the call that edits a DRS group.
const EditCluster = "ReconfigureComputeResource_Task"

// editDuration is long enough for two edits to overlap, unless their senders take turns.
const editDuration = 100 * time.Millisecond

func addZones(ctx context.Context, v *VCenter, datacenter *object.Datacenter) error {
	first, firstErr := v.Finder.ClusterComputeResource(ctx, FirstCluster)
	second, secondErr := v.Finder.ClusterComputeResource(ctx, SecondCluster)
	hosts, hostsErr := v.Finder.HostSystemList(ctx, FirstCluster+"/*")
	if err := errors.Join(firstErr, secondErr, hostsErr); err != nil {
		return err
	}
	rack := &types.ClusterHostGroup{ClusterGroupInfo: types.ClusterGroupInfo{Name: HostGroup}}
	for _, host := range hosts {
		if host.Name() != HostOutsideGroup {
			rack.Host = append(rack.Host, host.Reference())
		}
	}
	v.Tags.Create(RegionCategory, Region, datacenter.Reference())
	v.Tags.Create(ZoneCategory, FirstClusterZone, first.Reference())
	v.Tags.Create(ZoneCategory, SecondClusterZone, second.Reference())
	v.Tags.Create(ZoneCategory, HostGroupZone, rack.Host...)

	add := types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationAdd}
	vms := func(name string) types.ClusterGroupSpec {
		return types.ClusterGroupSpec{ArrayUpdateSpec: add, Info: &types.ClusterVmGroup{ClusterGroupInfo: types.ClusterGroupInfo{Name: name}}}
	}
	rule := func(group string, enabled bool) types.ClusterRuleSpec {
		return types.ClusterRuleSpec{ArrayUpdateSpec: add, Info: &types.ClusterVmHostRuleInfo{
			ClusterRuleInfo: types.ClusterRuleInfo{Name: group, Enabled: &enabled}, VmGroupName: group, AffineHostGroupName: HostGroup,
		}}
	}
	return Done(first.Reconfigure(ctx, &types.ClusterConfigSpecEx{
		GroupSpec: []types.ClusterGroupSpec{{ArrayUpdateSpec: add, Info: rack}, vms(VMGroup), vms(LooseVMGroup), vms(SuspendedVMGroup)},
		RulesSpec: []types.ClusterRuleSpec{rule(VMGroup, true), rule(SuspendedVMGroup, false)},
	}, true))
}

// GroupMembers lists the VMs of a VM group.
func (v *VCenter) GroupMembers(name string) (members []types.ManagedObjectReference) {
	eachVMGroup(v.context(), func(group *types.ClusterVmGroup) {
		if group.Name == name {
			members = slices.Clone(group.Vm)
		}
	})
	return members
}

func leaveGroups(ctx *simulator.Context, vm moRef) {
	eachVMGroup(ctx, func(group *types.ClusterVmGroup) {
		group.Vm = slices.DeleteFunc(slices.Clone(group.Vm), func(member moRef) bool { return member == vm })
	})
}

func eachVMGroup(ctx *simulator.Context, visit func(*types.ClusterVmGroup)) {
	for _, entity := range allOf(ctx, "ClusterComputeResource") {
		cluster, _ := entity.(*simulator.ClusterComputeResource)
		ctx.WithLock(cluster, func() {
			config, _ := cluster.ConfigurationEx.(*types.ClusterConfigInfoEx)
			for _, info := range config.Group {
				if group, ok := info.(*types.ClusterVmGroup); ok {
					visit(group)
				}
			}
		})
	}
}

// strictCluster answers one call on a compute cluster.
type strictCluster struct {
	call

	cluster *simulator.ClusterComputeResource
}

// ReconfigureComputeResourceTask takes time, and then replaces a group's members whatever has happened meanwhile.
func (s *strictCluster) ReconfigureComputeResourceTask(ctx *simulator.Context, req *types.ReconfigureComputeResource_Task) soap.HasFault {
	task := s.startTask(ctx, "reconfigureEx", func(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
		time.Sleep(editDuration)
		spec, _ := req.Spec.(*types.ClusterConfigSpecEx)
		for _, edit := range spec.GroupSpec {
			group, ok := edit.Info.(*types.ClusterVmGroup)
			if !req.Modify || ok && slices.ContainsFunc(group.Vm, func(vm moRef) bool { return ctx.Map.Get(vm) == nil }) {
				return nil, &types.InvalidArgument{InvalidProperty: "spec.groupSpec"}
			}
		}
		return delegate(ctx, s.cluster, func(ctx *simulator.Context) soap.HasFault { return s.cluster.ReconfigureComputeResourceTask(ctx, req) })
	})
	return &methods.ReconfigureComputeResource_TaskBody{Res: &types.ReconfigureComputeResource_TaskResponse{Returnval: task}}
}
