package vm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

const kibPerGiB = 1 << 20

// observedVM keeps the last known sizes of a VM whose configuration vCenter cannot read.
func observedVM(vm *infrav1.VSphereVM, found *watch.VM) infrav1.ObservedVM {
	last := vm.Status.ObservedVM
	return infrav1.ObservedVM{
		NumCPUs: cmp.Or(found.Hardware.NumCPUs, last.NumCPUs), MemoryMiB: cmp.Or(found.Hardware.MemoryMiB, last.MemoryMiB),
		Datastore: cmp.Or(found.Datastore, last.Datastore), Template: strings.TrimSpace(vm.Spec.Template), Image: vm.Spec.ImageRef.Name, Replica: last.Replica,
	}
}

// givenHardware is what a VM was made with: what the spec and the record say, and for the rest what it has now.
// So it also shows some of the changes to a VM that CAPV or an earlier release made.
func givenHardware(spec infrav1.VSphereVMSpec, stored record.Record, present record.Hardware) *record.Hardware {
	given := present
	given.PCIDevices = max(present.PCIDevices, len(spec.PCIDevices))
	if !stored.MadeByUs() {
		// How another manager filled in a missing size, or raised a small one, is not known.
		if spec.NumCPUs >= infrav1.DefaultNumCPUs {
			given.NumCPUs = spec.NumCPUs
		}
		given.MemoryMiB = cmp.Or(spec.MemoryMiB, present.MemoryMiB)
		return &given
	}
	given.NumCPUs, given.MemoryMiB = cmp.Or(spec.NumCPUs, infrav1.DefaultNumCPUs), cmp.Or(spec.MemoryMiB, infrav1.DefaultMemoryMiB)
	if len(stored.Disks) > 0 {
		given.DiskKiB = maps.Clone(present.DiskKiB)
		maps.DeleteFunc(given.DiskKiB, func(key int32, _ int64) bool {
			return !slices.ContainsFunc(stored.Disks, func(own record.Disk) bool { return own.Key == key })
		})
	}
	return &given
}

// reportHardware tells of what someone has changed in vCenter. It is not changed back.
func reportHardware(ctx *context.VMContext, stored *record.Record, found *watch.VM) {
	vm := ctx.VSphereVM
	if !mayBeRunning(vm) || deleting(vm) {
		return
	}
	if stored.Hardware == nil {
		stored.Hardware = givenHardware(vm.Spec, *stored, found.Hardware)
		record.Write(vm, stored)
	}
	changes := hardwareChanges(*stored.Hardware, found.Hardware)
	if len(changes) == 0 {
		conditions.Delete(vm, infrav1.HardwareUnchangedCondition)
		return
	}
	o := outcome.Wait(infrav1.HardwareChangedReason, "the VM was changed in vCenter: %s", strings.Join(changes, "; "))
	if conditions.GetMessage(vm, infrav1.HardwareUnchangedCondition) != o.Message {
		loop.Warn(ctx.Recorder, vm, o.Reason, o.Message)
	}
	outcome.Set(vm, infrav1.HardwareUnchangedCondition, "", o)
}

func hardwareChanges(given, present record.Hardware) (changes []string) {
	if present.NumCPUs != given.NumCPUs {
		changes = append(changes, fmt.Sprintf("CPUs went from %d to %d", given.NumCPUs, present.NumCPUs))
	}
	if present.MemoryMiB != given.MemoryMiB {
		changes = append(changes, fmt.Sprintf("memory went from %d to %d MiB", given.MemoryMiB, present.MemoryMiB))
	}
	if present.PCIDevices != given.PCIDevices {
		changes = append(changes, fmt.Sprintf("PCI devices went from %d to %d", given.PCIDevices, present.PCIDevices))
	}
	disks := deviceChanges("disk", given.DiskKiB, present.DiskKiB, func(kib int64) string { return fmt.Sprintf("%.5g GiB", float64(kib)/kibPerGiB) })
	nics := deviceChanges("NIC", given.Networks, present.Networks, func(id string) string { return cmp.Or(id, "an unknown network") })
	return slices.Concat(changes, disks, nics)
}

// deviceChanges compares the devices of one kind by their keys. A zero value is not known, and so has not changed.
func deviceChanges[V comparable](kind string, given, present map[int32]V, describe func(V) string) (changes []string) {
	var unknown V
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch now, kept := present[key]; {
		case !kept:
			changes = append(changes, fmt.Sprintf("%s %d (%s) was removed", kind, key, describe(given[key])))
		case now != given[key] && now != unknown && given[key] != unknown:
			changes = append(changes, fmt.Sprintf("%s %d went from %s to %s", kind, key, describe(given[key]), describe(now)))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(present)) {
		if _, was := given[key]; !was {
			changes = append(changes, fmt.Sprintf("%s %d (%s) was added", kind, key, describe(present[key])))
		}
	}
	return changes
}
