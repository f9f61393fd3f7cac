package vsphere

import (
	"context"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/sets"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// JoinGroup takes the VM one step towards being in a DRS VM group, and returns no task once vCenter lists it there.
//
// An edit replaces the group's whole list, so one that starts from an outdated list loses members. The
// list is therefore used only if it was read while nobody's edit of the compute cluster was running, and under a lock.
func (t *Tracker) JoinGroup(ctx context.Context, computeCluster string, names infrav1.FailureDomainHosts) (*Task, error) {
	c, err := t.connection()
	if err != nil {
		return nil, err
	}
	key := groupKey{moRef{Type: typeCluster, Value: computeCluster}, names}
	action := fmt.Sprintf("adding VM %s to VM group %s", t.ref.Value, names.VMGroupName)
	t.session.site.groupEdit.Lock()
	defer t.session.site.groupEdit.Unlock()
	running, err := c.runningTasks(ctx, key.cluster, "ComputeResource.reconfigure")
	if err != nil {
		return nil, err
	}
	config, err := c.clusterConfig(ctx, key.cluster)
	if err != nil {
		return nil, err
	}
	group, err := findGroup[*types.ClusterVmGroup](config, "hosts.vmGroupName", names.VMGroupName)
	if err != nil || slices.Contains(group.Vm, t.ref) {
		return nil, err
	}
	c.joiners.add(key, t.ref)
	if len(running) > 0 {
		return t.start(AwaitTurn, action+", once another edit of its compute cluster has ended", func(c *connection) (*object.Task, error) {
			return object.NewTask(c.vim, running[0]), nil
		})
	}
	group.Vm = c.joiners.take(key).Insert(group.Vm...).UnsortedList()
	edit := types.ClusterGroupSpec{ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationEdit}, Info: group}
	return t.start(JoinGroup, action, func(c *connection) (*object.Task, error) {
		return object.NewClusterComputeResource(c.vim, key.cluster).Reconfigure(ctx, &types.ClusterConfigSpecEx{GroupSpec: []types.ClusterGroupSpec{edit}}, true)
	})
}

// joiners are the VMs that wait for their turn at each VM group, so that one edit serves them all. The site's groupEdit guards it.
type joiners map[groupKey]sets.Set[moRef]

func (j joiners) add(key groupKey, vm moRef) { j[key] = j[key].Clone().Insert(vm) }

// take forgets them, so that a VM that has been destroyed meanwhile spoils one edit at most.
func (j joiners) take(key groupKey) sets.Set[moRef] {
	defer delete(j, key)
	return j[key]
}
