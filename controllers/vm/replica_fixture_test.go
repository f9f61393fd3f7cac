package vm

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"github.com/vmware/govmomi/object"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/lists"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/vcenter"
)

const (
	callSnapshot = "CreateSnapshot_Task"
	callMark     = "MarkAsTemplate"
	callRename   = "Rename_Task"

	grace = time.Hour
)

func fast(s *infrav1.VSphereVMSpec) {
	s.Template, s.DiskGiB, s.FastClone = vcenter.FlatTemplate, 40, new(true)
}

// sibling is a further VSphereVM of the same manager, in a namespace of its own, with this one's spec and account.
func (f *fixture) sibling(name string, changes ...func(*infrav1.VSphereVMSpec)) *fixture {
	f.T.Helper()
	return f.siblingAs(vcenter.Username, name, changes...)
}

func (f *fixture) siblingAs(username, name string, changes ...func(*infrav1.VSphereVMSpec)) *fixture {
	f.T.Helper()
	env, namespace := *f.Env, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "step-"}}
	f.Create(namespace)
	env.Namespace = namespace.Name
	other := &fixture{Env: &env, vc: f.vc, vm: &infrav1.VSphereVM{ObjectMeta: env.Meta(name), Spec: *f.vm.Spec.DeepCopy()}}
	other.vm.Spec.BiosUUID = ""
	for _, change := range changes {
		change(&other.vm.Spec)
	}
	f.Create(other.vm, &corev1.Secret{ObjectMeta: env.Meta("bootstrap"), StringData: map[string]string{"value": "#cloud-config\n"}},
		&corev1.Secret{ObjectMeta: env.Meta("account"), StringData: map[string]string{"username": username, "password": vcenter.Password}})
	other.ctx = &context.VMContext{ControllerContext: f.Context, VSphereVM: other.vm, Save: other.save}
	other.saveRecord()
	other.restart()
	f.T.Cleanup(func() { other.state.tracker.Release() })
	return other
}

// inAnotherManager moves the VSphereVM to a manager that shares nothing with its last one.
func (f *fixture) inAnotherManager() *fixture {
	shared, env, stopped := *f.Context.ControllerManagerContext, *f.Env, make(chan error)
	shared.Sessions = vsphere.NewPool()
	go func() { stopped <- shared.Sessions.Start(env.T.Context()) }()
	f.T.Cleanup(func() { f.Expect(<-stopped).To(Succeed()) })
	env.Context = &context.ControllerContext{ControllerManagerContext: &shared, Recorder: f.Context.Recorder}
	f.Env, f.ctx.ControllerContext = &env, env.Context
	f.restart()
	return f
}

// cloneAll reconciles some VSphereVMs in turn until each has a VM, and returns the failures on the way.
func cloneAll(all ...*fixture) (failures []string) {
	all[0].T.Helper()
	all[0].Eventually(func() []*fixture {
		return lists.Filter(all, func(f *fixture) bool {
			if f.vm.Status.VMRef == "" {
				if o := outcome.Of(f.reconcile(), ""); o != nil && o.Failed {
					failures = append(failures, o.Reason+": "+o.Message)
				}
			}
			return f.vm.Status.VMRef == ""
		})
	}).WithPolling(50 * time.Millisecond).Should(BeEmpty())
	return failures
}

// reconcileUntilCalled returns once vCenter has had a call.
func (f *fixture) reconcileUntilCalled(method string, times int) {
	f.T.Helper()
	f.Expect(f.reconcileUntil(func(error) bool { return f.vc.Calls()[method] >= times })).To(Succeed())
}

func (f *fixture) own() vcenter.VM {
	f.T.Helper()
	vms := lists.Filter(f.vc.VMs(), func(vm vcenter.VM) bool { return vm.Name == f.vm.Name })
	f.Expect(vms).To(HaveLen(1))
	return vms[0]
}

func (f *fixture) replicas() []vcenter.VM {
	return lists.Filter(slices.Concat(f.vc.Templates(), f.vc.VMs()), func(vm vcenter.VM) bool { return record.IsReplicaName(vm.Name) })
}

// replica returns the one that the VM is linked to.
func (f *fixture) replica() vcenter.VM {
	f.T.Helper()
	parents := lists.Filter(f.replicas(), func(r vcenter.VM) bool { return slices.Contains(f.vc.Clones.Children(r.Ref), f.vm.Name) })
	f.Expect(parents).To(HaveLen(1))
	return parents[0]
}

func (f *fixture) asAdmin(vm vcenter.VM) *object.VirtualMachine {
	return object.NewVirtualMachine(f.vc.Admin.Client, vm.Ref)
}

func (f *fixture) copiedDisks() (n int) {
	for _, copied := range f.vc.Clones.Copied() {
		n += copied.Disks
	}
	return n
}

// deleteVM takes the VSphereVM through its deletion.
func (f *fixture) deleteVM() {
	f.T.Helper()
	f.startDeletion()
	f.Expect(f.reconcileUntil(func(err error) bool { return err == nil })).To(Succeed())
	f.state.tracker.Release()
}

// sweepAfter moves the clock, and sweeps once. The VSphereVMs hold their replicas.
func (f *fixture) sweepAfter(d time.Duration, holders ...*fixture) {
	f.Clock.Step(d)
	f.Context.Sessions.SweepReplicas(f.ctx, vsphere.Sweep{Now: f.Clock.Now(), Grace: grace, Held: func(hold string) bool {
		return slices.ContainsFunc(holders, func(holder *fixture) bool {
			_, stored := holder.saved()
			return stored.ReplicaHold() == hold
		})
	}})
}

// sweepForHours is long enough for any replica to go that can.
func (f *fixture) sweepForHours(holders ...*fixture) {
	for range 6 {
		f.sweepAfter(grace, holders...)
	}
}

func isRetired(vm vcenter.VM) bool { return strings.HasPrefix(vm.Name, record.RetiredPrefix) }
