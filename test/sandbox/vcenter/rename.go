package vcenter

import (
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// RenameTask moves no file, and works on a template too.
func (s *strictVM) RenameTask(ctx *simulator.Context, req *types.Rename_Task) soap.HasFault {
	s.note(ctx, s.describe(ctx).Name)
	task := s.startTask(ctx, "rename", func(ctx *simulator.Context) (types.AnyType, types.BaseMethodFault) {
		if fault := checkExists(ctx, s.vm.Self); fault != nil {
			return nil, fault
		}
		folder := parentsOf(ctx, s.vm.Self)[0]
		switch {
		case len(req.NewName) >= maxNameLength:
			return nil, &types.InvalidName{Name: req.NewName}
		case s.vcenter.hasChild(ctx, place{folder: folder, name: req.NewName}):
			return nil, &types.DuplicateName{Name: req.NewName, Object: folder}
		}
		ctx.Map.AtomicUpdate(ctx, s.vm, []types.PropertyChange{{Name: "name", Val: req.NewName}, {Name: "config.name", Val: req.NewName}})
		return nil, nil
	})
	return &methods.Rename_TaskBody{Res: &types.Rename_TaskResponse{Returnval: task}}
}
