package manager

import (
	stdcontext "context"
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// storedLease is a Lease in memory, so that these tests can run on synctest's clock.
type storedLease struct {
	mu            sync.Mutex
	record        resourcelock.LeaderElectionRecord
	version       int
	reads, writes int
}

// replica is one manager, with its lock and a controller that takes some time to stop.
type replica struct {
	stored  *storedLease
	name    string
	version int  // as it was last read
	cutOff  bool // guarded by stored.mu

	stop                     stdcontext.CancelFunc
	leading, stopped, exited chan struct{}
}

func (r *replica) Get(stdcontext.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	r.stored.mu.Lock()
	defer r.stored.mu.Unlock()
	r.stored.reads++
	r.version = r.stored.version
	raw, err := json.Marshal(r.stored.record)
	return new(r.stored.record), raw, err
}

func (r *replica) Update(_ stdcontext.Context, record resourcelock.LeaderElectionRecord) error {
	r.stored.mu.Lock()
	defer r.stored.mu.Unlock()
	if r.version != r.stored.version || r.cutOff && record.HolderIdentity != "" {
		return errors.New("refused")
	}
	r.stored.writes++
	r.stored.version++
	r.stored.record, r.version = record, r.stored.version
	return nil
}

func (r *replica) Create(ctx stdcontext.Context, record resourcelock.LeaderElectionRecord) error {
	return r.Update(ctx, record)
}
func (*replica) RecordEvent(string) {}
func (r *replica) Identity() string { return r.name }
func (r *replica) Describe() string { return r.name }

// drainingServer takes longer to stop than a handover may.
type drainingServer struct{ webhook.Server }

func (drainingServer) Start(ctx stdcontext.Context) error {
	<-ctx.Done()
	time.Sleep(5 * time.Second)
	return nil
}

func startReplica(t *testing.T, stored *storedLease, name string, stopTakes time.Duration) *replica {
	t.Helper()
	r := &replica{stored: stored, name: name, leading: make(chan struct{}), stopped: make(chan struct{}), exited: make(chan struct{})}
	options, err := NewOptions().managerOptions()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	mgr, err := ctrl.NewManager(&rest.Config{Host: "127.0.0.1:1"}, (&lease{Interface: r}).applyTo(ctrl.Options{
		LeaderElection: true, LeaseDuration: options.LeaseDuration, RenewDeadline: options.RenewDeadline, RetryPeriod: options.RetryPeriod,
		WebhookServer: drainingServer{}, Metrics: metricsserver.Options{BindAddress: "0"},
	}))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	mgr.GetWebhookServer()
	NewWithT(t).Expect(mgr.Add(manager.RunnableFunc(func(ctx stdcontext.Context) error {
		close(r.leading)
		<-ctx.Done()
		time.Sleep(stopTakes)
		close(r.stopped)
		return nil
	}))).To(Succeed())
	ctx, stop := stdcontext.WithCancel(t.Context())
	r.stop = stop
	go func() {
		defer close(r.exited)
		_ = mgr.Start(ctx) // One that loses its Lease fails.
	}()
	t.Cleanup(func() {
		<-r.exited
		time.Sleep(time.Hour) // What it left running ends.
	})
	return r
}

func TestAStandbyLeadsSoonAfterTheLeadersControllersHaveStoppedAndNeverBefore(t *testing.T) {
	for _, stopTakes := range []time.Duration{0, 700 * time.Millisecond, 2300 * time.Millisecond, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			g, stored := NewWithT(t), &storedLease{}
			leader := startReplica(t, stored, "leader", stopTakes)
			<-leader.leading
			standby := startReplica(t, stored, "standby", 0)
			time.Sleep(time.Minute + 100*time.Millisecond)
			g.Expect(standby.leading).NotTo(BeClosed())
			stored.mu.Lock()
			reads, writes := stored.reads, stored.writes
			stored.mu.Unlock()
			g.Expect(reads).To(BeNumerically("~", 120, 3))
			g.Expect(writes).To(BeNumerically("~", 30, 2))

			stoppedAt := time.Now()
			leader.stop()
			<-standby.leading
			g.Expect(leader.stopped).To(BeClosed())
			g.Expect(time.Since(stoppedAt)).To(BeNumerically("<=", stopTakes+500*time.Millisecond))
		})
	}
}

func TestALeaseThatWasNotRenewedIsLeftToExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := &storedLease{}
		leader := startReplica(t, stored, "leader", time.Minute)
		<-leader.leading
		standby := startReplica(t, stored, "standby", 0)
		time.Sleep(time.Minute + time.Second)
		stored.mu.Lock()
		leader.cutOff = true
		renewed := stored.record.RenewTime.Time
		stored.mu.Unlock()

		<-standby.leading
		NewWithT(t).Expect(leader.exited).To(BeClosed())
		NewWithT(t).Expect(time.Since(renewed)).To(And(BeNumerically(">", 15*time.Second), BeNumerically("<=", 16*time.Second)))
	})
}
