package manager

import (
	"bytes"
	stdcontext "context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// readsPerRetry is how often a standby reads the Lease in each retry period.
const readsPerRetry = 4

var errReleased = errors.New("the manager is stopping, and has let go of its Lease")

// lease is the leader's lock, made quick to hand over. client-go's own standby sleeps for up to 2.2 retry periods,
// and a shorter period would multiply the leader's writes. Its own release comes a second late, after the
// webhook server has drained, and comes too when controllers are still running.
type lease struct {
	resourcelock.Interface

	retryPeriod, renewDeadline time.Duration

	// mu is held for each request, since the embedded lock keeps the last answer.
	mu       sync.Mutex
	released bool
	// seen is the record as it was last read, and seenSince when it first was so.
	seen      []byte
	seenSince time.Time
	// acquired and renewed are when this manager first and last wrote the Lease.
	acquired, renewed time.Time
}

// newManager is ctrl.NewManager with a lease for its lock.
func newManager(restConfig *rest.Config, options ctrl.Options) (manager.Manager, error) {
	if !options.LeaderElection {
		return ctrl.NewManager(restConfig, options)
	}
	l := &lease{}
	mgr, err := ctrl.NewManager(restConfig, l.applyTo(options))
	if err != nil {
		return nil, err
	}
	l.Interface, err = leaderelection.NewResourceLock(rest.CopyConfig(restConfig), mgr, leaderelection.Options{
		LeaderElection: true, LeaderElectionID: options.LeaderElectionID, LeaderElectionNamespace: options.LeaderElectionNamespace, RenewDeadline: l.renewDeadline,
	})
	return mgr, err
}

func (l *lease) applyTo(options ctrl.Options) ctrl.Options {
	l.retryPeriod, l.renewDeadline = *options.RetryPeriod, *options.RenewDeadline
	options.LeaderElectionResourceLockInterface, options.LeaderElectionReleaseOnCancel = l, false
	options.WebhookServer = releasingServer{options.WebhookServer, l}
	// With a limit, the Lease could be released under a controller that is slow to stop. The kubelet has its own, and kills.
	options.GracefulShutdownTimeout = new(time.Duration(-1))
	return options
}

// Get waits while another manager holds the Lease. One that has expired comes back with no holder.
func (l *lease) Get(ctx stdcontext.Context) (record *resourcelock.LeaderElectionRecord, raw []byte, _ error) {
	err := wait.PollUntilContextCancel(ctx, l.retryPeriod/readsPerRetry, true, func(ctx stdcontext.Context) (_ bool, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.released {
			return false, nil
		}
		record, raw, err = l.Interface.Get(ctx)
		if err != nil {
			return false, err
		}
		if !bytes.Equal(raw, l.seen) {
			l.seen, l.seenSince = raw, time.Now()
		}
		if record.HolderIdentity != l.Identity() && time.Since(l.seenSince) > time.Duration(record.LeaseDurationSeconds)*time.Second {
			record.HolderIdentity = ""
		}
		return record.HolderIdentity == "" || record.HolderIdentity == l.Identity(), nil
	})
	return record, raw, err
}

// Create makes the Lease, with this manager as its holder.
func (l *lease) Create(ctx stdcontext.Context, record resourcelock.LeaderElectionRecord) error {
	return l.hold(ctx, record, l.Interface.Create)
}

// Update takes or renews the Lease.
func (l *lease) Update(ctx stdcontext.Context, record resourcelock.LeaderElectionRecord) error {
	return l.hold(ctx, record, l.Interface.Update)
}

// hold sets the times itself, since the elector takes its own before Get has waited.
func (l *lease) hold(ctx stdcontext.Context, record resourcelock.LeaderElectionRecord, write func(stdcontext.Context, resourcelock.LeaderElectionRecord) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		return errReleased
	}
	now := time.Now()
	if l.renewed.IsZero() {
		l.acquired = now
	}
	record.AcquireTime, record.RenewTime = metav1.NewTime(l.acquired), metav1.NewTime(now)
	if err := write(ctx, record); err != nil {
		return err
	}
	l.renewed = now
	return nil
}

// release frees the Lease for a standby. A manager that has failed to renew it exits without
// waiting for its controllers, and so lets it expire.
func (l *lease) release(ctx stdcontext.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.released = true
	if time.Since(l.renewed) >= l.renewDeadline {
		return nil
	}
	record, _, err := l.Interface.Get(ctx)
	if err != nil || record.HolderIdentity != l.Identity() {
		return err
	}
	record.HolderIdentity, record.LeaseDurationSeconds = "", 1
	return l.Interface.Update(ctx, *record)
}

// releasingServer releases the Lease as the webhook server is told to stop. By then every controller has returned,
// and every vCenter session has logged out. The webhooks that still finish write nothing.
type releasingServer struct {
	webhook.Server

	lease *lease
}

func (s releasingServer) Start(ctx stdcontext.Context) error {
	released := make(chan struct{})
	cancel := stdcontext.AfterFunc(ctx, func() {
		defer close(released)
		if err := s.lease.release(stdcontext.WithoutCancel(ctx)); err != nil { // Each request has its own time limit.
			ctrl.Log.Error(err, "Cannot release the Lease; a standby waits for it to expire")
		}
	})
	err := s.Server.Start(ctx)
	if !cancel() {
		<-released
	}
	return err
}
