package loop

import (
	"cmp"
	"errors"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// maxEventNote is the API server's limit.
const maxEventNote = 1024

var retryBackoff = wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.25, Steps: math.MaxInt, Cap: 2 * time.Minute}

// conclude turns a reconcile's outcome into writes, an Event and the time of the next reconcile.
func (l *Loop[T]) conclude(rec *Reconcile[T], err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, err
	}
	o := l.classify(rec.Object, err)
	if err := rec.Save(); err != nil {
		// Otherwise a refused write would show only in the log.
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			rec.Object = clone(rec.stored)
			return l.report(rec, l.classify(rec.Object, err))
		}
		return reconcile.Result{}, err
	}
	if left := rec.history.graceLeft(o, l.ctx.Clock.Now()); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	return l.report(rec, o)
}

func (l *Loop[T]) classify(object T, err error) *outcome.Outcome {
	o := outcome.Of(err, l.FailReason)
	if _, deliberate := errors.AsType[*outcome.Outcome](err); o == nil || deliberate {
		return o
	}
	if isDeleting(object) {
		o.Reason = clusterv1.DeletingReason
	} else if l.Provisioned != nil && l.Provisioned(object) {
		o.Status = metav1.ConditionUnknown
	}
	return o
}

func (l *Loop[T]) report(rec *Reconcile[T], o *outcome.Outcome) (reconcile.Result, error) {
	if l.Condition != "" {
		outcome.Set(rec.Object, l.Condition, l.OKReason, o)
	}
	if l.Condition != clusterv1.ReadyCondition {
		outcome.Set(rec.Object, clusterv1.ReadyCondition, clusterv1.ReadyReason, summary(o))
	}
	after := l.retryAfter(rec, o)
	if l.NoteRetry != nil {
		l.NoteRetry(rec.Object, o, l.ctx.Clock.Now().Add(after))
	}
	if err := rec.saveStatus(); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: after}, nil
}

func summary(o *outcome.Outcome) *outcome.Outcome {
	if o == nil {
		return nil
	}
	reason := clusterv1.NotReadyReason
	if o.Status == metav1.ConditionUnknown {
		reason = clusterv1.ReadyUnknownReason
	}
	return &outcome.Outcome{Reason: reason, Status: o.Status, Message: o.Message}
}

func (l *Loop[T]) retryAfter(rec *Reconcile[T], o *outcome.Outcome) time.Duration {
	h := rec.history
	if o == nil || h.generation != rec.Object.GetGeneration() {
		h.backoff, h.generation, h.lastFailure = retryBackoff, rec.Object.GetGeneration(), ""
	}
	if o == nil {
		return 0
	}
	if !o.Failed {
		return o.After
	}
	if o.Message != h.lastFailure {
		h.lastFailure = o.Message
		ctrl.LoggerFrom(rec).Error(o, "Reconcile failed", "reason", o.Reason)
		Warn(l.ctx.Recorder, rec.Object, o.Reason, o.Message)
	}
	return cmp.Or(o.After, h.backoff.Step())
}

// Warn raises a warning Event.
func Warn(recorder events.EventRecorder, object runtime.Object, reason, message string) {
	recorder.Eventf(object, nil, corev1.EventTypeWarning, reason, "Reconcile", "%s", outcome.Shorten(message, maxEventNote))
}
