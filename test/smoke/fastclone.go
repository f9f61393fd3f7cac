package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
)

// tryFastClone also takes the steps of the replica's deletion, for which the manager would wait an hour.
func tryFastClone(ctx context.Context, r *run) {
	for _, clone := range prepareOptions(ctx, r, fastClone) {
		if tryClone(ctx, r, clone, nil) && r.machines[len(r.machines)-1].gone {
			r.attempt(ctx, fastClone, "Deleting the replica", r.deleteReplica)
		}
	}
}

// prepareFastClone asks for larger disks too, if those have worked on a full clone.
func prepareFastClone(ctx context.Context, r *run) (option, error) {
	placement, err := r.vc.place(ctx, r.machine)
	if err != nil {
		return option{}, err
	}
	obstacle, err := r.vc.names().LinkObstacle(ctx, r.machine, placement)
	if obstacle != "" {
		return option{}, skip(obstacle)
	}
	growth := option{apply: func(*machine) {}, check: func(context.Context, *mo.VirtualMachine) error { return nil }}
	if err == nil && r.report.outcome(diskGrowth) == passed {
		growth, err = prepareDiskGrowth(ctx, r)
	}
	if err != nil {
		return option{}, err
	}
	fast := r.machine
	fast.FastClone = new(true)
	return option{
		apply: func(m *machine) {
			m.vsphereMachine.Spec.FastClone = fast.FastClone
			growth.apply(m)
		},
		check: func(ctx context.Context, vm *mo.VirtualMachine) error {
			return errors.Join(r.checkChild(ctx, vm), growth.check(ctx, vm))
		},
	}, r.vc.require(ctx, r.vc.extraPrivileges(ctx, r.machine, fast, false))
}

// checkChild tries what keeps a replica from being deleted under its machines: that vCenter shows them.
func (r *run) checkChild(ctx context.Context, vm *mo.VirtualMachine) error {
	if !slices.ContainsFunc(disksOf(vm), hasParent) {
		return errors.New("no disk of the fast clone has a parent")
	}
	replica, err := r.replica(ctx)
	if err == nil && !slices.Contains(replica.Children, vm.Name) {
		return fmt.Errorf("the VM is not found as a child of its replica, which %s", replica.ReplicaUse)
	}
	return err
}

func (r *run) replica(ctx context.Context) (vsphere.ListedReplica, error) {
	folder, err := r.folder(ctx)
	if folder == nil {
		return vsphere.ListedReplica{}, cmp.Or(err, errors.New("the folder is gone"))
	}
	all, err := r.vc.visit.Replicas(ctx)
	for _, replica := range all {
		if replica.Marker.Folder == folder.Reference().Value {
			return replica, nil
		}
	}
	return vsphere.ListedReplica{}, cmp.Or(err, errors.New("the folder has no replica"))
}

func (r *run) deleteReplica(ctx context.Context) error {
	replica, err := r.replica(ctx)
	if err != nil {
		return err
	}
	if err := r.vc.visit.RetireReplica(ctx, replica.Replica); err != nil {
		return err
	}
	return r.vc.visit.DestroyReplica(ctx, replica.Replica)
}

// destroyReplicas removes those in the run's folder. One that the manager was copying has no configuration until that ends.
func (r *run) destroyReplicas(ctx context.Context) error {
	folder, err := r.folder(ctx)
	if folder == nil {
		return err
	}
	var names []string
	err = await(ctx, func() (bool, string, error) {
		const propUUID = "config.uuid"
		vms, err := r.vc.Retrieve(ctx, client.Through(folder.Reference(), "childEntity"), types.PropertySpec{Type: client.TypeVM, PathSet: []string{client.PropName, propUUID}})
		names = nil
		for _, vm := range vms {
			name := client.Get[string](vm.PropSet, client.PropName)
			if !record.IsReplicaName(name) {
				continue
			}
			if client.Get[string](vm.PropSet, propUUID) == "" {
				return false, "waiting for the copy of the replica to end", nil
			}
			names = append(names, name)
		}
		return true, "", client.Explain("reading the folder", err)
	})
	for _, name := range names {
		err = errors.Join(err, r.destroyVM(ctx, name))
	}
	return err
}
