package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// phase is one row of the table. run returns when the result is there, and machines is what the counts are divided by.
// With none, the phase involves several managers, and has only a time.
type phase struct {
	name     string
	machines int
	run      func(context.Context) error
}

// runPhases prints the table, with the rows that it has if a phase fails.
func (b *bench) runPhases(ctx context.Context) error {
	b.box.VCenter.Inject(vcenter.Fault{Method: "CloneVM_Task", Delay: cloneTime})
	lone, errLone := b.draftMachines(ctx, "lone", 1)
	fleet, errFleet := b.draftMachines(ctx, "fleet", b.size.machines)
	if err := errors.Join(errLone, errFleet, b.settle(ctx)); err != nil {
		return err
	}
	table := fmt.Sprintf("%s:\n\n%s", b.size, tableHead)
	defer func() { fmt.Print(table) }()
	for _, p := range []phase{
		{"Create one", 1, b.create(lone)},
		{"Delete one", 1, b.remove(lone)},
		{"Create the fleet", len(fleet), b.create(fleet)},
		{"Power one off", 1, b.powerOff},
		{"Add pod interfaces", len(fleet), b.addPodInterfaces},
		{"Restart the manager", len(fleet), b.restart},
		{"Hand over to a standby", 0, b.handOver},
		{"Delete the fleet", len(fleet), b.remove(fleet)},
	} {
		step(p.name)
		row, err := b.measure(ctx, p)
		if err != nil {
			return fmt.Errorf("phase %q: %w", p.name, err)
		}
		step(strings.TrimSpace(row))
		table += row
	}
	return nil
}

// awaitMachines waits until there are exactly that many, each Ready with a provider ID and an address.
func (b *bench) awaitMachines(ctx context.Context, count int) error {
	// Each look copies the fleet, which must not take the cores from the manager.
	interval := max(pollInterval, time.Duration(b.size.machines)*100*time.Microsecond)
	return wait.PollUntilContextCancel(ctx, interval, true, func(ctx context.Context) (bool, error) {
		var list infrav1.VSphereMachineList
		err := b.watched.List(ctx, &list)
		return len(list.Items) == count && !slices.ContainsFunc(list.Items, func(m infrav1.VSphereMachine) bool {
			return m.Spec.ProviderID == "" || len(m.Status.Addresses) == 0 || !conditions.IsTrue(&m, clusterv1.ReadyCondition)
		}), err
	})
}

func (b *bench) create(machines []*infrav1.VSphereMachine) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := each(len(machines), func(i int) error { return b.box.Client.Create(ctx, machines[i]) }); err != nil {
			return err
		}
		return b.awaitMachines(ctx, len(machines))
	}
}

func (b *bench) remove(machines []*infrav1.VSphereMachine) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := each(len(machines), func(i int) error { return b.box.Client.Delete(ctx, machines[i]) }); err != nil {
			return err
		}
		if err := b.awaitMachines(ctx, 0); err != nil {
			return err
		}
		if left := b.guests.all(); len(left) > 0 {
			return fmt.Errorf("%d VMs were left behind, such as %s", len(left), left[0].Name)
		}
		return nil
	}
}

// powerOff lasts until the VM is on again.
func (b *bench) powerOff(ctx context.Context) error {
	before := b.guests.bootCount()
	if err := vcenter.Done(object.NewVirtualMachine(b.box.VCenter.Admin.Client, b.guests.all()[0].Ref).PowerOff(ctx)); err != nil {
		return err
	}
	return await(ctx, func(context.Context) (bool, error) { return b.guests.bootCount() > before, nil })
}

func (b *bench) addPodInterfaces(context.Context) error {
	pod := vcenter.NIC{Key: -1, MAC: "ee:ee:ee:ee:ee:ee", Addresses: []netip.Prefix{netip.MustParsePrefix("192.168.0.1/24")}}
	for _, vm := range b.guests.all() {
		b.box.VCenter.Report(vm.Ref, vm.Name, append(slices.Clip(vm.NICs), pod))
	}
	return nil
}

// restart lasts until the new manager has the Lease, and asks vCenter to report on its VMs.
func (b *bench) restart(ctx context.Context) error {
	var before int
	if err := b.box.Manager.Crash(ctx, func() { before = b.viewEdits() }); err != nil {
		return err
	}
	return await(ctx, func(context.Context) (bool, error) { return b.viewEdits() > before, nil })
}

func (b *bench) viewEdits() int { return b.box.VCenter.Calls()["ModifyListView"] }

// handOver is timed from the leader's SIGTERM until the standby has logged in, and asks vCenter to report on its VMs.
func (b *bench) handOver(ctx context.Context) error {
	return b.box.Manager.HandOver(ctx, func() error {
		logins, start := b.box.VCenter.Calls()["Login"], time.Now()
		edits := 0
		err := await(ctx, func(context.Context) (bool, error) {
			calls := b.box.VCenter.Calls()
			if calls["Login"] == logins {
				edits = calls["ModifyListView"] // These are still the leader's.
			}
			return calls["Login"] > logins && calls["ModifyListView"] > edits, nil
		})
		b.handedOverIn = time.Since(start)
		return err
	})
}
