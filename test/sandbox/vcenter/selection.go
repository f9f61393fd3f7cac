package vcenter

import (
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

// membersOf lists the objects that a filter selects now. The simulator copies each of them through XML to do that, and
// walks on from a host once for each of its VMs, which for a fleet takes seconds. So filters over a ListView are walked here.
func (w *waits) membersOf(ctx *simulator.Context, spec types.PropertyFilterSpec) (members []moRef) {
	var bare []types.PropertySpec
	for _, properties := range spec.PropSet {
		bare = append(bare, types.PropertySpec{Type: properties.Type})
	}
	var others []types.ObjectSpec
	for _, start := range spec.ObjectSet {
		listed, step := listedBy(ctx, start)
		switch {
		case step != nil && len(step.SelectSet) == 0 && !ptr.Deref(step.Skip, false):
			members = append(members, slices.DeleteFunc(listed, func(ref moRef) bool {
				return !slices.ContainsFunc(bare, func(p types.PropertySpec) bool { return p.Type == ref.Type }) || ctx.Map.Get(ref) == nil
			})...)
		case step != nil && ptr.Deref(step.Skip, false) && toHosts(step.SelectSet) != nil:
			next := toHosts(step.SelectSet)
			for host := range w.hostsOf(ctx, listed) {
				others = append(others, types.ObjectSpec{Obj: host, Skip: next.Skip, SelectSet: next.SelectSet})
			}
		default:
			others = append(others, start)
		}
	}
	for _, content := range collect(ctx, others, bare) {
		members = append(members, content.Obj)
	}
	return members
}

// listedBy returns the objects of a ListView and the step to them, or no step if start is anything else.
func listedBy(ctx *simulator.Context, start types.ObjectSpec) (listed []moRef, _ *types.TraversalSpec) {
	view, isList := ctx.Session.Get(start.Obj).(*simulator.ListView)
	step := onlyStep(start.SelectSet, "view")
	if !isList || step == nil || !ptr.Deref(start.Skip, false) {
		return nil, nil
	}
	ctx.WithLock(view, func() { listed = slices.Clone(view.View) })
	return listed, step
}

func toHosts(steps []types.BaseSelectionSpec) *types.TraversalSpec {
	return onlyStep(steps, "runtime.host")
}

func onlyStep(steps []types.BaseSelectionSpec, path string) *types.TraversalSpec {
	if len(steps) == 1 {
		if step, ok := steps[0].(*types.TraversalSpec); ok && step.Path == path {
			return step
		}
	}
	return nil
}

// hostsOf reads only the VMs that have changed since it last did, because locking each of a fleet is slow.
func (w *waits) hostsOf(ctx *simulator.Context, refs []moRef) map[moRef]bool {
	hosts := map[moRef]bool{}
	var changed []moRef
	w.mu.Lock()
	tick := w.tick
	for _, ref := range refs {
		if host, known := w.hostOf[ref]; known {
			hosts[host] = true
		} else {
			changed = append(changed, ref)
		}
	}
	w.mu.Unlock()
	for _, ref := range changed {
		if vm, ok := ctx.Map.Get(ref).(*simulator.VirtualMachine); ok {
			ctx.WithLock(vm, func() {
				if host := vm.Runtime.Host; host != nil {
					hosts[*host] = true
					w.noteHost(ref, *host, tick)
				}
			})
		}
	}
	return hosts
}

// noteHost takes the tick from before the host was read.
func (w *waits) noteHost(vm, host moRef, tick uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changedAt[vm] <= tick {
		w.hostOf[vm] = host
	}
}
