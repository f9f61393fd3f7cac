package vsphere

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/vmware/govmomi/vapi/cluster"
	"github.com/vmware/govmomi/vapi/rest"
)

func (l *Lease) withModules(ctx context.Context, action string, call func(*cluster.Manager) error) error {
	c, err := l.connection()
	if err != nil {
		return err
	}
	return c.withREST(ctx, action, func(client *rest.Client) error { return call(cluster.NewManager(client)) })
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
