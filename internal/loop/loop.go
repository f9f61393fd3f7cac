// Package loop is the part of a reconcile that every controller shares:
// fetch, pause, finalizer, one write of each kind, conditions, Events and requeues.
package loop

import (
	"cmp"
	stdcontext "context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

const (
	reconcileTimeout = 2 * time.Minute
	saveTimeout      = 20 * time.Second
	// conflictDelay lets the cache catch up with the write that beat ours.
	conflictDelay = 50 * time.Millisecond
)

// errFinished is for an object whose deletion has ended, though the cache does not show that yet. Its event will follow.
var errFinished = errors.New("the object's finalizer has been removed")

// Object is a kind with conditions.
type Object interface {
	client.Object
	conditions.Setter
}

// Loop is a reconcile.Reconciler for one kind.
type Loop[T Object] struct {
	ctx *context.ControllerContext

	New       func() T
	Finalizer string
	// KeepOrigin stores the object's Origin, in the same write as the finalizer.
	KeepOrigin bool
	// Condition takes each reconcile's outcome, with OKReason for success and FailReason for a plain error.
	// Ready, unless it is that condition, takes the status and the message.
	Condition, OKReason, FailReason string

	// Sync and Delete return nil when they are done, an *outcome.Outcome, or a plain error.
	Sync, Delete func(*Reconcile[T]) error

	// ClusterName says whose pause applies. It defaults to the cluster-name label.
	ClusterName func(T) string
	// Ignore, if set, picks the objects that are someone else's.
	Ignore func(T) bool
	// Provisioned, if set, picks the objects that a plain error makes Unknown instead of False:
	// our own error is no evidence against a running machine.
	Provisioned func(T) bool
	// NoteRetry, if set, may put in the status when the next reconcile comes.
	NoteRetry func(object T, o *outcome.Outcome, at time.Time)
	// FirstSight, if set, may change an object in the write that gives it the finalizer.
	FirstSight func(T)
	// Paused, if set, is called in the place of Sync and Delete.
	Paused func(client.ObjectKey)
	// Forget, if set, is called for an object that is gone or no longer ours. So is CleanUp, which may fail and is then retried.
	Forget  func(client.ObjectKey)
	CleanUp func(stdcontext.Context, client.ObjectKey) error

	histories PerObject[history]
	// filtered has the objects that noteFilter has raised its Event for.
	filtered PerObject[types.UID]
}

// Reconcile fetches an object, runs Sync or Delete, and saves the result.
func (l *Loop[T]) Reconcile(ctx stdcontext.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := stdcontext.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	rec, err := l.begin(ctx, request.NamespacedName)
	if errors.Is(err, errFinished) {
		return reconcile.Result{}, nil
	}
	if apierrors.IsNotFound(err) {
		l.filtered.Drop(request.NamespacedName)
		return reconcile.Result{}, l.forget(ctx, request.NamespacedName)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if l.leftAlone(rec.Object) {
		l.noteFilter(rec.Object)
		return reconcile.Result{}, l.forget(ctx, request.NamespacedName)
	}
	rec.Cluster, err = l.cluster(ctx, rec.Object)
	if err != nil {
		return reconcile.Result{}, err
	}
	result, err := l.run(rec)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: conflictDelay}, nil
	}
	return result, client.IgnoreNotFound(err)
}

// begin fetches the object: from the cache, unless that is behind our own last write.
// Then it takes the answer to that write or, once that has been dropped, asks the API server.
func (l *Loop[T]) begin(ctx stdcontext.Context, key client.ObjectKey) (*Reconcile[T], error) {
	object, past := l.New(), l.histories.Of(key)
	if err := l.ctx.Client.Get(ctx, key, object); err != nil {
		return nil, err
	}
	if past.finished && past.uid == object.GetUID() && controllerutil.ContainsFinalizer(object, l.Finalizer) {
		return nil, errFinished
	}
	if past.isAheadOf(object) {
		if answer, kept := past.lastAnswer().(T); kept {
			object = clone(answer)
		} else if err := l.ctx.APIReader.Get(ctx, key, object); err != nil {
			return nil, err
		}
	}
	if past.uid != object.GetUID() && past.uid != "" {
		// It was deleted and made again between two reconciles.
		if err := l.forget(ctx, key); err != nil {
			return nil, err
		}
		past = l.histories.Of(key)
	}
	past.uid = object.GetUID()
	return &Reconcile[T]{Context: ctx, Object: object, client: l.ctx.Client, stored: clone(object), history: past}, nil
}

// leftAlone includes an object that clusterctl move is deleting here, and whose VM lives on.
func (l *Loop[T]) leftAlone(object T) bool {
	_, moving := object.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]
	return moving ||
		!Serves(l.ctx.WatchFilter, object) ||
		l.Ignore != nil && l.Ignore(object) ||
		isDeleting(object) && !controllerutil.ContainsFinalizer(object, l.Finalizer)
}

func (l *Loop[T]) forget(ctx stdcontext.Context, key client.ObjectKey) error {
	l.histories.Drop(key)
	if l.Forget != nil {
		l.Forget(key)
	}
	if l.CleanUp == nil {
		return nil
	}
	return l.CleanUp(ctx, key)
}

// cluster returns nil if there is none. A Cluster that the cache has not seen yet may be paused, so a miss is checked.
func (l *Loop[T]) cluster(ctx stdcontext.Context, object T) (*clusterv1.Cluster, error) {
	name := object.GetLabels()[clusterv1.ClusterNameLabel]
	if l.ClusterName != nil {
		name = cmp.Or(l.ClusterName(object), name)
	}
	return Find(l.ctx.WithContext(ctx), KeyInNamespace(object, name), &clusterv1.Cluster{})
}

// Find is Get for an object that may not exist. It returns nil if it does not, or if the key has no name.
func Find[T client.Object](ctx *context.ControllerContext, key client.ObjectKey, into T) (none T, _ error) {
	if key.Name == "" {
		return none, nil
	}
	if err := Get(ctx, ctx.Client, ctx.APIReader, key, into); err != nil {
		return none, client.IgnoreNotFound(err)
	}
	return into, nil
}

// Get reads from the cache, and asks the API server before it reports that an object does not exist.
func Get(ctx stdcontext.Context, cached, live client.Reader, key client.ObjectKey, object client.Object) error {
	if err := cached.Get(ctx, key, object); !apierrors.IsNotFound(err) {
		return err
	}
	return live.Get(ctx, key, object)
}

func (l *Loop[T]) run(rec *Reconcile[T]) (reconcile.Result, error) {
	if rec.notePause() {
		if l.Paused != nil {
			l.Paused(client.ObjectKeyFromObject(rec.Object))
		}
		return reconcile.Result{}, rec.saveStatus()
	}
	if isDeleting(rec.Object) {
		err := l.Delete(rec)
		if err != nil {
			return l.conclude(rec, err)
		}
		controllerutil.RemoveFinalizer(rec.Object, l.Finalizer)
		err = rec.Save()
		rec.history.finished = err == nil
		return reconcile.Result{}, err
	}
	if l.KeepOrigin {
		annotations.AddAnnotations(rec.Object, map[string]string{infrav1.OriginAnnotation: string(Origin(rec.Object))})
	}
	if controllerutil.AddFinalizer(rec.Object, l.Finalizer) {
		if l.FirstSight != nil {
			l.FirstSight(rec.Object)
		}
		if err := rec.Save(); err != nil {
			return reconcile.Result{}, err
		}
	}
	return l.conclude(rec, l.Sync(rec))
}

func isDeleting(object client.Object) bool { return !object.GetDeletionTimestamp().IsZero() }

// New returns a Loop with what every controller sets alike.
func New[O any, T interface {
	*O
	Object
}](ctx *context.ControllerContext, finalizer string, sync, remove func(*Reconcile[T]) error) *Loop[T] {
	return &Loop[T]{ctx: ctx, New: func() T { return new(O) }, Finalizer: finalizer, Sync: sync, Delete: remove}
}

// NewController starts to build a controller with the name of its context.
func NewController(ctx *context.ControllerContext, mgr manager.Manager, concurrency int) *builder.Builder {
	return ctrl.NewControllerManagedBy(mgr).Named(ctx.Name).WithOptions(controller.Options{MaxConcurrentReconciles: concurrency})
}
