package chaos_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/vmware/govmomi/object"
	vim "github.com/vmware/govmomi/vim25/types"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const (
	snapshot, markAsTemplate, rename = "CreateSnapshot_Task", "MarkAsTemplate", "Rename_Task"

	// buildKey is the extraConfig key in which the golden template, and so each clone of it, has its number.
	buildKey = "chaos.build"
	// usualDiskGiB is the size that machines with fastClone share.
	usualDiskGiB = 40
)

// golden is a template with no snapshot, which its owner keeps replacing.
type golden struct {
	*driver

	current *object.VirtualMachine
	// build is the number of the present one.
	build int
}

func (g *golden) name() string { return g.namespace + "-golden" }

// replace makes the next one under another name, so that no machine finds it unfinished.
func (g *golden) replace() {
	next, err := g.vc.CreateVM(g.ctx, object.NewFolder(g.vc.Admin.Client, g.vc.Ref("Folder", "vm")), g.journal.newName("draft"))
	g.must(err)
	if err != nil {
		return
	}
	number := &vim.OptionValue{Key: buildKey, Value: strconv.Itoa(g.build + 1)}
	g.must(vcenter.Done(next.Reconfigure(g.ctx, vim.VirtualMachineConfigSpec{ExtraConfig: []vim.BaseOptionValue{number}})))
	g.must(next.MarkAsTemplate(g.ctx))
	if g.current != nil {
		g.must(vcenter.Done(g.current.Destroy(g.ctx)))
		g.journal.hit("template replaced", g.name())
	}
	g.must(vcenter.Done(next.Rename(g.ctx, g.name())))
	g.current = next
	g.build++
}

// replicaFaults go wrong while a replica is made, or happen to one.
type replicaFaults struct {
	*driver

	fleet  *fleet
	faults *faults
	sizes  int32
	// harmed are those that no machine has asked for since.
	harmed []replica
}

// askForNew creates two machines at once that need a replica which is not there yet.
func (r *replicaFaults) askForNew() {
	r.sizes++
	c := oneOf(r.dice, r.fleet.clusters...)
	for range 2 {
		r.fleet.submitWith(r.journal.newName(machinePrefix), c, usualDiskGiB+r.sizes)
	}
}

func (r *replicaFaults) disturbBuild() {
	fault := oneOf(r.dice,
		vcenter.Fault{Method: oneOf(r.dice, clone, snapshot, markAsTemplate), LoseAnswer: true},
		vcenter.Fault{Method: oneOf(r.dice, clone, snapshot), Vanish: true, Delay: r.dice.upTo(time.Second)},
		vcenter.Fault{Method: snapshot, FailTask: &vim.SystemError{}},
	)
	fault.Times = 1
	r.faults.arm("disturbed replica build", fault, armedFor)
	r.askForNew()
}

func (r *replicaFaults) killBuilder() {
	r.faults.killLeaderDuring(oneOf(r.dice, clone, snapshot), r.askForNew)
}

// withReplica gives act a replica that fits, which may have a second of its kind from then on.
func (r *replicaFaults) withReplica(fits func(replica) bool, act func(replica, *object.VirtualMachine)) {
	candidates := slices.DeleteFunc(replicasIn(r.vc.WholeVMsAndTemplates()), func(found replica) bool { return !fits(found) })
	if len(candidates) > 0 {
		found := oneOf(r.dice, candidates...)
		r.check.excuseReplicas(func(other replica) bool { return other.Ref == found.Ref })
		act(found, object.NewVirtualMachine(r.vc.Admin.Client, found.Ref))
	}
}

func (r *replicaFaults) isIdle(found replica) bool {
	return len(r.vc.Clones.Children(found.Ref))+len(r.vc.Clones.Running(found.Ref)) == 0
}

// harmIdle destroys a replica that has no children, or takes its snapshot. The manager may have destroyed it just before.
func (r *replicaFaults) harmIdle() {
	r.withReplica(r.isIdle, func(found replica, vm *object.VirtualMachine) {
		kind, harm := "replica destroyed", vm.Destroy
		if r.dice.oneIn(2) {
			kind, harm = "replica's snapshot removed", func(ctx context.Context) (*object.Task, error) { return vm.RemoveAllSnapshot(ctx, nil) }
		}
		if vcenter.Done(harm(r.ctx)) == nil {
			r.journal.hit(kind, found.Name)
			r.harmed = append(r.harmed, found)
		}
	})
}

// askForHarmed is a step of its own, since harm may come during a restore, when no machine can be created.
func (r *replicaFaults) askForHarmed() {
	for _, found := range r.harmed {
		if at := slices.IndexFunc(r.fleet.clusters, found.isOf); at >= 0 && len(found.Disks) > 0 {
			r.fleet.submitWith(r.journal.newName(machinePrefix), r.fleet.clusters[at], int32(found.Disks[0].GiB)) //nolint:gosec // It was an int32.
		}
	}
	r.harmed = nil
}

// abandon deletes the machines of a replica, so that there are some to harm and to sweep.
func (r *replicaFaults) abandon() {
	r.fleet.withVM(func(m *machine) bool { return m.fastDiskGiB > 0 }, func(one *machine, _ *object.VirtualMachine) {
		for _, m := range r.fleet.machinesWhere(func(m *machine) bool {
			return m.fastDiskGiB == one.fastDiskGiB && m.cluster.account == one.cluster.account
		}) {
			r.fleet.deleteMachine(m)
		}
		r.after(r.dice.upTo(replicaGrace)+time.Second, r.harmIdle)
	})
}

func (r *replicaFaults) makeInaccessible() {
	r.withReplica(func(replica) bool { return true }, func(found replica, _ *object.VirtualMachine) {
		set := func(state vim.VirtualMachineConnectionState) {
			r.vc.Set(found.Ref, vim.PropertyChange{Name: "runtime.connectionState", Val: state})
		}
		set(vim.VirtualMachineConnectionStateInaccessible)
		r.journal.hit("replica inaccessible", found.Name)
		r.harmed = append(r.harmed, found)
		r.askForHarmed()
		r.after(r.dice.upTo(longestFault), func() { set(vim.VirtualMachineConnectionStateConnected) })
	})
}

// askAgain gives each cluster one more machine, which tells a leader that took over of the account's replicas.
func (r *replicaFaults) askAgain() {
	r.askForHarmed()
	for _, c := range r.fleet.clusters {
		r.fleet.submitWith(r.journal.newName(machinePrefix), c, usualDiskGiB)
	}
}

// unswept lists the replicas without children that the manager has to delete. It may have forgotten the accounts of deleted clusters.
func (r *replicaFaults) unswept() (left []string) {
	for _, found := range replicasIn(r.vc.WholeVMsAndTemplates()) {
		if slices.ContainsFunc(r.fleet.clusters, found.isOf) && r.isIdle(found) {
			left = append(left, fmt.Sprintf("replica %s of %s has no children", found.Name, found.marker.Account))
		}
	}
	return left
}

// deleteRest has vesper orphans race the manager for the last replicas, and lists those that are still there.
func (r *replicaFaults) deleteRest() (left []string) {
	env := map[string]string{"VSPHERE_USERNAME": vcenter.Username, "VSPHERE_PASSWORD": vcenter.Password}
	output, err := r.box.Run(r.ctx, "", env, "vesper", "orphans", "--delete", "--yes", "--replica-grace-period=0", "--vcenter", r.vc.Server, "--thumbprint", r.vc.Thumbprint())
	for _, found := range replicasIn(r.vc.WholeVMsAndTemplates()) {
		left = append(left, fmt.Sprintf("replica %s, after %v: %s", found.Name, err, output))
	}
	return left
}
