package vsphere

import (
	"context"
	"errors"
	"math"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/metrics"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/client"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inventory"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/watch"
)

// stableAfter is how long a connection must have lasted for its loss to be retried before it is reported.
const stableAfter = 2 * time.Second

var reconnectBackoff = wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: 8 * time.Second}

// session is one login. Its goroutine alone logs in, so no reconcile waits for a slow vCenter.
type session struct {
	target  Target
	soap    *soap.Client
	logins  *loginGate
	server  *serverState
	watcher *watch.Watcher
	rest    client.RESTSession
	stop    context.CancelFunc
	// returning means that one of its handles has been logged in to this account with another password.
	returning atomic.Bool
	// ended means that it is logging out for good.
	ended atomic.Bool
	// loggedInAt is its goroutine's alone.
	loggedInAt time.Time

	mu      sync.Mutex
	current *connection
	err     error // why current is nil
}

// connection is a session while it is up. What it has cached ends with it.
type connection struct {
	*client.Client

	names   *inventory.Resolver
	watcher *watch.Watcher
	scan    markerScan
	// loggedInAt is the same for the connections that share a login.
	loggedInAt time.Time
	// joining has the VMs that wait to join each VM group, so that one edit serves them all. The server's groupEdit guards it.
	joining map[string]sets.Set[client.Ref]
}

func newSession(target Target, soapClient *soap.Client, logins *loginGate, server *serverState, stop context.CancelFunc) *session {
	s := &session{target: target, soap: soapClient, logins: logins, server: server, stop: stop, watcher: watch.New(), err: ErrPending}
	s.rest.Login = func(ctx context.Context, api *rest.Client) error {
		if s.ended.Load() {
			return ErrPending // A deploy outlasts its reconcile, and must not log in again once another manager may lead.
		}
		return withNextTry(logins.login(ctx, target, true, func() error { return api.Login(ctx, url.UserPassword(target.Username, target.Password)) }))
	}
	return s
}

// newConnection takes the function that makes the session log in again.
func (s *session) newConnection(vim *vim25.Client, drop func()) *connection {
	vc := &client.Client{VIM: vim, REST: &s.rest, Account: s.target.Username, Expired: func() error {
		drop()
		return ErrPending
	}}
	return &connection{Client: vc, names: inventory.NewResolver(vc, s.server.reserved), watcher: s.watcher, loggedInAt: s.loggedInAt, joining: map[string]sets.Set[client.Ref]{}}
}

func (s *session) connection() (*connection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current, s.err
}

func (s *session) set(c *connection, err error) {
	if _, before := s.connection(); sameError(before, err) {
		return
	}
	s.mu.Lock()
	s.countAs(s.current != nil, -1)
	s.countAs(c != nil, 1)
	s.current, s.err = c, err
	s.mu.Unlock()
	klog.Background().V(2).Info("vCenter session changed", "target", s.target.String(), "up", c != nil, "cause", err)
	s.watcher.WakeAll()
}

func (s *session) countAs(up bool, change float64) {
	metrics.Sessions.WithLabelValues(s.target.Server, map[bool]string{true: "up", false: "down"}[up]).Add(change)
}

var digits = regexp.MustCompile(`\d+`)

// sameError ignores numbers, or each retry's new port or time would rewrite a whole fleet's conditions.
// The time of the next login is worth that.
func sameError(a, b error) bool {
	return a != nil && b != nil && nextTry(a).Equal(nextTry(b)) &&
		digits.ReplaceAllString(a.Error(), "") == digits.ReplaceAllString(b.Error(), "")
}

// run keeps the session logged in and watching until ctx ends.
func (s *session) run(ctx context.Context) {
	var vim *vim25.Client
	s.countAs(false, 1)
	defer func() {
		s.logout(ctx, vim)
		s.countAs(s.current != nil, -1) // Only this goroutine writes it.
	}()
	for backoff := reconnectBackoff; ctx.Err() == nil; {
		loggedIn, err := s.login(ctx, vim != nil)
		if err == nil {
			vim = loggedIn
			var lasted time.Duration
			lasted, err = s.serve(ctx, vim)
			if lasted > stableAfter {
				backoff = reconnectBackoff
				s.set(nil, ErrPending)
				continue
			}
		}
		s.set(nil, &UnavailableError{Server: s.target.Server, Err: withNextTry(err)})
		select {
		case <-ctx.Done():
		case <-time.After(backoff.Step()):
		}
	}
}

// login keeps an earlier login that is still good, or a flaky network would pile sessions up.
func (s *session) login(ctx context.Context, mayBeLoggedIn bool) (*vim25.Client, error) {
	vim, err := vim25.NewClient(ctx, s.soap)
	if err != nil {
		return nil, client.Explain("connecting", err)
	}
	if !vim.IsVC() {
		return nil, errors.New("the server is an ESXi host, and only a vCenter can clone VMs")
	}
	manager := *vim.ServiceContent.SessionManager
	if mayBeLoggedIn {
		var state mo.SessionManager
		err := property.DefaultCollector(vim).RetrieveOne(ctx, manager, []string{"currentSession"}, &state)
		if state.CurrentSession != nil || err != nil && client.FaultOf(err) == nil {
			return vim, client.Explain("checking the session", err)
		}
	}
	s.loggedInAt = time.Now()
	return vim, client.Explain("logging in as "+s.target.Username, s.logins.login(ctx, s.target, s.returning.Load(), func() error {
		_, err := methods.Login(ctx, vim, &types.Login{
			This: manager, UserName: s.target.Username, Password: s.target.Password, Locale: "en_US",
		})
		client.CountFault(s.target.Server, client.FaultOf(err))
		return err
	}))
}

// serve offers a connection for as long as the watcher runs, and returns how long that was.
func (s *session) serve(ctx context.Context, vim *vim25.Client) (time.Duration, error) {
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	return s.watcher.Run(ctx, vim, func() { s.set(s.newConnection(vim, drop), nil) })
}

func (s *session) logout(ctx context.Context, vim *vim25.Client) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), client.CleanupTimeout)
	defer cancel()
	s.ended.Store(true)
	s.rest.Logout(ctx)
	if vim != nil {
		// vCenter expires a session that we fail to end.
		_, _ = methods.Logout(ctx, vim, &types.Logout{This: *vim.ServiceContent.SessionManager})
	}
	s.soap.CloseIdleConnections()
}
