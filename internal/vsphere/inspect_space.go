package vsphere

import (
	"context"
	"slices"
	"strings"
)

// Storage is the datastores that a VM may go to, and what it takes of them. Sizes are in bytes.
type Storage struct {
	// Name lists their paths.
	Name string
	// Free is the room on all of them, and MostFree on the emptiest.
	Free, MostFree int64
	// Initial is what the VM takes as it starts, and Full what it does with its disks full.
	Initial, Full int64
}

func (i *inspector) inspectSpace(ctx context.Context) {
	stores := i.placement.storage.candidates
	if len(stores) == 0 {
		stores = i.onlyDatastore(ctx)
	}
	storage := &Storage{}
	var paths []string
	for _, d := range stores {
		i.uses(onDatastore, d.entity)
		paths, storage.Free, storage.MostFree = append(paths, d.path), storage.Free+d.freeBytes, max(storage.MostFree, d.freeBytes)
	}
	switch {
	case len(stores) == 0:
	case i.plan == nil:
		i.Space.skip("the size of a VM is not known without a template that fits")
	default:
		slices.Sort(paths)
		storage.Name, storage.Initial, storage.Full = strings.Join(paths, ", "), i.plan.SpaceBytes, max(i.plan.SpaceBytes, i.fullBytes())
		i.Storage = storage
	}
}

// onlyDatastore returns the datastore of a VM for which the manager has no choice to make, or else says why there is none.
func (i *inspector) onlyDatastore(ctx context.Context) []*datastore {
	p := i.placement
	ref := p.storage.datastore()
	if blank(i.spec.Datastore) && i.plan != nil && len(i.plan.spec.Location.Disk) > 0 {
		ref = &i.plan.spec.Location.Disk[0].Datastore
	}
	if ref == nil || p.pool == (entity{}) || !blank(i.spec.StoragePolicyName) {
		i.Space.skip("it is not known which datastore the VMs would go to")
		return nil
	}
	found, err := i.candidateDatastores(ctx, i.dc.inv, i.entityOf(*ref), "", p)
	if err != nil {
		i.Space.skip("%v", err)
	} else if len(found) == 0 {
		i.Space.fail("datastore %s is down, in maintenance, or not reachable from %s", i.dc.inv.path(*ref), p.pool.path)
	}
	return found
}

// fullBytes adds up the swap file and the disks at their full size. Of an OVF item's disks, only what the spec asks is known.
func (i *inspector) fullBytes() int64 {
	spec := i.spec.VirtualMachineCloneSpec
	size := swapBytes(spec)
	for _, disk := range spec.DataDisks {
		size += int64(disk.SizeGiB) * gib
	}
	if i.source == fromOVF {
		return size + max(i.placement.template.usedBytes, int64(spec.DiskGiB)*gib)
	}
	disks := disksOf(i.placement.template.hardwareFor(i.plan).devices)
	for _, disk := range disks {
		size += capacity(disk)
	}
	if i.growsDisk {
		for _, r := range resizes(spec, disks) {
			size += r.bytes - capacity(r.disk)
		}
	}
	return size
}
