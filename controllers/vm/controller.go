// Package vm reconciles VSphereVMs. It is the only controller that changes VMs.
package vm

import (
	stdcontext "context"
	"errors"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/connect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/related"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/record"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/vmspec"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vspherevms,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=vspherevms/status,verbs=patch

// Add adds the VSphereVM controller.
func Add(ctx *context.ControllerManagerContext, mgr manager.Manager) error {
	if err := addIndexes(ctx); err != nil {
		return err
	}
	r := &reconciler{ControllerContext: ctx.ForController(mgr, "vspherevm")}
	l := loop.New(r.ControllerContext, infrav1.VMFinalizer, r.reconcile, r.reconcile)
	l.Condition, l.OKReason, l.FailReason = infrav1.VirtualMachineProvisionedCondition, infrav1.ProvisionedReason, infrav1.NotProvisionedReason
	l.KeepOrigin, l.FirstSight = true, record.NoteFresh
	l.Provisioned = func(vm *infrav1.VSphereVM) bool { return mayBeRunning(vm) || isRestored(vm) }
	l.Forget, l.Paused, l.NoteRetry = r.forget, r.paused, reportRetry

	return connect.WatchAccounts(r.ControllerContext, loop.NewController(r.ControllerContext, mgr, ctx.Concurrency.VM), r.usersOf).
		For(&infrav1.VSphereVM{}, builder.WithPredicates(loop.BeyondStatus[*infrav1.VSphereVM]())).
		Watches(&infrav1.VSphereVM{}, loop.Enqueue(r.twinsOf), builder.WithPredicates(loop.Changed(concernsTwins))).
		Watches(&infrav1.VSphereImage{}, loop.Enqueue(r.waitingFor)).
		Watches(&ipamv1.IPAddressClaim{}, loop.EnqueueOwner(infrav1.VSphereVMKind)).
		Watches(&clusterv1.Cluster{}, loop.Enqueue(func(ctx stdcontext.Context, c *clusterv1.Cluster) []reconcile.Request {
			return r.vmsOf(ctx, c.Namespace, c.Name)
		}), related.ClusterChanged).
		Watches(&infrav1.VSphereCluster{}, loop.Enqueue(func(ctx stdcontext.Context, c *infrav1.VSphereCluster) []reconcile.Request {
			return r.vmsOf(ctx, c.Namespace, loop.ClusterName(c))
		}), builder.WithPredicates(loop.Changed(concernsVMs))).
		WatchesRawSource(&r.waker).
		Complete(l)
}

func addIndexes(ctx *context.ControllerManagerContext) error {
	return errors.Join(
		loop.IndexByOwner(ctx, &ipamv1.IPAddressClaim{}, claimsByOwner, infrav1.VSphereVMKind),
		vmsByHold.Add(ctx, &infrav1.VSphereVM{}),
		loop.Index(ctx, &infrav1.VSphereVM{}, vmsByAddress, heldAddresses),
		related.IndexVMsByImage(ctx),
	)
}

func concernsVMs(before, after *infrav1.VSphereCluster) bool {
	const modules = infrav1.ClusterModulesReadyCondition
	// A request to empty a host starts and lapses with no edit.
	if conditions.GetMessage(before, infrav1.HostsEvacuatedCondition) != conditions.GetMessage(after, infrav1.HostsEvacuatedCondition) {
		return true
	}
	return before.Generation != after.Generation || infrav1.IsAbandoned(before) != infrav1.IsAbandoned(after) ||
		removesInheritedData(before) != removesInheritedData(after) || conditions.GetMessage(before, modules) != conditions.GetMessage(after, modules)
}

type reconciler struct {
	*context.ControllerContext

	waker  loop.Waker
	states loop.PerObject[state]
}

// state is what the controller keeps of one VM between reconciles. Losing it costs requests, and nothing else.
type state struct {
	tracker *vsphere.Tracker
	// hardware is as it was last read, or nil.
	hardware *vmspec.Hardware
	// inGroup means that the VM was seen in its VM group or has none, and pciChecked that its PCI devices were counted since it started.
	inGroup, pciChecked bool
	// firstBoot means that this process has made the VM, which is not ready yet.
	firstBoot bool
	// announced is the reason of the last Normal Event, which a reconcile whose write failed must not raise again.
	announced string
	// claimsRestored means that the claims agree with the VM's addresses.
	claimsRestored bool
	// module is the cluster module that the VM has joined, which the status may not say yet.
	module string
	// withoutModule means that the VM was let boot without one.
	withoutModule bool
	mobility      mobility
	// place is where the VM was last seen, as placeOf words it.
	place string
	// These are when the VM began to wait for its module, when an interrupted clone was first missed, and when a question was last answered.
	moduleWaitSince, cloneMissedSince, answeredAt time.Time
}

// readHardware asks vCenter.
func (s *state) readHardware(ctx *context.VMContext) (_ *vmspec.Hardware, err error) {
	s.hardware, err = s.tracker.ReadHardware(ctx)
	return s.hardware, err
}

// knownHardware asks vCenter only if the hardware has not been read yet.
func (s *state) knownHardware(ctx *context.VMContext) (*vmspec.Hardware, error) {
	if s.hardware != nil {
		return s.hardware, nil
	}
	return s.readHardware(ctx)
}

func (r *reconciler) forget(key client.ObjectKey) {
	if tracker := r.states.Of(key).tracker; tracker != nil {
		tracker.Release()
	}
	r.states.Drop(key)
}

// paused keeps a VM that is not reconciled from holding up others.
func (r *reconciler) paused(key client.ObjectKey) {
	if tracker := r.states.Of(key).tracker; tracker != nil {
		tracker.ReleasePermits()
	}
}

func (r *reconciler) vmsOf(ctx stdcontext.Context, namespace, clusterName string) []reconcile.Request {
	return loop.RequestsMatching[client.Object](ctx, r.Client, &infrav1.VSphereVMList{}, nil, loop.InCluster(namespace, clusterName)...)
}

func (r *reconciler) reconcile(current *loop.Reconcile[*infrav1.VSphereVM]) (err error) {
	ctx := &context.VMContext{ControllerContext: r.WithContext(current), Cluster: current.Cluster, VSphereVM: current.Object, Save: current.Save}
	key := client.ObjectKeyFromObject(current.Object)
	s := r.states.Of(key)
	if s.tracker == nil {
		s.tracker = r.Sessions.NewTracker(r.waker.For(key))
	}
	defer s.tracker.EndReconcile()
	ctx.VSphereCluster, err = related.VSphereCluster(ctx.ControllerContext, ctx.Cluster)
	if err != nil {
		return err
	}
	return reconcileVM(ctx, s)
}
