package hosted

import (
	"cmp"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// slotPoll is how soon a waiting update notices that a slot has timed out.
const slotPoll = 15 * time.Second

// rollOut applies the workloads, less the changes that have to wait, and sets the RollingOut condition.
// It leaves in each workload's err how that went, and returns the other errors and waits, some of which are nil.
func rollOut(ctx *objects.Context, s etcd.State, all workloads, slots *updateSlots) []error {
	if !slots.isHeldBy(ctx.Object) {
		delete(ctx.Object.Annotations, infrav1.UpdateAdmittedAnnotation)
	}
	waiting, err := admitChanges(ctx, s, all, slots)
	errs := []error{err}
	var rolling []string
	for _, w := range all.all() {
		errs = append(errs, w.applyOrStop(ctx, s.Plane))
		if w.isRolling(s) {
			rolling = append(rolling, string(w.component))
		}
	}
	if len(rolling) == 0 {
		delete(ctx.Object.Annotations, infrav1.UpdateAdmittedAnnotation)
	}
	if set, applied := all.etcd.present.(*appsv1.StatefulSet); applied && all.etcd.err == nil && !all.etcd.stopped {
		forMember, err := etcd.ReplaceMember(ctx, s, set)
		waiting = cmp.Or(waiting, forMember)
		errs = append(errs, err)
	}
	return append(errs, reportRollout(ctx.Object, rolling, waiting))
}

// applyOrStop stops a workload that must stop, even if it cannot be applied. It returns only the error of that.
func (w *workload) applyOrStop(ctx *objects.Context, plane hosted.Plane) error {
	mustStop := w.stopped && w.present != nil
	if mustStop && **shapeOf(w.present).replicas > 0 {
		ctrl.LoggerFrom(ctx).Info("Stopping a component until etcd has its data", "component", w.component)
	}
	if w.err == nil {
		w.err = w.apply(ctx, plane)
	}
	if w.err == nil || !mustStop {
		return nil
	}
	return ctx.Patch(w.present, func() { *shapeOf(w.present).replicas = new(int32(0)) })
}

// isRolling is true of the API server until its last old pod is gone, which keeps the slot for the others' upgrade.
func (w *workload) isRolling(s etcd.State) bool {
	if w.replacesPods() || w.present != nil && !shapeOf(w.present).rolledOut {
		return true
	}
	return w.component == hosted.APIServer && !w.held && w.err == nil && oldestAPIServer(s, w) != hosted.Version(s.Spec.Version)
}

// admitChanges takes a slot for the changes that replace pods, or holds them back. A control plane that is new, or down, has nothing to lose and needs none.
func admitChanges(ctx *objects.Context, s etcd.State, all workloads, slots *updateSlots) (waiting *outcome.Outcome, _ error) {
	serving := ptr.Deref(ctx.Object.Status.Initialization.ControlPlaneInitialized, false) && !all.etcd.stopped && len(s.Pods.Ready(hosted.APIServer)) > 0
	if !serving || slots.isHeldBy(ctx.Object) {
		return nil, nil
	}
	// A change that would be refused takes no slot, or it would take one again and again.
	for _, w := range all.all() {
		if w.replacesPods() {
			trial, _ := w.wanted.DeepCopyObject().(client.Object)
			trial.SetOwnerReferences(w.present.GetOwnerReferences())
			w.err = objects.ServerSideApply(ctx, ctx.Live, trial, client.DryRunAll)
			w.changed = w.err == nil
		}
	}
	if !slices.ContainsFunc(all.all(), (*workload).replacesPods) {
		return nil, nil
	}
	taken, err := slots.take(ctx)
	if taken {
		return nil, nil
	}
	for _, w := range all.all() {
		w.held = w.changed
	}
	return outcome.Wait(infrav1.WaitingForUpdateSlotReason,
		"an update waits for one of the manager's %d slots (--max-concurrent-hosted-updates)", slots.HostedControlPlanes.MaxUpdates).WithRetry(slotPoll), err
}

// updateSlots limits how many control planes replace their pods at once. Those that hold one have infrav1.UpdateAdmittedAnnotation.
type updateSlots struct {
	*context.ControllerManagerContext

	// mu lets one reconcile at a time count the slots and take one.
	mu sync.Mutex
}

// take has the slot on record before any pod changes. The cache answers while none is free, and only the API server can say that one is.
func (s *updateSlots) take(ctx *objects.Context) (taken bool, _ error) {
	limit := s.HostedControlPlanes.MaxUpdates
	if limit == 0 {
		return true, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	isOtherHolder := func(c *controlPlane) bool { return c.UID != ctx.Object.UID && s.isHeldBy(c) }
	for _, reader := range []client.Reader{s.Client, s.APIReader} {
		holders, err := loop.List(ctx, reader, &infrav1.VSphereHostedControlPlaneList{}, isOtherHolder, loop.InNamespace(s.WatchNamespace)...)
		if err != nil || len(holders) >= limit {
			return false, err
		}
	}
	metav1.SetMetaDataAnnotation(&ctx.Object.ObjectMeta, infrav1.UpdateAdmittedAnnotation, s.Clock.Now().UTC().Format(time.RFC3339))
	if err := ctx.Save(); err != nil {
		delete(ctx.Object.Annotations, infrav1.UpdateAdmittedAnnotation)
		return false, err
	}
	return true, nil
}

// isHeldBy is false once a rollout has had its time, so that one that never ends holds up no other for good.
func (s *updateSlots) isHeldBy(c *controlPlane) bool {
	since, err := time.Parse(time.RFC3339, c.Annotations[infrav1.UpdateAdmittedAnnotation])
	return err == nil && s.Clock.Since(since).Abs() < s.HostedControlPlanes.UpdateTimeout && c.DeletionTimestamp.IsZero() && loop.Serves(s.WatchFilter, c)
}
