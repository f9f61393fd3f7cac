package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

// The model's assumptions, which docs/reference/storage-benchmark.md explains. Each is the middle of its likely range.
const (
	shortBootTime, modelBootTime, longBootTime = 20 * time.Second, 40 * time.Second, 60 * time.Second

	workerDiskGiB = 40

	storageTableHead = "| Clones | Clock | First address, s | Last address, s | Of that, copying, s | Disks copied | GiB copied | vCenter requests per machine |\n|---|--:|--:|--:|--:|--:|--:|--:|\n"
)

var modelTasks = map[string]time.Duration{
	"CloneVM_Task": 3500 * time.Millisecond, "CreateSnapshot_Task": 2 * time.Second, "ReconfigVM_Task": 2 * time.Second, vcenter.PowerOn: 2 * time.Second,
}

// storageProfile is a kind of datastore. Its speedup brings 50 full clones to about a minute of real time.
type storageProfile struct {
	bytesPerSecond int64
	speedup        int
}

var storageProfiles = map[string]storageProfile{"slow": {160e6, 30}, "ordinary": {500e6, 10}, "offloaded": {4e9, 2}}

// compareClones creates the fleet from full clones, and then with fastClone. The clock multiplies
// the manager's real time too, so only the full clones, which hide that behind their copies, run on a fast one.
func (b *bench) compareClones(ctx context.Context, name string) error {
	profile := storageProfiles[name]
	table := fmt.Sprintf("%s storage (%d MB/s), %s:\n\n%s", name, profile.bytesPerSecond/1e6, b.size, storageTableHead)
	defer func() { fmt.Print(table) }()
	var seconds []float64
	for _, row := range []struct {
		name    string
		fast    bool
		speedup int
	}{{"full", false, profile.speedup}, {"fast", true, 1}} {
		step("creating " + row.name + " clones")
		cost := vcenter.Cost{Tasks: modelTasks, BytesPerSecond: profile.bytesPerSecond, Speedup: row.speedup}
		r, err := b.createAtCost(ctx, row.name, row.fast, cost)
		if err != nil {
			return fmt.Errorf("%s clones: %w", row.name, err)
		}
		table += fmt.Sprintf("| %s | %dx | %.0f | %.0f | %.0f | %d | %d | %.1f |\n", row.name, row.speedup, r.first, r.last,
			float64(r.copied.Bytes)/float64(profile.bytesPerSecond), r.copied.Disks, r.copied.Bytes>>30, float64(r.requests)/float64(b.size.machines))
		seconds = append(seconds, r.last)
	}
	// Guests boot side by side, so another boot time moves both rows alike.
	sooner := func(boot time.Duration) float64 {
		more := (boot - modelBootTime).Seconds()
		return (seconds[0] + more) / (seconds[1] + more)
	}
	table += fmt.Sprintf("\nWith fastClone, the last address comes %.1f times sooner. With a boot of %s that would be %.1f, and with one of %s %.1f.\n",
		sooner(modelBootTime), shortBootTime, sooner(shortBootTime), longBootTime, sooner(longBootTime))
	return nil
}

// costResult has its times in the model's seconds.
type costResult struct {
	first, last float64
	copied      vcenter.Copied
	requests    int
}

// createAtCost creates workers from a template that has no snapshot and a smaller disk, and then deletes them at no cost.
func (b *bench) createAtCost(ctx context.Context, prefix string, fast bool, cost vcenter.Cost) (r costResult, _ error) {
	fleet, err := b.draftMachines(ctx, prefix, b.size.machines)
	if err != nil {
		return r, err
	}
	for _, m := range fleet {
		m.Spec.Template, m.Spec.DiskGiB, m.Spec.FastClone = vcenter.FlatTemplate, workerDiskGiB, &fast
	}
	vc := b.box.VCenter
	vc.SetCost(cost)
	b.guests.setBootTime(cost.Scaled(modelBootTime))
	copied, requests, start := vc.Clones.Copied()[vcenter.Datastore], b.requests(), time.Now()
	elapsed := func() float64 { return time.Since(start).Seconds() * float64(cost.Speedup) }
	if err := each(len(fleet), func(i int) error { return b.box.Client.Create(ctx, fleet[i]) }); err != nil {
		return r, err
	}
	if err := b.awaitFirstAddress(ctx); err != nil {
		return r, err
	}
	r.first = elapsed()
	if err := b.awaitMachines(ctx, len(fleet)); err != nil {
		return r, err
	}
	r.last = elapsed()
	r.requests = b.requests() - requests
	r.copied = vc.Clones.Copied()[vcenter.Datastore]
	r.copied.Disks -= copied.Disks
	r.copied.Bytes -= copied.Bytes
	for _, vm := range b.guests.all() {
		if disk := vm.Disks[0]; disk.GiB != workerDiskGiB || disk.Linked != fast {
			return r, fmt.Errorf("VM %s has the wrong disk: %+v", vm.Name, disk)
		}
	}
	vc.SetCost(vcenter.Cost{})
	return r, b.remove(fleet)(ctx)
}

func (b *bench) awaitFirstAddress(ctx context.Context) error {
	return await(ctx, func(ctx context.Context) (bool, error) {
		var list infrav1.VSphereMachineList
		err := b.watched.List(ctx, &list)
		return slices.ContainsFunc(list.Items, func(m infrav1.VSphereMachine) bool { return len(m.Status.Addresses) > 0 }), err
	})
}
