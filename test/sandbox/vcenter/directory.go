package vcenter

import (
	"maps"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

var directoryRef = moRef{Type: "Directory", Value: "strict"}

// directory has the inventory by type. The simulator finds a type's objects among all that it has, which includes every task.
type directory struct {
	mo.ExtensibleManagedObject // It lives in the registry, where every call can find it.
	guard

	byType map[string]map[moRef]mo.Entity
}

func addDirectory(registry *simulator.Registry) {
	d := &directory{byType: map[string]map[moRef]mo.Entity{}}
	d.Self = directoryRef
	for _, entity := range registry.All("") {
		d.PutObject(nil, entity)
	}
	registry.Put(d)
	registry.AddHandler(d)
}

func (d *directory) PutObject(_ *simulator.Context, o mo.Reference) {
	entity, ok := o.(mo.Entity)
	if !ok {
		return
	}
	ref := entity.Reference()
	d.locked(func() {
		if d.byType[ref.Type] == nil {
			d.byType[ref.Type] = map[moRef]mo.Entity{}
		}
		d.byType[ref.Type][ref] = entity
	})
}

func (d *directory) RemoveObject(_ *simulator.Context, ref moRef) {
	d.locked(func() { delete(d.byType[ref.Type], ref) })
}

func (*directory) UpdateObject(*simulator.Context, mo.Reference, []types.PropertyChange) {}

// allOf lists the objects of one type.
func allOf(ctx *simulator.Context, kind string) []mo.Entity {
	d, _ := ctx.Map.Get(directoryRef).(*directory)
	return lockedGet(d, func() []mo.Entity { return slices.Collect(maps.Values(d.byType[kind])) })
}

// searchIndex answers searches for VMs from the directory.
type searchIndex struct{ standIn }

func (*searchIndex) FindAllByUuid(ctx *simulator.Context, req *types.FindAllByUuid) soap.HasFault { //nolint:revive // The method's name in vCenter.
	if !req.VmSearch {
		return ctx.Map.SearchIndex().FindAllByUuid(ctx, req)
	}
	answer, byInstance := &types.FindAllByUuidResponse{}, ptr.Deref(req.InstanceUuid, false)
	for _, entity := range allOf(ctx, "VirtualMachine") {
		vm, _ := entity.(*simulator.VirtualMachine)
		if byInstance && vm.Config.InstanceUuid == req.Uuid || !byInstance && vm.Config.Uuid == req.Uuid {
			answer.Returnval = append(answer.Returnval, vm.Self)
		}
	}
	return &methods.FindAllByUuidBody{Res: answer}
}
