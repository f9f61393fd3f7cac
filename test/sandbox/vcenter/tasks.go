package vcenter

import (
	"context"
	"net/http"
	"reflect"
	"sync"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// call answers one call on an object.
type call struct {
	// release lets the VM take its next task. It is called when this call's task ends, at the latest.
	release func()

	standIn

	vcenter *VCenter
	on      mo.Reference
	method  string
	// task is the one that the call has started, and ended runs just before that ends.
	task  moRef
	ended func()
}

// strictVM answers one call on a VM.
type strictVM struct {
	call

	vm *simulator.VirtualMachine
}

// work is the body of a task.
type work func(*simulator.Context) (types.AnyType, types.BaseMethodFault)

// startTask runs work as a task with vCenter's names. Unlike the simulator's, it holds no lock
// while it runs, and a second task on a busy VM fails where the simulator would queue it.
func (s *call) startTask(ctx *simulator.Context, descriptionID string, do work) moRef {
	var fault Fault
	if isClient(ctx) {
		fault = s.vcenter.takeFault(s.method, func(f *Fault) bool { return f.FailTask != nil || f.HoldTask != nil || f.Vanish || f.Delay > 0 })
	}
	task := simulator.CreateTask(s.on.Reference(), descriptionID, nil)
	task.Info.Name, task.Info.State = s.method, types.TaskInfoStateRunning
	if fault.Queued {
		task.Info.State = types.TaskInfoStateQueued
	}
	ctx.WithLock(s.on, func() { ctx.Map.Put(task) })
	ctx.Map.AtomicUpdate(ctx, task, []types.PropertyChange{{Name: "info.key", Val: task.Self.Value}, {Name: "info.task", Val: task.Self}})

	s.task = task.Self
	release, free := s.occupy(ctx)
	s.release = sync.OnceFunc(release)
	if !free {
		fault = Fault{FailTask: &types.TaskInProgress{Task: task.Self}}
	}
	ctx = ctx.For(vim25.Path) // A context is also the owner of locks, so each goroutine needs its own.
	go func() {
		result, failure := s.perform(ctx, fault, do)
		s.release()
		if s.ended != nil {
			s.ended()
		}
		if fault.Vanish {
			ctx.Map.Remove(ctx, task.Self)
			return
		}
		ctx.Map.AtomicUpdate(ctx, task, taskEnd(result, failure))
	}()
	return task.Self
}

// Restart forgets every task and session. A task that is held does its work unseen once it is let go, as a clone that vCenter takes up again may.
func (v *VCenter) Restart(ctx context.Context) error {
	defer v.Inject(Fault{Status: http.StatusServiceUnavailable})()
	v.Interrupt()
	inner := v.context()
	for _, task := range inner.Map.AllReference("Task") {
		inner.Map.Remove(inner, task.Reference())
	}
	return v.Accounts.EndSessions(ctx)
}

// occupy marks the VM busy. Any number of clones may read one source, and what
// the administrator does takes no time, so that a client's reaction to it is repeatable.
func (s *call) occupy(ctx *simulator.Context) (release func(), free bool) {
	if s.method == cloneMethod || s.on.Reference().Type != "VirtualMachine" || !isClient(ctx) {
		return func() {}, true
	}
	v := s.vcenter
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.busy[s.on.Reference()] {
		return func() {}, false
	}
	v.busy[s.on.Reference()] = true
	return func() { v.locked(func() { delete(v.busy, s.on.Reference()) }) }, true
}

func (s *call) perform(ctx *simulator.Context, fault Fault, do work) (types.AnyType, types.BaseMethodFault) {
	if !s.vcenter.hold(fault) {
		return nil, &types.RequestCanceled{}
	}
	if fault.FailTask != nil {
		return nil, fault.FailTask
	}
	if failure := s.awaitAnswer(ctx); failure != nil {
		return nil, failure
	}
	if isClient(ctx) && s.method != cloneMethod { // A clone pays once its hosts have room.
		s.vcenter.costs.payTask(s.method)
	}
	return do(ctx)
}

func taskEnd(result types.AnyType, failure types.BaseMethodFault) []types.PropertyChange {
	if failure != nil {
		return []types.PropertyChange{
			{Name: "info.state", Val: types.TaskInfoStateError},
			{Name: "info.error", Val: types.LocalizedMethodFault{Fault: failure, LocalizedMessage: "The operation failed."}},
		}
	}
	return []types.PropertyChange{{Name: "info.state", Val: types.TaskInfoStateSuccess}, {Name: "info.result", Val: result}}
}

// delegate calls one of the simulator's own task methods on an object, and waits for that task.
func delegate(ctx *simulator.Context, on mo.Reference, method func(*simulator.Context) soap.HasFault) (types.AnyType, types.BaseMethodFault) {
	var answer soap.HasFault
	inner := ctx.For(vim25.Path)
	inner.WithLock(on, func() { answer = method(inner) })
	if fault := answer.Fault(); fault != nil {
		return nil, &types.SystemError{Reason: fault.String}
	}
	// Each method has an answer type of its own, and all have this shape.
	ref, _ := reflect.ValueOf(answer).Elem().FieldByName("Res").Elem().FieldByName("Returnval").Interface().(moRef)
	task, _ := ctx.Map.Get(ref).(*simulator.Task)
	task.Wait()
	if task.Info.Error != nil {
		return nil, task.Info.Error.Fault
	}
	return task.Info.Result, nil
}

// note adds a client's call to the history of the VM with that name.
func (s *strictVM) note(ctx *simulator.Context, name string) {
	if isClient(ctx) {
		s.vcenter.noteCall(name, s.method)
	}
}

func (s *strictVM) describe(ctx *simulator.Context) VM { return describe(ctx, s.vm) }
