package loop

import (
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// answerKept is enough for a cache that is well to catch up. Keeping answers for longer would hold a fleet twice.
const answerKept = time.Second

// history is what a Loop remembers of an object between reconciles.
type history struct {
	uid     types.UID
	written string // the resourceVersion of our last write
	// answer is the object as that write returned it, for answerKept.
	answer atomic.Pointer[client.Object]
	// finished means that our finalizer has been removed.
	finished bool

	// backoff outlasts waits, or a task that fails each time would be retried at full speed.
	backoff     wait.Backoff
	generation  int64
	lastFailure string

	step, unknown grace
}

// noteWrite takes the API server's answer to a write, which the next reconcile would otherwise have to read again.
func (h *history) noteWrite(answer client.Object) {
	h.written = answer.GetResourceVersion()
	h.answer.Store(&answer)
	time.AfterFunc(answerKept, func() { h.answer.CompareAndSwap(&answer, nil) })
}

// lastAnswer is for reading only, and nil once it has been dropped.
func (h *history) lastAnswer() client.Object { return ptr.Deref(h.answer.Load(), nil) }

func (h *history) isAheadOf(object client.Object) bool {
	order, err := resourceversion.CompareResourceVersion(h.written, object.GetResourceVersion())
	return err == nil && order > 0
}

// graceLeft returns how much longer an outcome goes unreported. One that is Unknown, such as the wait for a
// turn with vCenter, is no news of the step that it interrupts, whose grace runs on.
func (h *history) graceLeft(o *outcome.Outcome, now time.Time) time.Duration {
	if o == nil || o.Grace == 0 {
		h.step, h.unknown = grace{}, grace{}
		return 0
	}
	if o.Status == metav1.ConditionUnknown {
		return h.unknown.left(o, now)
	}
	h.unknown = grace{}
	return h.step.left(o, now)
}

// grace is since when an outcome has had its reason.
type grace struct {
	reason string
	since  time.Time
}

func (g *grace) left(o *outcome.Outcome, now time.Time) time.Duration {
	if g.reason != o.Reason {
		*g = grace{o.Reason, now}
	}
	return o.Grace - now.Sub(g.since)
}
