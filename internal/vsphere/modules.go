package vsphere

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/vmware/govmomi/vapi/cluster"
	"github.com/vmware/govmomi/vapi/rest"
)

// ErrAnswerLost means that vCenter may have done what was asked, though the call failed.
var ErrAnswerLost = errors.New("vCenter's answer was lost")

// restSession is a session's login to the REST API, made when it is first needed. It expires by itself.
type restSession struct {
	mu     sync.Mutex
	client *rest.Client
}

// get returns a client that is logged in, and is not the one that has expired.
func (r *restSession) get(ctx context.Context, s *session, c *connection, expired *rest.Client) (*rest.Client, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client != nil && r.client != expired {
		return r.client, nil
	}
	r.client = nil
	client := rest.NewClient(c.vim)
	limit(client.Client)
	user := url.UserPassword(s.target.Username, s.target.Password)
	if err := s.gate.login(ctx, s.target.Password, func() error { return client.Login(ctx, user) }); err != nil {
		return nil, fmt.Errorf("logging in to the REST API: %w", err)
	}
	r.client = client
	return client, nil
}

func (r *restSession) logout(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client != nil {
		_ = r.client.Logout(ctx) // vCenter expires a session that we fail to end.
	}
}

// withModules makes a call, and once more if the REST session had expired.
func (l *Lease) withModules(ctx context.Context, action string, call func(*cluster.Manager) error) error {
	c, err := l.connection()
	if err != nil {
		return err
	}
	var client *rest.Client
	for range 2 {
		if client, err = l.session.rest.get(ctx, l.session, c, client); err != nil {
			break
		}
		if err = call(cluster.NewManager(client)); !rest.IsStatusError(err, http.StatusUnauthorized) {
			break
		}
	}
	return explain(action, err)
}

// Modules returns the compute cluster of each cluster module, by the module's UUID.
func (l *Lease) Modules(ctx context.Context) (map[string]string, error) {
	modules := map[string]string{}
	return modules, l.withModules(ctx, "listing cluster modules", func(m *cluster.Manager) error {
		summaries, err := m.ListModules(ctx)
		for _, summary := range summaries {
			modules[summary.Module] = summary.Cluster
		}
		return err
	})
}

// CreateModule makes an empty cluster module. After ErrAnswerLost one may exist that nobody knows the UUID of.
func (l *Lease) CreateModule(ctx context.Context, computeCluster string) (uuid string, _ error) {
	ctx = context.WithoutCancel(ctx) // Hanging up would lose the answer; the request has its own time limit.
	err := l.withModules(ctx, "creating a cluster module in "+computeCluster, func(m *cluster.Manager) (err error) {
		if uuid, err = m.CreateModule(ctx, moRef{Type: typeCluster, Value: computeCluster}); err != nil && !restRefused(err) {
			return fmt.Errorf("%w: %w", ErrAnswerLost, err)
		}
		return err
	})
	return uuid, err
}

// restRefused reports whether a REST call failed before it could have an effect. govmomi gives a 400 only as text.
func restRefused(err error) bool {
	return strings.HasPrefix(err.Error(), "400 ") || slices.ContainsFunc(
		[]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests, http.StatusServiceUnavailable},
		func(status int) bool { return rest.IsStatusError(err, status) })
}

// DeleteModule removes a cluster module, if it still exists.
func (l *Lease) DeleteModule(ctx context.Context, uuid string) error {
	return l.withModules(ctx, "deleting cluster module "+uuid, func(m *cluster.Manager) error {
		if err := m.DeleteModule(ctx, uuid); !rest.IsStatusError(err, http.StatusNotFound) {
			return err
		}
		return nil
	})
}

// JoinModule makes the VM a member of a cluster module.
func (t *Tracker) JoinModule(ctx context.Context, uuid string) error {
	return t.withModules(ctx, fmt.Sprintf("adding VM %s to cluster module %s", t.ref.Value, uuid), func(m *cluster.Manager) error {
		added, err := m.AddModuleMembers(ctx, uuid, t.ref)
		if added || err != nil {
			return err
		}
		// vCenter says no in the same way to a member and to a VM of another compute cluster.
		members, err := m.ListModuleMembers(ctx, uuid)
		if err == nil && !slices.Contains(members, t.ref) {
			return errors.New("vCenter refused: the VM is not in the module's compute cluster")
		}
		return err
	})
}
