package vcenter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"
)

const (
	maxNameLength = 80
	cloneMethod   = "CloneVM_Task"
)

func (s *strictVM) CloneVMTask(ctx *simulator.Context, req *types.CloneVM_Task) soap.HasFault {
	if ctx.Map.Get(req.Folder) == nil {
		return &methods.CloneVM_TaskBody{Fault_: simulator.Fault("", &types.ManagedObjectNotFound{Obj: req.Folder})}
	}
	s.note(ctx, req.Name)
	s.vcenter.noteClone(req.Name, req.Spec)
	req.Spec.Config = cmp.Or(req.Spec.Config, &types.VirtualMachineConfigSpec{})
	s.ended = s.vcenter.Clones.begin(s.vm.Self, req.Name)
	task := s.startTask(ctx, "clone", func(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
		if fault := s.checkClone(ctx, req); fault != nil {
			return nil, fault
		}
		return s.clone(ctx, req)
	})
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: task}}
}

func isLinked(spec types.VirtualMachineCloneSpec) bool {
	return spec.Location.DiskMoveType == string(types.VirtualMachineRelocateDiskMoveOptionsCreateNewChildDiskBacking)
}

func (s *strictVM) checkClone(ctx *simulator.Context, req *types.CloneVM_Task) types.BaseMethodFault {
	if fault := checkExists(ctx, s.vm.Self); fault != nil {
		return fault
	}
	spec, source := req.Spec, configOf(ctx, s.vm)
	if spec.Snapshot != nil {
		snapshot, ok := ctx.Map.Get(*spec.Snapshot).(*simulator.VirtualMachineSnapshot)
		if !ok || snapshot.Vm != s.vm.Self {
			return &types.InvalidArgument{InvalidProperty: "spec.snapshot"}
		}
		source = types.MustDeepCopy(snapshot.Config)
	}
	if len(req.Name) >= maxNameLength {
		return &types.InvalidName{Name: req.Name}
	}
	if fault := checkCloneSpec(ctx, spec, source); fault != nil {
		return fault
	}
	keeps := isLinked(spec) || s.keepsParents(ctx, spec)
	for _, backing := range backingsOf(source.Hardware.Device) {
		backing.Parent = nil // Whether the clone's disks have one is up to the spec.
	}
	return checkConfig(ctx, spec.Config, source, keeps)
}

// checkCloneSpec checks all but the spec's config.
func checkCloneSpec(ctx *simulator.Context, spec types.VirtualMachineCloneSpec, source types.VirtualMachineConfigInfo) types.BaseMethodFault {
	switch {
	case spec.Location.Pool == nil || ctx.Map.Get(*spec.Location.Pool) == nil:
		return &types.InvalidArgument{InvalidProperty: "spec.location.pool"}
	case isLinked(spec) && spec.Snapshot == nil:
		return &types.InvalidArgument{InvalidProperty: "spec.location.diskMoveType"}
	case isLinked(spec) && changesKey(source, spec.Location), !knowsKey(spec.Location.CryptoSpec):
		return &types.InvalidArgument{InvalidProperty: "spec.location.cryptoSpec"}
	case spec.Location.Datastore != nil && spec.Location.Datastore.Type != "Datastore":
		return &types.InvalidArgument{InvalidProperty: "spec.location.datastore"}
	case len(spec.Location.DeviceChange) > 0:
		return &types.NotSupported{} // vCenter would ignore most of it.
	case spec.PowerOn:
		return &types.NotSupported{} // vCenter would hide a failure to start.
	}
	return nil
}

// changesKey holds if a clone or one of its disks is to have other keys than the source.
func changesKey(source types.VirtualMachineConfigInfo, where types.VirtualMachineRelocateSpec) bool {
	return where.CryptoSpec != nil || source.KeyId == nil && encrypts(where) ||
		slices.ContainsFunc(where.Disk, func(disk types.VirtualMachineRelocateSpecDiskLocator) bool {
			return disk.Backing != nil && disk.Backing.Crypto != nil
		})
}

// keepsParents holds for a full clone of a source with snapshots that does not flatten each disk.
func (s *strictVM) keepsParents(ctx *simulator.Context, spec types.VirtualMachineCloneSpec) (keeps bool) {
	ctx.WithLock(s.vm, func() { keeps = s.vm.Snapshot != nil })
	return keeps && !slices.ContainsFunc(spec.Location.Disk, func(disk types.VirtualMachineRelocateSpecDiskLocator) bool {
		return disk.DiskMoveType == string(types.VirtualMachineRelocateDiskMoveOptionsMoveAllDiskBackingsAndDisallowSharing)
	})
}

// clone takes the name, waits for as long as the clone costs, and makes the VM.
func (s *strictVM) clone(ctx *simulator.Context, req *types.CloneVM_Task) (types.AnyType, types.BaseMethodFault) {
	host, fault := s.findRoom(ctx, req.Spec)
	if fault != nil {
		return nil, fault
	}
	at := place{*cmp.Or(req.Spec.Location.Folder, &req.Folder), req.Name}
	if !s.vcenter.Clones.takeName(at) {
		return nil, &types.DuplicateName{Name: req.Name, Object: at.folder} // vCenter names the unfinished VM, which is not listed here.
	}
	defer s.vcenter.Clones.releaseName(at)
	job := cloneJob{target: host, datastore: s.datastoreFor(ctx, req.Spec), linked: isLinked(req.Spec)}
	ctx.WithLock(s.vm, func() { job.source = *s.vm.Runtime.Host })
	if !job.linked {
		job.disks = len(s.describe(ctx).Disks)
	}
	if isClient(ctx) && (job.linked || !s.vcenter.hasChild(ctx, at)) { // A name that is taken fails before the copy.
		s.vcenter.costs.payClone(job, func(state types.TaskInfoState) {
			s.vcenter.Set(s.task, types.PropertyChange{Name: "info.state", Val: state})
		})
	}
	ref, fault := s.build(ctx, req, at.folder, host)
	if fault != nil {
		return nil, fault
	}
	if !job.linked {
		s.vcenter.Clones.noteCopy(job.datastore, job.disks)
	}
	return ref, nil
}

func (v *VCenter) hasChild(ctx *simulator.Context, at place) bool {
	folder, ok := ctx.Map.Get(at.folder).(*simulator.Folder)
	if !ok {
		return false
	}
	v.building.RLock()
	defer v.building.RUnlock()
	var children []moRef
	ctx.WithLock(folder, func() { children = slices.Clone(folder.ChildEntity) })
	return ctx.Map.FindByName(at.name, children) != nil
}

// build has the simulator copy the VM, and then applies the configuration as a change that can fail.
func (s *strictVM) build(ctx *simulator.Context, req *types.CloneVM_Task, folder, host moRef) (moRef, types.BaseMethodFault) {
	s.vcenter.building.Lock()
	defer s.vcenter.building.Unlock()
	parents, fault := s.parentsFor(ctx, req.Spec)
	if fault != nil {
		return moRef{}, fault
	}
	bare, config, template := *req, *req.Spec.Config, configOf(ctx, s.vm)
	bare.Folder, bare.Spec.Location.Host, bare.Spec.Template = folder, &host, false
	bare.Spec.Config = &types.VirtualMachineConfigSpec{
		InstanceUuid: cmp.Or(config.InstanceUuid, string(uuid.NewUUID())), Uuid: cmp.Or(config.Uuid, string(uuid.NewUUID())),
	}
	config.ExtraConfig, config.BootOptions = inherit(template.ExtraConfig, config.ExtraConfig), cmp.Or(config.BootOptions, template.BootOptions)
	result, fault := delegate(ctx, s.vm, func(ctx *simulator.Context) soap.HasFault { return s.vm.CloneVMTask(ctx, &bare) })
	if fault != nil {
		return moRef{}, fault
	}
	ref, _ := result.(moRef)
	vm, _ := ctx.Map.Get(ref).(*simulator.VirtualMachine)
	s.vcenter.adaptDevices(config.DeviceChange, configOf(ctx, vm).Hardware.Device)
	if _, fault := reconfigure(ctx, vm, config); fault != nil {
		return moRef{}, fault
	}
	editBackings(ctx, vm, func(key int32, backing *diskBacking) { setParent(backing, parents[key]) })
	ctx.WithLock(vm, func() {
		vm.Guest.Net = nil // Only a running guest reports NICs.
		vm.Config.KeyId = keyOfClone(template.KeyId, req.Spec.Location)
		if req.Spec.Template {
			vm.MarkAsTemplate(&types.MarkAsTemplate{This: ref})
		}
	})
	if isLinked(req.Spec) {
		s.vcenter.Clones.noteChild(s.vm.Self, ref, req.Name)
		listOnDatastore(ctx, s.vcenter.Ref("Datastore", s.describe(ctx).Datastore), ref)
	}
	return ref, nil
}

// parentsFor returns the snapshot's disks for a linked clone, and none for a full one. The source must still be there.
func (s *strictVM) parentsFor(ctx *simulator.Context, spec types.VirtualMachineCloneSpec) (map[int32]*diskBacking, types.BaseMethodFault) {
	if fault := checkExists(ctx, s.vm.Self); fault != nil || !isLinked(spec) {
		return nil, fault
	}
	snapshot, ok := ctx.Map.Get(*spec.Snapshot).(*simulator.VirtualMachineSnapshot)
	if !ok {
		return nil, &types.ManagedObjectNotFound{Obj: *spec.Snapshot}
	}
	return backingsOf(snapshot.Config.Hardware.Device), nil
}

// keyOfClone is the source's key, unless the clone is given one.
func keyOfClone(source *types.CryptoKeyId, where types.VirtualMachineRelocateSpec) *types.CryptoKeyId {
	if _, recrypts := where.CryptoSpec.(*types.CryptoSpecShallowRecrypt); recrypts || source == nil && encrypts(where) {
		return &types.CryptoKeyId{KeyId: string(uuid.NewUUID()), ProviderId: &types.KeyProviderId{Id: KeyProvider}}
	}
	return source
}

// datastoreFor is the source's datastore, unless the spec names one.
func (s *strictVM) datastoreFor(ctx *simulator.Context, spec types.VirtualMachineCloneSpec) string {
	if named, ok := ctx.Map.Get(ptr.Deref(spec.Location.Datastore, moRef{})).(*simulator.Datastore); ok {
		return named.Name
	}
	return s.describe(ctx).Datastore
}

// listOnDatastore adds a VM to those that have files on a datastore.
func listOnDatastore(ctx *simulator.Context, ref, vm moRef) {
	if datastore, ok := ctx.Map.Get(ref).(*simulator.Datastore); ok {
		ctx.Map.AddReference(ctx, datastore, &datastore.Vm, vm)
	}
}

// findRoom returns the clone's host, if that and its datastore take it.
func (s *strictVM) findRoom(ctx *simulator.Context, spec types.VirtualMachineCloneSpec) (moRef, types.BaseMethodFault) {
	where, source := spec.Location, s.describe(ctx).Datastore
	needed := []string{s.datastoreFor(ctx, spec)}
	if fault := s.vcenter.Storage.checkSpace(needed[0]); fault != nil {
		return moRef{}, fault
	}
	if isLinked(spec) {
		needed = append(needed, source)
	}
	host, fault := s.vcenter.Hosts.forNewVM(ctx, *where.Pool, where.Host)
	if fault != nil {
		return host, fault
	}
	return host, s.vcenter.Storage.checkMounts(host, needed...)
}

// inherit adds the source's keys that a clone's spec does not name, in any case. The simulator copies none.
func inherit(source, spec []types.BaseOptionValue) []types.BaseOptionValue {
	return append(slices.DeleteFunc(source, func(old types.BaseOptionValue) bool {
		return slices.ContainsFunc(spec, func(set types.BaseOptionValue) bool {
			return strings.EqualFold(set.GetOptionValue().Key, old.GetOptionValue().Key)
		})
	}), spec...)
}

// adaptDevices points disk edits at the clone's own files, gives new disks and NICs vCenter's keys, and the NICs unique MAC addresses.
func (v *VCenter) adaptDevices(changes []types.BaseVirtualDeviceConfigSpec, own object.VirtualDeviceList) {
	key := int32(firstNICKey)
	for _, change := range changes {
		spec := change.GetVirtualDeviceConfigSpec()
		switch device := spec.Device.(type) {
		case *types.VirtualDisk:
			if spec.Operation == types.VirtualDeviceConfigSpecOperationEdit {
				device.Backing = own.FindByKey(device.Key).GetVirtualDevice().Backing
			} else if bus, ok := own.FindByKey(device.ControllerKey).(types.BaseVirtualSCSIController); ok && device.Key < 0 {
				device.Key = 2000 + 16*bus.GetVirtualSCSIController().BusNumber + *device.UnitNumber
			}
		case types.BaseVirtualEthernetCard:
			if nic := device.GetVirtualEthernetCard(); spec.Operation == types.VirtualDeviceConfigSpecOperationAdd {
				nic.Key, key = key, key+1
				if nic.AddressType != string(types.VirtualEthernetCardMacTypeManual) {
					n := lockedGet(v, func() uint16 { v.lastMAC++; return v.lastMAC })
					nic.MacAddress = fmt.Sprintf("00:50:56:9a:%02x:%02x", n>>8, n&0xff)
				}
			}
		}
	}
}
